// Kinds of fault that users have reported in other libraries. The answers are worked out here, so
// they do not rest on the reference.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using EdgeCases = IsaTest;
SKATTER_TEST_ON_EACH_ISA(EdgeCases);

constexpr DType kIntegerDTypes[] = {kInt8,  kInt16,  kInt32,  kInt64,
                                    kUint8, kUint16, kUint32, kUint64};
constexpr DType kSignedDTypes[] = {kInt8,    kInt16,    kInt32,   kInt64,
                                   kFloat16, kBFloat16, kFloat32, kFloat64};

Array Dense(DType dtype, const Dims& shape, Number value) {
  return Broadcast(dtype, shape, value).WithStrides({});
}

// All of `data` as one segment.
Array ReduceAll(skatter_reduce reduce, const Array& data) {
  return SegmentReduce({.data = data, .offsets = Indices({0, data.shape()[0]}), .reduce = reduce},
                       {.num_threads = 7})
      .out;
}

testing::AssertionResult Holds(const Array& actual, const std::vector<Number>& expected) {
  return SameBits(actual, Tensor(actual.dtype(), actual.shape(), expected));
}

TEST_P(EdgeCases, ThreadsLoseNoUpdates) {
  std::vector<int64_t> ids(400'000);
  for (int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = i % 4;
  for (const DType dtype : {kInt32, kUint64, kFloat32}) {
    const SegmentArgs args = {
        .data = Dense(dtype, {std::ssize(ids)}, 1), .ids = Indices(ids), .num_segments = 4};
    EXPECT_TRUE(Holds(SegmentReduce(args, {.num_threads = 8}).out, {1e5, 1e5, 1e5, 1e5}));
  }
}

TEST_P(EdgeCases, TheFirstTieWins) {
  for (const DType dtype : kAllDTypes) {
    if (dtype.is_complex() || dtype == kBool) continue;
    const SegmentResult result = SegmentReduce({.data = Vector(dtype, {2, 8, 8, 8}),
                                                .ids = Indices({0, 0, 0, 0}),
                                                .num_segments = 1,
                                                .reduce = SKATTER_REDUCE_MAX,
                                                .return_arg = true});
    EXPECT_TRUE(Holds(result.out, {8}));
    EXPECT_TRUE(Holds(result.arg, {1})) << dtype.name;
  }
}

TEST_P(EdgeCases, HalvesAreNotCountedInHalfPrecision) {
  std::vector<Number> zeros_then_ones(2048, 0);
  zeros_then_ones.resize(4096, 1);
  for (const DType dtype : {kFloat16, kBFloat16}) {
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MEAN, Vector(dtype, zeros_then_ones)), {0.5}));
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MEAN, Dense(dtype, {70'000}, 1)), {1}));
  }
}

TEST_P(EdgeCases, ALongSumDoesNotStall) {
  const Array ones = Array::Zeros(kFloat32, {20'000'000});
  std::fill_n(ones.origin<float>(), ones.size(), 1.0F);
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_SUM, ones), {20'000'000}));
}

TEST_P(EdgeCases, OneHotId) {
  constexpr int64_t kCount = 65'536;
  const SegmentArgs args = {.data = Dense(kFloat32, {kCount, 64}, 1),
                            .ids = Indices(std::vector<int64_t>(kCount, 5)),
                            .num_segments = 7};
  std::vector<Number> expected(7 * 64, 0);
  std::fill_n(expected.begin() + 5 * 64, 64, kCount);
  EXPECT_TRUE(Holds(SegmentReduce(args, {.num_threads = 7}).out, expected));
}

TEST_P(EdgeCases, ManyAlongEachAxisInTurn) {
  Random random(1);
  for (int long_axis = 0; long_axis < 3; ++long_axis) {
    Dims shape = {2, 2, 2};
    shape[long_axis] = 66'000;
    EXPECT_TRUE(MatchesReference({.data = RandomArray(random, kFloat32, shape, Values::kMixed),
                                  .ids = Indices(UniformIndices(random, shape[1], shape[1])),
                                  .num_segments = shape[1],
                                  .axis = 1}));
  }
}

TEST_P(EdgeCases, NanAndSignedZerosDoNotDependOnOrder) {
  const std::vector<Number> with_nan[] = {{4, kNaN, 9}, {4, 9, kNaN}, {kNaN, 4, 9},
                                          {kNaN, 9, 4}, {9, kNaN, 4}, {9, 4, kNaN}};
  const std::vector<Number> zeros[] = {{-0.0, 0.0}, {0.0, -0.0}};
  for (const DType dtype : kFloatDTypes) {
    for (const std::vector<Number>& values : with_nan) {
      EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(dtype, values)), {kNaN}));
      EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MIN, Vector(dtype, values)), {kNaN}));
    }
    for (const std::vector<Number>& values : zeros) {
      EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(dtype, values)), {0.0}));
      EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MIN, Vector(dtype, values)), {-0.0}));
    }
  }
}

TEST_P(EdgeCases, ATieHasTheSignOfZeroAndNanTiesWithNan) {
  for (const DType dtype : kFloatDTypes) {
    SegmentArgs args = {.data = Vector(dtype, {-0.0, 0.0, 0.0, 1, kNaN, kNaN}),
                        .offsets = Indices({0, 3, 3, 6}),
                        .reduce = SKATTER_REDUCE_MAX,
                        .return_arg = true};
    EXPECT_TRUE(Holds(SegmentReduce(args).arg, {1, -1, 4})) << dtype.name;
    args.reduce = SKATTER_REDUCE_MIN;
    EXPECT_TRUE(Holds(SegmentReduce(args).arg, {0, -1, 4})) << dtype.name;
  }
}

TEST_P(EdgeCases, EmptinessIsNotToldByValue) {
  for (const DType dtype : kSignedDTypes) {
    const SegmentArgs args = {.data = Vector(dtype, {-5, -2}),
                              .ids = Indices({1, 3}),
                              .num_segments = 5,
                              .reduce = SKATTER_REDUCE_MAX};
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {0, -5, 0, -2, 0}));
  }
  for (const DType dtype : kFloatDTypes) {
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(dtype, {-kInf})), {-kInf}));
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MIN, Vector(dtype, {kInf})), {kInf}));
  }
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MIN, Vector(kUint8, {255})), {255}));
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(kInt8, {-128})), {-128}));
}

TEST_P(EdgeCases, ExpDoesNotOverflow) {
  for (const DType dtype : kFloatDTypes) {
    const SegmentArgs args = {
        .data = Vector(dtype, {-kInf, 800, 800, -800, -800, 1, kInf, kInf, kNaN}),
        .ids = Indices({0, 1, 1, 3, 3, 4, 4, 5, 5}),
        .num_segments = 6,
        .reduce = SKATTER_REDUCE_LOGSUMEXP};
    const Number log_2 = std::log(Number{2});
    EXPECT_TRUE(
        WithinLogBounds(SegmentReduce(args).out,
                        Vector(kFloat64, {-kInf, 800 + log_2, -kInf, log_2 - 800, kInf, kNaN})));
  }
}

TEST_P(EdgeCases, IntegersDoNotPassThroughFloats) {
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_SUM, Vector(kInt64, {0x1p53, 1})), {0x1p53L + 1}));
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(kInt32, {-1, -9})), {-1}));
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MAX, Vector(kUint64, {0x1p63L + 1, 0x1p63L, 5})),
                    {0x1p63L + 1}));
}

TEST_P(EdgeCases, IntegerSumsWrapButMeansAreExact) {
  for (const DType dtype : kIntegerDTypes) {
    const bool is_signed = dtype.code == kDLInt;
    const Number end = std::ldexp(Number{1}, static_cast<int>(8 * dtype.bytes) - is_signed);
    const Array largest = Vector(dtype, {end - 1, end - 1, end - 2});
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_SUM, largest), {end - 4}));
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MEAN, largest), {end - 2}));
    if (!is_signed) continue;
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_MEAN, Vector(dtype, {-end, 1 - end})), {1 - end}));
  }
}

TEST_P(EdgeCases, BoolSumIsOrAndProdIsAnd) {
  SegmentArgs args = {.data = Vector(kBool, {0, 0, 0, 1, 1, 1}), .offsets = Indices({0, 2, 4, 6})};
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {0, 1, 1}));
  args.reduce = SKATTER_REDUCE_PROD;
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {0, 0, 1}));
}

// Starting from 1 + 0i would turn an infinity's other part into NaN.
TEST_P(EdgeCases, AComplexProductHasNoStartingOne) {
  for (const DType dtype : {kComplex64, kComplex128}) {
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_PROD, Vector(dtype, {kInf, 2})), {kInf, 2}));
    EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_PROD, Vector(dtype, {1, 2, 3, 4})), {-5, 10}));
  }
}

// 2^24 absorbs the 255 ones in its own block, but not the sum of the next block.
TEST_P(EdgeCases, BlocksHold256Contributions) {
  std::vector<Number> values(256 + 6, 1);
  values[0] = 0x1p24;
  EXPECT_TRUE(Holds(ReduceAll(SKATTER_REDUCE_SUM, Vector(kFloat32, values)), {0x1p24 + 6}));
}

// The same, behind two entries whose rows are dropped.
TEST_P(EdgeCases, ADroppedEntryTakesNoPlaceInABlock) {
  std::vector<int64_t> rows(2 + 256 + 6, 1);
  rows[0] = 0;
  rows[1] = rows[2] = -1;
  const SegmentArgs args = {.data = Vector(kFloat32, {0x1p24, 1}),
                            .offsets = Indices({0, std::ssize(rows)}),
                            .rows = Indices(rows),
                            .out_of_range = SKATTER_OUT_OF_RANGE_DROP};
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {0x1p24 + 6}));
}

// (1 + 2^-12)^2 rounds to 1 + 2^-11. A fused multiply-add would keep the 2^-24.
TEST_P(EdgeCases, AProductIsRoundedBeforeItIsAdded) {
  const SegmentArgs args = {.data = Vector(kFloat32, {-1, 1 + 0x1p-12}),
                            .offsets = Indices({0, 2}),
                            .weights = Vector(kFloat32, {1, 1 + 0x1p-12})};
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {0x1p-11}));
}

TEST_P(EdgeCases, NothingToDo) {
  for (const DType dtype : kSignedDTypes) {
    const SegmentArgs args = {.data = Vector(dtype, {}),
                              .ids = Indices({}),
                              .num_segments = 2,
                              .reduce = SKATTER_REDUCE_PROD};
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {1, 1}));
  }
  EXPECT_TRUE(MatchesReference({.data = Vector(kFloat32, {}), .ids = Indices({})}));
  EXPECT_TRUE(MatchesReference({.data = Vector(kFloat32, {1, 2}), .offsets = Indices({1})}));
  EXPECT_TRUE(MatchesReference({.data = Array(kFloat32, {3, 0, 2}), .offsets = Indices({0, 3})}));
  EXPECT_TRUE(MatchesReference(
      {.data = Array(kFloat32, {3, 0, 2}), .offsets = Indices({0, 0}), .axis = 1}));
}

TEST_P(EdgeCases, Views) {
  for (const DType dtype : kSignedDTypes) {
    const SegmentArgs args = {.data = Vector(dtype, {1, 2, 3, 4, 5, 6}).View({3}, {2}),
                              .ids = Indices({1, 0, 1}),
                              .num_segments = 2};
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {3, 6}));
    EXPECT_TRUE(
        IsRefused(SegmentCall(args, {.out_strides = {0}}), SKATTER_INVALID_ARGUMENT, {"out"}));
  }
}

TEST_P(EdgeCases, MinusOneAsPadding) {
  for (const DType index_dtype : kIndexDTypes) {
    SegmentArgs args = {.data = Vector(kFloat32, {3, 4, 5, 6}),
                        .ids = Indices({0, -1, 2, 0}, index_dtype),
                        .num_segments = 3};
    EXPECT_TRUE(IsRefused(SegmentCall(args), SKATTER_INDEX_OUT_OF_RANGE, {"ids[1]", "-1"}));
    args.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {9, 0, 5}));
    args.out_of_range = SKATTER_OUT_OF_RANGE_CLAMP;
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {13, 0, 5}));
    args.wrap_negative = true;
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {9, 0, 9}));
  }
}

TEST_P(EdgeCases, AnIdOf2To32IsNeverZero) {
  SegmentArgs args = {.data = Vector(kInt32, {3, 4}),
                      .ids = Indices({0, int64_t{1} << 32}, kInt64),
                      .num_segments = 2};
  EXPECT_TRUE(IsRefused(SegmentCall(args), SKATTER_INDEX_OUT_OF_RANGE, {"ids[1]", "4294967296"}));
  args.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {3, 0}));
  args.out_of_range = SKATTER_OUT_OF_RANGE_CLAMP;
  EXPECT_TRUE(Holds(SegmentReduce(args).out, {3, 4}));
}

TEST_P(EdgeCases, PaddingInABagIsNotCounted) {
  for (const DType dtype : kSignedDTypes) {
    const SegmentArgs args = {.data = Vector(dtype, {1, 100}),
                              .ids = Indices({0, 0}),
                              .num_segments = 1,
                              .rows = Indices({0, -1}),
                              .reduce = SKATTER_REDUCE_MEAN,
                              .out_of_range = SKATTER_OUT_OF_RANGE_DROP};
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {1}));
  }
}

TEST_P(EdgeCases, IdsWronglyCalledSorted) {
  const SegmentCall call({.data = Vector(kFloat32, {1, 2, 4}),
                          .ids = Indices({1, 0, 1}),
                          .num_segments = 2,
                          .ids_sorted = true});
  EXPECT_TRUE(IsRefused(call, SKATTER_INVALID_ARGUMENT, {"ids[1]", "ids_sorted"}));
}

TEST_P(EdgeCases, WeightedNeighbours) {
  for (const DType dtype : kFloatDTypes) {
    SegmentArgs args = {.data = Vector(dtype, {1, 10, 100}),
                        .ids = Indices({0, 0, 1, 1}),
                        .num_segments = 2,
                        .rows = Indices({2, 0, 1, 2}),
                        .weights = Vector(dtype, {1, 2, 3, 4})};
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {102, 430}));
    args.reduce = SKATTER_REDUCE_MEAN;
    EXPECT_TRUE(Holds(SegmentReduce(args).out, {51, 215}));
  }
}

}  // namespace
}  // namespace skatter::test
