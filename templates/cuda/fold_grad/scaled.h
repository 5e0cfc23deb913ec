// A number whose exponent is a separate integer. The gradients of products and quotients are
// computed in these, since a partial product can overflow or underflow although the gradient that
// it leads to is in range. They round a product to the same digits as A does.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_SCALED_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_SCALED_H_

#include <cmath>
#include <limits>
#include <type_traits>

#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// mantissa * 2^exponent. The mantissa is as frexp gives it, so it may be zero, infinite or NaN.
template <typename A>
struct alignas(2 * sizeof(A)) Scaled {
  using Exponent = std::make_signed_t<Word<sizeof(A)>>;

  // value * 2^scale.
  static SKATTER_DEVICE Scaled Of(A value, Exponent scale = 0) {
    int own = 0;
    const A fraction = std::frexp(value, &own);
    // Millions of extreme terms would wrap an exponent of 32 bits, and turn 0 into infinity. The
    // CPU has the same limit, for a mantissa that is twice as large.
    constexpr Exponent kLimit = Exponent{1} << (8 * sizeof(A) - 3);
    return {fraction, std::isfinite(value) ? Clamped(scale + own - 1, kLimit) + 1 : 0};
  }

  SKATTER_DEVICE Scaled operator*(Scaled other) const {
    return Of(mantissa * other.mantissa, exponent + other.exponent);
  }
  SKATTER_DEVICE Scaled operator/(Scaled other) const {
    return Of(mantissa / other.mantissa, exponent - other.exponent);
  }

  SKATTER_DEVICE A Rounded() const {
    constexpr Exponent kPastAnyFloat = 4096;
    return std::ldexp(mantissa, static_cast<int>(Clamped(exponent, kPastAnyFloat)));
  }

  // Each side takes half of the exponent and stays normal, so only the multiplication rounds.
  SKATTER_DEVICE A RoundedTimes(Scaled other) const {
    constexpr Exponent kLimit = 2 * (std::numeric_limits<A>::max_exponent - 4);
    const auto total = static_cast<int>(Clamped(exponent + other.exponent, kLimit));
    return std::ldexp(mantissa, total / 2) * std::ldexp(other.mantissa, total - total / 2);
  }

  static SKATTER_DEVICE Exponent Clamped(Exponent value, Exponent limit) {
    return value < -limit ? -limit : value > limit ? limit : value;
  }

  A mantissa;
  Exponent exponent;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_SCALED_H_
