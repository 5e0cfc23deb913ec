// The places where x86-64 and AArch64 differ unless the code takes care. It needs only a small
// slice, so that CI can afford to run it under emulation.
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/cpu/platform/float_exceptions.h"
#include "skatter.h"

namespace skatter::test {
namespace {

using internal::cpu::FloatExceptions;
using testing::Each;

// Reduces one segment, in which entry k is a row filled with values[k].
std::vector<float> Reduce(skatter_reduce reduce, int64_t width, const std::vector<float>& values,
                          std::vector<float> weights = {}) {
  std::vector<float> rows, result(width);
  for (const float value : values) rows.insert(rows.end(), width, value);
  int64_t data_shape[] = {std::ssize(values), width}, out_shape[] = {1, width};
  int64_t bounds[] = {0, std::ssize(values)}, num_bounds = 2;
  const DLDevice cpu = {kDLCPU, 0};
  const DLDataType f32 = {kDLFloat, 32, 1};
  const DLTensor data = {rows.data(), cpu, 2, f32, data_shape, nullptr, 0};
  const DLTensor factors = {weights.data(), cpu, 1, f32, data_shape, nullptr, 0};
  const DLTensor offsets = {bounds, cpu, 1, {kDLInt, 64, 1}, &num_bounds, nullptr, 0};
  const DLTensor out = {result.data(), cpu, 2, f32, out_shape, nullptr, 0};
  const skatter_segment_reduce_options options = {
      .offsets = &offsets, .weights = weights.empty() ? nullptr : &factors, .reduce = reduce};
  EXPECT_STREQ(skatter_segment_reduce(nullptr, &data, &options, &out, nullptr).message, "");
  return result;
}

class Architecture : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Width, Architecture, testing::Values(1, 2, 3, 4, 37));

TEST_P(Architecture, AMaximumKeepsNan) {
  EXPECT_THAT(Reduce(SKATTER_REDUCE_MAX, GetParam(), {NAN, 1}), Each(testing::IsNan()));
  EXPECT_THAT(Reduce(SKATTER_REDUCE_MAX, GetParam(), {1, NAN, 2}), Each(testing::IsNan()));
}

TEST_P(Architecture, NegativeZeroIsBelowZero) {
  for (const float first : {0.0f, -0.0f}) {
    for (const float x : Reduce(SKATTER_REDUCE_MAX, GetParam(), {first, -first})) {
      EXPECT_FALSE(std::signbit(x));
    }
  }
}

// The product is 1 + 2^-12 + 2^-26, whose last term survives only in a fused multiply-add.
TEST_P(Architecture, AProductIsRoundedBeforeItIsAdded) {
  constexpr float kFactor = 1 + 0x1p-13f;
  EXPECT_THAT(Reduce(SKATTER_REDUCE_MEAN, GetParam(), {-1 - 0x1p-12f, kFactor}, {1, kFactor}),
              Each(0.0f));
}

TEST_P(Architecture, TheCallersRoundingHasNoEffectAndIsKept) {
  std::fesetround(FE_UPWARD);
  const std::vector<float> mean = Reduce(SKATTER_REDUCE_MEAN, GetParam(), {1, 0x1p-30f});
  const int after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(mean, Each(0.5f));
  EXPECT_EQ(after, FE_UPWARD);
}

TEST(FloatExceptions, AreTheProcessorsOwn) {
  const auto raises = [](uint32_t watched, float a, float b) {
    const FloatExceptions exceptions(watched);
    volatile float product = a;
    product = product * b;
    return exceptions.raised();
  };
  EXPECT_TRUE(raises(FloatExceptions::kOutOfRange, FLT_MAX, 2));
  EXPECT_TRUE(raises(FloatExceptions::kOutOfRange, FLT_MIN, FLT_MIN));
  EXPECT_FALSE(raises(FloatExceptions::kOutOfRange, 0.1f, 0.1f));
  EXPECT_TRUE(raises(FloatExceptions::kInvalid, INFINITY, 0));
  EXPECT_FALSE(raises(FloatExceptions::kInvalid, FLT_MAX, 2));
}

}  // namespace
}  // namespace skatter::test
