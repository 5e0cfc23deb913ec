// The arithmetic of each reduction, and nothing of how terms are found.
//
// A reduction is the running state of one vector of independent folds:
//
//   Neutral()        a term that changes nothing, for lanes whose fold has ended
//   Add(term, step)  takes the next term; `step` counts from 0
//   Add(term, step, live)  in place of Neutral(): leaves the other lanes as they are
//   Start(term)      optional: Add(term, 0) in fewer instructions
//   Partial()        the state as one value, which a fold of partials takes as a term
//   Summary(count)   in its place, a state of several values: a struct of templates/common/
//   ResultOf(parts)  with that: the finished value
//   Result(count)    optional: the finished value, where that is not Partial()
//   Winner()         optional: the step whose term is the result
//   kVectors         how many such states fit in 16 registers
#ifndef SKATTER_TEMPLATES_CPU_REDUCTIONS_H_
#define SKATTER_TEMPLATES_CPU_REDUCTIONS_H_

#include <array>
#include <limits>
#include <type_traits>

#include "templates/common/logsumexp.h"
#include "templates/common/moments.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class D>
class Sum {
 public:
  using V = hn::Vec<D>;
  static constexpr int kVectors = 8;

  // -0, since +0 would turn a sum of -0 into +0.
  static V Neutral() { return hn::Set(D(), static_cast<hn::TFromD<D>>(-0.0)); }
  void Add(V term, int /*step*/) { sum_ = hn::Add(sum_, term); }
  V Partial() const { return sum_; }

 private:
  V sum_ = Neutral();
};

// The last term. It has no neutral one.
template <class D>
class Assign {
 public:
  void Add(hn::Vec<D> term, int /*step*/) { last_ = term; }
  hn::Vec<D> Partial() const { return last_; }

 private:
  hn::Vec<D> last_;
};

// The first term minus the rest.
template <class D>
class Sub {
 public:
  using V = hn::Vec<D>;
  static constexpr int kVectors = 8;
  static constexpr bool kNeverWeighted = true;

  static V Neutral() { return hn::Zero(D()); }
  void Add(V term, int step) { difference_ = step == 0 ? term : hn::Sub(difference_, term); }
  V Partial() const { return difference_; }

 private:
  V difference_ = Neutral();
};

template <class D>
class Mean : public Sum<D> {
 public:
  hn::Vec<D> Result(hn::Vec<D> count) const { return hn::Div(this->Partial(), count); }
};

template <class D>
class Prod {
 public:
  using V = hn::Vec<D>;
  static constexpr int kVectors = 8;

  static V Neutral() { return hn::Set(D(), 1); }
  void Add(V term, int /*step*/) { product_ = hn::Mul(product_, term); }
  V Partial() const { return product_; }

 private:
  V product_ = Neutral();
};

// Lanes alternate between real and imaginary parts. There is no neutral term: multiplying by
// 1 + 0i would make NaN of an infinite part.
template <class D>
class ComplexProd {
 public:
  using V = hn::Vec<D>;
  static constexpr int kVectors = 4;
  static constexpr int kLanesPerTerm = 2;
  static constexpr bool kNeverWeighted = true;

  void Add(V term, int step) {
    const V ac_ad = hn::Mul(hn::DupEven(product_), term);
    const V bd_bc = hn::Mul(hn::DupOdd(product_), hn::Reverse2(D(), term));
    product_ = step == 0 ? term : hn::OddEven(hn::Add(ac_ad, bd_bc), hn::Sub(ac_ad, bd_bc));
  }
  V Partial() const { return product_; }

 private:
  V product_ = hn::Zero(D());
};

template <class D, bool kMax>
class Extremum {
  using Limits = std::numeric_limits<hn::TFromD<D>>;

  // A float maximum is kept as the minimum of the negated terms, since only Minimum() has a cheap
  // form that gets NaN and zeros right.
  static constexpr bool kNegated = kMax && Limits::has_infinity;

 public:
  using V = hn::Vec<D>;
  static constexpr int kVectors = 8;

  static V Neutral() {
    if constexpr (Limits::has_infinity) {
      return Flip(hn::Inf(D()));
    } else {
      return hn::Set(D(), kMax ? Limits::min() : Limits::max());
    }
  }
  void Add(V term, int /*step*/) {
    best_ = kMax && !kNegated ? hn::Max(best_, term) : Minimum(best_, Flip(term));
  }
  void Start(V term) { best_ = Flip(term); }
  V Partial() const { return Flip(best_); }

 protected:
  V best_ = Flip(Neutral());

 private:
  static V Flip(V value) {
    if constexpr (kNegated) {
      return hn::Neg(value);
    } else {
      return value;
    }
  }
};

template <class D, bool kMax>
class ArgExtremum : public Extremum<D, kMax> {
  using DU = hn::RebindToUnsigned<D>;

 public:
  static constexpr int kVectors = 4;

  // A term wins if it changes the bits of the extremum, unless an earlier NaN has won for good.
  void Add(hn::Vec<D> term, int step) {
    const DU du;
    const auto before = this->best_;
    Extremum<D, kMax>::Add(term, step);
    auto keep = hn::Eq(hn::BitCast(du, before), hn::BitCast(du, this->best_));
    if constexpr (std::is_floating_point_v<hn::TFromD<D>>) {
      keep = hn::Or(keep, hn::RebindMask(du, hn::IsNaN(before)));
    }
    winner_ = hn::IfThenElse(keep, winner_, hn::Set(du, static_cast<hn::TFromD<DU>>(step)));
  }
  hn::Vec<DU> Winner() const { return winner_; }

 private:
  hn::Vec<DU> winner_ = hn::Zero(DU());  // Steps stay below 256, so even 8-bit lanes hold them.
};

template <class D>
using Min = Extremum<D, false>;
template <class D>
using Max = Extremum<D, true>;
template <class D>
using Argmin = ArgExtremum<D, false>;
template <class D>
using Argmax = ArgExtremum<D, true>;

template <class D>
class Logsumexp {
 public:
  using V = hn::Vec<D>;
  using Parts = Exponentials<Raw<D>>;
  static constexpr int kVectors = 2;

  static V Neutral() { return Max<D>::Neutral(); }
  void Add(V term, int /*step*/) { parts_ = parts_.Then({ToRaw(term), Raw<D>()}); }
  Parts Summary(V /*count*/) const { return parts_; }
  V ResultOf(const Parts& parts) const { return FromRaw(D(), parts.Logarithm()); }

 private:
  Parts parts_ = Parts::OfNoTerms();
};

// It serves std too. A term is added as Moments::Then() would, with what that leaves out for one
// term, and with a table in place of the division.
template <class D>
class Var {
 public:
  using V = hn::Vec<D>;
  using Parts = Moments<Raw<D>>;
  static constexpr int kVectors = 4;

  Var(const Finishing& finishing, V empty)
      : how_{Splat<Raw<D>>(finishing.correction), finishing.takes_root}, empty_(empty) {}

  void Add(V term, int step) { Take(Gap(term, step), step); }
  void Add(V term, int step, hn::Mask<D> live) {
    Take(hn::IfThenElseZero(live, Gap(term, step)), step);
  }
  Parts Summary(V count) const {
    return {ToRaw(origin_), ToRaw(mean_), ToRaw(squares_), ToRaw(count)};
  }
  V ResultOf(const Parts& parts) const {
    return FromRaw(D(), parts.HasFreedom(how_.correction) ? parts.Result(how_) : ToRaw(empty_));
  }

 private:
  using Lane = hn::TFromD<D>;

  static constexpr std::array<Lane, kFoldBlock> kShares = [] {
    std::array<Lane, kFoldBlock> shares = {};
    for (int i = 0; i < kFoldBlock; ++i) shares[i] = 1 / static_cast<Lane>(i + 1);
    return shares;
  }();

  V Gap(V term, int step) {
    if (step == 0) origin_ = term;
    return hn::Sub(hn::Sub(term, origin_), mean_);
  }
  void Take(V gap, int step) {
    const V move = hn::Mul(gap, hn::Set(D(), kShares[step]));
    mean_ = hn::Add(mean_, move);
    squares_ = hn::Add(squares_, hn::Mul(gap, hn::Sub(gap, move)));
  }

  Dispersion<Raw<D>, SquareRoot<D>> how_;
  V empty_;
  V origin_ = hn::Zero(D());
  V mean_ = hn::Zero(D());
  V squares_ = hn::Zero(D());
};

// These two give float32 from narrower data.
template <class D>
class WideSum : public Sum<D> {};
template <class D>
class WideMean : public Mean<D> {};

template <template <class> class Reduction, template <class> class Other>
constexpr bool kIs = std::is_same_v<Reduction<hn::Full32<float>>, Other<hn::Full32<float>>>;

// The fold of two terms.
template <template <class> class Reduction, class D, typename A, typename B>
HWY_INLINE hn::Vec<D> Combine(D d, const A* first, const B* second) {
  Reduction<D> state;
  if constexpr (requires { &Reduction<D>::Start; }) {
    state.Start(LoadWidened(d, first));
  } else {
    state.Add(LoadWidened(d, first), 0);
  }
  state.Add(LoadWidened(d, second), 1);
  return state.Partial();
}

// Folds one term into one element. A lone integer stays in a general register, since its round trip
// through a vector would make the next update of the same element wait several times as long.
template <template <class> class Reduction, class D, typename A, typename B>
HWY_INLINE void CombineInto(D d, A* element, const B* term) {
  constexpr bool kIsInteger = std::is_integral_v<A> && kLanes<D> == 1;
  if constexpr (kIsInteger && kIs<Reduction, Sum>) {
    *element += *term;
  } else if constexpr (kIsInteger && kIs<Reduction, Sub>) {
    *element -= *term;
  } else if constexpr (kIsInteger && kIs<Reduction, Min>) {
    *element = HWY_MIN(*element, *term);
  } else if constexpr (kIsInteger && kIs<Reduction, Max>) {
    *element = HWY_MAX(*element, *term);
  } else {
    StoreNarrowed(Combine<Reduction>(d, element, term), element);
  }
}

template <class State>
concept HasSummary = requires { typename State::Parts; };

template <class State>
concept HasResult = requires(State state, typename State::V count) { state.Result(count); };

template <class State>
concept HasWinner = requires(State state) { state.Winner(); };

template <class State>
concept TakesWeights = !requires { State::kNeverWeighted; };

// Whether a term takes about one instruction, as it does where the most states fit.
template <class State>
constexpr bool kIsLight = State::kVectors == 8;

// How many adjacent lanes a vector must never part.
template <class State>
constexpr int kLanesPerTerm = 1;
template <class State>
  requires(State::kLanesPerTerm > 1)
constexpr int kLanesPerTerm<State> = State::kLanesPerTerm;

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_REDUCTIONS_H_
