// exp for the arguments that a softmax has. Unlike Highway's, it keeps NaN.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_EXP_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_EXP_H_

#include <limits>
#include <numbers>

#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

constexpr double InverseFactorial(int n) { return n == 0 ? 1 : InverseFactorial(n - 1) / n; }

template <typename Lane, int kPower>
constexpr auto kTaylor = static_cast<Lane>(InverseFactorial(kPower));

// Replaces each x with exp(x) times 2^kScale, which must not overflow. It is within 3 ulp, and
// exact at 0. Arithmetic on subnormals is slow, so results that come near them are 0, and no step
// on the way makes one.
//
// The vectors take each step together. One alone is a chain so long that it fills the scheduler.
template <int kScale = 0, class D, int N>
HWY_INLINE void Exp(D d, hn::Vec<D> (&x)[N]) {
  using Lane = hn::TFromD<D>;
  using Limits = std::numeric_limits<Lane>;
  constexpr bool kSingle = sizeof(Lane) == 4;
  constexpr int kFractionBits = Limits::digits - 1;
  constexpr int kDegree = kSingle ? 6 : 12;
  // ln 2 in two parts. The first is so short that its product with n is exact.
  constexpr Lane kLn2High = 0x1.62e4p-1;
  constexpr auto kLn2Low = static_cast<Lane>(std::numbers::ln2_v<long double> - kLn2High);
  // Adding this rounds to an integer, and leaves that in the low bits as a biased exponent.
  constexpr Lane kRounder = 1.5 / Limits::epsilon() + (Limits::max_exponent - 1) + kScale;
  constexpr Lane kLeast = (kSingle ? -87 : -708) - kScale * std::numbers::ln2;

  // x = n ln 2 + r, where |r| <= ln 2 / 2, so exp(x) is 2^n times a short series in r.
  hn::Vec<D> r[N];
  hn::Vec<D> power[N];
  Unroll<N>([&](auto i) {
    const auto negligible = hn::Lt(x[i], hn::Set(d, kLeast));
    const auto kept = hn::IfThenZeroElse(negligible, x[i]);
    const auto rounded =
        hn::MulAdd(kept, hn::Set(d, std::numbers::log2e_v<Lane>), hn::Set(d, kRounder));
    const auto n = hn::Sub(rounded, hn::Set(d, kRounder));
    r[i] = hn::NegMulAdd(n, hn::Set(d, kLn2Low), hn::NegMulAdd(n, hn::Set(d, kLn2High), kept));
    const auto bits = hn::ShiftLeft<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded));
    power[i] = hn::IfThenZeroElse(negligible, hn::BitCast(d, bits));
    x[i] = hn::Set(d, kTaylor<Lane, kDegree>);
  });
  Unroll<kDegree>([&](auto step) {
    const auto coefficient = hn::Set(d, kTaylor<Lane, kDegree - 1 - step>);
    Unroll<N>([&](auto i) { x[i] = hn::MulAdd(x[i], r[i], coefficient); });
  });
  Unroll<N>([&](auto i) { x[i] = hn::Mul(x[i], power[i]); });
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_EXP_H_
