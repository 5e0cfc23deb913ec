// A gradient that its dtype can hold is right, even where the steps to it would overflow, underflow
// or round away in that dtype.
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/backward_call.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Numbers = std::vector<Number>;

// The gradients of two inputs, of which the second need not be given.
std::array<Numbers, 2> Gradients(const Backward& call, const Array& first, const Array& second) {
  const std::array out = {Array(first.dtype(), first.shape()),
                          second ? Array(second.dtype(), second.shape()) : Array()};
  EXPECT_TRUE(RunGuarded(call, out));
  return {ToNumbers(out[0]), second ? ToNumbers(out[1]) : Numbers()};
}

// Of the data and the weights of one segment.
std::array<Numbers, 2> OfProduct(DType dtype, Number grad, const Numbers& terms,
                                 const Numbers& weights = {}) {
  const SegmentArgs args = {.data = Vector(dtype, terms),
                            .offsets = Indices({0, std::ssize(terms)}),
                            .weights = weights.empty() ? Array() : Vector(dtype, weights),
                            .reduce = SKATTER_REDUCE_PROD};
  return Gradients(SegmentBackward(Vector(dtype, {grad}), args), args.data, args.weights);
}

// Of a target of one element, and of its updates. One update is broadcast to `entries`.
std::array<Numbers, 2> OfScatter(DType dtype, skatter_reduce reduce, Number grad, Number target,
                                 const Numbers& updates, int64_t entries = 0) {
  const ScatterArgs args = {
      Vector(dtype, {target}),
      {.index = Broadcast(kInt32, {entries > 0 ? entries : std::ssize(updates)}, 0)},
      Vector(dtype, updates),
      reduce};
  return Gradients(ScatterBackward(Vector(dtype, {grad}), args), args.target, args.updates);
}

// Factors whose running product along axis 0 goes far out of any dtype's range, and comes back.
Array FarAndBack(Random& random, DType dtype, const Dims& shape) {
  Numbers values = ToNumbers(RandomArray(random, dtype, shape, Values::kFactors));
  const int exponent = random.Pick({-7, 7});
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = std::ldexp(values[i], 2 * i < values.size() ? exponent : -exponent);
  }
  return Tensor(dtype, shape, values);
}

using GradientRangeTest = IsaTest;
SKATTER_TEST_ON_EACH_ISA(GradientRangeTest);

TEST_P(GradientRangeTest, APartialProductMayLeaveTheRange) {
  EXPECT_NEAR(OfProduct(kFloat32, 1, {1e-20, 1e-18, 1e20, 1e20})[0][0] / 1e22, 1, 1e-6);
  EXPECT_NEAR(OfProduct(kFloat32, 1, {1e20, 1e18, 1e-25, 1e-25})[0][0] / 1e-32, 1, 1e-6);

  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    // Its square is out of range, on either side.
    const Number large = dtype == kFloat64 ? 0x1p600L : 0x1p80L;
    for (const Number x : {large, 1 / large}) {
      SCOPED_TRACE(testing::Message() << dtype.name << " " << x);
      const Number y = 1 / x;
      EXPECT_EQ(OfProduct(dtype, 1, {x, -x, 3 * y, y})[0], Numbers({-3 * y, 3 * y, -x, -3 * x}));
      EXPECT_EQ(OfProduct(dtype, y, {x, x, x})[0], Numbers({x, x, x}));
      // Each term is itself out of range.
      EXPECT_EQ(OfProduct(dtype, 1, {x, 3 * y}, {x, y}),
                (std::array{Numbers{3 * y, x}, Numbers{3 * y, 3 * x}}));
      EXPECT_EQ(OfScatter(dtype, SKATTER_REDUCE_PROD, 3, y, {x, x, y}),
                (std::array{Numbers{3 * x}, Numbers{3 * y, 3 * y, 3 * x}}));
      EXPECT_EQ(OfScatter(dtype, SKATTER_REDUCE_DIV, 3, 1, {x, x, y, y}),
                (std::array{Numbers{3}, Numbers{-3 * y, -3 * y, -3 * x, -3 * x}}));
      // The quotient is in range, and only its division by the update is not.
      EXPECT_EQ(OfScatter(dtype, SKATTER_REDUCE_DIV, x, 1, {x})[1], Numbers({-y}));
    }
  }
}

TEST_P(GradientRangeTest, SubnormalsKeepTheirDigits) {
  // The product of the first two has only a few digits as a float32.
  constexpr Number kOdd = 1 + 0x1p-23L;
  EXPECT_EQ(OfProduct(kFloat32, 1, {kOdd * 0x1p-70L, 0x1p-75L, 0x1p100L, 1})[0][3],
            kOdd * 0x1p-45L);
  EXPECT_EQ(OfProduct(kFloat32, 1, {0x3p-149L, 0x1p100L, 0x1p100L})[0],
            Numbers({kInf, 0x3p-49L, 0x3p-49L}));
  EXPECT_EQ(OfProduct(kFloat64, 1, {0x1p-1000L, 0x3p-1000L, 0x1p926L, 1})[0],
            Numbers({0x3p-74L, 0x1p-74L, 0, 0x3p-1074L}));
}

TEST_P(GradientRangeTest, ZerosInfinitiesAndNaN) {
  constexpr Number kLarge = 0x1p100L;
  constexpr Number kSmall = 0x1p-100L;
  const auto gives = [](const Numbers& actual, const Numbers& expected) {
    return SameBits(Vector(kFloat32, actual), Vector(kFloat32, expected));
  };
  // A product that only underflows is no zero.
  EXPECT_TRUE(
      gives(OfProduct(kFloat32, 1, {kSmall, kSmall, -kInf, 2})[0], {-kInf, -kInf, 0, -kInf}));
  EXPECT_TRUE(gives(OfProduct(kFloat32, 1, {kLarge, kLarge, -0.0L, kSmall})[0],
                    {-0.0L, -0.0L, kLarge, -0.0L}));
  EXPECT_TRUE(gives(OfProduct(kFloat32, 1, {0, kInf, 2})[0], {kInf, 0, 0}));
  EXPECT_TRUE(
      gives(OfProduct(kFloat32, 1, {kLarge, kLarge, kNaN, kSmall})[0], {kNaN, kNaN, kLarge, kNaN}));
  EXPECT_TRUE(gives(OfProduct(kFloat32, 0, {kLarge, kLarge, kLarge})[0], {0, 0, 0}));
  EXPECT_TRUE(gives(OfScatter(kFloat32, SKATTER_REDUCE_PROD, 1, 1, {kLarge, kLarge, 0})[0], {0}));
  EXPECT_TRUE(gives(OfScatter(kFloat32, SKATTER_REDUCE_PROD, 1, 1, {kInf, 0})[0], {0}));
  EXPECT_TRUE(gives(OfScatter(kFloat32, SKATTER_REDUCE_DIV, 1, 1, {kLarge, kLarge, 0})[0], {kInf}));
}

// Long enough to be cut into pieces, each of which is out of range.
TEST_P(GradientRangeTest, LongProductsMatchTheReference) {
  Random random(GetParam());
  for (const DType dtype : kFloatDTypes) {
    for (const int64_t width : {1, 21}) {
      const int64_t entries = width == 1 ? 1400 : 320;
      const Array factors = FarAndBack(random, dtype, {entries, width});
      const Array zeros = Broadcast(kInt32, {entries}, 0);
      SegmentArgs args = {
          .data = factors, .ids = zeros, .num_segments = 1, .reduce = SKATTER_REDUCE_PROD};
      ASSERT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));

      args.data = RandomArray(random, dtype, {5, width}, Values::kFactors);
      args.rows = Indices(UniformIndices(random, entries, 5));
      args.weights = FarAndBack(random, dtype, {entries});
      ASSERT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));

      const Array target = RandomArray(random, dtype, {2, width}, Values::kFactors);
      for (const skatter_reduce reduce : {SKATTER_REDUCE_PROD, SKATTER_REDUCE_DIV}) {
        ASSERT_TRUE(MatchesScatterGradients(random, {target, {.index = zeros}, factors, reduce},
                                            SKATTER_RULE_EXACT, /*plan=*/false, /*strided=*/true));
      }
    }
  }
}

// On the CPU, one column out of range sends the whole call to other kernels.
TEST_P(GradientRangeTest, OtherColumnsChangeNoBit) {
  constexpr int64_t kEntries = 1400;
  Random random(GetParam());
  for (const DType dtype : kFloatDTypes) {
    for (const skatter_reduce reduce : {SKATTER_REDUCE_PROD, SKATTER_REDUCE_DIV}) {
      const Array target = RandomArray(random, dtype, {3, 2}, Values::kFactors);
      const ScatterArgs args = {target,
                                {.index = Indices(SkewedIndices(random, kEntries, 3))},
                                RandomArray(random, dtype, {kEntries, 2}, Values::kFactors),
                                reduce};
      const auto before = Gradients(ScatterBackward(target, args), target, args.updates);
      const std::vector<uint8_t> far = FarAndBack(random, dtype, {kEntries}).ToVector<uint8_t>();
      args.updates.View({kEntries}, {2}, 1).Write(far.data());
      const auto after = Gradients(ScatterBackward(target, args), target, args.updates);
      for (int which = 0; which < 2; ++which) {
        for (size_t i = 0; i < before[which].size(); i += 2) {
          ASSERT_EQ(after[which][i], before[which][i]) << dtype.name << " " << reduce << " " << i;
        }
      }
    }
  }
}

// Each entry's share of the gradient is too small for float16, or has few digits in it.
TEST_P(GradientRangeTest, ABroadcastUpdatesGradientIsRoundedOnce) {
  constexpr Number kGrad = 0x1.064p-10L;  // 1e-3 as a float16.
  for (const int64_t entries : {10'000, 100'000}) {
    for (const skatter_reduce reduce : {SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MAX}) {
      EXPECT_EQ(OfScatter(kFloat16, reduce, kGrad, 0, {1}, entries)[1], Numbers({kGrad}));
    }
  }
  EXPECT_EQ(OfScatter(kFloat16, SKATTER_REDUCE_PROD, 0x1p-14L, 0x1p-14L, {1}, 4096)[1],
            Numbers({0x1p-16L}));
  EXPECT_EQ(OfScatter(kFloat16, SKATTER_REDUCE_DIV, 0x1p-14L, 0x1p-14L, {1}, 4096)[1],
            Numbers({-0x1p-16L}));
}

}  // namespace
}  // namespace skatter::test
