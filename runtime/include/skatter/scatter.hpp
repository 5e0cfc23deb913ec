// scatter, scatter_elements and scatter_nd in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_SCATTER_HPP_
#define SKATTER_SCATTER_HPP_

#include <cstddef>
#include <cstdint>

#include "skatter/core.hpp"

namespace skatter {

struct ScatterOptions {
  Reduce reduce = Reduce::kAssign;
  int32_t axis = 0;        // Not for ScatterNd.
  int32_t batch_dims = 0;  // Not for ScatterElements.
  bool include_self = true;
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
};

namespace detail {

inline skatter_scatter_options ToC(const ScatterOptions& from) {
  return {sizeof(skatter_scatter_options),
          static_cast<int32_t>(from.reduce),
          from.axis,
          from.batch_dims,
          !from.include_self,
          from.wrap_negative,
          static_cast<int32_t>(from.out_of_range)};
}

inline skatter_index ScatterIndex(Arguments& c, const Index& index) {
  return c.IndexOrPlan("index", index);
}

inline const DLTensor* ScatterIndex(Arguments& c, const TensorView& index) {
  return c.Tensor("index", index);
}

template <typename Function, typename AnyIndex>
absl::Status Scatter(Function function, const TensorView& target, const AnyIndex& index,
                     const TensorView& updates, const ScatterOptions& options,
                     const TensorView& out, const Context& context) {
  Arguments c(context);
  const DLTensor* c_target = c.Tensor("target", target);
  const auto c_index = ScatterIndex(c, index);
  const DLTensor* c_updates = c.Tensor("updates", updates);
  const DLTensor* c_out = c.Tensor("out", out);
  if (!c.status().ok()) return c.status();
  const skatter_scatter_options c_options = ToC(options);
  return ToStatus(function(c.context(), c_target, c_index, c_updates, &c_options, c_out));
}

template <typename Function, typename AnyIndex>
absl::StatusOr<size_t> ScatterWorkspace(Function function, const TensorView& target,
                                        const AnyIndex& index, const TensorView& updates,
                                        const ScatterOptions& options, const Context& context) {
  Arguments c(context);
  const DLTensor* c_target = c.Tensor("target", target);
  const auto c_index = ScatterIndex(c, index);
  const DLTensor* c_updates = c.Tensor("updates", updates);
  if (!c.status().ok()) return c.status();
  const skatter_scatter_options c_options = ToC(options);
  size_t bytes = 0;
  const skatter_status status =
      function(c.context(), c_target, c_index, c_updates, &c_options, &bytes);
  return ToStatusOr(status, bytes);
}

}  // namespace detail

// Each of these writes `target`, with `updates` combined into it at `index`, to `out`, which has
// the same shape and may be `target` itself.

// Whole slices along `options.axis`.
inline absl::Status Scatter(const TensorView& target, const Index& index, const TensorView& updates,
                            const ScatterOptions& options, const MutableTensorView& out,
                            const Context& context = {}) {
  return detail::Scatter(skatter_scatter, target, index, updates, options, out, context);
}

inline absl::StatusOr<size_t> ScatterWorkspace(const TensorView& target, const Index& index,
                                               const TensorView& updates,
                                               const ScatterOptions& options,
                                               const Context& context = {}) {
  return detail::ScatterWorkspace(skatter_scatter_workspace, target, index, updates, options,
                                  context);
}

// One element for each of `index`, which holds its coordinate along `options.axis`.
inline absl::Status ScatterElements(const TensorView& target, const TensorView& index,
                                    const TensorView& updates, const ScatterOptions& options,
                                    const MutableTensorView& out, const Context& context = {}) {
  return detail::Scatter(skatter_scatter_elements, target, index, updates, options, out, context);
}

inline absl::StatusOr<size_t> ScatterElementsWorkspace(const TensorView& target,
                                                       const TensorView& index,
                                                       const TensorView& updates,
                                                       const ScatterOptions& options,
                                                       const Context& context = {}) {
  return detail::ScatterWorkspace(skatter_scatter_elements_workspace, target, index, updates,
                                  options, context);
}

// The last axis of `index` holds the coordinates of slices.
inline absl::Status ScatterNd(const TensorView& target, const TensorView& index,
                              const TensorView& updates, const ScatterOptions& options,
                              const MutableTensorView& out, const Context& context = {}) {
  return detail::Scatter(skatter_scatter_nd, target, index, updates, options, out, context);
}

inline absl::StatusOr<size_t> ScatterNdWorkspace(const TensorView& target, const TensorView& index,
                                                 const TensorView& updates,
                                                 const ScatterOptions& options,
                                                 const Context& context = {}) {
  return detail::ScatterWorkspace(skatter_scatter_nd_workspace, target, index, updates, options,
                                  context);
}

}  // namespace skatter

#endif  // SKATTER_SCATTER_HPP_
