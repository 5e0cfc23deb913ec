// Building a plan, and inferring a number of segments.
#include <algorithm>
#include <cinttypes>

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
    plan_.storage.plan_failed = failed_;
    return {};
  }

  Request request() const { return {Operation::kPlan, ids_.dtype}; }

  Operands operands() const { return {{plan_.storage}, {ids_.footprint}}; }

  template <typename Executor>
  Status Steps(Executor& executor) {
    SKATTER_TRY(executor.ResolveInto(ids_, segments_, policy_, resolved_, &plan_.ids));
    plan_.groups = executor.GroupInto(plan_.ids, offsets_, order_);
    if (plan_.ids.sorted) executor.Iota(order_, ids_.size);
    executor.WriteFailed(failed_);
    return {};
  }

  size_t storage_bytes() const { return storage_bytes_; }
  skatter_plan Export() const { return ExportPlan(plan_, order_); }

 private:
  void LayOut(Arena& storage) {
    offsets_ = storage.Take<int32_t>(segments_ + 1);
    order_ = storage.Take<int32_t>(ids_.size);
    resolved_ = storage.Take(ids_.size * ResolvedSize(segments_));
    if (ids_.footprint.device.device_type == kDLCUDA) failed_ = storage.Take<uint32_t>(1);
  }

  Tensor ids_;
  int64_t segments_ = 0;
  IndexPolicy policy_;

  size_t storage_bytes_ = 0;
  int32_t* offsets_ = nullptr;
  int32_t* order_ = nullptr;
  void* resolved_ = nullptr;
  uint32_t* failed_ = nullptr;
  Plan plan_;
};

// On CUDA, the one call that waits for the device.
class LargestCall {
 public:
  Status Read(const DLTensor* ids) { return ReadIndexTensor("ids", ids, Purpose::kCall, &ids_); }

  Operands operands() const { return {{}, {ids_.footprint}}; }

  Status Steps(cuda::Executor& executor) {
    on_device_ = executor.Largest(ids_);
    return {};
  }

  Status Run(Context& context, int64_t* largest) {
    const Request request = {Operation::kPlan, ids_.dtype};
    SKATTER_TRY(context.Admit(request, operands()));
    return context.Traced(request, operands(), [&] { return Find(context, largest); });
  }

 private:
  Status Find(Context& context, int64_t* largest) {
    const DLDevice where = ids_.footprint.device;
    if (where.device_type == kDLCPU) {
      *largest = context.ExecutorWithoutWorkspace().RangeOf(ids_).max;
      return {};
    }
    cuda::DeviceScope device;
    SKATTER_TRY(device.Enter(ids_.name, where.device_id));
    bool capturing = false;
    SKATTER_TRY(device.Explain(device.api().is_capturing(context.stream(), &capturing)));
    if (capturing) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "num_segments is needed while the stream is being captured, since inferring it "
                   "would wait for the device");
    }
    SKATTER_TRY(context.RunOnCuda(*this, operands()));
    return device.Explain(
        device.api().read(context.stream(), on_device_, sizeof(*largest), largest));
  }

  Tensor ids_;
  const int64_t* on_device_ = nullptr;
};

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

skatter_status skatter_infer_num_segments(const skatter_context* context, const DLTensor* ids,
                                          int64_t* num_segments) {
  SKATTER_TRY(CheckNotNull("num_segments", num_segments));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  LargestCall call;
  SKATTER_TRY(call.Read(ids));
  int64_t largest = 0;
  SKATTER_TRY(call.Run(runner, &largest));
  if (largest >= kTooLarge - 1) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "ids has the value %" PRId64 ", too large to infer num_segments from", largest);
  }
  *num_segments = std::max<int64_t>(largest + 1, 0);
  return Status();
}
