// Each way that unique has of sorting: one key, a key of the bits that vary, and merges of its
// ties.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "templates/cuda/tuning.h"
#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/unique_call.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {
namespace {

using internal::cuda::Tuning;

constexpr skatter_unique_order kSorted = SKATTER_UNIQUE_ORDER_SORTED;
constexpr skatter_unique_order kFirst = SKATTER_UNIQUE_ORDER_FIRST;

// Rows that are one model but for `changes` elements each, from the column `first_change` on. The
// first two are unrelated, which gives the leading columns a range that soon fills a key.
Array NearlyEqualRows(Random& random, DType dtype, const Dims& shape, int64_t first_change,
                      int changes) {
  const int64_t row_bytes = shape[1] * dtype.bytes;
  const Array rows = RandomArray(random, dtype, shape, Values::kMixed, 10);
  const Array others = RandomArray(random, dtype, {4}, Values::kTies, 2);
  const int64_t columns[] = {first_change, (first_change + shape[1]) / 2, shape[1] - 1};
  for (int64_t row = 3; row < shape[0]; ++row) {
    std::copy_n(rows.origin() + 2 * row_bytes, row_bytes, rows.origin() + row * row_bytes);
    for (int i = 0; i < changes; ++i) {
      std::copy_n(others.origin() + random.Below(4) * dtype.bytes, dtype.bytes,
                  rows.origin() + row * row_bytes + random.Pick(columns) * dtype.bytes);
    }
  }
  return rows;
}

void CheckElements(Random& random, DType dtype) {
  for (const skatter_unique_order order : {kSorted, kFirst}) {
    for (const Dims& shape : {Dims{0}, Dims{}, Dims{3, 2, 5}, Dims{1100}}) {
      const Array data = RandomArray(random, dtype, shape, Values::kTies, 3);
      ASSERT_TRUE(UniqueMatchesReference({data, order}, &random));
    }
  }
}

void CheckOtherBytesAreTrue() {
  const Array data(kBool, {4});
  data.Write("\2\0\xFF\1");
  const UniqueCall call({data});
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_EQ(call.out.values.ToVector<uint8_t>(), (std::vector<uint8_t>{0, 2, 0, 0}));
  EXPECT_EQ(ToIndices(call.out.counts), (std::vector<int64_t>{1, 3, 0, 0}));
}

// The widths of one key of 32 bits and of 64, of one element more, and of whole packs.
void CheckSlices(Random& random, DType dtype) {
  const int64_t bits = dtype == kBool ? 1 : 8 * dtype.bytes;
  for (const int64_t width : {int64_t{0}, 32 / bits, 64 / bits, 64 / bits + 1, 32 / dtype.bytes}) {
    const Array pool = RandomArray(random, dtype, {40, width}, Values::kTies, 5);
    const Array fill = RandomArray(random, dtype, {}, Values::kMixed);
    const Array twice = pool.View({2, 40, width}, {0, width, 1}).WithStrides({}).View({80, width});
    ASSERT_TRUE(UniqueMatchesReference({twice, random.Pick({kSorted, kFirst}), 0, fill}, &random));
  }
  const Array cube = RandomArray(random, dtype, {2, 50, 2}, Values::kTies);
  ASSERT_TRUE(UniqueMatchesReference({cube, kFirst, 1}, &random));
}

// By threads, by warps, and in pieces.
void CheckTies(Random& random, DType dtype) {
  const int64_t by_thread = Tuning::Unique::kThreadRowBytes / dtype.bytes;
  for (const Dims& shape : {Dims{70, by_thread}, Dims{21, by_thread + 150},
                            Dims{7, Tuning::Unique::kPieceColumns + 40}}) {
    for (const int64_t first_change : {int64_t{0}, shape[1] - 3}) {
      const Array data = NearlyEqualRows(random, dtype, shape, first_change, 2);
      ASSERT_TRUE(UniqueMatchesReference({data, random.Pick({kSorted, kFirst}), 0}));
    }
  }
}

void CheckWithoutPadding(DType dtype) {
  UniqueCall call({Vector(dtype, {1, 1, 0, 1}), kFirst});
  call.options.skip_padding = 1;
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_TRUE(SameBits(call.out.values.View({2}), Vector(dtype, {1, 0})));
  for (const Array& array : {call.out.values, call.out.index, call.out.counts}) {
    EXPECT_TRUE(IsPoisoned(array.View({2}, {}, 2).ToVector<std::byte>()));
  }
}

// More rows than the survey's grid, or that of warps, covers at once. The last one alone has its
// second column, and the two before it tie, last in order, and are the wrong way round.
void CheckBoundedGrids() {
  constexpr int64_t kWarps = Tuning::kResidentBlocks * Tuning::kThreads / 32;
  constexpr int64_t kRows = Tuning::Unique::kRowLoads * kWarps + 3;
  constexpr int64_t kWidth = Tuning::Unique::kThreadRowBytes / sizeof(int32_t) + 1;
  const Array data = Array::Zeros(kInt32, {kRows, kWidth});
  const auto row = [&](int64_t i) { return data.origin<int32_t>() + i * kWidth; };
  std::vector<int64_t> inverse(kRows);
  for (int32_t i = 0; i < kRows - 3; ++i) inverse[i] = (*row(i) = i) + 1;
  *row(kRows - 3) = *row(kRows - 2) = kRows;
  row(kRows - 3)[kWidth - 1] = 1;
  row(kRows - 1)[1] = -1;
  inverse[kRows - 3] = kRows - 1;
  inverse[kRows - 2] = kRows - 2;

  UniqueCall call({data, kSorted, 0});
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_EQ(ToIndices(call.out.inverse), inverse);
}

}  // namespace

void CheckUniqueOnCuda(const Variant& variant) {
  const DType dtype = DTypeNamed(variant.dtype);
  Random random(1);
  CheckSortKey(variant);
  CheckElements(random, dtype);
  CheckSlices(random, dtype);
  CheckTies(random, dtype);
  CheckWithoutPadding(dtype);
  if (dtype == kBool) CheckOtherBytesAreTrue();
  if (dtype == kInt32) CheckBoundedGrids();
}

}  // namespace skatter::test
