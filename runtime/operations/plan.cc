// Building and finishing a plan, and inferring a number of segments.
#include <algorithm>
#include <cinttypes>
#include <utility>

#include "runtime/core/arena.h"
#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/sizes.h"
#include "runtime/operations/context.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class PlanCall {
 public:
  Status Read(const DLTensor* ids, int64_t num_segments, const skatter_plan_options* given,
              Purpose purpose) {
    constexpr size_t kFirstSize = 24;
    skatter_plan_options options;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options));
    SKATTER_TRY(CheckReserved(options.reserved));
    SKATTER_TRY(ReadIndexPolicy(options.wrap_negative, options.out_of_range, &policy_));
    policy_.promised_sorted = options.ids_sorted != 0;
    SKATTER_TRY(ReadIndexTensor("ids", ids, purpose, &ids_));
    SKATTER_TRY(CheckNumSegments(num_segments));
    segments_ = num_segments;

    Arena dry;
    LayOut(dry);
    return BufferSize("plan's storage", dry, &storage_bytes_);
  }

  Status ReadStorage(void* storage, size_t bytes) {
    SKATTER_TRY(CheckBuffer("storage", storage, bytes, storage_bytes_));
    plan_.storage = FootprintOf("storage", ids_.footprint.device, storage, storage_bytes_);
    Arena arena(storage);
    LayOut(arena);
    return {};
  }

  Request request() const { return {Operation::kPlan, ids_.dtype}; }

  Operands operands() const { return {{plan_.storage}, {ids_.footprint}}; }

  template <typename Executor>
  Status Steps(Executor& executor) {
    return executor.BuildPlan(ids_, segments_, policy_, storage_, &plan_);
  }

  size_t storage_bytes() const { return storage_bytes_; }
  skatter_plan Export() const { return ExportPlan(plan_, storage_.order); }

 private:
  void LayOut(Arena& arena) {
    storage_.offsets = arena.Take<int32_t>(segments_ + 1);
    storage_.order = arena.Take<int32_t>(ids_.size);
    storage_.ids = arena.Take(ids_.size * ResolvedSize(segments_));
    if (ids_.footprint.device.device_type != kDLCUDA) return;
    storage_.gate = arena.Take<cuda::Gate>(1);
    storage_.owners = arena.Take<int64_t>(cuda::Cuts::MultiplesIn(ids_.size));
  }

  Tensor ids_;
  int64_t segments_ = 0;
  IndexPolicy policy_;

  size_t storage_bytes_ = 0;
  PlanStorage storage_;
  Plan plan_;
};

// Finds one number on a GPU, and waits for it. No other call waits.
template <typename Enqueue>
class NumberCall {
 public:
  // enqueue(executor) returns where in the workspace the number will be.
  NumberCall(const Footprint& operand, Enqueue enqueue) : operand_(operand), enqueue_(enqueue) {}

  Status Steps(cuda::Executor& executor) {
    on_device_ = enqueue_(executor);
    return {};
  }

  // `in_capture` is the message for a stream that is being captured.
  Status Run(Context& context, const char* in_capture, int64_t* number) {
    cuda::DeviceScope device;
    SKATTER_TRY(device.Enter(operand_.name, operand_.device.device_id));
    bool capturing = false;
    SKATTER_TRY(device.Explain(device.api().is_capturing(context.stream(), &capturing)));
    if (capturing) return Error(SKATTER_INVALID_ARGUMENT, "%s", in_capture);
    SKATTER_TRY(context.RunOnCuda(*this, {{}, {operand_}}));
    return device.Explain(device.api().read(context.stream(), on_device_, sizeof(*number), number));
  }

 private:
  Footprint operand_;
  Enqueue enqueue_;
  const int64_t* on_device_ = nullptr;
};

Status FindLargest(Context& context, const Tensor& ids, int64_t* largest) {
  if (ids.footprint.device.device_type == kDLCPU) {
    *largest = context.ExecutorWithoutWorkspace().RangeOf(ids).max;
    return {};
  }
  return NumberCall(ids.footprint, [&](cuda::Executor& executor) { return executor.Largest(ids); })
      .Run(context,
           "num_segments is needed while the stream is being captured, since inferring it would "
           "wait for the device",
           largest);
}

Status Finish(Context& context, Plan& plan) {
  // A failed build is this call's own result, and does not go to the status record.
  const uint32_t* failed = std::exchange(plan.storage.plan_failed, nullptr);
  const auto enqueue = [&](cuda::Executor& executor) {
    return executor.LongestSegment(plan.groups, failed);
  };
  SKATTER_TRY(NumberCall(plan.storage, enqueue)
                  .Run(context,
                       "plan cannot be finished while the stream is being captured, since that "
                       "would wait for the device",
                       &plan.groups.longest));
  return plan.groups.longest < 0 ? FailedPlan("plan") : Status();
}

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_plan_workspace(const skatter_context* context, const DLTensor* ids,
                                      int64_t num_segments, const skatter_plan_options* options,
                                      size_t* storage_bytes, size_t* workspace_bytes) {
  SKATTER_TRY(CheckNotNull("storage_bytes", storage_bytes));
  SKATTER_TRY(CheckNotNull("workspace_bytes", workspace_bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  PlanCall call;
  SKATTER_TRY(call.Read(ids, num_segments, options, Purpose::kQuery));
  SKATTER_TRY(runner.Measure(call, workspace_bytes));
  *storage_bytes = call.storage_bytes();
  return Status();
}

skatter_status skatter_plan_build(const skatter_context* context, const DLTensor* ids,
                                  int64_t num_segments, const skatter_plan_options* options,
                                  void* storage, size_t storage_bytes, skatter_plan* plan) {
  SKATTER_TRY(CheckNotNull("plan", plan));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  PlanCall call;
  SKATTER_TRY(call.Read(ids, num_segments, options, Purpose::kCall));
  SKATTER_TRY(call.ReadStorage(storage, storage_bytes));
  SKATTER_TRY(runner.Run(call));
  *plan = call.Export();
  return Status();
}

skatter_status skatter_plan_finish(const skatter_context* context, skatter_plan* plan) {
  SKATTER_TRY(CheckNotNull("plan", plan));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  IndexArgument given;
  SKATTER_TRY(ReadIndexArgument("plan", {nullptr, plan}, Purpose::kCall, &given));
  if (plan->device.device_type == kDLCPU) return Status();
  SKATTER_TRY(runner.Traced({Operation::kPlan, DType::kInt32}, {{}, {given.footprint()}},
                            [&] { return Finish(runner, given.plan); }));
  *plan = ExportPlan(given.plan, plan->order);
  return Status();
}

skatter_status skatter_infer_num_segments(const skatter_context* context, const DLTensor* ids,
                                          int64_t* num_segments) {
  SKATTER_TRY(CheckNotNull("num_segments", num_segments));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  Tensor index;
  SKATTER_TRY(ReadIndexTensor("ids", ids, Purpose::kCall, &index));
  const Request request = {Operation::kPlan, index.dtype};
  const Operands operands = {{}, {index.footprint}};
  SKATTER_TRY(runner.Admit(request, operands));
  int64_t largest = 0;
  SKATTER_TRY(
      runner.Traced(request, operands, [&] { return FindLargest(runner, index, &largest); }));
  if (largest >= kTooLarge - 1) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "ids has the value %" PRId64 ", too large to infer num_segments from", largest);
  }
  *num_segments = std::max<int64_t>(largest + 1, 0);
  return Status();
}
