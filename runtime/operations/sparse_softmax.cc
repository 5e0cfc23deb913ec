#include <cinttypes>
#include <span>

#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/softmax_operands.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class SparseSoftmaxCall {
 public:
  struct Given {
    bool is_backward;
    const DLTensor* grad;
    const DLTensor* values;  // For a gradient, the forward call's output.
    const DLTensor* indices;
    const skatter_sparse_softmax_options* options;
    const DLTensor* out = nullptr;
    const DLTensor* permutation = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    const auto [is_backward, grad, values, indices, options, out, permutation] = given;
    SKATTER_TRY(is_backward ? operands_.ReadBackward(grad, values, purpose)
                            : operands_.ReadForward("values", values, purpose));
    SKATTER_TRY(ReadIndices(indices, purpose));
    SKATTER_TRY(ReadOptions(options));
    if (purpose == Purpose::kQuery) return {};
    SKATTER_TRY(operands_.ReadResult(is_backward ? "grad_values" : "out", out));
    if (return_permutation_) {
      SKATTER_TRY(ReadOutput("permutation", permutation, DType::kInt64, indices_.shape().first(1),
                             &permutation_));
    } else if (permutation != nullptr) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "permutation is given, but return_permutation is not set");
    }
    return {};
  }

  Request request() const { return operands_.RequestOf(Operation::kSparseSoftmax); }

  Operands operands() const {
    return {{operands_.out.footprint, permutation_.footprint},
            {indices_.footprint, operands_.values.footprint, operands_.grad.footprint}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    if (indices_.extents[0] == 0) return {};
    Groups groups;
    const std::span<const int64_t> bounds(shape_, indices_.extents[1]);
    SKATTER_TRY(executor.GroupCoordinates({indices_, bounds}, &groups));
    if (!operands_.empty()) {
      executor.Softmax({.op = op_,
                        .values = operands_.values,
                        .grad = operands_.grad,
                        .axis = 0,
                        .groups = groups,
                        .out = operands_.out,
                        .inputs_by_position = sorted_output_ && operands_.backward(),
                        .out_by_position = sorted_output_ && !operands_.backward()});
    }
    if (!sorted_output_) groups.order = nullptr;
    if (return_permutation_) executor.WriteOrder(groups, permutation_);
    return {};
  }

  std::span<const int64_t> shape() const { return operands_.values.shape(); }

 private:
  Status ReadIndices(const DLTensor* indices, Purpose purpose) {
    SKATTER_TRY(ReadIntegers("indices", indices, purpose, &indices_));
    if (indices_.rank != 2 || indices_.extents[1] < 2 || indices_.extents[1] > SKATTER_MAX_RANK) {
      return Error(
          SKATTER_INVALID_ARGUMENT,
          "indices has shape %s, but must have shape (nnz, rank), with a rank from 2 to %d",
          ShapeText(indices_.shape()).c_str(), SKATTER_MAX_RANK);
    }
    if (indices_.extents[0] > kMaxEntries) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "indices has %" PRId64 " entries, but the limit is %" PRId64,
                   indices_.extents[0], kMaxEntries);
    }
    const Tensor& values = operands_.values;
    if (values.rank > 0 && values.extents[0] == indices_.extents[0]) return {};
    return Error(SKATTER_INVALID_ARGUMENT,
                 "%s has shape %s, but its first axis must have the extent %" PRId64
                 ", as that of indices has",
                 values.name, ShapeText(values.shape()).c_str(), indices_.extents[0]);
  }

  Status ReadOptions(const skatter_sparse_softmax_options* given) {
    constexpr size_t kFirstSize = 32;
    skatter_sparse_softmax_options options;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options,
                                offsetof(skatter_sparse_softmax_options, shape_size)));
    if (options.order != SKATTER_SPARSE_ORDER_SORTED &&
        options.order != SKATTER_SPARSE_ORDER_INPUT) {
      return Error(SKATTER_INVALID_ARGUMENT, "order is %d, which is no skatter_sparse_order",
                   options.order);
    }
    op_ = SoftmaxOp(options.log != 0, operands_.backward());
    sorted_output_ = options.order == SKATTER_SPARSE_ORDER_SORTED;
    return_permutation_ = options.return_permutation != 0 && !operands_.backward();
    if (options.shape == nullptr && options.shape_size == 0) return {};
    return ReadShape(options.shape, options.shape_size);
  }

  Status ReadShape(const int64_t* shape, int32_t size) {
    if (size != indices_.extents[1]) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "shape has %d extents, but indices has %" PRId64 " coordinates for each entry",
                   size, indices_.extents[1]);
    }
    SKATTER_TRY(CheckNotNull("shape", shape));
    for (int axis = 0; axis < size; ++axis) {
      shape_[axis] = shape[axis];
      if (shape[axis] < 0) {
        return Error(SKATTER_INVALID_ARGUMENT, "shape[%d] is %" PRId64 ", which is negative", axis,
                     shape[axis]);
      }
    }
    return {};
  }

  SoftmaxOperands operands_;
  Tensor indices_;
  int64_t shape_[SKATTER_MAX_RANK] = {};
  Op op_ = Op::kSoftmax;
  bool sorted_output_ = true;
  bool return_permutation_ = false;
  Tensor permutation_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_sparse_softmax_shape(const DLTensor* indices, const DLTensor* values,
                                            const skatter_sparse_softmax_options* options,
                                            skatter_shape* shape) {
  return ShapeOfCall<SparseSoftmaxCall>({false, nullptr, values, indices, options}, shape);
}

skatter_status skatter_sparse_softmax_workspace(const skatter_context* context,
                                                const DLTensor* indices, const DLTensor* values,
                                                const skatter_sparse_softmax_options* options,
                                                size_t* bytes) {
  return MeasureCall<SparseSoftmaxCall>(context, {false, nullptr, values, indices, options}, bytes);
}

skatter_status skatter_sparse_softmax(const skatter_context* context, const DLTensor* indices,
                                      const DLTensor* values,
                                      const skatter_sparse_softmax_options* options,
                                      const DLTensor* out, const DLTensor* permutation) {
  return RunCall<SparseSoftmaxCall>(context,
                                    {false, nullptr, values, indices, options, out, permutation});
}

skatter_status skatter_sparse_softmax_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const DLTensor* indices, const skatter_sparse_softmax_options* options, size_t* bytes) {
  return MeasureCall<SparseSoftmaxCall>(context, {true, grad, output, indices, options}, bytes);
}

skatter_status skatter_sparse_softmax_backward(const skatter_context* context, const DLTensor* grad,
                                               const DLTensor* output, const DLTensor* indices,
                                               const skatter_sparse_softmax_options* options,
                                               const DLTensor* grad_values) {
  const SparseSoftmaxCall::Given given = {true, grad, output, indices, options, grad_values};
  if (grad_values == nullptr) return CheckCall<SparseSoftmaxCall>(context, given);
  return RunCall<SparseSoftmaxCall>(context, given);
}
