// The scatter_fold kernels apply updates one by one, to the entries that a filter kernel picks.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {

void CheckScatterFold(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  const skatter_reduce reduce = ReductionNamed(variant.op).value;
  const DType dtype = DTypeNamed(variant.dtype);
  Random random(1);

  const Forced forced({"scatter.owner_computes"});

  // On and beside each size of vector and of cache line, and past a panel.
  for (const int64_t width :
       Dims{1, 2, 3, 4, 7, 8, 9, 16, 17, 31, 32, 33, 64, 65, 131, 4096 / dtype.bytes + 1}) {
    ScatterArgs args = RandomScatter(random, dtype, reduce, 5, {width},
                                     UniformIndices(random, width == 1 ? 12 : 7, 5), true);
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
    // One element for each whole row.
    args.updates = args.updates.View({args.updates.shape()[0], 1}, {width, 1});
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
  }
  // Some slots get several blocks, in rows of adjacent elements and in others.
  for (const int64_t width : {1, 9}) {
    const ScatterArgs args =
        RandomScatter(random, dtype, reduce, 400, {width}, SkewedIndices(random, 1500, 400));
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
    ASSERT_TRUE(ScatterMatchesReference(args, {.out_strides = {2 * width, -2}, .in_place = true}));
  }
  // One slot of a sorted index has more than a block, wherever the samples fall.
  for (const int64_t before : {0, 1, 127, 128, 1000}) {
    std::vector<int64_t> index(1000);
    std::iota(index.begin(), index.end(), 0);
    index.insert(index.begin() + before, 300, before);
    ASSERT_TRUE(ScatterMatchesReference(RandomScatter(random, dtype, reduce, 1001, {}, index),
                                        {.in_place = true}));
  }
  // Long sorted runs, with some slots that have none.
  std::vector<int64_t> runs = UniformIndices(random, 2500, 12);
  for (int64_t& slot : runs) slot = 2 * slot + 1;
  std::ranges::sort(runs);
  for (const int64_t width : {1, 3}) {
    ASSERT_TRUE(ScatterMatchesReference(RandomScatter(random, dtype, reduce, 26, {width}, runs),
                                        {.in_place = true}));
  }
}

// The index has a hot slot, and there is work for four threads.
void CheckFoldSub(const Variant& variant) {
  const DType dtype = DTypeNamed(variant.dtype);
  const WithMethod method("scatter.sort_and_fold");
  Random random(1);
  for (const int64_t width : {1, 3, 19, 300}) {
    const int64_t count = std::max<int64_t>((256 << 10) / (width * dtype.bytes + 16) + 1, 600);
    std::vector<int64_t> index = SkewedIndices(random, count, 16);
    if (width < 300) std::ranges::sort(index);
    const ScatterArgs args = RandomScatter(random, dtype, SKATTER_REDUCE_SUB, 16, {width}, index);
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true, .plan = true}));
  }
}

void CheckFilter(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  constexpr int64_t kSlots = 8000;
  // Every remainder of a vector, and enough entries for each thread to have its range of slots.
  for (const int64_t count : {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 511, 512, 513, 30'001}) {
    std::vector<int64_t> index = UniformIndices(random, count, kSlots);
    index.front() = 0;
    index.back() = kSlots - 1;
    // Narrow rows are filtered for their accumulators, once they are many.
    for (const int64_t width : {2, 9}) {
      ScatterArgs args = RandomScatter(random, kInt32, SKATTER_REDUCE_SUM, kSlots, {width}, index);
      args.at.index = Indices(index, DTypeNamed(variant.dtype));
      ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
      // A few adjacent rows would meet no filter, unless one is dropped.
      std::vector<int64_t> with_dropped = index;
      with_dropped[count / 2] = kSlots;
      args.at.index = Indices(with_dropped, DTypeNamed(variant.dtype));
      args.at.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
      ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
    }
  }
}

}  // namespace skatter::test
