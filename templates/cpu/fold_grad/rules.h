// The derivative of each reduction, and nothing of how terms are found. Those of prod and div are
// in products.h.
//
//   Slope(d, term, column)   see interface.h
//   Neutral(d)               optional: the state of no terms
//   Single(d, term, column)  the state of this term alone
//   Combine(d, a, b)         the state of a's terms, and then b's
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_RULES_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_RULES_H_

#include <cstdint>
#include <type_traits>

#include "hwy/contrib/math/math-inl.h"
#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class D>
struct State {
  hn::Vec<D> key;
  hn::Vec<D> mass;
};

template <class D>
HWY_INLINE State<D> LoadState(D d, const hn::TFromD<D>* row, int64_t width, int64_t column) {
  return {hn::LoadU(d, row + column), hn::LoadU(d, row + width + column)};
}

template <class D>
HWY_INLINE void StoreState(const State<D>& state, hn::TFromD<D>* row, int64_t width,
                           int64_t column) {
  hn::StoreU(state.key, D(), row + column);
  hn::StoreU(state.mass, D(), row + width + column);
}

// ---- Linear reductions, which need no state -----------------------------------------------------

struct Sum {
  static auto Slope(auto d, const auto& term, int64_t column) { return term.Grad(d, column); }
};

struct Sub {
  static auto Slope(auto d, const auto& term, int64_t column) {
    return hn::Neg(term.Grad(d, column));
  }
};

struct Mean {
  static auto Slope(auto d, const auto& term, int64_t column) {
    return hn::Div(term.Grad(d, column), hn::Set(d, term.count));
  }
};

// ---- Selections ---------------------------------------------------------------------------------

// The key is the least term; for a maximum, the terms come negated.
struct Selection {
  template <class D>
  static State<D> Neutral(D d) {
    return {hn::Inf(d), hn::Zero(d)};
  }
  template <class D>
  static State<D> Single(D d, const auto& term, int64_t column) {
    return {term.Weighted(d, column), hn::Set(d, 1)};
  }

  template <class D, class V>
  static hn::Mask<D> SameBits(D d, V a, V b) {
    const hn::RebindToUnsigned<D> du;
    return hn::RebindMask(d, hn::Eq(hn::BitCast(du, a), hn::BitCast(du, b)));
  }

  // Whether `key`, which is among those that `least` is the minimum of, ties with it.
  template <class D, class V>
  static hn::Mask<D> Ties(D d, V key, V least) {
    return hn::Or(SameBits(d, key, least), hn::IsNaN(key));
  }
};

// The mass is the number of ties.
struct Even : Selection {
  template <class D>
  static State<D> Combine(D d, const State<D>& a, const State<D>& b) {
    const auto least = Minimum(a.key, b.key);
    return {least, hn::Add(hn::IfThenElseZero(Ties(d, a.key, least), a.mass),
                           hn::IfThenElseZero(Ties(d, b.key, least), b.mass))};
  }
  static auto Slope(auto d, const auto& term, int64_t column) {
    const auto [least, ties] = LoadState(d, term.state, term.width, column);
    return hn::IfThenElseZero(Ties(d, term.Weighted(d, column), least),
                              hn::Div(term.Grad(d, column), ties));
  }
};

// The mass holds the bits of an integer: the first tie's tag, or 0 while there is none.
struct First : Selection {
  template <class D>
  static hn::Vec<D> Tag(D d, int64_t entry) {
    const hn::RebindToUnsigned<D> du;
    return hn::BitCast(d, hn::Set(du, static_cast<uint32_t>(entry - kTargetEntry + 1)));
  }
  template <class D>
  static State<D> Single(D d, const auto& term, int64_t column) {
    return {term.Weighted(d, column), Tag(d, term.entry)};
  }
  template <class D>
  static State<D> Combine(D d, const State<D>& a, const State<D>& b) {
    const auto least = Minimum(a.key, b.key);
    const auto stays = hn::AndNot(SameBits(d, a.mass, hn::Zero(d)), Ties(d, a.key, least));
    return {least, hn::IfThenElse(stays, a.mass, b.mass)};
  }
  static auto Slope(auto d, const auto& term, int64_t column) {
    const auto winner = hn::LoadU(d, term.state + term.width + column);
    return hn::IfThenElseZero(SameBits(d, winner, Tag(d, term.entry)), term.Grad(d, column));
  }
};

// The mass is the sum of exp(least - key). It is kept apart from the key because their sum, the
// result, is too coarse to take the exponential of when the terms are large.
struct Softmax : Selection {
  // exp(x) for x <= 0, but 0 for NaN, and where it would be subnormal and therefore slow.
  template <class D, class V>
  static V Decay(D d, V x) {
    const auto counts = hn::Gt(x, hn::Set(d, sizeof(hn::TFromD<D>) == 4 ? -87 : -708));
    return hn::IfThenElseZero(counts, hn::Exp(d, hn::IfThenElseZero(counts, x)));
  }
  template <class D>
  static State<D> Combine(D d, const State<D>& a, const State<D>& b) {
    const auto leads = hn::Le(a.key, b.key);
    const auto decay = Decay(d, hn::Neg(hn::Abs(hn::Sub(a.key, b.key))));
    return {Minimum(a.key, b.key), hn::MulAdd(hn::IfThenElse(leads, b.mass, a.mass), decay,
                                              hn::IfThenElse(leads, a.mass, b.mass))};
  }
  static auto Slope(auto d, const auto& term, int64_t column) {
    const auto [least, mass] = LoadState(d, term.state, term.width, column);
    const auto share = hn::Div(Decay(d, hn::Sub(least, term.Weighted(d, column))), mass);
    const auto otherwise = hn::IfThenZeroElse(hn::Eq(least, hn::Inf(d)), hn::NaN(d));
    return hn::IfThenElse(hn::IsFinite(least), hn::Mul(term.Grad(d, column), share), otherwise);
  }
};

// A term that a selection passes over has no effect, even if its value or its weight is infinite.
template <class Rule, class Slope, class V>
HWY_INLINE V Times(Slope slope, V factor) {
  if constexpr (!std::is_same_v<Slope, V>) {
    return slope.RoundedTimes(factor);
  } else if constexpr (std::is_base_of_v<Selection, Rule>) {
    return hn::IfThenZeroElse(hn::Eq(slope, hn::Zero(hn::DFromV<V>())), hn::Mul(slope, factor));
  } else {
    return hn::Mul(slope, factor);
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_RULES_H_
