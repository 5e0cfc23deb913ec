// The state that var, std and their gradients fold.
#ifndef SKATTER_TEMPLATES_COMMON_MOMENTS_H_
#define SKATTER_TEMPLATES_COMMON_MOMENTS_H_

#include "templates/common/elementary.h"

namespace skatter::internal {
namespace {

// How a sum of squared deviations becomes the result. Sqrt is the device's own, correctly rounded.
template <typename V, typename Sqrt>
struct Dispersion {
  V correction;
  bool takes_root;
};

// Welford's state, which is merged by the formula of Chan, Golub and LeVeque. The mean is relative
// to the first term, so an offset that all terms share costs no digits, and equal terms give 0.
template <typename V>
struct Moments {
  // An infinity has no deviation from itself.
  // NOLINTNEXTLINE(misc-redundant-expression): the difference is NaN unless the term is finite.
  static SKATTER_COMMON Moments Of(V term) { return {term, V(), term - term, Splat<V>(1)}; }

  // The state of these terms, and then the other's. Neither is empty.
  SKATTER_COMMON Moments Then(Moments other) const {
    const V both = count + other.count;
    const V gap = other.origin - origin + other.mean - mean;
    const V step = gap * (other.count / both);
    return {origin, mean + step, squares + (other.squares + gap * (gap - step) * other.count),
            both};
  }

  // The same where this state may have no terms, and then is all zeros.
  SKATTER_COMMON Moments OrNoneThen(Moments other) const {
    const Moments both = Then(other);
    const auto is_empty = count == V();
    return {is_empty ? other.origin : origin, is_empty ? other.mean : both.mean,
            is_empty ? other.squares : both.squares, both.count};
  }

  // It means nothing unless HasFreedom().
  template <typename Sqrt>
  SKATTER_COMMON V Result(Dispersion<V, Sqrt> how) const {
    const V variance = squares / (count - how.correction);
    return how.takes_root ? Sqrt()(variance) : variance;
  }

  SKATTER_COMMON auto HasFreedom(V correction) const { return count - correction > V(); }

  // A term's slope is this times its deviation from the mean.
  template <typename Sqrt>
  SKATTER_COMMON V Factor(V grad, Dispersion<V, Sqrt> how) const {
    const V freedom = count - how.correction;
    V factor;
    if (how.takes_root) {
      const V deviation = Result(how);
      factor = deviation == V() ? V() : grad / (freedom * deviation);
    } else {
      factor = (grad + grad) / freedom;
    }
    return HasFreedom(how.correction) ? factor : V();
  }

  V origin;
  V mean;
  V squares;
  V count;
};

template <typename V>
SKATTER_COMMON V DeviationTimes(V term, V origin, V mean, V factor) {
  return factor == V() ? V() : factor * (term - origin - mean);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_COMMON_MOMENTS_H_
