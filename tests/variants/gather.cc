// The gather kernels, for each kind of cell, and the linearize kernels, which gather is made to
// use.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/gather_call.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// Rows of a table of this shape, with or without dropped ones.
GatherCall MakeRows(Random& random, DType dtype, const Dims& shape, int64_t entries, bool drop,
                    DType index_dtype) {
  IndexArgs args = {.out_of_range = drop ? SKATTER_OUT_OF_RANGE_DROP : SKATTER_OUT_OF_RANGE_ERROR};
  args.index = RandomIndex(random, {entries}, shape, args, index_dtype);
  return {RandomArray(random, dtype, shape, Values::kMixed), args};
}

// An output large enough to bypass the cache, `offset` elements into a cache line. The reference
// would take too long over it, and is not needed for whole rows.
void CheckStreamed(Random& random, DType dtype, int64_t width, int64_t offset, bool drop = true) {
  constexpr int64_t kRows = 1009;
  constexpr int64_t kPeriod = 251;
  const int64_t bytes = width * dtype.bytes;
  const int64_t periods = (32 << 20) / bytes / kPeriod + 1;
  const Dims shape = {periods, kPeriod, width};
  GatherCall call = MakeRows(random, dtype, {kRows, width}, kPeriod, drop, kInt32);
  const Array period(dtype, {kPeriod, width});
  ASSERT_TRUE(IsOk(call.Run(period)));

  call.args.index = call.args.index.View({periods, kPeriod}, {0, 1});
  const Array out =
      Array(dtype, {Product(shape) + offset}, {}, Edge::kStart).View(shape, {}, offset);
  ASSERT_TRUE(IsOk(call.Run(out, 2)));
  for (int64_t i = 0; i < periods; ++i) {
    ASSERT_EQ(std::memcmp(out.origin() + i * kPeriod * bytes, period.origin(), kPeriod * bytes), 0)
        << "width " << width << ", period " << i;
  }
  EXPECT_TRUE(out.GapsAreUntouched());
}

void CheckElements(Random& random, DType dtype) {
  for (const DType index_dtype : kIndexDTypes) {
    for (const bool drop : {false, true}) {
      for (const int64_t entries : {1, 7, 2500}) {
        const GatherCall single = MakeRows(random, dtype, {50}, entries, drop, index_dtype);
        ASSERT_TRUE(MatchesReference(single));
        ASSERT_TRUE(MatchesReference(single, {-2}));
        GatherCall strided = MakeRows(random, dtype, {50, 6}, entries, drop, index_dtype);
        ASSERT_TRUE(MatchesReference(strided, {13, 2}));
        strided.data = strided.data.WithStrides({1, -50});
        ASSERT_TRUE(MatchesReference(strided));
      }
    }
  }
  if (dtype.bytes >= 8) CheckStreamed(random, dtype, 1, 1);
  if (dtype.bytes == 4 || dtype.bytes == 8) CheckStreamed(random, dtype, 1, 1, /*drop=*/false);
}

void CheckRows(Random& random, DType dtype) {
  for (const int64_t width : {3, 5, 7, 9, 15, 17, 31, 32, 33, 64, 65, 127, 128, 129, 192, 1100}) {
    for (const bool drop : {false, true}) {
      ASSERT_TRUE(MatchesReference(
          MakeRows(random, dtype, {300, width}, 70, drop, random.Pick(kIndexDTypes))));
    }
  }
  CheckStreamed(random, dtype, 48, 16);
  CheckStreamed(random, dtype, 77, 5);
  CheckStreamed(random, dtype, 2100, 3);
}

// Coordinates in an axis of stride 0 that is too long for int32 make the slots 64-bit.
void CheckWideSlots(Random& random, DType dtype, const IndexArgs& options) {
  const Array row = RandomArray(random, kInt16, {200, 9}, Values::kMixed);
  IndexArgs args = options;
  args.index = RandomIndex(random, {200, 3, 1}, row.shape(), args, dtype);
  const Array expected(kInt16, {200, 3});
  ASSERT_TRUE(IsOk((GatherCall{row, args}).Run(expected)));

  std::vector<int64_t> pairs;
  for (const int64_t value : ToIndices(args.index)) {
    pairs.insert(pairs.end(),
                 {value, random.Below(dtype == kInt32 ? INT32_MAX : int64_t{1} << 33)});
  }
  args.index = Indices(pairs, dtype).View({200, 3, 2});
  const Array out(kInt16, {200, 3});
  ASSERT_TRUE(IsOk((GatherCall{row.View({200, 9, int64_t{1} << 33}, {9, 1, 0}), args}).Run(out)));
  EXPECT_TRUE(SameBits(out, expected));
}

}  // namespace

void CheckGather(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  (variant.op == "gather" ? CheckElements : CheckRows)(random, DTypeNamed(variant.dtype));
}

void CheckLinearize(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  const Array data =
      RandomArray(random, kInt32, {2, 5, 7}, Values::kMixed).WithStrides({-7, 14, -1});
  for (const bool wrap : {false, true}) {
    for (const skatter_out_of_range rule :
         {SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP}) {
      IndexArgs args = {
          .form = Form::kNd, .batch_dims = 1, .wrap_negative = wrap, .out_of_range = rule};
      CheckWideSlots(random, dtype, args);
      for (const int64_t entries : {1, 15, 17, 1100}) {
        args.index = RandomIndex(random, {2, entries, 2}, data.shape(), args, dtype);
        ASSERT_TRUE(MatchesReference({data, args}));
      }
    }
  }

  // Short lines, in planes that a block of entries starts and ends inside.
  const Dims shape = {3, 301, 3};
  IndexArgs lines = {.form = Form::kElements, .axis = 2};
  lines.index = RandomIndex(random, shape, shape, lines, dtype);
  const Array planes = RandomArray(random, kInt32, shape, Values::kMixed);
  ASSERT_TRUE(MatchesReference({planes.WithStrides({1000, -3, 1}), lines}));

  // A fault is found in any lane, and in the tail.
  for (int64_t bad = 0; bad < 35; ++bad) {
    std::vector<int64_t> values(2 * 35);
    values[2 * bad + 1] = bad % 2 == 0 ? 5 : -1;
    const GatherCall call = {data, {Form::kNd, Indices(values, dtype).View({35, 2})}};
    EXPECT_TRUE(IsError(call.Run(Array(kInt32, {35, 7})), SKATTER_INDEX_OUT_OF_RANGE,
                        {"index[" + std::to_string(bad) + ", 1]"}));
  }
}

}  // namespace skatter::test
