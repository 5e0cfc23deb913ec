// segment_softmax, sparse_softmax and their gradients in the C++ API. Include skatter.hpp, not this
// file. Every result has the shape of the values that it is computed from.
#ifndef SKATTER_SOFTMAX_HPP_
#define SKATTER_SOFTMAX_HPP_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "skatter/core.hpp"

namespace skatter {

struct SegmentSoftmaxOptions {
  Index ids = {};
  std::optional<TensorView> offsets = {};
  // Default: the largest id plus one. Finding it reads the ids, in the queries too.
  std::optional<int64_t> num_segments = {};
  int32_t axis = 0;
  bool log = false;
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
  bool ids_sorted = false;
};

enum class SparseOrder : int32_t {
  kSorted = SKATTER_SPARSE_ORDER_SORTED,
  kInput = SKATTER_SPARSE_ORDER_INPUT,
};

struct SparseSoftmaxOptions {
  Shape shape = {};  // Empty: not given.
  SparseOrder order = SparseOrder::kSorted;
  bool log = false;
  bool return_permutation = false;
};

namespace detail {

inline skatter_segment_softmax_options ToC(Arguments& c, const SegmentSoftmaxOptions& from) {
  skatter_segment_softmax_options to = {};
  to.struct_size = sizeof(to);
  to.ids = c.IndexOrPlan("ids", from.ids);
  to.offsets = c.Tensor("offsets", from.offsets);
  to.axis = from.axis;
  to.log = from.log;
  to.wrap_negative = from.wrap_negative;
  to.out_of_range = static_cast<int32_t>(from.out_of_range);
  to.ids_sorted = from.ids_sorted;
  if (from.num_segments.has_value()) {
    to.num_segments = *from.num_segments;
  } else if (to.ids.tensor != nullptr) {
    to.num_segments = c.InferNumSegments(to.ids.tensor, from.wrap_negative, from.out_of_range);
  }
  return to;
}

inline skatter_sparse_softmax_options ToC(const SparseSoftmaxOptions& from) {
  skatter_sparse_softmax_options to = {};
  to.struct_size = sizeof(to);
  to.shape = from.shape.empty() ? nullptr : from.shape.data();
  to.shape_size = static_cast<int32_t>(from.shape.size());
  to.order = static_cast<int32_t>(from.order);
  to.log = from.log;
  to.return_permutation = from.return_permutation;
  return to;
}

inline absl::Status SparseSoftmax(const TensorView& indices, const TensorView& values,
                                  const SparseSoftmaxOptions& options, const TensorView& out,
                                  const std::optional<TensorView>& permutation,
                                  const Context& context) {
  Arguments c(context);
  const DLTensor* c_indices = c.Tensor("indices", indices);
  const DLTensor* c_values = c.Tensor("values", values);
  const DLTensor* c_out = c.Tensor("out", out);
  const DLTensor* c_permutation = c.Tensor("permutation", permutation);
  if (!c.status().ok()) return c.status();
  const skatter_sparse_softmax_options c_options = ToC(options);
  return ToStatus(
      skatter_sparse_softmax(c.context(), c_indices, c_values, &c_options, c_out, c_permutation));
}

}  // namespace detail

// The softmax of the entries of each segment, column by column.
inline absl::Status SegmentSoftmax(const TensorView& data, const SegmentSoftmaxOptions& options,
                                   const MutableTensorView& out, const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* c_out = c.Tensor("out", out);
  const skatter_segment_softmax_options c_options = ToC(c, options);
  if (!c.status().ok()) return c.status();
  return detail::ToStatus(skatter_segment_softmax(c.context(), c_data, &c_options, c_out));
}

inline absl::StatusOr<size_t> SegmentSoftmaxWorkspace(const TensorView& data,
                                                      const SegmentSoftmaxOptions& options,
                                                      const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_segment_softmax_options c_options = ToC(c, options);
  if (!c.status().ok()) return c.status();
  size_t bytes = 0;
  const skatter_status status =
      skatter_segment_softmax_workspace(c.context(), c_data, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

// `output` is what SegmentSoftmax() gave with these options.
inline absl::Status SegmentSoftmaxBackward(const TensorView& grad, const TensorView& output,
                                           const SegmentSoftmaxOptions& options,
                                           const MutableTensorView& grad_data,
                                           const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_output = c.Tensor("output", output);
  const DLTensor* c_grad_data = c.Tensor("grad_data", grad_data);
  const skatter_segment_softmax_options c_options = ToC(c, options);
  if (!c.status().ok()) return c.status();
  return detail::ToStatus(
      skatter_segment_softmax_backward(c.context(), c_grad, c_output, &c_options, c_grad_data));
}

inline absl::StatusOr<size_t> SegmentSoftmaxBackwardWorkspace(const TensorView& grad,
                                                              const TensorView& output,
                                                              const SegmentSoftmaxOptions& options,
                                                              const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_output = c.Tensor("output", output);
  const skatter_segment_softmax_options c_options = ToC(c, options);
  if (!c.status().ok()) return c.status();
  size_t bytes = 0;
  const skatter_status status =
      skatter_segment_softmax_backward_workspace(c.context(), c_grad, c_output, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

// The softmax of a COO tensor over its last coordinate.
inline absl::Status SparseSoftmax(const TensorView& indices, const TensorView& values,
                                  const SparseSoftmaxOptions& options, const MutableTensorView& out,
                                  const Context& context = {}) {
  return detail::SparseSoftmax(indices, values, options, out, std::nullopt, context);
}

// The same with `options.return_permutation`: `permutation` gets the input position of each output.
inline absl::Status SparseSoftmax(const TensorView& indices, const TensorView& values,
                                  const SparseSoftmaxOptions& options, const MutableTensorView& out,
                                  const MutableTensorView& permutation,
                                  const Context& context = {}) {
  return detail::SparseSoftmax(indices, values, options, out, permutation, context);
}

inline absl::StatusOr<size_t> SparseSoftmaxWorkspace(const TensorView& indices,
                                                     const TensorView& values,
                                                     const SparseSoftmaxOptions& options,
                                                     const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_indices = c.Tensor("indices", indices);
  const DLTensor* c_values = c.Tensor("values", values);
  if (!c.status().ok()) return c.status();
  const skatter_sparse_softmax_options c_options = detail::ToC(options);
  size_t bytes = 0;
  const skatter_status status =
      skatter_sparse_softmax_workspace(c.context(), c_indices, c_values, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

// `output` is what SparseSoftmax() gave with these options. `grad_values` is in input order.
inline absl::Status SparseSoftmaxBackward(const TensorView& grad, const TensorView& output,
                                          const TensorView& indices,
                                          const SparseSoftmaxOptions& options,
                                          const MutableTensorView& grad_values,
                                          const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_output = c.Tensor("output", output);
  const DLTensor* c_indices = c.Tensor("indices", indices);
  const DLTensor* c_grad_values = c.Tensor("grad_values", grad_values);
  if (!c.status().ok()) return c.status();
  const skatter_sparse_softmax_options c_options = detail::ToC(options);
  return detail::ToStatus(skatter_sparse_softmax_backward(c.context(), c_grad, c_output, c_indices,
                                                          &c_options, c_grad_values));
}

inline absl::StatusOr<size_t> SparseSoftmaxBackwardWorkspace(const TensorView& grad,
                                                             const TensorView& output,
                                                             const TensorView& indices,
                                                             const SparseSoftmaxOptions& options,
                                                             const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_grad = c.Tensor("grad", grad);
  const DLTensor* c_output = c.Tensor("output", output);
  const DLTensor* c_indices = c.Tensor("indices", indices);
  if (!c.status().ok()) return c.status();
  const skatter_sparse_softmax_options c_options = detail::ToC(options);
  size_t bytes = 0;
  const skatter_status status = skatter_sparse_softmax_backward_workspace(
      c.context(), c_grad, c_output, c_indices, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

}  // namespace skatter

#endif  // SKATTER_SOFTMAX_HPP_
