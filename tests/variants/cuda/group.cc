// The group family turns sorted ids into offsets or runs, and groups back into ids.
#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/tuning.h"
#include "tests/support/backward_call.h"
#include "tests/support/compare.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {
namespace {

using internal::cuda::Tuning;

constexpr auto kDrop = SKATTER_OUT_OF_RANGE_DROP;
constexpr int64_t kBlock = Tuning::kThreads * Tuning::kIndicesPerThread;

// The mirror holds a plan's offsets and order to the CPU's.
void CheckOffsets(Random& random) {
  for (const int64_t count : {int64_t{0}, int64_t{1}, kBlock, kBlock + 1}) {
    for (const int64_t bound : {0, 3, 2000}) {
      std::vector<int64_t> ids = SkewedIndices(random, count, bound + 2);
      EXPECT_TRUE(IsOk(Plan(Indices(ids), bound, {.out_of_range = kDrop}).status()));
      if (bound == 0) continue;
      std::ranges::sort(ids);
      EXPECT_TRUE(IsOk(Plan(Indices(ids, kInt64), bound + 2, {.ids_sorted = true}).status()));
    }
  }
}

// A target with many more slots than there are updates has a group only for those in use.
void CheckRuns(Random& random) {
  for (const int64_t count : {int64_t{1}, kBlock, kBlock + 1}) {
    const int64_t slots = Tuning::Group::kSparseSlotsPerEntry * count + 1;
    std::vector<int64_t> distinct(count);
    for (int64_t i = 0; i < count; ++i) distinct[i] = slots - 1 - i;
    std::vector<int64_t> some_dropped = SkewedIndices(random, count, slots);
    for (int64_t& slot : some_dropped) slot = random.OneIn(5) ? -1 : slot;
    for (const auto& index : {distinct, some_dropped, std::vector<int64_t>(count, slots)}) {
      ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, slots, {}, index);
      args.at.out_of_range = kDrop;
      EXPECT_TRUE(ScatterMatchesReference(args, {.plan = count == kBlock}));
    }
  }
}

void CheckDroppedRows(Random& random) {
  for (const int64_t num_segments : {int64_t{3}, 2 * kBlock}) {
    EXPECT_TRUE(MatchesReference({.data = RandomArray(random, kFloat32, {20}, Values::kTies),
                                  .ids = Indices(UniformIndices(random, kBlock, num_segments + 1)),
                                  .num_segments = num_segments,
                                  .rows = Indices(UniformIndices(random, kBlock, 30)),
                                  .reduce = SKATTER_REDUCE_MAX,
                                  .return_arg = true,
                                  .out_of_range = kDrop}));
  }
}

// Gradients need each entry's segment. The search for it starts from cuts at regular positions.
void CheckUngrouping(Random& random) {
  constexpr int64_t kCut = int64_t{1} << internal::cuda::kFoldShift;
  const std::vector<int64_t> offsets =
      OffsetsOf({1, 0, kCut - 4, 0, 0, 3 * kCut + 1, 1, 1, kCut}, 3);
  const Array data = RandomArray(random, kFloat32, {offsets.back() + kCut + 2}, Values::kFactors);
  EXPECT_TRUE(MatchesSegmentGradients(random, {.data = data, .offsets = Indices(offsets)},
                                      SKATTER_RULE_EXACT));

  for (const skatter_reduce reduce : {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_MEAN}) {
    for (const int64_t slots : {int64_t{9}, 20 * kCut}) {
      ScatterArgs args = RandomScatter(random, kFloat32, reduce, slots, {},
                                       SkewedIndices(random, 3 * kCut, slots + 2));
      args.at.out_of_range = kDrop;
      EXPECT_TRUE(MatchesScatterGradients(random, args, SKATTER_RULE_EXACT));
      // The gradient of a broadcast update is the sum of one group.
      args.updates = Vector(kFloat32, {2});
      EXPECT_TRUE(MatchesScatterGradients(random, args, SKATTER_RULE_EXACT));
    }
  }
}

}  // namespace

void CheckGroupOnCuda(const Variant& /*variant*/) {
  Random random(1);
  for (const std::string_view method : MethodsOf("cuda_group.")) {
    const WithMethod forced(method);
    CheckOffsets(random);
    CheckRuns(random);
  }
  CheckDroppedRows(random);
  CheckUngrouping(random);
}

}  // namespace skatter::test
