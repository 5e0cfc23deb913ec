// The shape and workspace queries, and what a workspace is good for.
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// Has no memory behind it, so only a query can take it.
Array WithoutData(DType dtype, const Dims& shape) {
  Array array = Array(dtype, {0}).View(shape);
  array.tensor()->data = nullptr;
  array.tensor()->byte_offset = 0;
  return array;
}

TEST(Queries, ReadNoData) {
  const SegmentCall call({.data = WithoutData(kFloat16, {2, 50, 3}),
                          .ids = WithoutData(kInt64, {70}),
                          .num_segments = 9,
                          .rows = WithoutData(kInt32, {70}),
                          .weights = WithoutData(kFloat32, {70}),
                          .axis = -2});
  skatter_shape shape = {};
  ASSERT_TRUE(IsOk(skatter_segment_reduce_shape(call.args.data.tensor(), &call.options, &shape)));
  EXPECT_EQ(Dims(shape.extents, shape.extents + shape.ndim), Dims({2, 9, 3}));
  EXPECT_GT(call.WorkspaceBytes(), 0U);

  size_t storage_bytes = 0;
  size_t workspace_bytes = 0;
  ASSERT_TRUE(IsOk(skatter_plan_workspace(nullptr, call.args.ids.tensor(), 9, nullptr,
                                          &storage_bytes, &workspace_bytes)));
  EXPECT_GE(storage_bytes, (70 + 10) * sizeof(int32_t));
}

TEST(Queries, TakeTheSegmentsFromOffsetsOrAPlan) {
  const Array data = WithoutData(kInt8, {3, 5});
  const SegmentCall by_offsets({.data = data, .offsets = WithoutData(kInt32, {8})});
  SegmentCall by_plan({.data = data, .ids = Indices({0, 1, 0}), .num_segments = 7},
                      {.plan_ids = true});
  by_plan.options.num_segments = 0;
  for (const skatter_segment_reduce_options& options : {by_offsets.options, by_plan.options}) {
    skatter_shape shape = {};
    ASSERT_TRUE(IsOk(skatter_segment_reduce_shape(data.tensor(), &options, &shape)));
    EXPECT_EQ(Dims(shape.extents, shape.extents + shape.ndim), Dims({7, 5}));
  }
}

size_t AggregationBytes(int64_t edges, int64_t num_threads, int64_t features = 128) {
  constexpr int64_t kNodes = 1000;
  return SegmentCall({.data = WithoutData(kFloat32, {kNodes, features}),
                      .offsets = WithoutData(kInt64, {kNodes + 1}),
                      .rows = WithoutData(kInt64, {edges}),
                      .weights = WithoutData(kFloat32, {edges}),
                      .reduce = SKATTER_REDUCE_MEAN},
                     {.num_threads = num_threads})
      .WorkspaceBytes();
}

TEST(Workspace, ForAggregationDoesNotGrowWithEdgesTimesFeatures) {
  constexpr int64_t kEdges = 20'000'000;
  EXPECT_LE(AggregationBytes(kEdges, 7, /*features=*/8192), 16 * size_t{kEdges});
}

// What does grow is a level of partials for each factor of 256, up to the bound below.
TEST(Workspace, ForAggregationHardlyGrowsWithTenTimesTheEdges) {
  for (const int64_t num_threads : {1, 2, 7}) {
    EXPECT_LE(AggregationBytes(20'000'000, num_threads),
              AggregationBytes(2'000'000, num_threads) * 5 / 4);
  }
}

TEST(Workspace, ForAggregationIsBoundedUpToTheMostEdges) {
  for (const int64_t num_threads : {1, 2, 7}) {
    EXPECT_LE(AggregationBytes(std::numeric_limits<int32_t>::max(), num_threads),
              num_threads * (size_t{2} << 20));
  }
}

struct Extents {
  int64_t outer;
  int64_t entries;
  int64_t segments;
  int64_t inner;
};

// The options follow from the seed alone, whatever the extents.
SegmentArgs MakeArgs(uint64_t seed, const Extents& extents) {
  Random options(seed);
  Random values(seed);
  const int64_t n = extents.entries;
  SegmentArgs args = {
      .reduce = options.Pick({SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MAX}),
      .axis = 1,
      .out_of_range = options.Pick({SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_DROP})};
  args.return_arg = args.reduce == SKATTER_REDUCE_MAX;
  args.data = RandomArray(values, options.Pick({kInt8, kFloat16, kFloat32}),
                          {extents.outer, n, extents.inner}, Values::kMixed);
  if (options.OneIn(2)) args.rows = Indices(UniformIndices(values, n, n));
  if (options.OneIn(3)) {
    std::vector<int64_t> lengths(extents.segments);
    for (const int64_t id : SkewedIndices(values, n, extents.segments)) ++lengths[id];
    args.offsets = Indices(OffsetsOf(lengths));
  } else {
    args.ids = Indices(SkewedIndices(values, n, extents.segments));
    args.num_segments = extents.segments;
  }
  return args;
}

// It is not cleaned between the calls either.
TEST(Workspace, ServesSmallerExtents) {
  for (int seed = 0; seed < Seeds(30); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    const Extents largest = random.Pick<Extents>(
        {{1, 150'000, 70'000, 1}, {1, 20'000, 300, 12}, {2, 600, 5000, 20}, {1, 300, 5, 1100}});
    const Choices choices = {.num_threads = random.Pick({1, 2, 7})};
    const auto workspace =
        MakeWorkspace(SegmentCall(MakeArgs(seed, largest), choices).WorkspaceBytes());

    const auto shrink = [&](int64_t extent) {
      return random.Pick<int64_t>({1, extent / 100 + 1, random.Between(1, extent), extent});
    };
    for (int round = 0; round < 8; ++round) {
      const Extents smaller = {shrink(largest.outer), shrink(largest.entries),
                               shrink(largest.segments), shrink(largest.inner)};
      SegmentCall call(MakeArgs(seed, smaller), choices);
      call.context.workspace = workspace->data();
      call.context.workspace_bytes = workspace->size();
      ASSERT_TRUE(IsOk(call.Run())) << Describe(call.args.data);
      ASSERT_TRUE(SameBits(call.out, reference::SegmentReduce(call.args).out));
    }
    EXPECT_TRUE(workspace->SlackIsPoisoned());
  }
}

}  // namespace
}  // namespace skatter::test
