// Calls only enqueue work: graphs can capture them, and streams can run them side by side.
#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/cuda/operations.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr size_t kAmpleWorkspace = 1 << 20;

using Graph = OperationTest;
SKATTER_TEST_EACH_OPERATION(Graph);

TEST_P(Graph, ReplaysWithNewValues) {
  Sample sample(GetParam());
  const Caller caller(sample.call.WorkspaceBytes());
  const auto replay =
      caller.stream().Capture([&] { EXPECT_TRUE(IsOk(sample.call.on_device(caller.context()))); });
  EXPECT_TRUE(sample.call.twins.Download()) << "the capture ran";
  for (const uint64_t seed : {1, 2}) {
    sample.Draw(seed);
    replay();
    EXPECT_TRUE(IsOk(caller.Finish()));
    EXPECT_TRUE(sample.MatchesCpu());
  }
}

// sum([1, 2, 4]; ids; 3), where `ids` is a tensor, or a plan that the graph builds.
void CheckReplayedSum(bool with_plan) {
  const DeviceArray data(Vector(kFloat32, {1, 2, 4}));
  const DeviceArray ids(Indices({0, 0, 1}));
  const DeviceArray out(kFloat32, {3});
  DevicePlan plan(ids, 3);
  const Caller caller(kAmpleWorkspace);
  const auto replay = caller.stream().Capture([&] {
    skatter_segment_reduce_options options = {.ids = {ids.tensor(), nullptr}, .num_segments = 3};
    if (with_plan) {
      EXPECT_TRUE(IsOk(plan.Build(caller.context())));
      options.ids = {nullptr, &plan.plan};
    }
    EXPECT_TRUE(IsOk(
        skatter_segment_reduce(caller.context(), data.tensor(), &options, out.tensor(), nullptr)));
  });
  replay();
  EXPECT_TRUE(IsOk(caller.Finish()));
  EXPECT_TRUE(SameBits(out.Read(), Vector(kFloat32, {3, 4, 0})));

  // A replay that meets a fault leaves no trace in the next.
  ids.Write(Indices({2, 3, 2}));
  replay();
  EXPECT_TRUE(IsError(caller.Finish(), SKATTER_INDEX_OUT_OF_RANGE, {"ids[1] is 3"}));
  EXPECT_TRUE(SameBits(out.Read(), Vector(kFloat32, {3, 4, 0})));
  caller.ClearRecord();

  ids.Write(Indices({2, 1, 2}));
  replay();
  EXPECT_TRUE(IsOk(caller.Finish()));
  EXPECT_TRUE(SameBits(out.Read(), Vector(kFloat32, {0, 2, 5})));
}

TEST_F(Graph, HasNoHiddenSynchronisation) { CheckReplayedSum(/*with_plan=*/false); }

TEST_F(Graph, RebuildsAPlan) { CheckReplayedSum(/*with_plan=*/true); }

TEST_F(Graph, RefusesToInferTheNumberOfSegments) {
  const DeviceArray ids(Indices({0, 4, 1}));
  const Caller caller;
  int64_t num_segments = -1;
  const auto infer = [&] {
    return skatter_infer_num_segments(caller.context(), ids.tensor(), &num_segments);
  };
  // This throws if the call has spoilt the capture.
  caller.stream().Capture([&] {
    EXPECT_TRUE(IsError(infer(), SKATTER_INVALID_ARGUMENT, {"num_segments", "captured"}));
  });
  EXPECT_EQ(num_segments, -1);
  EXPECT_TRUE(IsOk(infer()));
  EXPECT_EQ(num_segments, 5);
}

using Streams = OperationTest;
SKATTER_TEST_EACH_OPERATION(Streams);

TEST_P(Streams, RunSideBySideAndShareAPlan) {
  // On a GPU, long enough for the two to meet.
  const Extents extents = {.entries = IsEmulated() ? 300 : 100'000,
                           .slots = IsEmulated() ? 9 : 3000};
  const Plan plan(Operands(extents).index, extents.slots);
  const auto with_plan = [&](Operands& operands) { operands.Use(plan.get()); };
  Sample first(GetParam(), extents, with_plan);
  Sample second(GetParam(), extents, with_plan);
  second.Draw(1);
  const Caller one(first.call.WorkspaceBytes());
  const Caller other(second.call.WorkspaceBytes());
  for (int round = 0; round < (IsEmulated() ? 1 : 20); ++round) {
    EXPECT_TRUE(IsOk(first.call.on_device(one.context())));
    EXPECT_TRUE(IsOk(second.call.on_device(other.context())));
  }
  EXPECT_TRUE(IsOk(other.Finish()));
  EXPECT_TRUE(second.MatchesCpu());
  EXPECT_TRUE(IsOk(one.Finish()));
  EXPECT_TRUE(first.MatchesCpu());
}

// It is not cleaned between the calls either.
TEST_P(Streams, ReuseAWorkspaceForSmallerExtents) {
  const Extents largest = {.outer = 3, .entries = 1100, .slots = 2500, .inner = 12};
  Operands operands(largest);
  const Caller caller(GetParam().bind(operands).WorkspaceBytes());
  for (const Extents& smaller :
       {Extents{1, 1100, 2, 1}, Extents{3, 20, 2500, 1}, Extents{1, 600, 300, 3},
        Extents{2, 260, 1, 8}, Extents{1, 1, 1, 12}}) {
    EXPECT_TRUE(Sample(GetParam(), smaller).Runs(caller)) << smaller.entries << " entries";
  }
}

}  // namespace
}  // namespace skatter::test
