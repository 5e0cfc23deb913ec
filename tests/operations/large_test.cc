// Sizes at which a 32-bit offset or a shallow fold would go wrong. Tensors past 2^32 elements cost
// little here, since few of their pages are touched.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tests/reference/fold.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Large = IsaTest;
SKATTER_TEST_ON_EACH_ISA(Large);

constexpr int64_t k2To32 = int64_t{1} << 32;

TEST_P(Large, AnInt32RowReachesPast2To32Elements) {
  constexpr int64_t kWidth = 32'768;
  const Array table = Array::Zeros(kUint8, {131'073, kWidth});
  std::fill_n(table.origin<uint8_t>() + 65'536 * kWidth, kWidth, 7);
  std::fill_n(table.origin<uint8_t>() + 131'072 * kWidth, kWidth, 9);
  const Array out =
      SegmentReduce(
          {.data = table, .offsets = Indices({0, 1, 2, 3}), .rows = Indices({65'536, 131'072, 0})})
          .out;
  EXPECT_TRUE(SameBits(out, Vector(kUint8, {7, 9, 0}).View({3, kWidth}, {1, 0})));
}

TEST_P(Large, AnAxisLongerThan2To32) {
  const Array table = Array::Zeros(kUint8, {k2To32 + 2});
  table.origin<uint8_t>()[k2To32 + 1] = 7;
  table.origin<uint8_t>()[k2To32 / 2] = 3;
  const SegmentArgs args = {.data = table,
                            .offsets = Indices({0, 1, 2, 4}),
                            .rows = Indices({k2To32 + 1, 1, k2To32 / 2, -1}, kInt64),
                            .wrap_negative = true};
  EXPECT_TRUE(SameBits(SegmentReduce(args).out, Vector(kUint8, {7, 0, 10})));
}

void CheckFarApartRows(int64_t stride) {
  Random random(1);
  for (const int64_t width : {1, 32, 512}) {
    SegmentArgs args = {.data = RandomArray(random, kFloat32, {600, width}, Values::kMixed),
                        .offsets = Indices({0, 600})};
    const Array expected = reference::SegmentReduce(args).out;
    const Array spread = Array::Zeros(kFloat32, args.data.shape(), {stride, 1});
    spread.Write(args.data.origin());
    args.data = spread;
    EXPECT_TRUE(SameBits(SegmentReduce(args).out, expected));
  }
}

// Halide's offsets are 32-bit unless it is told otherwise, and its strides always are.
TEST_P(Large, LongSegmentsOfFarApartRows) {
  CheckFarApartRows(k2To32 / 256);
  CheckFarApartRows(-k2To32 / 256);
}

TEST_P(Large, LongSegmentsPastHalidesStrides) {
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr) {
    GTEST_SKIP() << "ThreadSanitizer leaves no 5 TB of addresses free";
  }
  CheckFarApartRows(k2To32 / 2);
}

// Rows of whole cache lines bypass the cache, with stores that need alignment. The others must not.
TEST_P(Large, ResultsLargerThanTheCache) {
  Random random(2);
  for (const auto& [dtype, width] : {std::pair{kFloat64, 24}, {kComplex128, 68}, {kInt64, 65}}) {
    const int64_t segments = (17 << 20) / (width * dtype.bytes);
    std::vector<int64_t> ids(2000);
    for (size_t k = 0; k < ids.size(); ++k) ids[k] = static_cast<int64_t>(k / 3 * 7919) % segments;
    const SegmentArgs args = {.data = RandomArray(random, dtype, {2000, width}, Values::kMixed),
                              .ids = Indices(ids),
                              .num_segments = segments};
    EXPECT_TRUE(
        SameBits(SegmentReduce(args, {.num_threads = 2}).out, reference::SegmentReduce(args).out));
  }
}

// The segments cover the first rows of data that no cache is taken to hold.
void CheckWideRows(DType dtype, skatter_reduce reduce, int64_t width, int64_t empty_segments) {
  Random random(4);
  Dims offsets = {0, 1, 1, 12, 14, 300};
  offsets.resize(offsets.size() + empty_segments, offsets.back());
  SegmentArgs args = {
      .data = RandomArray(random, dtype, {300, width}, ValuesFor(reduce, dtype), 3000),
      .offsets = Indices(offsets),
      .reduce = reduce};
  const Array expected = reference::SegmentReduce(args).out;
  const Array large = Array::Zeros(dtype, {10'000, width});
  std::copy_n(args.data.origin(), args.data.size() * dtype.bytes, large.origin());
  args.data = large;
  EXPECT_TRUE(SameBits(SegmentReduce(args).out, expected)) << "reduce " << reduce;
}

TEST_P(Large, WideRowsFromMemory) {
  for (const DType dtype : kAllDTypes) {
    for (const skatter_reduce reduce :
         {SKATTER_REDUCE_SUM, SKATTER_REDUCE_PROD, SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MIN,
          SKATTER_REDUCE_MAX}) {
      if (dtype == kBool && reduce == SKATTER_REDUCE_MEAN) continue;
      if (dtype.is_complex() && (reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX)) {
        continue;
      }
      CheckWideRows(dtype, reduce, 512 / dtype.bytes + 1, 0);
    }
  }
  CheckWideRows(kFloat32, SKATTER_REDUCE_MAX, 2500, 0);
  CheckWideRows(kFloat64, SKATTER_REDUCE_MEAN, 512, 4200);  // Its result bypasses the cache.
}

TEST_P(Large, AssignedRowsLargerThanTheCache) {
  Random random(3);
  for (const int64_t width : {512, 513}) {
    const ScatterArgs args = RandomScatter(random, kUint64, SKATTER_REDUCE_ASSIGN, 4200, {width},
                                           UniformIndices(random, 4200, 4200));
    EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 2}), reference::Scatter(args)));
  }
}

// The third level of the accumulators' partials, with a term in it and the levels below it just
// begun.
TEST_P(Large, AnAccumulationFoldsAgainPast256Cubed) {
  const MustRun method("scatter.accumulate");
  Random random(4);
  constexpr int64_t kCount = (1 << 24) + 70'000;
  const Array data = RandomArray(random, kFloat32, {kCount / 1000 + 1}, Values::kMixed);
  std::vector<float> terms = data.ToVector<float>();
  terms.resize(kCount);
  for (int64_t i = data.size(); i < kCount; ++i) terms[i] = terms[i - data.size()];
  const Array all(kFloat32, {kCount});
  all.Write(terms.data());
  // Clamping sends them all to the one segment, and they do not look sorted.
  std::vector<int32_t> ids(kCount, 0);
  std::fill_n(ids.begin(), kCount / 2, 5);
  const Array index(kInt32, {kCount});
  index.Write(ids.data());
  EXPECT_TRUE(SameBits(SegmentReduce({.data = all,
                                      .ids = index,
                                      .num_segments = 1,
                                      .out_of_range = SKATTER_OUT_OF_RANGE_CLAMP})
                           .out,
                       SegmentReduce({.data = all, .offsets = Indices({0, kCount})}).out));
}

// These read ahead: in a stream of updates, in a table past L2, and in the next line's table.
TEST_P(Large, TalliesThatPrefetch) {
  Random random(5);
  constexpr int64_t kCount = (1 << 20) + 1024;
  const std::vector<int64_t> index = UniformIndices(random, kCount, 600'000);
  ScatterArgs args = RandomScatter(random, kFloat64, SKATTER_REDUCE_SUM, 600'000, {}, index);
  // A table with gaps is not partitioned.
  EXPECT_TRUE(SameBits(Scatter(args, {.out_strides = {2}}), reference::Scatter(args)));

  const Dims lines = {kCount / 1024, 1024};
  args.target = args.target.View({lines[0], 500});
  args.at = {.form = Form::kElements,
             .index = Indices(UniformIndices(random, kCount, 500)).View(lines),
             .axis = 1};
  args.updates = args.updates.View(lines);
  EXPECT_TRUE(SameBits(Scatter(args), reference::Scatter(args)));
}

TEST_P(Large, StridesPast2To32) {
  const Array dense = Tensor(kInt8, {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  for (int far_axis = 0; far_axis < 3; ++far_axis) {
    Dims strides = {4, 2, 1};
    strides[far_axis] = k2To32 + 8;
    SegmentCall call({.data = Array::Zeros(kInt8, dense.shape(), strides),
                      .ids = Indices({1, 0}),
                      .num_segments = 2,
                      .axis = 1});
    call.args.data.Write(dense.origin());
    call.out = Array::Zeros(kInt8, dense.shape(), strides);
    ASSERT_TRUE(IsOk(call.Run()));
    EXPECT_TRUE(SameBits(call.out, Tensor(kInt8, {2, 2, 2}, {3, 4, 1, 2, 7, 8, 5, 6})));
  }
}

// The last entries that an index may have, where a sum of two 32-bit positions overflows.
TEST_P(Large, ASegmentThatEndsAtTheLastPosition) {
  constexpr int64_t kLimit = k2To32 / 2 - 1;
  const Array data = Array::Zeros(kUint8, {kLimit});
  data.origin<uint8_t>()[kLimit - 1] = 5;
  const SegmentCall call({.data = data,
                          .offsets = Indices({kLimit - 70'000, kLimit - 300, kLimit, kLimit}),
                          .reduce = SKATTER_REDUCE_MAX,
                          .return_arg = true},
                         {.num_threads = 2});
  ASSERT_TRUE(IsOk(call.Run()));
  EXPECT_TRUE(SameBits(call.out, Vector(kUint8, {0, 5, 0})));
  EXPECT_TRUE(SameBits(call.arg, Vector(kInt64, {kLimit - 70'000, kLimit - 1, -1})));
}

TEST_P(Large, PartialsFoldAgainPast256Cubed) {
  constexpr int64_t kCount = 256 * 256 * 256 + 3 * 256 * 256 + 300;
  Random random(1);
  const Array data = RandomArray(random, kFloat32, {kCount}, Values::kMixed);
  const float sum = reference::Fold<float>({data.origin<float>(), kCount}, reference::Add());
  for (const int64_t num_threads : effort.thread_counts) {
    const SegmentArgs args = {.data = data, .offsets = Indices({0, kCount})};
    EXPECT_TRUE(
        SameBits(SegmentReduce(args, {.num_threads = num_threads}).out, Vector(kFloat32, {sum})));
  }
}

// With this many entries, threads share a segment in units of 256 blocks instead of single ones.
TEST_P(Large, SegmentsSharedInLargerUnits) {
  Random random(1);
  const std::vector<int64_t> offsets = OffsetsOf({3, 450'000, 70'000, 0, 131'072, 5});
  for (const skatter_reduce reduce :
       {SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MAX, SKATTER_REDUCE_LOGSUMEXP}) {
    EXPECT_TRUE(MatchesReference(
        {.data = RandomArray(random, kFloat32, {offsets.back(), 2}, ValuesFor(reduce, kFloat32)),
         .offsets = Indices(offsets),
         .reduce = reduce,
         .return_arg = reduce == SKATTER_REDUCE_MAX}));
  }
}

TEST_P(Large, LongSegmentsOfSeveralPanels) {
  Random random(1);
  const std::vector<int64_t> offsets = OffsetsOf({2, 4500, 300});
  for (const skatter_reduce reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MAX}) {
    EXPECT_TRUE(
        MatchesReference({.data = RandomArray(random, kFloat64, {500, 1100}, Values::kMixed),
                          .offsets = Indices(offsets),
                          .rows = Indices(UniformIndices(random, offsets.back(), 500)),
                          .reduce = reduce,
                          .return_arg = reduce == SKATTER_REDUCE_MAX}));
  }
}

// The exact sums need more than 32 bits.
TEST_P(Large, MeansOfManyNarrowIntegers) {
  constexpr int64_t kCount = 17'000'000;
  for (const auto& [dtype, value] : {std::pair(kUint8, 255), std::pair(kInt16, -32'768)}) {
    const SegmentArgs args = {.data = Broadcast(dtype, {kCount}, value),
                              .offsets = Indices({0, kCount}),
                              .reduce = SKATTER_REDUCE_MEAN};
    EXPECT_TRUE(
        SameBits(SegmentReduce(args, {.num_threads = 2}).out, Broadcast(dtype, {1}, value)));
  }
}

}  // namespace
}  // namespace skatter::test
