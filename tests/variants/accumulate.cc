// The kernels that add scalars and narrow rows to accumulators, for a scatter or by their ids.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

constexpr int64_t kSlots = 301;

bool NeedsSelf(skatter_reduce reduce) {
  return reduce == SKATTER_REDUCE_ASSIGN || reduce == SKATTER_REDUCE_SUB;
}

// Slots 0 to 3 end around a block, the last ones are empty, and the rest are short.
std::vector<int64_t> MixedIndex(Random& random) {
  std::vector<int64_t> index = UniformIndices(random, 1100, kSlots - 24);
  for (int64_t& slot : index) slot += 4;
  for (int64_t slot = 0; slot < 4; ++slot) index.insert(index.end(), 254 + slot, slot);
  random.Shuffle(index);
  return index;
}

// Long runs of one slot, which blocks of the fold and of the index both cut.
std::vector<int64_t> Runs() {
  std::vector<int64_t> index;
  for (const int64_t slot : {7, 2, 7, 300, 2}) index.insert(index.end(), 500 + slot, slot);
  return index;
}

}  // namespace

void CheckAccumulate(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const skatter_reduce reduce = ReductionNamed(variant.op).value;
  const bool needs_self = NeedsSelf(reduce);
  const DType dtype = DTypeNamed(variant.dtype);
  Random random(1);

  const auto check = [&](int64_t width, const std::vector<int64_t>& index) {
    SCOPED_TRACE(width);
    const WithMethod method("scatter.accumulate");
    ScatterArgs args = RandomScatter(random, dtype, reduce, kSlots, {width}, index, width == 2);
    args.include_self = needs_self || width % 3 != 0;
    if (width == 1) {
      // Two batches with indices of their own.
      const auto count = static_cast<int64_t>(index.size()) / 2;
      ScatterArgs halves = args;
      halves.target = RandomOperand(random, dtype, {2, kSlots}, reduce);
      halves.updates = args.updates.View({2, count});
      halves.at = {.form = Form::kElements, .axis = 1};
      for (const DType index_dtype : kIndexDTypes) {
        halves.at.index = Indices(index, index_dtype).View({2, count});
        EXPECT_TRUE(ScatterMatchesReference(halves));
      }
    }
    EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
    if (needs_self || width > 2) return;
    EXPECT_TRUE(MatchesReference({.data = args.updates,
                                  .ids = args.at.index,
                                  .num_segments = kSlots,
                                  .empty_value = Vector(dtype, {1}),
                                  .reduce = reduce}));
  };
  // Each size of vector, with and without overlap, up to 32 bytes of accumulators.
  const int64_t widest = 32 / (dtype.is_float() ? std::max<int64_t>(dtype.bytes, 4) : dtype.bytes);
  for (const int64_t width : {1, 2, 3, 5, 9, 17}) {
    if (width < widest) check(width, MixedIndex(random));
  }
  check(widest, MixedIndex(random));
  check(1, Runs());

  // Private copies can be merged only if the order of the updates does not matter.
  const bool is_extremum = reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX;
  if (reduce == SKATTER_REDUCE_ASSIGN || (dtype.is_float() && !is_extremum)) return;
  const WithMethod method("scatter.privatize");
  const std::vector<int64_t> index = UniformIndices(random, 12'001, 3001);
  const ScatterArgs args = RandomScatter(random, dtype, reduce, 3001, {}, index, true);
  EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 2}), reference::Scatter(args)));
}

void CheckAccumulateColumns(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const skatter_reduce reduce = ReductionNamed(variant.op).value;
  Random random(1);
  const WithMethod method("scatter.accumulate");
  constexpr int64_t kRows = 420;
  constexpr int64_t kColumns = 19;
  constexpr int64_t kValues = 23;
  // One slot gets this many more updates, at the end.
  for (const int64_t hot : {0, 300}) {
    std::vector<int64_t> index = UniformIndices(random, kRows * kColumns, kValues - 1);
    for (int64_t k = 0; k < hot; ++k) index[(kRows - k) * kColumns - 2] = 5;
    ScatterArgs args =
        RandomScatter(random, DTypeNamed(variant.dtype), reduce, kValues, {kColumns}, Dims(kRows));
    for (const DType index_dtype : kIndexDTypes) {
      args.at = {.form = Form::kElements,
                 .index = Indices(index, index_dtype).View({kRows, kColumns})};
      for (const bool include_self : {true, false}) {
        args.include_self = include_self;
        if (include_self || !NeedsSelf(reduce)) {
          EXPECT_TRUE(ScatterMatchesReference(args));
        }
      }
    }
  }
}

}  // namespace skatter::test
