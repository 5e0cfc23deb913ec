// transpose, and the copy step under it.
#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "skatter.hpp"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/transpose_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr DType kWidths[] = {kUint8, kFloat16, kFloat32, kFloat64, kComplex128};

Dims RandomPerm(Random& random, size_t rank) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  random.Shuffle(perm);
  for (int64_t& axis : perm) axis -= random.OneIn(4) ? static_cast<int64_t>(rank) : 0;
  return perm;
}

TEST(Transpose, SwapsTheOuterAxes) {
  const Array data =
      Tensor(kFloat32, {2, 2, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
  const Array out(kFloat32, {2, 2, 4});
  ASSERT_TRUE(IsOk(Transpose({data, {1, 0, 2}}, out)));
  EXPECT_EQ(ToNumbers(out),
            std::vector<Number>({0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15}));
}

TEST(Transpose, ReversesTheAxesByDefault) {
  const Array data = Tensor(kInt16, {2, 1, 3}, {1, 2, 3, 4, 5, 6});
  const Array out(kInt16, {3, 1, 2});
  ASSERT_TRUE(IsOk(skatter_transpose(nullptr, data.tensor(), nullptr, out.tensor())));
  EXPECT_EQ(ToNumbers(out), std::vector<Number>({1, 4, 2, 5, 3, 6}));
}

TEST(Transpose, HasNothingToDoForAnEmptyTensor) {
  const Array data(kFloat32, {3, 0, 2});
  EXPECT_TRUE(IsOk(Transpose({data, {2, 0, 1}}, Array(kFloat32, {2, 3, 0}))));
}

TEST(Transpose, TakesTheHighestRank) {
  Random random(1);
  Dims shape(SKATTER_MAX_RANK, 1);
  std::fill_n(shape.begin(), 14, 2);
  random.Shuffle(shape);
  for (const DType dtype : kWidths) {
    EXPECT_TRUE(
        TransposeMatches({RandomBits(random, dtype, shape), RandomPerm(random, shape.size())}));
  }
}

void CheckFarApartRows(int64_t stride) {
  Random random(1);
  for (const DType dtype : {kUint8, kFloat16}) {
    const Array values = RandomBits(random, dtype, {16, 32});
    const Array data = Array::Zeros(dtype, {16, 32}, {stride, 1});
    const Array out = Array::Zeros(dtype, {32, 16}, {stride / 2, 1});
    data.Write(values.origin());
    ASSERT_TRUE(IsOk(Transpose({data, {1, 0}}, out)));
    EXPECT_EQ(out.ToVector<std::byte>(), reference::Transpose({values, {1, 0}}));
  }
}

TEST(Transpose, ReachesPast32Bits) { CheckFarApartRows(int64_t{1} << 28); }

TEST(Transpose, ReachesPastHalidesStrides) { CheckFarApartRows((int64_t{1} << 31) + 8); }

using TransposeProperty = IsaTest;
SKATTER_TEST_ON_EACH_ISA(TransposeProperty);

TEST_P(TransposeProperty, AnyShapeAndStrides) {
  for (int seed = 0; seed < Seeds(1000); ++seed) {
    Random random(seed);
    const DType dtype = random.Pick(kAllDTypes);
    const int64_t limit = random.OneIn(10) ? 400'000 / dtype.bytes : 5000;
    Dims shape;
    for (int64_t tries = random.Below(9); tries > 0; --tries) {
      const int64_t extent = random.Pick({1, 2, 2, 3, 3, 4, 5, 8, 15, 16, 33, 64, 129, 300, 5001});
      if (Product(shape) * extent <= limit) shape.push_back(extent);
    }
    const Dims strides = random.OneIn(3) ? RandomInputStrides(random, shape) : Dims();
    const TransposeArgs args = {RandomBits(random, dtype, shape, strides),
                                RandomPerm(random, shape.size()), random.OneIn(2)};
    const Dims result = reference::Permuted(shape, args.perm);
    const Dims out_strides = random.OneIn(4) ? RandomOutputStrides(random, result) : Dims();
    ASSERT_TRUE(TransposeMatches(args, out_strides)) << "seed " << seed;
  }
}

// Rows that are short or unevenly spaced are packed into the same buffer that they are transposed
// in.
TEST_P(TransposeProperty, PacksTheRowsOfFullTiles) {
  Random random(1);
  for (const DType dtype : {kUint8, kFloat16, kFloat32, kFloat64, kComplex128}) {
    EXPECT_TRUE(TransposeMatches({RandomBits(random, dtype, {33, 7, 300}), {2, 1, 0}}, {}, {1}));
    for (const int64_t columns : {2, 3, 15, 17, 33}) {
      // With a stride of 0 the rows are closest on both sides, so a tile takes as many as it can.
      for (const int64_t stride : {columns + 1, int64_t{0}}) {
        const Array data = RandomBits(random, dtype, {20'000, columns}, {stride, 1});
        EXPECT_TRUE(TransposeMatches({data, {1, 0}}, {}, {1}));
      }
    }
  }
}

// Each is large enough for its stores to bypass the cache.
TEST_P(TransposeProperty, Streams) {
  Random random(1);
  const auto matches = [&](DType dtype, const Dims& shape, const Dims& perm) {
    return TransposeMatches({RandomBits(random, dtype, shape), perm, /*conjugate=*/true}, {}, {7});
  };
  EXPECT_TRUE(matches(kUint8, {2901, 2903}, {1, 0}));
  EXPECT_TRUE(matches(kFloat16, {513, 8192}, {1, 0}));
  EXPECT_TRUE(matches(kFloat32, {3, 700'001}, {1, 0}));
  EXPECT_TRUE(matches(kComplex64, {32, 7, 5, 30, 32}, {4, 3, 2, 1, 0}));
  EXPECT_TRUE(matches(kComplex128, {421, 431, 3}, {1, 0, 2}));
  EXPECT_TRUE(matches(kFloat64, {3, 5, 70'001}, {1, 0, 2}));
}

// The first tile of each side is then cut short, so that the others start on cache lines.
TEST_P(TransposeProperty, StreamsFromTheMiddleOfACacheLine) {
  Random random(1);
  const Array data = RandomBits(random, kFloat32, {1457, 1456}).View({1456, 1456}, {}, 3);
  const Array out = Array(kFloat32, {1457, 1456}).View({1456, 1456}, {}, 4);
  ASSERT_TRUE(IsOk(Transpose({data, {1, 0}}, out, 2)));
  EXPECT_TRUE(out.ToVector<std::byte>() == reference::Transpose({data, {1, 0}}));
  EXPECT_TRUE(out.GapsAreUntouched());
}

TEST_P(TransposeProperty, MovesOpaqueDTypesAlignedAsTheirLanes) {
  Random random(1);
  for (const DLDataType type :
       {DLDataType{kDLFloat8_e5m2, 8, 1}, DLDataType{kDLFloat4_e2m1fn, 4, 2},
        DLDataType{kDLUInt, 8, 2}, DLDataType{kDLOpaqueHandle, 8, 8}, DLDataType{kDLInt, 8, 4},
        DLDataType{kDLBool, 1, 128}}) {
    const DType dtype = {"opaque", type.code, type.bits * type.lanes / 8};
    const Array data = RandomBits(random, dtype, {41, 48}).View({40, 48});
    const Array out = Array(dtype, {49, 40}).View({48, 40});
    const std::byte* from = data.origin() + 1;
    const std::byte* to = out.origin() + 1;
    for (DLTensor* tensor : {data.tensor(), out.tensor()}) {
      tensor->dtype = type;
      tensor->byte_offset += 1;
    }
    ASSERT_TRUE(IsOk(Transpose({data, {1, 0}}, out)));
    for (int64_t i = 0; i < data.size(); ++i) {
      const std::byte* element = from + (i % 40 * 48 + i / 40) * dtype.bytes;
      ASSERT_TRUE(std::equal(element, element + dtype.bytes, to + i * dtype.bytes)) << i;
    }
  }
}

class BadTranspose : public testing::Test {
 protected:
  testing::AssertionResult Refuses(skatter_code code, const std::vector<std::string>& phrases) {
    const skatter_status status = Transpose(args_, out_);
    if (!out_.IsUntouched()) return testing::AssertionFailure() << "out was written";
    return IsError(status, code, phrases);
  }

  TransposeArgs args_ = {Tensor(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}), {1, 0}};
  Array out_{kFloat32, {3, 2}};
};

TEST_F(BadTranspose, Perm) {
  args_.perm = {0};
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"perm", "length 1", "rank 2"}));
  args_.perm = {0, 2};
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"perm[1] is 2", "from -2 to 1"}));
  args_.perm = {-3, 0};
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"perm[0] is -3"}));
  args_.perm = {1, -1};
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"perm[1] is -1", "perm[0]", "axis 1"}));

  const skatter_transpose_options null_perm = {sizeof(null_perm), nullptr, 2, 0};
  EXPECT_TRUE(IsError(skatter_transpose(nullptr, args_.data.tensor(), &null_perm, out_.tensor()),
                      SKATTER_INVALID_ARGUMENT, {"perm is null"}));
}

TEST_F(BadTranspose, Out) {
  out_ = Array(kFloat32, {2, 3});
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"out", "(2, 3)", "(3, 2)"}));
  out_ = Array(kInt32, {3, 2});
  EXPECT_TRUE(Refuses(SKATTER_INVALID_DTYPE, {"out", "int32", "float32"}));
  out_ = Array(kFloat32, {3, 2}, {0, 1});
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"out overlaps itself"}));
  out_ = Array(kFloat32, {3, 2});
  args_.data = out_.View({2, 3});
  EXPECT_TRUE(Refuses(SKATTER_INVALID_ARGUMENT, {"out overlaps data"}));
}

TEST_F(BadTranspose, DType) {
  DLDataType& data = args_.data.tensor()->dtype;
  DLDataType& out = out_.tensor()->dtype;
  for (const DLDataType width : {DLDataType{kDLInt, 4, 1}, DLDataType{kDLInt, 8, 3},
                                 DLDataType{kDLFloat, 64, 4}, DLDataType{kDLFloat, 32, 0}}) {
    data = out = width;
    EXPECT_TRUE(Refuses(SKATTER_INVALID_DTYPE, {"data", "1, 2, 4, 8 or 16 bytes"}));
  }

  // One width, and so one kernel, but two dtypes.
  data = {kDLFloat, 16, 2};
  for (const DLDataType other : {DLDataType{kDLBfloat, 16, 2}, DLDataType{kDLUInt, 32, 1}}) {
    out = other;
    EXPECT_TRUE(Refuses(SKATTER_INVALID_DTYPE, {"out", "2 lanes"}));
  }

  data = out = {kDLComplex, 32, 1};
  args_.conjugate = true;
  EXPECT_TRUE(Refuses(SKATTER_INVALID_DTYPE, {"data", "conjugate"}));
}

TEST(TransposeInCpp, ConjugatesAndAnswersQueries) {
  using Complexes = std::vector<std::complex<float>>;
  const Complexes values = {{1, 2}, {3, 4}, {5, 6}, {7, -8}};
  const TensorView data(values, {2, 1, 2});
  const TransposeOptions options = {.perm = {-1, 0, 1}, .conjugate = true};
  EXPECT_EQ(TransposeShape(data, options).value(), Shape({2, 2, 1}));
  EXPECT_EQ(TransposeShape(data, {}).value(), Shape({2, 1, 2}));
  EXPECT_EQ(TransposeWorkspace(data, options).value(), SKATTER_WORKSPACE_ALIGNMENT);

  Complexes out(4);
  ASSERT_TRUE(skatter::Transpose(data, options, {out, {2, 2, 1}}).ok());
  EXPECT_EQ(out, Complexes({{1, -2}, {5, -6}, {3, -4}, {7, 8}}));
  EXPECT_TRUE(absl::IsInvalidArgument(skatter::Transpose(data, {.perm = {0, 0, 1}}, out)));
}

}  // namespace
}  // namespace skatter::test
