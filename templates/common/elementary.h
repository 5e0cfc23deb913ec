// exp and log1p, as the fixed sequences of IEEE operations that docs/determinism.md prints.
//
// The CPU and CUDA both compile this folder, so a value V is a float, a double, or one of the
// compiler's vectors of them. Nothing here fuses a product with a sum, which SSE2 could not follow.
#ifndef SKATTER_TEMPLATES_COMMON_ELEMENTARY_H_
#define SKATTER_TEMPLATES_COMMON_ELEMENTARY_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#ifdef __CUDACC__
#define SKATTER_COMMON __device__ __forceinline__
#define SKATTER_UNROLL _Pragma("unroll")
#else
#define SKATTER_COMMON inline __attribute__((always_inline))
#define SKATTER_UNROLL _Pragma("GCC unroll 16")
#endif

namespace skatter::internal {
namespace {

template <typename V>
struct Format : Format<std::remove_cvref_t<decltype(V()[0])>> {
  using Bits = decltype(V() < V());
};

template <typename V>
  requires std::is_floating_point_v<V>
struct Format<V> {
  using Real = V;
  using Bits = std::conditional_t<sizeof(V) == 4, int32_t, int64_t>;
  static constexpr bool kIsSingle = sizeof(V) == 4;
  static constexpr int kFractionBits = std::numeric_limits<V>::digits - 1;
  static constexpr int kBias = std::numeric_limits<V>::max_exponent - 1;
  static constexpr V kInfinity = std::numeric_limits<V>::infinity();
};

template <typename V>
SKATTER_COMMON V Splat(double value) {
  return static_cast<typename Format<V>::Real>(value) - V();
}

// For a vector, GCC would make a blend of the conditional operator, which Intel's cores are slow
// at.
template <typename Condition, typename V>
SKATTER_COMMON V ZeroIf(Condition condition, V value) {
  if constexpr (std::is_floating_point_v<V>) {
    return condition ? 0 : value;
  } else {
    return std::bit_cast<V>(~condition & std::bit_cast<Condition>(value));
  }
}

constexpr double Factorial(int n) { return n == 0 ? 1 : n * Factorial(n - 1); }

// The terms of exp's series from kPower to kDegree, over r^kPower. Horner's rule in r^2 takes two
// terms a step, which makes the chain of dependent operations a third shorter than in r.
template <int kPower, int kDegree, typename V, int N>
SKATTER_COMMON void ExpSeries(const V (&r)[N], const V (&squares)[N], V (&sums)[N]) {
  constexpr double kEven = 1 / Factorial(kPower);
  constexpr double kOdd = 1 / Factorial(kPower + 1);
  if constexpr (kPower < kDegree) ExpSeries<kPower + 2, kDegree>(r, squares, sums);
  SKATTER_UNROLL
  for (int i = 0; i < N; ++i) {
    sums[i] = kPower < kDegree ? sums[i] * squares[i] + (r[i] * Splat<V>(kOdd) + Splat<V>(kEven))
                               : Splat<V>(kEven);
  }
}

// Replaces each x with exp(x) times 2^kScale, which must not overflow. It is within 3 ulp, exact at
// 0, and keeps NaN. Arithmetic on subnormals is slow, so results that come near them are 0.
//
// The values take each step together. One alone is a chain so long that it fills a CPU's scheduler.
// A caller that has ruled out the small results can spare the check for them.
template <int kScale = 0, bool kMayVanish = true, typename V, int N>
SKATTER_COMMON void ExpEach(V (&x)[N]) {
  using F = Format<V>;
  static_assert(kScale % 2 == 0, "it would change which way a tie is rounded");
  // ln 2 in two parts. The first is so short that its product with n is exact.
  constexpr double kLn2High = 0.693145751953125;
  constexpr double kLn2Low = 1.4286068203094173e-6;
  // Adding this rounds to an integer, and leaves that in the low bits as a biased exponent.
  constexpr double kRounder = (int64_t{3} << (F::kFractionBits - 1)) + F::kBias + kScale;
  constexpr int kLeast = (F::kIsSingle ? -87 : -708) - static_cast<int>(kScale * kLn2High);

  // x = n ln 2 + r, where |r| <= ln 2 / 2, so exp(x) is 2^n times a short series in r.
  V r[N];
  V squares[N];
  V power[N];
  SKATTER_UNROLL
  for (int i = 0; i < N; ++i) {
    const auto negligible = x[i] < Splat<V>(kLeast);
    const V kept = kMayVanish ? ZeroIf(negligible, x[i]) : x[i];
    const V rounded = kept * Splat<V>(std::numbers::log2e) + Splat<V>(kRounder);
    const V n = rounded - Splat<V>(kRounder);
    r[i] = kept - n * Splat<V>(kLn2High) - n * Splat<V>(kLn2Low);
    squares[i] = r[i] * r[i];
    const auto bits = std::bit_cast<typename F::Bits>(rounded) << F::kFractionBits;
    power[i] = kMayVanish ? ZeroIf(negligible, std::bit_cast<V>(bits)) : std::bit_cast<V>(bits);
  }
  ExpSeries<2, F::kIsSingle ? 6 : 12>(r, squares, x);
  SKATTER_UNROLL
  for (int i = 0; i < N; ++i) x[i] = (x[i] * squares[i] + r[i] + Splat<V>(1)) * power[i];
}

template <int kScale = 0, typename V>
SKATTER_COMMON V Exp(V x) {
  V one[] = {x};
  ExpEach<kScale>(one);
  return one[0];
}

// Likewise for the series of atanh(s) / s, in z = s^2.
template <int kPower, int kDegree, typename V>
SKATTER_COMMON V AtanhSeries(V z) {
  constexpr double kCoefficient = 1.0 / (2 * kPower + 1);
  if constexpr (kPower == kDegree) {
    return Splat<V>(kCoefficient);
  } else {
    return AtanhSeries<kPower + 1, kDegree>(z) * z + Splat<V>(kCoefficient);
  }
}

// log(1 + x) to within 4 ulp, where x is NaN, or finite and not negative.
template <typename V>
SKATTER_COMMON V Log1p(V x) {
  using F = Format<V>;
  using Bits = typename F::Bits;
  // 1 + x = 2^k m, where m is from sqrt(1/2) up to sqrt(2). A NaN is left out of the integers.
  const V sum = x + Splat<V>(1);
  const auto is_large = sum >= Splat<V>(std::numbers::sqrt2);
  const auto bits = std::bit_cast<Bits>(is_large ? sum : Splat<V>(1));
  const Bits k =
      (bits - std::bit_cast<Bits>(Splat<V>(std::numbers::sqrt2 / 2))) >> F::kFractionBits;
  const V m = std::bit_cast<V>(bits - (k << F::kFractionBits));
  // This float's last place is 1, so it converts k, which AVX2 cannot do for 64 bits.
  const V integers = Splat<V>(int64_t{1} << F::kFractionBits);
  const V exponent = std::bit_cast<V>(std::bit_cast<Bits>(integers) + k) - integers;

  // log(1 + f) = 2 atanh(f / (2 + f)). A small x has digits that 1 + x has lost.
  const V f = is_large ? m - Splat<V>(1) : x;
  const V s = f / (f + Splat<V>(2));
  return exponent * Splat<V>(std::numbers::ln2) +
         (s + s) * AtanhSeries<0, F::kIsSingle ? 4 : 9>(s * s);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_COMMON_ELEMENTARY_H_
