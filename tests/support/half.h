// float16 and bfloat16 by their definitions, sharing nothing with the library's bit tricks.
#ifndef SKATTER_TESTS_SUPPORT_HALF_H_
#define SKATTER_TESTS_SUPPORT_HALF_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace skatter::test {

// A sign bit, 15 - kFractionBits bits of exponent, and the fraction.
template <int kFractionBits>
struct Half {
  static constexpr int kMinExponent = 2 - (1 << (14 - kFractionBits));
  static constexpr int kHiddenBit = 1 << kFractionBits;
  static constexpr int kSignBit = 0x8000;
  static constexpr int kInfinity = kSignBit - kHiddenBit;

  Half() = default;

  // Rounds to nearest even.
  explicit Half(double value)
      : bits(static_cast<uint16_t>((std::signbit(value) ? kSignBit : 0) |
                                   RoundMagnitude(std::fabs(value)))) {}

  explicit operator float() const {
    const float magnitude = WidenMagnitude(bits & ~kSignBit);
    return (bits & kSignBit) != 0 ? -magnitude : magnitude;
  }

  uint16_t bits = 0;

 private:
  static int RoundMagnitude(double value) {
    if (std::isnan(value)) return kInfinity + kHiddenBit / 2;
    if (std::isinf(value)) return kInfinity;
    const int exponent = std::max(std::ilogb(value), kMinExponent);
    const int ulps = static_cast<int>(std::rint(std::ldexp(value, kFractionBits - exponent)));
    // `ulps` includes the hidden bit, so a value that rounds up carries into the exponent.
    return std::min((exponent - kMinExponent) * kHiddenBit + ulps, kInfinity);
  }

  static float WidenMagnitude(int magnitude) {
    if (magnitude > kInfinity) return std::numeric_limits<float>::quiet_NaN();
    if (magnitude == kInfinity) return std::numeric_limits<float>::infinity();
    const int binade = std::max(magnitude / kHiddenBit - 1, 0);
    const int ulps = magnitude - binade * kHiddenBit;
    return std::ldexp(static_cast<float>(ulps), kMinExponent + binade - kFractionBits);
  }
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_HALF_H_
