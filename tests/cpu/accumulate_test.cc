// The method scatter.accumulate beyond plain updates: options of a reduction by ids, slots that far
// outnumber the entries, and the ways in which a table gets its first values.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Accumulate = IsaTest;
SKATTER_TEST_ON_EACH_ISA(Accumulate);

constexpr int64_t kEntries = 33'001;  // Enough for threads to share ranges of the slots.

// `hot` of the entries have one slot, so 255, 256 and 257 are on both sides of a block of the fold.
std::vector<int64_t> WithAHotSlot(Random& random, int64_t entries, int64_t slots, int64_t hot) {
  std::vector<int64_t> index = UniformIndices(random, entries, slots - 1);
  std::fill_n(index.begin(), hot, slots - 1);
  random.Shuffle(index);
  return index;
}

TEST_P(Accumulate, RowsWeightsAndArgs) {
  Random random(GetParam());
  for (int options = 0; options < 16; ++options) {
    SCOPED_TRACE(options);
    const auto has = [=](int bit) { return (options >> bit & 1) != 0; };
    const WithMethod method("scatter.accumulate");
    const DType dtype = random.Pick(kFloatDTypes);
    const int64_t segments = has(3) ? 5 * kEntries : 2001;
    const int64_t slices = has(0) ? 777 : kEntries;
    SegmentArgs args = {
        .ids = Indices(SkewedIndices(random, kEntries, segments), random.Pick(kIndexDTypes)),
        .num_segments = segments,
        .reduce = has(2) ? random.Pick({SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX})
                         : random.Pick({SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}),
        .axis = static_cast<int32_t>(random.Below(2)),
        .return_arg = has(2)};
    Dims shape = {random.Between(1, 3)};
    shape.insert(shape.begin() + args.axis, slices);
    args.data = RandomArray(random, dtype, shape, ValuesFor(args.reduce, dtype), has(2) ? 300 : 0);
    if (has(0))
      args.rows = Indices(UniformIndices(random, kEntries, slices), random.Pick(kIndexDTypes));
    if (has(1)) {
      const DType of_weights = dtype.is_half() && random.OneIn(2) ? kFloat32 : dtype;
      args.weights = RandomArray(random, of_weights, {kEntries}, Values::kFactors);
    }
    EXPECT_TRUE(MatchesReference(args));
  }
}

TEST_P(Accumulate, ComplexNumbersGoByParts) {
  Random random(1);
  for (const DType dtype : {kComplex64, kComplex128}) {
    for (const skatter_reduce reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}) {
      const MustRun method("scatter.accumulate");
      EXPECT_TRUE(MatchesReference(
          {.data = RandomArray(random, dtype, {5000}, ValuesFor(reduce, dtype)),
           .ids = Indices(SkewedIndices(random, 5000, 30), random.Pick(kIndexDTypes)),
           .num_segments = 40,
           .reduce = reduce}));
    }
  }
}

TEST_P(Accumulate, EachWidthOfRow) {
  Random random(2);
  for (const int64_t width : {2, 4, 5, 8, 9, 15, 16}) {
    SCOPED_TRACE(width);
    const MustRun method("scatter.accumulate");
    EXPECT_TRUE(
        MatchesReference({.data = RandomArray(random, kFloat32, {3000, width}, Values::kMixed),
                          .ids = Indices(WithAHotSlot(random, 3000, 20, 600)),
                          .num_segments = 23}));
  }
}

// No slot is counted if a bound shows that none fills a block, so that bound must be exact.
TEST_P(Accumulate, FewEntriesInManySlotsStillFoldInBlocks) {
  Random random(3);
  for (const int64_t hot : {2, 255, 256, 257, 600}) {
    SCOPED_TRACE(hot);
    for (const int64_t entries : {700, 20'000}) {
      const int64_t slots = 20 * entries;
      const ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, slots, {},
                                             WithAHotSlot(random, entries, slots, hot));
      {
        const MustRun method(entries == 700 && hot == 2 ? "scatter.serial"
                                                        : "scatter.owner_computes");
        EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
      }
      const MustRun method("scatter.accumulate");
      EXPECT_TRUE(
          MatchesReference({.data = args.updates, .ids = args.at.index, .num_segments = slots}));
    }
  }
}

TEST_P(Accumulate, FewEntriesInATargetThatCannotHoldTheirSums) {
  Random random(4);
  for (const skatter_reduce reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}) {
    for (const bool include_self : {false, true}) {
      const MustRun method("scatter.accumulate");
      ScatterArgs args = RandomScatter(random, kBFloat16, reduce, 50'000, {},
                                       WithAHotSlot(random, 2000, 50'000, 256));
      args.include_self = include_self;
      EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = include_self}));
    }
  }
}

// The index of an element form may be smaller than the target, whose other lines are only copied.
TEST(AccumulateTest, CopiesTheLinesThatTheIndexLacks) {
  Random random(5);
  for (const int64_t lines : {1, 3, 5}) {
    for (const bool is_broadcast : {false, true}) {
      SCOPED_TRACE(testing::Message() << lines << " " << is_broadcast);
      const WithMethod method("scatter.accumulate");
      const Array index = Indices(UniformIndices(random, lines * 5000, 1500)).View({lines, 5000});
      EXPECT_TRUE(ScatterMatchesReference(
          {is_broadcast ? Broadcast(kFloat32, {5, 1500}, 7)
                        : RandomArray(random, kFloat32, {5, 1500}, Values::kMixed),
           {Form::kElements, index, 1},
           RandomArray(random, kFloat32, index.shape(), Values::kMixed),
           SKATTER_REDUCE_SUM}));
    }
  }
}

// Such lines have no accumulators of their own, and only a float sum counts their slots.
TEST_P(Accumulate, SparseLinesAreUpdatedWhereTheyLie) {
  Random random(7);
  for (const skatter_reduce reduce :
       {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_MAX, SKATTER_REDUCE_SUM}) {
    for (const int64_t entries : {20, 700}) {
      SCOPED_TRACE(testing::Message() << reduce << " " << entries);
      const int64_t lines = 14'000 / entries;
      const int64_t slots = 30 * entries;
      std::vector<int64_t> index;
      for (int64_t line = 0; line < lines; ++line) {
        for (const int64_t slot : WithAHotSlot(random, entries, slots, entries / 2))
          index.push_back(slot);
      }
      const ScatterArgs args = {RandomArray(random, kFloat32, {lines + 1, slots}, Values::kMixed),
                                {Form::kElements, Indices(index).View({lines, entries}), 1},
                                RandomArray(random, kFloat32, {lines, entries}, Values::kMixed),
                                reduce};
      const MustRun method("scatter.accumulate");
      EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = random.OneIn(2)}));
    }
  }
}

// The kernel reads the caller's index itself, in runs and out of them.
TEST_P(Accumulate, ABadIdWritesNothing) {
  Random random(6);
  for (const int64_t segments : {2, 50, 50'000}) {
    for (const int64_t bad : {int64_t{-1}, segments, int64_t{1} << 32}) {
      const WithMethod method("scatter.accumulate");
      std::vector<int64_t> ids = UniformIndices(random, 3000, segments);
      for (int64_t k = 0; segments == 2 && k < 3000; ++k) ids[k] = k / 1024 % 2;
      ids[2500] = bad;
      const SegmentCall call({.data = RandomArray(random, kFloat32, {3000}, Values::kMixed),
                              .ids = Indices(ids, kInt64),
                              .num_segments = segments});
      EXPECT_TRUE(IsRefused(call, SKATTER_INDEX_OUT_OF_RANGE, {"ids[2500]"}));
    }
  }
}

}  // namespace
}  // namespace skatter::test
