// The gradients of gather and scatter in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_INDEX_BACKWARD_HPP_
#define SKATTER_INDEX_BACKWARD_HPP_

#include <cstddef>
#include <cstdint>

#include "skatter/backward.hpp"
#include "skatter/core.hpp"
#include "skatter/gather.hpp"
#include "skatter/scatter.hpp"

namespace skatter {
namespace detail {

// In both of these, `function` is the backward call or its query, which takes one argument more.

template <typename Function, typename AnyIndex, typename... Rest>
absl::Status GatherBackward(Function function, const TensorView& grad, const TensorView& data,
                            const AnyIndex& index, const GatherOptions& options,
                            const TensorView& grad_data, const Context& context, Rest... rest) {
  Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_data = c.Tensor("data", data);
  const auto c_index = ScatterIndex(c, index);
  const DLTensor* c_grad_data = c.Tensor("grad_data", grad_data);
  if (!c.status().ok()) return c.status();
  const skatter_gather_options c_options = ToC(options);
  return ToStatus(function(c.context(), c_grad, c_data, c_index, &c_options, c_grad_data, rest...));
}

template <typename Function, typename AnyIndex, typename... Rest>
absl::Status ScatterBackward(Function function, const TensorView& grad, const TensorView& target,
                             const AnyIndex& index, const TensorView& updates,
                             const ScatterOptions& options, Rule rule, const Gradient& grad_target,
                             const Gradient& grad_updates, const Context& context, Rest... rest) {
  Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_target = c.Tensor("target", target);
  const auto c_index = ScatterIndex(c, index);
  const DLTensor* c_updates = c.Tensor("updates", updates);
  const DLTensor* c_grad_target = ToC(c, "grad_target", grad_target);
  const DLTensor* c_grad_updates = ToC(c, "grad_updates", grad_updates);
  if (!c.status().ok()) return c.status();
  const skatter_scatter_options c_options = ToC(options);
  return ToStatus(function(c.context(), c_grad, c_target, c_index, c_updates, &c_options,
                           static_cast<int32_t>(rule), c_grad_target, c_grad_updates, rest...));
}

}  // namespace detail

// Each of these takes `grad`, the gradient of the forward call's result, and that call's inputs.

inline absl::Status GatherBackward(const TensorView& grad, const TensorView& data,
                                   const Index& index, const GatherOptions& options,
                                   const MutableTensorView& grad_data,
                                   const Context& context = {}) {
  return detail::GatherBackward(skatter_gather_backward, grad, data, index, options, grad_data,
                                context);
}

inline absl::StatusOr<size_t> GatherBackwardWorkspace(const TensorView& grad,
                                                      const TensorView& data, const Index& index,
                                                      const GatherOptions& options,
                                                      const MutableTensorView& grad_data,
                                                      const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::GatherBackward(skatter_gather_backward_workspace, grad, data, index, options,
                                  grad_data, context, bytes);
  });
}

inline absl::Status GatherElementsBackward(const TensorView& grad, const TensorView& data,
                                           const TensorView& index, const GatherOptions& options,
                                           const MutableTensorView& grad_data,
                                           const Context& context = {}) {
  return detail::GatherBackward(skatter_gather_elements_backward, grad, data, index, options,
                                grad_data, context);
}

inline absl::StatusOr<size_t> GatherElementsBackwardWorkspace(
    const TensorView& grad, const TensorView& data, const TensorView& index,
    const GatherOptions& options, const MutableTensorView& grad_data, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::GatherBackward(skatter_gather_elements_backward_workspace, grad, data, index,
                                  options, grad_data, context, bytes);
  });
}

inline absl::Status GatherNdBackward(const TensorView& grad, const TensorView& data,
                                     const TensorView& index, const GatherOptions& options,
                                     const MutableTensorView& grad_data,
                                     const Context& context = {}) {
  return detail::GatherBackward(skatter_gather_nd_backward, grad, data, index, options, grad_data,
                                context);
}

inline absl::StatusOr<size_t> GatherNdBackwardWorkspace(
    const TensorView& grad, const TensorView& data, const TensorView& index,
    const GatherOptions& options, const MutableTensorView& grad_data, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::GatherBackward(skatter_gather_nd_backward_workspace, grad, data, index, options,
                                  grad_data, context, bytes);
  });
}

inline absl::Status ScatterBackward(const TensorView& grad, const TensorView& target,
                                    const Index& index, const TensorView& updates,
                                    const ScatterOptions& options, Rule rule,
                                    const Gradient& grad_target, const Gradient& grad_updates,
                                    const Context& context = {}) {
  return detail::ScatterBackward(skatter_scatter_backward, grad, target, index, updates, options,
                                 rule, grad_target, grad_updates, context);
}

inline absl::StatusOr<size_t> ScatterBackwardWorkspace(
    const TensorView& grad, const TensorView& target, const Index& index, const TensorView& updates,
    const ScatterOptions& options, Rule rule, const Gradient& grad_target,
    const Gradient& grad_updates, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::ScatterBackward(skatter_scatter_backward_workspace, grad, target, index, updates,
                                   options, rule, grad_target, grad_updates, context, bytes);
  });
}

inline absl::Status ScatterElementsBackward(const TensorView& grad, const TensorView& target,
                                            const TensorView& index, const TensorView& updates,
                                            const ScatterOptions& options, Rule rule,
                                            const Gradient& grad_target,
                                            const Gradient& grad_updates,
                                            const Context& context = {}) {
  return detail::ScatterBackward(skatter_scatter_elements_backward, grad, target, index, updates,
                                 options, rule, grad_target, grad_updates, context);
}

inline absl::StatusOr<size_t> ScatterElementsBackwardWorkspace(
    const TensorView& grad, const TensorView& target, const TensorView& index,
    const TensorView& updates, const ScatterOptions& options, Rule rule,
    const Gradient& grad_target, const Gradient& grad_updates, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::ScatterBackward(skatter_scatter_elements_backward_workspace, grad, target, index,
                                   updates, options, rule, grad_target, grad_updates, context,
                                   bytes);
  });
}

inline absl::Status ScatterNdBackward(const TensorView& grad, const TensorView& target,
                                      const TensorView& index, const TensorView& updates,
                                      const ScatterOptions& options, Rule rule,
                                      const Gradient& grad_target, const Gradient& grad_updates,
                                      const Context& context = {}) {
  return detail::ScatterBackward(skatter_scatter_nd_backward, grad, target, index, updates, options,
                                 rule, grad_target, grad_updates, context);
}

inline absl::StatusOr<size_t> ScatterNdBackwardWorkspace(
    const TensorView& grad, const TensorView& target, const TensorView& index,
    const TensorView& updates, const ScatterOptions& options, Rule rule,
    const Gradient& grad_target, const Gradient& grad_updates, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::ScatterBackward(skatter_scatter_nd_backward_workspace, grad, target, index,
                                   updates, options, rule, grad_target, grad_updates, context,
                                   bytes);
  });
}

}  // namespace skatter

#endif  // SKATTER_INDEX_BACKWARD_HPP_
