
#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/context.h"
#include "runtime/operations/segments.h"
#include "runtime/operations/softmax_operands.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class SegmentSoftmaxCall {
 public:
  Status ReadForward(const DLTensor* data, const skatter_segment_softmax_options* options,
                     Purpose purpose) {
    SKATTER_TRY(operands_.ReadForward("data", data, purpose));
    return ReadOptions(options, "data, along the axis,", purpose);
  }

  Status ReadBackward(const DLTensor* grad, const DLTensor* output,
                      const skatter_segment_softmax_options* options, Purpose purpose) {
    SKATTER_TRY(operands_.ReadBackward(grad, output, purpose));
    return ReadOptions(options, "output, along the axis,", purpose);
  }

  Status ReadResult(const char* name, const DLTensor* out) {
    return operands_.ReadResult(name, out);
  }

  Request request() const { return operands_.RequestOf(Operation::kSegmentSoftmax); }

  Operands operands() const {
    return {{operands_.out.footprint},
            {operands_.values.footprint, operands_.grad.footprint, segments_.footprint()}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    if (operands_.empty()) return segments_.Steps(executor, nullptr);
    Groups groups;
    SKATTER_TRY(segments_.SparseSteps(executor, &groups));
    executor.Softmax({op_, operands_.values, operands_.grad, axis_, groups, operands_.out});
    return {};
  }

  const Tensor& values() const { return operands_.values; }

 private:
  Status ReadOptions(const skatter_segment_softmax_options* given, const char* entries_from,
                     Purpose purpose) {
    constexpr size_t kFirstSize = 64;
    skatter_segment_softmax_options options;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options,
                                offsetof(skatter_segment_softmax_options, axis)));
    SKATTER_TRY(CheckReserved(options.reserved));
    op_ = SoftmaxOp(options.log != 0, operands_.backward());
    SKATTER_TRY(ReadAxis(options.axis, values(), &axis_));
    IndexPolicy policy;
    SKATTER_TRY(ReadIndexPolicy(options.wrap_negative, options.out_of_range, &policy));
    policy.promised_sorted = options.ids_sorted != 0;
    return segments_.Read({.ids = options.ids,
                           .offsets = options.offsets,
                           .num_segments = options.num_segments,
                           .policy = policy,
                           .entries = values().extents[axis_],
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
  SKATTER_TRY(CheckNotNull("shape", shape));
  SegmentSoftmaxCall call;
  SKATTER_TRY(call.ReadForward(data, options, Purpose::kQuery));
  ExportShape(call.values().shape(), shape);
  return Status();
}

skatter_status skatter_segment_softmax_workspace(const skatter_context* context,
                                                 const DLTensor* data,
                                                 const skatter_segment_softmax_options* options,
                                                 size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  SegmentSoftmaxCall call;
  SKATTER_TRY(call.ReadForward(data, options, Purpose::kQuery));
  return runner.Measure(call, bytes);
}

skatter_status skatter_segment_softmax(const skatter_context* context, const DLTensor* data,
                                       const skatter_segment_softmax_options* options,
                                       const DLTensor* out) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  SegmentSoftmaxCall call;
  SKATTER_TRY(call.ReadForward(data, options, Purpose::kCall));
  SKATTER_TRY(call.ReadResult("out", out));
  return runner.Run(call);
}

skatter_status skatter_segment_softmax_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const skatter_segment_softmax_options* options, size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  SegmentSoftmaxCall call;
  SKATTER_TRY(call.ReadBackward(grad, output, options, Purpose::kQuery));
  return runner.Measure(call, bytes);
}

skatter_status skatter_segment_softmax_backward(const skatter_context* context,
                                                const DLTensor* grad, const DLTensor* output,
                                                const skatter_segment_softmax_options* options,
                                                const DLTensor* grad_data) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  SegmentSoftmaxCall call;
  const Purpose purpose = grad_data != nullptr ? Purpose::kCall : Purpose::kQuery;
  SKATTER_TRY(call.ReadBackward(grad, output, options, purpose));
  if (grad_data == nullptr) return Status();
  SKATTER_TRY(call.ReadResult("grad_data", grad_data));
  return runner.Run(call);
}
