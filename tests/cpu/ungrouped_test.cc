// Gradients and softmaxes that do without an order of the entries.
#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/backward_call.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/softmax_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Ungrouped = IsaTest;
SKATTER_TEST_ON_EACH_ISA(Ungrouped);

constexpr int64_t kEntries = 20'011;  // Enough for several threads.

bool Sorted(const Recorder& recorder) {
  return std::ranges::any_of(recorder.methods(), [](std::string_view method) {
    return method.starts_with("group.") && method.ends_with("_sort");
  });
}

// Every ninth is out of range, if `drops`.
Array Ids(Random& random, int64_t bound, bool drops) {
  std::vector<int64_t> ids = SkewedIndices(random, kEntries, bound);
  for (int64_t k = 0; drops && k < kEntries; k += 9) ids[k] = -1;
  return Indices(ids, random.Pick(kIndexDTypes));
}

TEST_P(Ungrouped, GradientsOfMeansAndExtremaNeedOnlyAHistogram) {
  Random random(GetParam());
  for (const auto reduce : {SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX}) {
    for (const int64_t slots : {40, 15'000}) {
      SCOPED_TRACE(testing::Message() << reduce << " " << slots);
      const Recorder recorder;
      const bool drops = random.OneIn(2);
      const skatter_rule rule = random.Pick({SKATTER_RULE_EXACT, SKATTER_RULE_FIRST});
      ScatterArgs args =
          RandomScatter(random, random.Pick(kFloatDTypes), reduce, slots,
                        random.Pick<Dims>({{}, {3}}), std::vector<int64_t>(kEntries));
      args.at.index = Ids(random, slots, drops);
      if (drops) args.at.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
      EXPECT_TRUE(MatchesScatterGradients(random, args, rule));
      EXPECT_TRUE(MatchesSegmentGradients(random,
                                          {.data = args.updates,
                                           .ids = args.at.index,
                                           .num_segments = slots,
                                           .reduce = reduce,
                                           .out_of_range = args.at.out_of_range},
                                          rule));
      EXPECT_TRUE(recorder.Ran("group.histogram"));
      EXPECT_FALSE(Sorted(recorder));
    }
  }
}

// Few slots record their last writers. The marks of more are bytes, then bits, and then too many.
TEST(UngroupedTest, TheGradientOfAnAssignmentMarksItsSlots) {
  Random random(1);
  for (const int64_t slots : {5, 1000, 5000, 100'000, 300'000}) {
    const Recorder recorder;
    const ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_ASSIGN, slots, {},
                                           SkewedIndices(random, 1000, slots));
    EXPECT_TRUE(MatchesScatterGradients(random, args, SKATTER_RULE_EXACT));
    EXPECT_EQ(Sorted(recorder), slots == 300'000) << slots;
  }
}

TEST(UngroupedTest, TheGradientOfShortRowsByOffsetsIsRepeated) {
  Random random(2);
  for (const DType dtype : kFloatDTypes) {
    for (const auto reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}) {
      const Recorder recorder;
      std::vector<int64_t> offsets = SkewedIndices(random, 3000, 4 * kEntries);
      std::ranges::sort(offsets);
      EXPECT_TRUE(MatchesSegmentGradients(
          random,
          {.data = Array::Zeros(dtype, {4 * kEntries, random.Pick({1, 2, 4})}),
           .offsets = Indices(offsets),
           .reduce = reduce},
          SKATTER_RULE_EXACT));
      EXPECT_FALSE(recorder.Ran("gather.tiles"));
    }
  }
}

TEST_P(Ungrouped, ASoftmaxPartitionsItsTerms) {
  Random random(GetParam());
  for (const DType dtype : kFloatDTypes) {
    const WithMethod method("softmax.partition");
    const int64_t segments = random.Pick<int64_t>({2, 300, 4096});
    const bool drops = random.OneIn(2);
    SoftmaxArgs args;
    args.values = RandomArray(random, dtype, {kEntries}, Values::kFactors);
    args.ids = Ids(random, segments, drops);
    args.num_segments = segments;
    args.log = random.OneIn(2);
    if (drops) args.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
    EXPECT_TRUE(MatchesReference(args));
    EXPECT_TRUE(MatchesReference(BackwardOf(args, random)));
  }
}

}  // namespace
}  // namespace skatter::test
