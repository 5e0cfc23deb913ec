// The two kinds of number that the gradients of products and quotients are computed in.
//
// A partial product can overflow or underflow although the gradient that it leads to is in range.
// Plain numbers are the fast kind, and serve until that happens. Scaled ones carry their exponent
// in a separate integer. Both round a product to the same digits, so they agree wherever plain
// ones stay in range.
//
//   Of(vector)              the same value
//   Load(), Store()         in a row that has `width` lanes for each of the number's kLanes parts
//   Times(), Over()         as IEEE 754 multiplies and divides
//   TimesFactor()           as Times(), but zero times infinity is zero
//   RoundedTimes()          the last product, as an ordinary vector
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_FACTORS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_FACTORS_H_

#include <cstdint>
#include <limits>

#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class D>
struct Plain {
  using Lane = hn::TFromD<D>;
  static constexpr int kLanes = 1;

  static Plain Of(hn::Vec<D> x) { return {x}; }
  static Plain Load(const Lane* at, int64_t /*width*/) { return {hn::LoadU(D(), at)}; }
  void Store(Lane* at, int64_t /*width*/) const { hn::StoreU(value, D(), at); }

  Plain Times(Plain other) const { return {hn::Mul(value, other.value)}; }
  Plain Over(Plain other) const { return {hn::Div(value, other.value)}; }
  // Zero times infinity raises the invalid flag, and so is left to the scaled numbers.
  Plain TimesFactor(Plain other) const { return Times(other); }
  hn::Vec<D> RoundedTimes(hn::Vec<D> factor) const { return hn::Mul(value, factor); }

  hn::Vec<D> value;
};

// mantissa * 2^exponent. The mantissa's magnitude is in [1, 2), unless it is zero, infinite or NaN.
template <class D>
struct Scaled {
  using Lane = hn::TFromD<D>;
  using DI = hn::RebindToSigned<D>;
  static constexpr int kLanes = 2;

  static Scaled Of(hn::Vec<D> x) {
    const auto subnormal = hn::Lt(hn::Abs(x), hn::Set(d, std::numeric_limits<Lane>::min()));
    return Normalized(hn::Mul(x, hn::IfThenElse(subnormal, hn::Set(d, 0x1p64), hn::Set(d, 1))),
                      hn::IfThenElseZero(hn::RebindMask(di, subnormal), hn::Set(di, -64)));
  }
  static Scaled Load(const Lane* at, int64_t width) {
    return {hn::LoadU(d, at), hn::BitCast(di, hn::LoadU(d, at + width))};
  }
  void Store(Lane* at, int64_t width) const {
    hn::StoreU(mantissa, d, at);
    hn::StoreU(hn::BitCast(d, exponent), d, at + width);
  }

  Scaled Times(Scaled other) const {
    return Normalized(hn::Mul(mantissa, other.mantissa), hn::Add(exponent, other.exponent));
  }
  Scaled Over(Scaled other) const {
    return Normalized(hn::Div(mantissa, other.mantissa), hn::Sub(exponent, other.exponent));
  }
  Scaled TimesFactor(Scaled other) const {
    const Scaled product = Times(other);
    const auto invalid =
        hn::AndNot(hn::IsEitherNaN(mantissa, other.mantissa), hn::IsNaN(product.mantissa));
    return {hn::IfThenZeroElse(invalid, product.mantissa), product.exponent};
  }

  // Each side takes half of the exponent and stays normal, so only the multiplication rounds.
  hn::Vec<D> RoundedTimes(hn::Vec<D> factor) const {
    const Scaled other = Of(factor);
    const auto total = Clamped(hn::Add(exponent, other.exponent), 2 * (kBias - 1));
    const auto half = hn::ShiftRight<1>(total);
    return hn::Mul(hn::Mul(mantissa, PowerOfTwo(half)),
                   hn::Mul(other.mantissa, PowerOfTwo(hn::Sub(total, half))));
  }

  hn::Vec<D> mantissa;
  hn::Vec<DI> exponent;

 private:
  static constexpr D d = {};
  static constexpr DI di = {};
  static constexpr int kBias = std::numeric_limits<Lane>::max_exponent - 1;
  static constexpr int kFractionBits = std::numeric_limits<Lane>::digits - 1;

  // x * 2^scale, where x is not subnormal.
  static Scaled Normalized(hn::Vec<D> x, hn::Vec<DI> scale) {
    const auto field = hn::And(x, hn::Inf(d));
    const auto special = hn::Or(hn::Eq(field, hn::Zero(d)), hn::Eq(field, hn::Inf(d)));
    const auto biased =
        hn::ShiftRight<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<D>(), field));
    const auto total = hn::Add(scale, hn::Sub(hn::BitCast(di, biased), hn::Set(di, kBias)));
    // Millions of extreme terms would wrap an exponent of 32 bits, and turn 0 into infinity.
    return {hn::IfThenElse(special, x, hn::Or(hn::Xor(x, field), hn::Set(d, 1))),
            sizeof(Lane) == 4 ? Clamped(total, 1 << 29) : total};
  }

  static hn::Vec<DI> Clamped(hn::Vec<DI> value, int limit) {
    return hn::Clamp(value, hn::Set(di, -limit), hn::Set(di, limit));
  }

  static hn::Vec<D> PowerOfTwo(hn::Vec<DI> power) {
    return hn::BitCast(d, hn::ShiftLeft<kFractionBits>(hn::Add(power, hn::Set(di, kBias))));
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_FACTORS_H_
