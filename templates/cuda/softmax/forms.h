// The arithmetic of softmax, log-softmax and their gradients, for one column. Each form has:
//
//   kMasked                the value of a term that counts for nothing, if its grad is 0
//   kOutside               the result of an entry in no segment
//   Shift(max)             but for gradients: what is subtracted in a segment with this maximum
//   Prepare(term, shift)   the term as the next two take it
//   Addends(term)          what it adds to the segment's Sums
//   Conclude(sums)         what the results need of those
//   Result(term, outcome)  the result, given that
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_

#include <limits>

#include "templates/common/softmax.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

constexpr int kTerms = Tuning::Softmax::kTerms;

template <typename Real>
struct Term {
  Real value;  // For a gradient, the forward call's output.
  Real grad;
};

struct Add {
  template <typename Real, int kSize>
  SKATTER_DEVICE Pack<Real, kSize> operator()(Pack<Real, kSize> a,
                                              const Pack<Real, kSize>& b) const {
    Unroll<kSize>([&](int i) { a[i] += b[i]; });
    return a;
  }
};

// The pairwise sum of leaf(kFirst) and the next kLeaves - 1.
template <int kLeaves = kTerms, int kFirst = 0, typename Leaf>
SKATTER_DEVICE auto AddLeaves(Leaf leaf) {
  if constexpr (kLeaves == 1) {
    return leaf(kFirst);
  } else {
    return Add()(AddLeaves<kLeaves / 2, kFirst>(leaf),
                 AddLeaves<kLeaves / 2, kFirst + kLeaves / 2>(leaf));
  }
}

// exp(x - shift) / sum.
template <typename R>
struct Softmax {
  using Real = R;
  using Sums = Pack<Real, 1>;
  static constexpr bool kTakesGrad = false;
  static constexpr Real kMasked = -std::numeric_limits<Real>::infinity();
  static constexpr Real kOutside = 0;

  static SKATTER_DEVICE Real Shift(Real max) { return SoftmaxShift(max); }
  static SKATTER_DEVICE Term<Real> Prepare(Term<Real> term, Real shift) {
    return {Exp<kPowerScale>(term.value - shift), 0};
  }
  static SKATTER_DEVICE Sums Addends(Term<Real> term) { return {term.value}; }
  static SKATTER_DEVICE Real Conclude(Sums sums) { return sums[0]; }
  static SKATTER_DEVICE Real Result(Term<Real> term, Real sum) {
    return SoftmaxQuotient(term.value, sum);
  }
};

// x - max - log(sum). The powers that are 1 have a sum of their own.
template <typename R>
struct LogSoftmax {
  using Real = R;
  using Sums = Pack<Real, 2>;
  static constexpr bool kTakesGrad = false;
  static constexpr Real kMasked = -std::numeric_limits<Real>::infinity();
  static constexpr Real kOutside = kMasked;

  static SKATTER_DEVICE Real Shift(Real max) { return max; }
  static SKATTER_DEVICE Term<Real> Prepare(Term<Real> term, Real shift) {
    return {term.value - shift, 0};
  }
  static SKATTER_DEVICE Sums Addends(Term<Real> term) {
    const Real power = Exp(term.value);
    return {power == 1 ? power : 0, power == 1 ? 0 : power};
  }
  static SKATTER_DEVICE Real Conclude(Sums sums) { return LogOfPowers(sums[0], sums[1]); }
  static SKATTER_DEVICE Real Result(Term<Real> term, Real logarithm) {
    return term.value - logarithm;
  }
};

// What the gradients share.
template <typename R>
struct Backward {
  using Real = R;
  static constexpr bool kTakesGrad = true;
  static constexpr Real kOutside = 0;

  static SKATTER_DEVICE Term<Real> Prepare(Term<Real> term, Real /*shift*/) { return term; }
  // A sum ends by adding +0, so the masked terms that pad it cannot change its sign.
  template <typename Sums>
  static SKATTER_DEVICE Sums Conclude(Sums sums) {
    return Add()(sums, Sums{});
  }
};

// y (grad - sum of y grad).
template <typename Real>
struct SoftmaxGrad : Backward<Real> {
  using Sums = Pack<Real, 1>;
  static constexpr Real kMasked = 0;

  static SKATTER_DEVICE Sums Addends(Term<Real> term) { return {Weigh(term.value, term.grad)}; }
  static SKATTER_DEVICE Real Result(Term<Real> term, Sums sums) {
    return Weigh(term.value, term.grad - sums[0]);
  }
};

// grad - exp(y) (sum of grad), or 0 in a segment of -inf. The second sum counts the other terms.
template <typename Real>
struct LogSoftmaxGrad : Backward<Real> {
  using Sums = Pack<Real, 2>;
  static constexpr Real kMasked = -std::numeric_limits<Real>::infinity();

  static SKATTER_DEVICE Sums Addends(Term<Real> term) {
    return {term.grad, term.value != kMasked ? Real{1} : Real{0}};
  }
  static SKATTER_DEVICE Real Result(Term<Real> term, Sums sums) {
    const Real result = term.grad - Exp(term.value) * sums[0];
    return sums[1] == 0 ? 0 : result;
  }
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_FORMS_H_
