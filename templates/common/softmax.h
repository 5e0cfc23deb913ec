// The steps of a softmax that are more than one operation.
#ifndef SKATTER_TEMPLATES_COMMON_SOFTMAX_H_
#define SKATTER_TEMPLATES_COMMON_SOFTMAX_H_

#include <limits>

#include "templates/common/elementary.h"

namespace skatter::internal {
namespace {

// The maximum is subtracted only to keep the powers in range, so a moderate one is not. Logits
// mostly are moderate, and the CPU then needs no pass to find it.
inline constexpr int kModerate = 32;

// Powers are scaled by 2^this, which puts that of a moderate maximum between 1 and 2^95. So no sum
// overflows, and a power that is too small to keep would have a subnormal quotient.
inline constexpr int kPowerScale = 48;

template <typename V>
SKATTER_COMMON V SoftmaxShift(V max) {
  return (max >= Splat<V>(-kModerate)) & (max <= Splat<V>(kModerate)) ? V() : max;
}

// A quotient that would be subnormal is 0, and so is the 0 / 0 of a segment of -inf.
template <typename V>
SKATTER_COMMON V SoftmaxQuotient(V power, V sum) {
  constexpr double kSmallestNormal = std::numeric_limits<typename Format<V>::Real>::min();
  const auto is_tiny = power <= sum * Splat<V>(kSmallestNormal);
  const V quotient = ZeroIf(is_tiny, power) / sum;
  return ZeroIf(is_tiny, quotient);
}

// The logarithm of a sum of powers, of which `ones` are 1 and the others add up to `rest`. Leaving
// one 1 out keeps the digits of a result near 0. A segment of -inf has none, and gives 0.
template <typename V>
SKATTER_COMMON V LogOfPowers(V ones, V rest) {
  const V excess = ones - Splat<V>(1) + rest;
  return Log1p(excess < V() ? V() : excess);
}

// y * value, but a term whose y is 0 gives and gets 0, whatever its gradient.
template <typename V>
SKATTER_COMMON V Weigh(V y, V value) {
  return ZeroIf(y == V(), y * value);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_COMMON_SOFTMAX_H_
