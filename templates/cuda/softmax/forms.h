// The arithmetic of softmax, log-softmax and their gradients, for one column. Each form has:
//
//   kMasked                the value of a term that counts for nothing, if its grad is 0
//   kOutside               the result of an entry in no segment
//   kEmptyTop              the `top` of the summary of no terms
//   Summarize(terms)       the summary of a thread's terms
//   Absorb(top, other)     what becomes of a summary with this `top` when it takes in another
//   Conclude(summary)      what the results need, from the summary of the whole segment
//   Result(term, outcome)  the result, given that
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_

#include <algorithm>
#include <cmath>
#include <limits>

#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

constexpr int kTerms = Tuning::Softmax::kTerms;

template <typename Real>
struct Term {
  Real value;  // For a gradient, the forward call's output.
  Real grad;
};

template <typename Real>
struct alignas(2 * sizeof(Real)) Summary {
  Real top;
  Real sum;
};

// The summary becomes {top, sum * scale + addend}.
template <typename Real>
struct Update {
  Real top;
  Real scale;
  Real addend;
};

template <typename Form, typename Real>
SKATTER_DEVICE Summary<Real> Merge(Summary<Real> summary, Summary<Real> other) {
  const Update<Real> update = Form::Absorb(summary.top, other);
  return {update.top, summary.sum * update.scale + update.addend};
}

// Merges summaries one after another. There may be thousands, so the sum is Kahan's.
template <typename Form>
class SummaryMerger {
 public:
  using Real = typename Form::Real;

  SKATTER_DEVICE void Add(Summary<Real> other) {
    const Update<Real> update = Form::Absorb(summary_.top, other);
    const Real before = summary_.sum * update.scale;
    const Real corrected = update.addend - error_ * update.scale;
    summary_ = {update.top, before + corrected};
    error_ = std::isfinite(summary_.sum) ? summary_.sum - before - corrected : 0;
  }

  SKATTER_DEVICE Summary<Real> summary() const { return summary_; }

 private:
  Summary<Real> summary_ = {Form::kEmptyTop, 0};
  Real error_ = 0;
};

// What the forward forms share. `top` is the maximum, and `sum` is that of exp(x - Origin(top))
// over the other terms. Leaving the maximum out keeps the digits of a logarithm near 0.
template <typename R>
struct Forward {
  using Real = R;
  static constexpr bool kTakesGrad = false;
  static constexpr Real kMasked = -std::numeric_limits<Real>::infinity();
  static constexpr Real kEmptyTop = kMasked;

  // What to subtract in place of a maximum, so that a run of -inf does not give NaN.
  static SKATTER_DEVICE Real Shift(Real top) {
    return std::max(top, std::numeric_limits<Real>::lowest());
  }

  static SKATTER_DEVICE Summary<Real> Summarize(const Term<Real> (&terms)[kTerms]) {
    Real top = terms[0].value;
    Real others[kTerms - 1];
#pragma unroll
    for (int i = 1; i < kTerms; ++i) others[i - 1] = Contest(top, terms[i].value);
    const Real origin = Origin(top);
    Real sum = 0;
#pragma unroll
    for (const Real other : others) sum += std::exp(other - origin);
    return {top, sum};
  }

  static SKATTER_DEVICE Update<Real> Absorb(Real top, Summary<Real> other) {
    const Real before = Origin(top);
    const Real loser = Contest(top, other.top);
    const Real origin = Origin(top);
    return {top, std::exp(before - origin),
            other.sum * std::exp(Origin(other.top) - origin) + std::exp(loser - origin)};
  }

  // The excess over 1 of the sum of exp(x - top). NaN or +inf among the terms make it NaN.
  static SKATTER_DEVICE Real Excess(Summary<Real> summary) {
    return summary.sum * std::exp(Origin(summary.top) - Shift(summary.top));
  }

 private:
  // A sum is scaled only when this moves, and then shrinks by at least e. Were it the maximum
  // itself, slowly rising terms would pile up a rounding error for each scaling.
  static SKATTER_DEVICE Real Origin(Real top) { return std::ceil(Shift(top)); }

  // Keeps the greater in `top`, and returns the other. Unlike fmax and fmin, it loses no NaN.
  static SKATTER_DEVICE Real Contest(Real& top, Real value) {
    const bool wins = value > top;
    const Real loser = wins ? top : value;
    top = wins ? value : top;
    return loser;
  }
};

// exp(x - max) / sum.
template <typename Real>
struct Softmax : Forward<Real> {
  static constexpr Real kOutside = 0;

  struct Outcome {
    Real shift;
    Real factor;
  };

  static SKATTER_DEVICE Outcome Conclude(Summary<Real> summary) {
    return {Softmax::Shift(summary.top), 1 / (1 + Softmax::Excess(summary))};
  }

  static SKATTER_DEVICE Real Result(Term<Real> term, Outcome outcome) {
    return std::exp(term.value - outcome.shift) * outcome.factor;
  }
};

// x - max - log(sum).
template <typename Real>
struct LogSoftmax : Forward<Real> {
  static constexpr Real kOutside = Forward<Real>::kMasked;

  struct Outcome {
    Real shift;
    Real logarithm;
  };

  static SKATTER_DEVICE Outcome Conclude(Summary<Real> summary) {
    return {LogSoftmax::Shift(summary.top), std::log1p(LogSoftmax::Excess(summary))};
  }

  static SKATTER_DEVICE Real Result(Term<Real> term, Outcome outcome) {
    return term.value - outcome.shift - outcome.logarithm;
  }
};

// What the gradients share: both parts of their summaries are plain sums.
template <typename R>
struct Backward {
  using Real = R;
  using Outcome = Summary<Real>;
  static constexpr bool kTakesGrad = true;
  static constexpr Real kOutside = 0;
  static constexpr Real kEmptyTop = 0;

  static SKATTER_DEVICE Update<Real> Absorb(Real top, Summary<Real> other) {
    return {top + other.top, 1, other.sum};
  }

  static SKATTER_DEVICE Outcome Conclude(Summary<Real> summary) { return summary; }
};

// y (grad - sum of y grad). A term whose y is 0 gives and gets 0, whatever its grad.
template <typename Real>
struct SoftmaxGrad : Backward<Real> {
  static constexpr Real kMasked = 0;

  static SKATTER_DEVICE Summary<Real> Summarize(const Term<Real> (&terms)[kTerms]) {
    Real sum = 0;
#pragma unroll
    for (const Term<Real>& term : terms) sum += Weigh(term.value, term.grad);
    return {0, sum};
  }

  static SKATTER_DEVICE Real Result(Term<Real> term, Summary<Real> summary) {
    return Weigh(term.value, term.grad - summary.sum);
  }

 private:
  static SKATTER_DEVICE Real Weigh(Real y, Real value) { return y == 0 ? 0 : y * value; }
};

// grad - exp(y) (sum of grad), or 0 in a run of -inf, which is where `top` is 0.
template <typename Real>
struct LogSoftmaxGrad : Backward<Real> {
  static constexpr Real kMasked = -std::numeric_limits<Real>::infinity();

  static SKATTER_DEVICE Summary<Real> Summarize(const Term<Real> (&terms)[kTerms]) {
    bool any = false;
    Real sum = 0;
#pragma unroll
    for (const Term<Real>& term : terms) {
      any |= term.value != kMasked;
      sum += term.grad;
    }
    return {any ? Real{1} : Real{0}, sum};
  }

  static SKATTER_DEVICE Real Result(Term<Real> term, Summary<Real> summary) {
    const Real result = term.grad - std::exp(term.value) * summary.sum;
    return summary.top == 0 ? 0 : result;
  }
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_
