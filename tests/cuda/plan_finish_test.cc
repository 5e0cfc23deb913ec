// skatter_plan_finish, after which calls with the plan leave out launches.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/cuda/operations.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// The longest segments are on each side of a softmax's tile and of a fold's block.
TEST(PlanFinish, KeepsEachResultAndNeedsNoStatusRecord) {
  for (const int64_t longest : {32, 33, 255, 256, 257}) {
    const Array ids = Indices(SortedIdsOf({2, 0, longest, 1}));
    const DeviceArray on_device(ids);
    DevicePlan built(on_device, 4);
    const Caller builder(built.workspace_bytes);
    ASSERT_TRUE(IsOk(built.Build(builder.context())));
    ASSERT_TRUE(IsOk(skatter_plan_finish(builder.context(), &built.plan)));
    const Plan on_cpu(ids, 4);
    RememberPlan(*on_cpu.get(), built.plan, built.storage);

    for (const Operation& operation : Operations()) {
      if (operation.input != kIndexOrPlan) continue;
      SCOPED_TRACE(testing::Message() << operation.name << " with " << longest);
      const Sample sample(operation, {.outer = 1, .entries = ids.size(), .slots = 4, .inner = 32},
                          [&](Operands& o) { o.Use(on_cpu.get()); });
      const Caller caller(sample.call.WorkspaceBytes());
      skatter_context context = *caller.context();
      if (operation.name == "scatter" || operation.name == "segment_softmax_backward") {
        context.status_record = nullptr;
      }
      ASSERT_TRUE(IsOk(caller.Finish(sample.call.on_device(&context))));
      EXPECT_TRUE(sample.MatchesCpu());
    }
    ForgetPlans();
  }
}

TEST(PlanFinish, FailsIfTheBuildDid) {
  const DeviceArray ids(Indices({0, 7, 1}));
  DevicePlan failed(ids, 2);
  const Caller caller(failed.workspace_bytes);
  ASSERT_TRUE(IsOk(failed.Build(caller.context())));
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(IsError(skatter_plan_finish(caller.context(), &failed.plan),
                        SKATTER_INVALID_ARGUMENT, {"plan", "fault"}));
  }
  EXPECT_TRUE(IsError(caller.Finish(), SKATTER_INDEX_OUT_OF_RANGE, {"ids[1] is 7"}));
}

TEST(PlanFinish, IsRefusedInACaptureAndIdleOnTheCpu) {
  const DeviceArray ids(Indices({0, 1}));
  DevicePlan built(ids, 2);
  const Caller caller(built.workspace_bytes);
  ASSERT_TRUE(IsOk(built.Build(caller.context())));
  caller.stream().Capture([&] {
    EXPECT_TRUE(IsError(skatter_plan_finish(caller.context(), &built.plan),
                        SKATTER_INVALID_ARGUMENT, {"captured"}));
  });
  const Plan on_cpu(Indices({0, 1}), 2);
  skatter_plan copy = *on_cpu.get();
  EXPECT_TRUE(IsOk(skatter_plan_finish(nullptr, &copy)));
  copy.num_entries = 1;
  EXPECT_TRUE(IsError(skatter_plan_finish(nullptr, &copy), SKATTER_INVALID_ARGUMENT, {"plan"}));
}

}  // namespace
}  // namespace skatter::test
