// segment_reduce in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_SEGMENT_REDUCE_HPP_
#define SKATTER_SEGMENT_REDUCE_HPP_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "skatter/backward.hpp"
#include "skatter/core.hpp"

namespace skatter {

struct SegmentReduceOptions {
  Index ids = {};
  std::optional<TensorView> offsets = {};
  Reduce reduce = Reduce::kSum;
  // Default: the largest id plus one. Finding it reads the ids, in the queries too.
  std::optional<int64_t> num_segments = {};
  int32_t axis = 0;
  Index rows = {};
  std::optional<TensorView> weights = {};
  std::optional<Scalar> empty_value = {};
  bool return_arg = false;
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
  bool ids_sorted = false;
  double correction = 0;
  // The result's type. Default: the data's.
  std::optional<DLDataType> dtype = {};
  std::optional<TensorView> scale = {};
  std::optional<TensorView> bias = {};
};

namespace detail {

inline skatter_segment_reduce_options ToC(Arguments& c, const DLTensor& data,
                                          const SegmentReduceOptions& from) {
  skatter_segment_reduce_options to = {};
  to.struct_size = sizeof(to);
  to.ids = c.IndexOrPlan("ids", from.ids);
  to.offsets = c.Tensor("offsets", from.offsets);
  to.rows = c.IndexOrPlan("rows", from.rows);
  to.weights = c.Tensor("weights", from.weights);
  to.empty_value = c.Element("empty_value", from.empty_value, from.dtype.value_or(data.dtype));
  to.reduce = static_cast<int32_t>(from.reduce);
  to.axis = from.axis;
  to.return_arg = from.return_arg;
  to.wrap_negative = from.wrap_negative;
  to.out_of_range = static_cast<int32_t>(from.out_of_range);
  to.ids_sorted = from.ids_sorted;
  to.correction = from.correction;
  to.scale = c.Tensor("scale", from.scale);
  to.bias = c.Tensor("bias", from.bias);
  to.dtype = from.dtype.value_or(DLDataType{});
  if (from.num_segments.has_value()) {
    to.num_segments = *from.num_segments;
  } else if (to.ids.tensor != nullptr) {
    to.num_segments = c.InferNumSegments(to.ids.tensor, from.wrap_negative, from.out_of_range);
  }
  return to;
}

inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const TensorView& out, const std::optional<TensorView>& arg,
                                  const Context& context) {
  Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* c_out = c.Tensor("out", out);
  const DLTensor* c_arg = c.Tensor("arg", arg);
  const skatter_segment_reduce_options c_options = ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  return ToStatus(skatter_segment_reduce(c.context(), c_data, &c_options, c_out, c_arg));
}

// `function` is the backward call or its query, which takes one argument more.
template <typename Function, typename... Rest>
absl::Status SegmentReduceBackward(Function function, const TensorView& grad,
                                   const TensorView& data, const SegmentReduceOptions& options,
                                   Rule rule, const Gradient& grad_data,
                                   const Gradient& grad_weights, const Context& context,
                                   Rest... rest) {
  Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* c_grad_data = ToC(c, "grad_data", grad_data);
  const DLTensor* c_grad_weights = ToC(c, "grad_weights", grad_weights);
  const skatter_segment_reduce_options c_options = ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  return ToStatus(function(c.context(), c_grad, c_data, &c_options, static_cast<int32_t>(rule),
                           c_grad_data, c_grad_weights, rest...));
}

}  // namespace detail

// Reduces the entries of each segment into `out`.
inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const MutableTensorView& out, const Context& context = {}) {
  return detail::SegmentReduce(data, options, out, std::nullopt, context);
}

// The same with `options.return_arg`: `arg` gets the first entry that holds each result.
inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const MutableTensorView& out, const MutableTensorView& arg,
                                  const Context& context = {}) {
  return detail::SegmentReduce(data, options, out, arg, context);
}

inline absl::StatusOr<Shape> SegmentReduceShape(const TensorView& data,
                                                const SegmentReduceOptions& options,
                                                const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_segment_reduce_options c_options = ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  skatter_shape shape = {};
  const skatter_status status = skatter_segment_reduce_shape(c_data, &c_options, &shape);
  return detail::ToStatusOr(status, Shape(shape.extents, shape.extents + shape.ndim));
}

inline absl::StatusOr<size_t> SegmentReduceWorkspace(const TensorView& data,
                                                     const SegmentReduceOptions& options,
                                                     const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_segment_reduce_options c_options = ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  size_t bytes = 0;
  const skatter_status status =
      skatter_segment_reduce_workspace(c.context(), c_data, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

// Given `grad`, the gradient of SegmentReduce()'s result, writes those of its data and weights.
inline absl::Status SegmentReduceBackward(const TensorView& grad, const TensorView& data,
                                          const SegmentReduceOptions& options, Rule rule,
                                          const Gradient& grad_data, const Gradient& grad_weights,
                                          const Context& context = {}) {
  return detail::SegmentReduceBackward(skatter_segment_reduce_backward, grad, data, options, rule,
                                       grad_data, grad_weights, context);
}

inline absl::StatusOr<size_t> SegmentReduceBackwardWorkspace(
    const TensorView& grad, const TensorView& data, const SegmentReduceOptions& options, Rule rule,
    const Gradient& grad_data, const Gradient& grad_weights, const Context& context = {}) {
  return detail::QueryBytes([&](size_t* bytes) {
    return detail::SegmentReduceBackward(skatter_segment_reduce_backward_workspace, grad, data,
                                         options, rule, grad_data, grad_weights, context, bytes);
  });
}

}  // namespace skatter

#endif  // SKATTER_SEGMENT_REDUCE_HPP_
