
#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/segments.h"
#include "runtime/operations/softmax_operands.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class SegmentSoftmaxCall {
 public:
  struct Given {
    bool is_backward;
    const DLTensor* grad;
    const DLTensor* values;  // The data, or for a gradient the forward call's output.
    const skatter_segment_softmax_options* options;
    const DLTensor* out = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    const bool backward = given.is_backward;
    SKATTER_TRY(backward ? operands_.ReadBackward(given.grad, given.values, purpose)
                         : operands_.ReadForward("data", given.values, purpose));
    SKATTER_TRY(ReadOptions(
        given.options, backward ? "output, along the axis," : "data, along the axis,", purpose));
    if (purpose == Purpose::kQuery) return {};
    return operands_.ReadResult(backward ? "grad_data" : "out", given.out);
  }

  Request request() const { return operands_.RequestOf(Operation::kSegmentSoftmax); }

  Operands operands() const {
    return {{operands_.out.footprint},
            {operands_.values.footprint, operands_.grad.footprint, segments_.footprint()}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    if (operands_.empty()) return segments_.Steps(executor, nullptr);
    const auto step = [&](const Groups& groups) {
      return SoftmaxStep{op_, operands_.values, operands_.grad, axis_, groups, operands_.out};
    };
    return segments_.SparseSteps(
        executor, [&](const Indices& ids) { return executor.SoftmaxUngrouped(ids, step({})); },
        [&](const Groups& groups) { executor.Softmax(step(groups)); });
  }

  std::span<const int64_t> shape() const { return operands_.values.shape(); }

 private:
  Status ReadOptions(const skatter_segment_softmax_options* given, const char* entries_from,
                     Purpose purpose) {
    constexpr size_t kFirstSize = 64;
    skatter_segment_softmax_options options;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options,
                                offsetof(skatter_segment_softmax_options, axis)));
    SKATTER_TRY(CheckReserved(options.reserved));
    op_ = SoftmaxOp(options.log != 0, operands_.backward());
    SKATTER_TRY(ReadAxis(options.axis, operands_.values, &axis_));
    IndexPolicy policy;
    SKATTER_TRY(ReadIndexPolicy(options.wrap_negative, options.out_of_range, &policy));
    policy.promised_sorted = options.ids_sorted != 0;
    return segments_.Read({.ids = options.ids,
                           .offsets = options.offsets,
                           .num_segments = options.num_segments,
                           .policy = policy,
                           .entries = operands_.values.extents[axis_],
                           .entries_from = entries_from},
                          purpose);
  }

  SoftmaxOperands operands_;
  Op op_ = Op::kSoftmax;
  int axis_ = 0;
  Segments segments_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_segment_softmax_shape(const DLTensor* data,
                                             const skatter_segment_softmax_options* options,
                                             skatter_shape* shape) {
  return ShapeOfCall<SegmentSoftmaxCall>({false, nullptr, data, options}, shape);
}

skatter_status skatter_segment_softmax_workspace(const skatter_context* context,
                                                 const DLTensor* data,
                                                 const skatter_segment_softmax_options* options,
                                                 size_t* bytes) {
  return MeasureCall<SegmentSoftmaxCall>(context, {false, nullptr, data, options}, bytes);
}

skatter_status skatter_segment_softmax(const skatter_context* context, const DLTensor* data,
                                       const skatter_segment_softmax_options* options,
                                       const DLTensor* out) {
  return RunCall<SegmentSoftmaxCall>(context, {false, nullptr, data, options, out});
}

skatter_status skatter_segment_softmax_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const skatter_segment_softmax_options* options, size_t* bytes) {
  return MeasureCall<SegmentSoftmaxCall>(context, {true, grad, output, options}, bytes);
}

skatter_status skatter_segment_softmax_backward(const skatter_context* context,
                                                const DLTensor* grad, const DLTensor* output,
                                                const skatter_segment_softmax_options* options,
                                                const DLTensor* grad_data) {
  const SegmentSoftmaxCall::Given given = {true, grad, output, options, grad_data};
  if (grad_data == nullptr) return CheckCall<SegmentSoftmaxCall>(context, given);
  return RunCall<SegmentSoftmaxCall>(context, given);
}
