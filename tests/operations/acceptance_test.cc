// The results that MindSpore's operator tests expect, in skatter's terms.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Acceptance = IsaTest;
SKATTER_TEST_ON_EACH_ISA(Acceptance);

Array Reduce(skatter_reduce reduce, const Array& data, const Array& ids) {
  int64_t num_segments = 0;
  EXPECT_TRUE(IsOk(skatter_infer_num_segments(nullptr, ids.tensor(), &num_segments)));
  return SegmentReduce({.data = data, .ids = ids, .num_segments = num_segments, .reduce = reduce})
      .out;
}

TEST_P(Acceptance, SegmentMax) {
  EXPECT_TRUE(SameBits(Reduce(SKATTER_REDUCE_MAX, Vector(kInt32, {1, 2, 3}), Indices({0, 6, 6})),
                       Vector(kInt32, {1, 0, 0, 0, 0, 0, 3})));
}

TEST_P(Acceptance, SegmentMin) {
  EXPECT_TRUE(
      SameBits(Reduce(SKATTER_REDUCE_MIN, Vector(kInt32, {1, 2, 3, 4}), Indices({0, 0, 1, 5})),
               Vector(kInt32, {1, 3, 0, 0, 0, 4})));
}

TEST_P(Acceptance, SegmentSum) {
  EXPECT_TRUE(SameBits(Reduce(SKATTER_REDUCE_SUM, Vector(kFloat32, {1, 2, 3}), Indices({0, 0, 2})),
                       Vector(kFloat32, {3, 0, 3})));
}

TEST_P(Acceptance, SegmentMean) {
  EXPECT_TRUE(
      SameBits(Reduce(SKATTER_REDUCE_MEAN, Vector(kFloat32, {2, 2, 3, 4}), Indices({0, 0, 1, 2})),
               Vector(kFloat32, {2, 3, 4})));
}

TEST_P(Acceptance, SegmentProd) {
  EXPECT_TRUE(
      SameBits(Reduce(SKATTER_REDUCE_PROD, Vector(kFloat32, {1, 2, 3, 4}), Indices({0, 0, 1, 2})),
               Vector(kFloat32, {2, 3, 4})));
}

TEST_P(Acceptance, SegmentSumOfComplex) {
  for (const DType dtype : {kComplex64, kComplex128}) {
    EXPECT_TRUE(
        SameBits(Reduce(SKATTER_REDUCE_SUM, Vector(dtype, {1, 2, 2, 2, 3, 2}), Indices({0, 0, 2})),
                 Vector(dtype, {3, 4, 0, 0, 3, 2})));
  }
}

TEST_P(Acceptance, SegmentsWithInferredShape) {
  const auto matrix = [](const std::vector<Number>& values) {
    return Tensor(kFloat64, {3, 3}, values);
  };
  const auto reduced = [&](skatter_reduce reduce) {
    return Reduce(reduce, matrix({1, 2, 3, 4, 5, 6, 7, 8, 9}), Indices({0, 0, 2}, kInt64));
  };
  EXPECT_TRUE(SameBits(reduced(SKATTER_REDUCE_MAX), matrix({4, 5, 6, 0, 0, 0, 7, 8, 9})));
  EXPECT_TRUE(SameBits(reduced(SKATTER_REDUCE_MIN), matrix({1, 2, 3, 0, 0, 0, 7, 8, 9})));
  EXPECT_TRUE(SameBits(reduced(SKATTER_REDUCE_SUM), matrix({5, 7, 9, 0, 0, 0, 7, 8, 9})));
  EXPECT_TRUE(SameBits(reduced(SKATTER_REDUCE_MEAN), matrix({2.5, 3.5, 4.5, 0, 0, 0, 7, 8, 9})));
  EXPECT_TRUE(SameBits(reduced(SKATTER_REDUCE_PROD), matrix({4, 10, 18, 1, 1, 1, 7, 8, 9})));
}

}  // namespace
}  // namespace skatter::test
