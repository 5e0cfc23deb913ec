// The method scatter.radix_partition.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// Slots of the first bucket, the last and one between fill blocks of the fold.
std::vector<int64_t> IndexWithHotSlots(Random& random, int64_t count, int64_t slots) {
  std::vector<int64_t> index = UniformIndices(random, count, slots);
  for (int64_t i = 0; i < count; i += 37) index[i] = i % 3 * (slots - 1) / 2;
  return index;
}

class RadixPartition : public testing::Test {
  const WithMethod method_{"scatter.radix_partition"};
};

constexpr int64_t kFewSlots = 3001;
constexpr int64_t kOneRound = 70'001;
constexpr ScatterChoices kManyThreads = {.num_threads = 12};

testing::AssertionResult Matches(const ScatterArgs& args, const ScatterChoices& choices) {
  return SameBits(Scatter(args, choices), reference::Scatter(args));
}

TEST_F(RadixPartition, EachReduction) {
  Random random(1);
  const std::vector<int64_t> index = IndexWithHotSlots(random, kOneRound, kFewSlots);
  for (const DType dtype : {kInt8, kBFloat16, kFloat32, kFloat64}) {
    for (const skatter_reduce reduce : ScatterReductions(dtype)) {
      SCOPED_TRACE(reduce);
      ScatterArgs args = RandomScatter(random, dtype, reduce, kFewSlots, {}, index);
      EXPECT_TRUE(Matches(args, kManyThreads));
      if (reduce != SKATTER_REDUCE_MAX && reduce != SKATTER_REDUCE_MEAN) continue;
      args.include_self = false;
      EXPECT_TRUE(Matches(args, {.num_threads = 12, .in_place = true}));
    }
  }
}

TEST_F(RadixPartition, EachSizeOfRow) {
  Random random(2);
  const std::vector<int64_t> index = IndexWithHotSlots(random, kOneRound, kFewSlots);
  for (const int64_t bytes : {2, 3, 5, 8, 9, 16, 17, 32}) {
    SCOPED_TRACE(bytes);
    ScatterArgs args = RandomScatter(random, kUint8, SKATTER_REDUCE_SUM, kFewSlots, {bytes}, index);
    args.at.index = Indices(index, kIndexDTypes[bytes % 2]);
    const MustRun each("scatter.radix_partition");
    EXPECT_TRUE(Matches(args, {.num_threads = 64}));
  }
}

TEST_F(RadixPartition, EachPolicyAndAPlan) {
  Random random(3);
  std::vector<int64_t> index = IndexWithHotSlots(random, kOneRound, kFewSlots);
  for (int64_t i = 5; i < kOneRound; i += 11) index[i] += (i % 5 - 2) * kFewSlots;
  ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, kFewSlots, {}, index);
  for (const auto policy : {SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP}) {
    args.at.out_of_range = policy;
    args.at.wrap_negative = policy == SKATTER_OUT_OF_RANGE_DROP;
    EXPECT_TRUE(Matches(args, kManyThreads));
  }
  index = IndexWithHotSlots(random, kOneRound, kFewSlots);
  index[40'000] = kFewSlots;
  args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, kFewSlots, {}, index);
  args.at.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
  EXPECT_TRUE(Matches(args, {.num_threads = 12, .plan = true}));
}

TEST_F(RadixPartition, CoordinatesAndStrides) {
  Random random(4);
  ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, 60 * 60, {},
                                   UniformIndices(random, kOneRound, 60 * 60));
  args.updates = args.updates.WithStrides({-3});
  EXPECT_TRUE(Matches(args, kManyThreads));
  args.target = args.target.View({60, 60});
  args.at = {Form::kNd, Indices(UniformIndices(random, 2 * kOneRound, 60)).View({kOneRound, 2})};
  EXPECT_TRUE(Matches(args, kManyThreads));
  // Neither of these has one dense table.
  args.target = args.target.WithStrides({1, 60});
  EXPECT_TRUE(Matches(args, kManyThreads));
  EXPECT_TRUE(Matches(args, {.num_threads = 12, .out_strides = {1, 60}}));
}

TEST_F(RadixPartition, SegmentsOfWhichSomeAreEmpty) {
  Random random(5);
  const SegmentArgs args = {.data = RandomArray(random, kFloat32, {kOneRound}, Values::kMixed),
                            .ids = Indices(IndexWithHotSlots(random, kOneRound, kFewSlots)),
                            .num_segments = 2 * kFewSlots,
                            .empty_value = Vector(kFloat32, {7}),
                            .reduce = SKATTER_REDUCE_MEAN};
  EXPECT_TRUE(MatchesReference(args));
}

// AccumulatorOps and partials last from round to round, and the table is written only at the end.
TEST_F(RadixPartition, SeveralRounds) {
  Random random(6);
  constexpr int64_t kCount = 1'400'003;
  std::vector<int64_t> index = IndexWithHotSlots(random, kCount, kFewSlots);
  ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, kFewSlots, {}, index);
  const Array expected = reference::Scatter(args);
  for (const bool in_place : {false, true}) {
    EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 5, .in_place = in_place}), expected));
  }
  index[kCount - 2] = int64_t{1} << 32;
  args.at.index = Indices(index, kInt64);
  for (const bool in_place : {false, true}) {
    const ScatterCall call(args, {.num_threads = 5, .in_place = in_place});
    EXPECT_TRUE(IsError(call.Run(), SKATTER_INDEX_OUT_OF_RANGE, {"index[1400001]", "4294967296"}));
    EXPECT_TRUE(in_place ? SameBits(call.out, args.target)
                         : testing::AssertionResult(call.out.IsUntouched()));
  }
}

TEST_F(RadixPartition, ALargeTableOnOneThread) {
  Random random(7);
  constexpr int64_t kSlots = 200'001;
  const std::vector<int64_t> index = IndexWithHotSlots(random, 200'000, kSlots);
  EXPECT_TRUE(Matches(RandomScatter(random, kFloat64, SKATTER_REDUCE_SUM, kSlots, {3}, index), {}));
}

}  // namespace
}  // namespace skatter::test
