// gather_dot in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_GATHER_DOT_HPP_
#define SKATTER_GATHER_DOT_HPP_

#include <cstddef>
#include <cstdint>

#include "skatter/backward.hpp"
#include "skatter/core.hpp"

namespace skatter {

struct GatherDotOptions {
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
};

namespace detail {

// Translates the inputs that all of these functions take, and calls f(them) unless `c` has an
// error.
template <typename F>
absl::Status WithDotInputs(Arguments& c, const TensorView& a, const TensorView& b,
                           const Index& a_index, const Index& b_index,
                           const GatherDotOptions& options, F f) {
  const DLTensor* c_a = c.Tensor("a", a);
  const DLTensor* c_b = c.Tensor("b", b);
  const skatter_index c_a_index = c.IndexOrPlan("a_index", a_index);
  const skatter_index c_b_index = c.IndexOrPlan("b_index", b_index);
  const skatter_gather_dot_options c_options = {sizeof(c_options), options.wrap_negative,
                                                static_cast<int32_t>(options.out_of_range)};
  if (!c.status().ok()) return c.status();
  return ToStatus(f(c_a, c_b, c_a_index, c_b_index, &c_options));
}

// `function` is the backward call or its query, which takes one argument more.
template <typename Function, typename... Rest>
absl::Status GatherDotBackward(Function function, const TensorView& grad, const TensorView& a,
                               const TensorView& b, const Index& a_index, const Index& b_index,
                               const GatherDotOptions& options, const Gradient& grad_a,
                               const Gradient& grad_b, const Context& context, Rest... rest) {
  Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_grad_a = ToC(c, "grad_a", grad_a);
  const DLTensor* c_grad_b = ToC(c, "grad_b", grad_b);
  return WithDotInputs(c, a, b, a_index, b_index, options, [&](auto... inputs) {
    return function(c.context(), c_grad, inputs..., c_grad_a, c_grad_b, rest...);
  });
}

}  // namespace detail

// Gives out[k] the dot product of a[a_index[k]] and b[b_index[k]] along their last axis.
inline absl::Status GatherDot(const TensorView& a, const TensorView& b, const Index& a_index,
                              const Index& b_index, const GatherDotOptions& options,
                              const MutableTensorView& out, const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_out = c.Tensor("out", out);
  return detail::WithDotInputs(c, a, b, a_index, b_index, options, [&](auto... inputs) {
    return skatter_gather_dot(c.context(), inputs..., c_out);
  });
}

inline absl::StatusOr<Shape> GatherDotShape(const TensorView& a, const TensorView& b,
                                            const Index& a_index, const Index& b_index,
                                            const GatherDotOptions& options = {}) {
  detail::Arguments c(Context{});
  skatter_shape shape = {};
  const absl::Status status = detail::WithDotInputs(
      c, a, b, a_index, b_index, options,
      [&](auto... inputs) { return skatter_gather_dot_shape(inputs..., &shape); });
  if (!status.ok()) return status;
  return Shape(shape.extents, shape.extents + shape.ndim);
}

inline absl::StatusOr<size_t> GatherDotWorkspace(const TensorView& a, const TensorView& b,
                                                 const Index& a_index, const Index& b_index,
                                                 const GatherDotOptions& options = {},
                                                 const Context& context = {}) {
  detail::Arguments c(context);
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::WithDotInputs(c, a, b, a_index, b_index, options, [&](auto... inputs) {
      return skatter_gather_dot_workspace(c.context(), inputs..., bytes);
    });
  });
}

// Given `grad`, the gradient of GatherDot()'s result, writes those of `a` and `b`.
inline absl::Status GatherDotBackward(const TensorView& grad, const TensorView& a,
                                      const TensorView& b, const Index& a_index,
                                      const Index& b_index, const GatherDotOptions& options,
                                      const Gradient& grad_a, const Gradient& grad_b,
                                      const Context& context = {}) {
  return detail::GatherDotBackward(skatter_gather_dot_backward, grad, a, b, a_index, b_index,
                                   options, grad_a, grad_b, context);
}

inline absl::StatusOr<size_t> GatherDotBackwardWorkspace(
    const TensorView& grad, const TensorView& a, const TensorView& b, const Index& a_index,
    const Index& b_index, const GatherDotOptions& options, const Gradient& grad_a,
    const Gradient& grad_b, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::GatherDotBackward(skatter_gather_dot_backward_workspace, grad, a, b, a_index,
                                     b_index, options, grad_a, grad_b, context, bytes);
  });
}

}  // namespace skatter

#endif  // SKATTER_GATHER_DOT_HPP_
