// The state that logsumexp and its gradient fold.
#ifndef SKATTER_TEMPLATES_COMMON_LOGSUMEXP_H_
#define SKATTER_TEMPLATES_COMMON_LOGSUMEXP_H_

#include "templates/common/elementary.h"

namespace skatter::internal {
namespace {

// The greatest term, and the sum of exp(term - max) over all the other terms. Leaving the maximum's
// own 1 out keeps the digits of a result near 0. A term x alone is {x, 0}.
template <typename V>
struct Exponentials {
  static SKATTER_COMMON Exponentials OfNoTerms() { return {Splat<V>(-Format<V>::kInfinity), V()}; }

  // The state of these terms, and then the other's.
  SKATTER_COMMON Exponentials Then(Exponentials other) const {
    // A NaN takes the place of the maximum, and then stays.
    const auto stays = (other.max <= max) | (max != max);
    const Exponentials high = {stays ? max : other.max, stays ? rest : other.rest};
    const Exponentials low = {stays ? other.max : max, stays ? other.rest : rest};
    // Two infinities of one sign have no difference.
    const V decay = Exp(low.max == high.max ? V() : low.max - high.max);
    return {high.max, high.rest + decay * (low.rest + Splat<V>(1))};
  }

  SKATTER_COMMON V Logarithm() const { return max - max == V() ? max + Log1p(rest) : max; }

  // A term's slope is Factor(grad) * exp(term - Shift()): 0 among only -inf, and NaN beside NaN or
  // +inf. The result itself is too coarse to take the exponential of when the terms are large.
  SKATTER_COMMON V Shift() const { return max == Splat<V>(-Format<V>::kInfinity) ? V() : max; }
  SKATTER_COMMON V Factor(V grad) const {
    const V zero_or_nan = Shift() - Shift();
    return max - max == V() ? grad / (rest + Splat<V>(1)) : zero_or_nan;
  }

  V max;
  V rest;
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_COMMON_LOGSUMEXP_H_
