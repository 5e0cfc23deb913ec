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

#include "templates/common/logsumexp.h"
#include "templates/common/moments.h"
#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class D>
struct State {
  hn::Vec<D> key;
  hn::Vec<D> mass;
};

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

// A rule whose slopes follow from a state. Each part of that has `width` lanes of the state's row.
struct Summarized {
  static constexpr int kStateLanes = 2;

  template <class D>
  static State<D> LoadState(D d, const hn::TFromD<D>* row, int64_t width, int64_t column) {
    return {hn::LoadU(d, row + column), hn::LoadU(d, row + width + column)};
  }
  template <class D>
  static void StoreState(D d, const State<D>& state, hn::TFromD<D>* row, int64_t width,
                         int64_t column) {
    hn::StoreU(state.key, d, row + column);
    hn::StoreU(state.mass, d, row + width + column);
  }
};

// The key is the least term; for a maximum, the terms come negated.
struct Selection : Summarized {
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

// ---- Reductions whose state is that of templates/common/ ---------------------------------------

struct Logsumexp : Summarized {
  template <class D>
  static State<D> Neutral(D d) {
    return {hn::Neg(hn::Inf(d)), hn::Zero(d)};
  }
  template <class D>
  static State<D> Single(D d, const auto& term, int64_t column) {
    return {term.Weighted(d, column), hn::Zero(d)};
  }
  template <class D>
  static State<D> Combine(D d, const State<D>& a, const State<D>& b) {
    const auto both = PartsOf(a).Then(PartsOf(b));
    return {FromRaw(d, both.max), FromRaw(d, both.rest)};
  }
  static auto Slope(auto d, const auto& term, int64_t column) {
    const auto all = PartsOf(LoadState(d, term.state, term.width, column));
    const auto power = Exp(ToRaw(term.Weighted(d, column)) - all.Shift());
    return FromRaw(d, all.Factor(ToRaw(term.Grad(d, column))) * power);
  }

 private:
  template <class D>
  static Exponentials<Raw<D>> PartsOf(const State<D>& state) {
    return {ToRaw(state.key), ToRaw(state.mass)};
  }
};

// It serves std too.
struct Var : Summarized {
  static constexpr int kStateLanes = 4;

  template <class D>
  static Moments<Raw<D>> LoadState(D d, const hn::TFromD<D>* row, int64_t width, int64_t column) {
    const auto part = [&](int i) { return ToRaw(hn::LoadU(d, row + i * width + column)); };
    return {part(0), part(1), part(2), part(3)};
  }
  template <class D>
  static void StoreState(D d, const Moments<Raw<D>>& state, hn::TFromD<D>* row, int64_t width,
                         int64_t column) {
    const Raw<D> parts[] = {state.origin, state.mean, state.squares, state.count};
    Unroll<kStateLanes>(
        [&](auto i) { hn::StoreU(FromRaw(d, parts[i]), d, row + i * width + column); });
  }

  template <class D>
  static Moments<Raw<D>> Neutral(D /*d*/) {
    return {Raw<D>(), Raw<D>(), Raw<D>(), Raw<D>()};
  }
  template <class D>
  static Moments<Raw<D>> Single(D d, const auto& term, int64_t column) {
    return Moments<Raw<D>>::Of(ToRaw(term.Weighted(d, column)));
  }
  static auto Combine(auto /*d*/, const auto& a, const auto& b) { return a.OrNoneThen(b); }
  template <class D>
  static hn::Vec<D> Slope(D d, const auto& term, int64_t column) {
    const auto all = LoadState(d, term.state, term.width, column);
    const Dispersion<Raw<D>, SquareRoot<D>> how = {ToRaw(hn::Set(d, term.correction)),
                                                   term.takes_root};
    const auto factor = all.Factor(ToRaw(term.Grad(d, column)), how);
    return FromRaw(d,
                   DeviationTimes(ToRaw(term.Weighted(d, column)), all.origin, all.mean, factor));
  }
};

// A term whose slope is 0 has no effect, even if its value or its weight is infinite.
template <class Rule, class Slope, class V>
HWY_INLINE V Times(Slope slope, V factor) {
  if constexpr (!std::is_same_v<Slope, V>) {
    return slope.RoundedTimes(factor);
  } else if constexpr (std::is_base_of_v<Summarized, Rule>) {
    return hn::IfThenZeroElse(hn::Eq(slope, hn::Zero(hn::DFromV<V>())), hn::Mul(slope, factor));
  } else {
    return hn::Mul(slope, factor);
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_RULES_H_
