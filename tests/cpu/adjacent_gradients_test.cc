// The methods gradient.scalars and gradient.runs.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/backward_call.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using AdjacentGradients = IsaTest;
SKATTER_TEST_ON_EACH_ISA(AdjacentGradients);

// Empty ones, those on both sides of each size of vector, and enough entries for several threads.
std::vector<int64_t> Lengths(Random& random) {
  std::vector<int64_t> lengths = {255, 256, 257, 6000};
  for (int i = 0; i < 400; ++i) lengths.push_back(i % 4 == 0 ? 0 : i % 35);
  random.Shuffle(lengths);
  return lengths;
}

// With `lines`, the entries lie along the last axis.
SegmentArgs Runs(Random& random, DType dtype, skatter_reduce reduce, int64_t width, bool lines) {
  const std::vector<int64_t> lengths = Lengths(random);
  const std::vector<int64_t> ids = SortedIdsOf(lengths);
  const int64_t entries = std::ssize(ids);
  const bool is_linear = reduce == SKATTER_REDUCE_SUM || reduce == SKATTER_REDUCE_MEAN;
  const Dims shape = lines ? Dims{width, entries} : Dims{entries, width};
  SegmentArgs args = {.data = is_linear ? RandomArray(random, dtype, shape, Values::kFactors)
                                        : RandomArray(random, dtype, shape, Values::kTies, 50),
                      .reduce = reduce,
                      .axis = lines ? 1 : 0};
  if (random.OneIn(2)) {
    args.offsets = Indices(OffsetsOf(lengths), random.Pick(kIndexDTypes));
  } else {
    args.ids = Indices(ids, random.Pick(kIndexDTypes));
    args.num_segments = std::ssize(lengths);
  }
  return args;
}

void Weigh(Random& random, SegmentArgs& args) {
  const int64_t entries = args.data.shape()[args.axis];
  std::vector<Number> weights(entries);
  for (Number& weight : weights) weight = random.Pick<Number>({-2, -1, 0, 0.5, 1, 1, 1, 3});
  args.weights = Vector(args.data.dtype(), weights);
}

TEST_P(AdjacentGradients, WeightedSumsAndMeansOfScalars) {
  Random random(GetParam());
  for (const DType dtype : kFloatDTypes) {
    for (const auto reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}) {
      const Recorder recorder;
      SegmentArgs args = Runs(random, dtype, reduce, 1, false);
      if (args.ids) {
        std::vector<int64_t> ids = ToIndices(args.ids);
        random.Shuffle(ids);
        args.ids = Indices(ids);
      }
      Weigh(random, args);
      EXPECT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));
      EXPECT_TRUE(recorder.Ran("gradient.scalars"));
    }
  }
}

TEST_P(AdjacentGradients, WeightedMeansOfLines) {
  Random random(GetParam());
  const MustRun method("gradient.scalars");
  SegmentArgs args = Runs(random, kFloat64, SKATTER_REDUCE_MEAN, 17, true);
  Weigh(random, args);
  EXPECT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));
}

TEST_P(AdjacentGradients, ExtremaOfScalarsAndLines) {
  Random random(GetParam());
  for (const DType dtype : kFloatDTypes) {
    for (const int form : {0, 1, 2}) {
      SCOPED_TRACE(form);
      const MustRun method("gradient.runs");
      const skatter_reduce reduce = random.Pick({SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX});
      SegmentArgs args = Runs(random, dtype, reduce, form == 2 ? 3 : 1, form == 2);
      if (form == 1) Weigh(random, args);
      EXPECT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));
    }
  }
}

// Their vectors reach into the rows that follow, and must stop at the end of the tensor.
TEST_P(AdjacentGradients, ExtremaOfNarrowRows) {
  Random random(GetParam());
  for (const int64_t width : {2, 3, 5, 8, 9, 17}) {
    SCOPED_TRACE(width);
    const WithMethod method("gradient.runs");
    const skatter_reduce reduce = random.Pick({SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX});
    EXPECT_TRUE(MatchesSegmentGradients(
        random, Runs(random, random.Pick(kFloatDTypes), reduce, width, false), SKATTER_RULE_EXACT));
  }
}

TEST_P(AdjacentGradients, EntriesOutsideTheOffsetsAreLeftToTheListsOfTerms) {
  Random random(GetParam());
  const Recorder recorder;
  EXPECT_TRUE(MatchesSegmentGradients(random,
                                      {.data = RandomArray(random, kFloat32, {90}, Values::kTies),
                                       .offsets = Indices({3, 40, 80}),
                                       .reduce = SKATTER_REDUCE_MAX},
                                      SKATTER_RULE_EXACT));
  EXPECT_TRUE(recorder.Ran("gradient.terms"));
  EXPECT_FALSE(recorder.Ran("gradient.runs"));
}

}  // namespace
}  // namespace skatter::test
