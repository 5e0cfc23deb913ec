// What common calls ask of CUDA, at their real sizes. A launch costs the host 3 to 4 microseconds,
// so the count decides the speed of all but large calls. The calls are only captured, and never
// run.
#include <emulator_hooks.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kK = 1000;
constexpr int64_t kM = kK * kK;

struct Cost {
  int operations;  // Kernels and memsets.
  size_t workspace_bytes;
  bool can_fault;
};

// query(context, bytes) and run(context) are the two functions of one call.
Cost CostOf(const std::function<skatter_status(const skatter_context*, size_t*)>& query,
            const std::function<skatter_status(const skatter_context*)>& run) {
  int32_t can_fault = -1;
  size_t bytes = 0;
  const skatter_context asking = {.struct_size = sizeof(asking), .can_fault = &can_fault};
  EXPECT_TRUE(IsOk(query(&asking, &bytes)));
  const Caller caller(bytes);
  skatter_context context = *caller.context();
  context.zero_on_fault = 1;
  if (can_fault == 0) context.status_record = nullptr;

  emulator::requests = {};
  caller.stream().Capture([&] { EXPECT_TRUE(IsOk(run(&context))); });
  const emulator::Requests requests = emulator::requests;
  EXPECT_EQ(requests.waits, 0);
  EXPECT_EQ(requests.copies, 0);
  return {requests.kernels + requests.memsets, bytes, can_fault != 0};
}

Dims Rows(int64_t count, int64_t width) { return width == 1 ? Dims{count} : Dims{count, width}; }

// In place. `plan` may be null.
Cost Scatter(skatter_reduce reduce, DType dtype, int64_t entries, int64_t width, int64_t slots,
             const skatter_plan* plan = nullptr) {
  const DeviceArray table(dtype, Rows(slots, width));
  const DeviceArray updates(dtype, Rows(entries, width));
  const DeviceArray ids(kInt64, {entries});
  const skatter_index index = {plan == nullptr ? ids.tensor() : nullptr, plan};
  const skatter_scatter_options options = {.reduce = reduce};
  return CostOf(
      [&](auto* context, size_t* bytes) {
        return skatter_scatter_workspace(context, table.tensor(), index, updates.tensor(), &options,
                                         bytes);
      },
      [&](auto* context) {
        return skatter_scatter(context, table.tensor(), index, updates.tensor(), &options,
                               table.tensor());
      });
}

Cost Gather(int64_t entries, int64_t slots, skatter_out_of_range out_of_range,
            const skatter_plan* plan = nullptr) {
  const DeviceArray table(kFloat32, {slots, 64});
  const DeviceArray out(kFloat32, {entries, 64});
  const DeviceArray ids(kInt64, {entries});
  const skatter_index index = {plan == nullptr ? ids.tensor() : nullptr, plan};
  const skatter_gather_options options = {.out_of_range = out_of_range};
  return CostOf(
      [&](auto* context, size_t* bytes) {
        return skatter_gather_workspace(context, table.tensor(), index, &options, bytes);
      },
      [&](auto* context) {
        return skatter_gather(context, table.tensor(), index, &options, out.tensor());
      });
}

// By offsets, unless there is a plan.
Cost Softmax(int64_t entries, int64_t segments, const skatter_plan* plan = nullptr) {
  const DeviceArray data(kFloat32, {entries, 8});
  const DeviceArray out(kFloat32, {entries, 8});
  const DeviceArray offsets(kInt64, {segments + 1});
  const skatter_segment_softmax_options options = {
      .ids = {nullptr, plan}, .offsets = plan == nullptr ? offsets.tensor() : nullptr};
  return CostOf(
      [&](auto* context, size_t* bytes) {
        return skatter_segment_softmax_workspace(context, data.tensor(), &options, bytes);
      },
      [&](auto* context) {
        return skatter_segment_softmax(context, data.tensor(), &options, out.tensor());
      });
}

// A plan that has really been built.
struct BuiltPlan {
  BuiltPlan(const std::vector<int64_t>& values, int64_t segments)
      : ids(Indices(values)), built(ids, segments) {
    const Caller caller(built.workspace_bytes);
    EXPECT_TRUE(IsOk(caller.Finish(built.Build(caller.context()))));
    finished = built.plan;
    EXPECT_TRUE(IsOk(skatter_plan_finish(caller.context(), &finished)));
  }

  DeviceArray ids;
  DevicePlan built;
  skatter_plan finished;
};

TEST(LaunchBudget, ALargeSumOfRows) {
  const MustRun method("cuda_group.radix_sort");
  const Cost cost = Scatter(SKATTER_REDUCE_SUM, kFloat32, kM, 64, 100 * kK);
  EXPECT_EQ(cost.operations, 14);
  EXPECT_TRUE(cost.can_fault);
  EXPECT_LE(cost.workspace_bytes, 16 * kM + kM * 64 * sizeof(float) / 128 + kM / 4);
}

TEST(LaunchBudget, TheSameWithAPlan) {
  Random random(1);
  std::vector<int64_t> ids = UniformIndices(random, kM, 100 * kK);
  const BuiltPlan plan(ids, 100 * kK);
  const Cost cost = Scatter(SKATTER_REDUCE_SUM, kFloat32, kM, 64, 100 * kK, &plan.finished);
  EXPECT_EQ(cost.operations, 1);
  EXPECT_FALSE(cost.can_fault);
  EXPECT_EQ(Gather(kM, 100 * kK, SKATTER_OUT_OF_RANGE_ERROR, &plan.finished).operations, 1);
  EXPECT_EQ(Softmax(kM, 100 * kK, &plan.finished).operations, 1);
  // Until it is finished, each call looks whether it failed, and allows for long segments.
  const Cost unsure = Scatter(SKATTER_REDUCE_SUM, kFloat32, kM, 64, 100 * kK, &plan.built.plan);
  EXPECT_EQ(unsure.operations, 3);
  EXPECT_TRUE(unsure.can_fault);
}

TEST(LaunchBudget, APlanWithALongSegment) {
  const BuiltPlan plan(std::vector<int64_t>(100 * kK, 7), 10);
  EXPECT_EQ(Scatter(SKATTER_REDUCE_SUM, kFloat32, 100 * kK, 64, 10, &plan.finished).operations, 2);
  EXPECT_EQ(Softmax(100 * kK, 10, &plan.finished).operations, 3);
}

TEST(LaunchBudget, ASmallSumOfRows) {
  const MustRun method("cuda_group.one_block");
  EXPECT_EQ(Scatter(SKATTER_REDUCE_SUM, kFloat32, 10 * kK, 64, kK).operations, 3);
  EXPECT_EQ(Scatter(SKATTER_REDUCE_SUM, kFloat32, 16384, 64, 10 * kM).operations, 3);
  EXPECT_EQ(Scatter(SKATTER_REDUCE_SUM, kBFloat16, 32, 1024, 16).operations, 2);
  EXPECT_EQ(Scatter(SKATTER_REDUCE_ASSIGN, kBFloat16, 16384, 1024, kM).operations, 2);
}

TEST(LaunchBudget, AMaximumOrIntegerSumOfScalars) {
  const MustRun method("cuda_scatter.atomics");
  for (const Cost& cost : {Scatter(SKATTER_REDUCE_MAX, kFloat32, 16 * kM, 1, kM),
                           Scatter(SKATTER_REDUCE_SUM, kInt64, 16 * kM, 1, kM)}) {
    EXPECT_EQ(cost.operations, 4);
    EXPECT_LE(cost.workspace_bytes, size_t{5} * 16 * kM);
  }
}

TEST(LaunchBudget, AFloatSumOfScalars) {
  const MustRun method("cuda_scatter.sort_values");
  const Cost cost = Scatter(SKATTER_REDUCE_SUM, kFloat32, 16 * kM, 1, kM);
  EXPECT_EQ(cost.operations, 14);
  EXPECT_LE(cost.workspace_bytes, size_t{33} * 8 * kM);
}

TEST(LaunchBudget, AnAssignmentOfRows) {
  const MustRun method("cuda_scatter.last_writer");
  EXPECT_EQ(Scatter(SKATTER_REDUCE_ASSIGN, kFloat32, 500 * kK, 64, 500 * kK).operations, 4);
}

TEST(LaunchBudget, AGather) {
  EXPECT_EQ(Gather(kM, 100 * kK, SKATTER_OUT_OF_RANGE_ERROR).operations, 3);
  EXPECT_EQ(Gather(4096, 100 * kK, SKATTER_OUT_OF_RANGE_ERROR).operations, 2);
  const Cost dropping = Gather(kM, 100 * kK, SKATTER_OUT_OF_RANGE_DROP);
  EXPECT_EQ(dropping.operations, 1);
  EXPECT_FALSE(dropping.can_fault);
  EXPECT_FALSE(Gather(kM, 100 * kK, SKATTER_OUT_OF_RANGE_CLAMP).can_fault);
}

TEST(LaunchBudget, ASegmentSumByOffsets) {
  const DeviceArray data(kFloat32, {kM, 64});
  const DeviceArray out(kFloat32, {100 * kK, 64});
  const DeviceArray offsets(kInt64, {100 * kK + 1});
  const skatter_segment_reduce_options options = {.offsets = offsets.tensor()};
  const Cost cost = CostOf(
      [&](auto* context, size_t* bytes) {
        return skatter_segment_reduce_workspace(context, data.tensor(), &options, bytes);
      },
      [&](auto* context) {
        return skatter_segment_reduce(context, data.tensor(), &options, out.tensor(), nullptr);
      });
  EXPECT_EQ(cost.operations, 4);
}

TEST(LaunchBudget, ASegmentSoftmaxByOffsets) { EXPECT_EQ(Softmax(2 * kM, 200 * kK).operations, 5); }

}  // namespace
}  // namespace skatter::test
