// The arithmetic of softmax, log-softmax and their gradients. Each form has:
//
//   Summarize(batch)  sets the rows `first` and `second` of each run
//   Merge(summaries)  combines those of several runs
//   Finish(batch)     makes the results, given the summary
//   Run(batch)        does Summarize() and Finish(), or the same in less time
//
// A batch goes by value, so that the compiler knows that stores leave its pointers alone.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "hwy/contrib/math/math-inl.h"
#include "templates/cpu/softmax/batch.h"
#include "templates/cpu/softmax/exp.h"
#include "templates/cpu/softmax/runs.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Kahan's summation. A segment may have millions of summaries.
template <class D>
class CompensatedSum {
 public:
  void Add(hn::Vec<D> term) {
    const auto corrected = hn::Sub(term, error_);
    const auto sum = hn::Add(sum_, corrected);
    error_ = hn::IfThenElseZero(hn::IsFinite(sum), hn::Sub(hn::Sub(sum, sum_), corrected));
    sum_ = sum;
  }
  hn::Vec<D> Result() const { return sum_; }

 private:
  hn::Vec<D> sum_ = hn::Zero(D());
  hn::Vec<D> error_ = hn::Zero(D());
};

template <typename Lane>
struct Summaries {
  Lane* operator[](int64_t i) const { return reinterpret_cast<Lane*>(data + i * stride); }

  std::byte* data;
  int64_t stride;
  int64_t count;
  int64_t width;
};

// x - max, once the maxima are spread over `work`.
template <typename Lane>
HWY_INLINE auto Shifted(const Batch<Lane>& b, int64_t i) {
  const hn::ScalableTag<Lane> d;
  return hn::Sub(hn::Load(d, b.values + i), hn::Load(d, b.work + i));
}

// x - max - log1p(excess). The summary is max, and the excess over 1 of the sum of exp(x - max).
// Leaving the maximum's own 1 out keeps the digits of a result near 0.
//
// NaN or +inf make the excess NaN, and if all terms are -inf it is -1.
template <typename Lane>
struct LogSoftmax {
  static constexpr bool kTakesGrad = false;
  static constexpr hn::ScalableTag<Lane> d = {};

  HWY_NOINLINE HWY_FLATTEN static void Summarize(const Batch<Lane> b) {
    const auto one = hn::Set(d, 1);
    Reduce<Greatest>(b.runs, b.values, b.first);
    Spread(b.runs, b.first, b.work);
    const auto shifted = [&](int64_t i) { return Shifted(b, i); };
    b.template ForPowers<kOutput>(shifted, [&](int64_t i, auto power) {
      const auto tie = hn::Eq(power, one);
      hn::Store(hn::IfThenElseZero(tie, one), d, b.work + i);
      hn::Store(hn::IfThenZeroElse(tie, power), d, b.other + i);
    });
    Reduce<Total>(b.runs, b.work, b.spare);
    Reduce<Total>(b.runs, b.other, b.second);
    b.ForRuns([&](int64_t i) {
      const auto other_ties = hn::Sub(hn::Load(d, b.spare + i), one);
      hn::Store(hn::Add(other_ties, hn::Load(d, b.second + i)), d, b.second + i);
    });
  }

  HWY_NOINLINE HWY_FLATTEN static void Merge(const Summaries<Lane> s) {
    ForEachVector<double>(s.width, [&]<class Wide>(Wide wide, int64_t column) {
      const auto one = hn::Set(wide, 1);
      auto max = Greatest::Neutral(wide);
      for (int64_t i = 0; i < s.count; ++i) max = hn::Max(max, LoadWidened(wide, s[i] + column));
      auto other_ties = hn::Neg(one);
      CompensatedSum<Wide> rest;
      for (int64_t i = 0; i < s.count; ++i) {
        hn::Vec<Wide> power[] = {hn::Sub(LoadWidened(wide, s[i] + column), max)};
        Exp(wide, power);
        const auto excess = LoadWidened(wide, s[i] + s.width + column);
        const auto tie = hn::Eq(power[0], one);
        other_ties = hn::Add(other_ties, hn::IfThenElseZero(tie, one));
        rest.Add(hn::IfThenElse(tie, excess, hn::Mul(hn::Add(excess, one), power[0])));
      }
      StoreNarrowed(max, s[0] + column);
      StoreNarrowed(hn::Add(other_ties, rest.Result()), s[0] + s.width + column);
    });
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    b.ForRuns([&](int64_t i) {
      const auto excess = hn::Load(d, b.second + i);
      const auto logarithm = hn::Log1p(d, hn::IfThenElseZero(hn::Gt(excess, hn::Zero(d)), excess));
      hn::Store(hn::IfThenElse(hn::IsNaN(excess), excess, logarithm), d, b.second + i);
    });
    Spread(b.runs, b.first, b.work);
    Spread(b.runs, b.second, b.other);
    b.template ForResults<kNextValues>(
        [&](int64_t i) { return hn::Sub(Shifted(b, i), hn::Load(d, b.other + i)); });
  }

  static void Run(const Batch<Lane>& b) {
    Summarize(b);
    Finish(b);
  }
};

// exp(x - shift) / sum, and the summary is those two.
//
// The maximum is subtracted only to keep the powers in range, so the shift is 0 for a moderate one.
// That is each run's own affair, and its bits are the same in any batch. But if all terms are
// moderate, as logits mostly are, no maximum need be found.
template <typename Lane>
struct Softmax {
  static constexpr bool kTakesGrad = false;
  static constexpr hn::ScalableTag<Lane> d = {};

  static void Summarize(const Batch<Lane>& b) { SumPowers<kNextValues>(b); }

  // A run of -inf may have any shift, which must not displace that of a run with very small terms.
  HWY_NOINLINE HWY_FLATTEN static void Merge(const Summaries<Lane> s) {
    ForEachVector<double>(s.width, [&]<class Wide>(Wide wide, int64_t column) {
      const auto lowest = hn::Set(wide, hwy::LowestValue<Lane>());
      const auto sum_of = [&](int64_t i) { return LoadWidened(wide, s[i] + s.width + column); };
      const auto shift_of = [&](int64_t i) {
        return hn::IfThenElse(hn::Eq(sum_of(i), hn::Zero(wide)), lowest,
                              LoadWidened(wide, s[i] + column));
      };
      auto shift = lowest;
      for (int64_t i = 0; i < s.count; ++i) shift = hn::Max(shift, shift_of(i));
      CompensatedSum<Wide> sum;
      for (int64_t i = 0; i < s.count; ++i) {
        hn::Vec<Wide> power[] = {hn::Sub(shift_of(i), shift)};
        Exp(wide, power);
        sum.Add(hn::Mul(sum_of(i), power[0]));
      }
      StoreNarrowed(shift, s[0] + column);
      StoreNarrowed(sum.Result(), s[0] + s.width + column);
    });
  }

  static void Finish(const Batch<Lane>& b) {
    bool shifts = false;
    for (int64_t i = 0; i < b.runs.width; ++i) shifts |= b.first[i] != 0;
    shifts ? Exponentiate<kOutput, true>(b) : Exponentiate<kOutput, false>(b);
    Divide(b);
  }

  // One exp for each term serves both the sum and the result.
  static void Run(const Batch<Lane>& b) {
    SumPowers<kOutput>(b);
    Divide(b);
  }

 private:
  // With this scale, the power of a moderate maximum is from 1 to 2^95. So no sum overflows, and a
  // power that is too small to keep would have a subnormal quotient.
  static constexpr int kModerate = 32;
  static constexpr int kScale = 48;

  // It passes over infinities and NaN, whose powers are right without a shift.
  HWY_NOINLINE HWY_FLATTEN static bool AllAreModerate(const Batch<Lane> b) {
    b.Pad(b.values);
    // As integers, magnitudes keep their order. One more in the exponent makes those negative.
    const hn::RebindToSigned<decltype(d)> di;
    const auto rank = [&](auto x) {
      const auto one_more = hn::BitCast(di, hn::Set(d, std::numeric_limits<Lane>::min()));
      return hn::Add(hn::BitCast(di, hn::Abs(x)), one_more);
    };
    auto largest = hn::Zero(di);
    b.ForTerms([&](int64_t i) { largest = hn::Max(largest, rank(hn::Load(d, b.values + i))); });
    return hn::AllFalse(di, hn::Gt(largest, rank(hn::Set(d, kModerate))));
  }

  // Replaces `values` with their powers, times 2^kScale. kShifts subtracts `first` beforehand.
  template <int kFetches, bool kShifts>
  HWY_NOINLINE HWY_FLATTEN static void Exponentiate(const Batch<Lane> b) {
    if constexpr (kShifts) Spread(b.runs, b.first, b.work);
    b.template ForPowers<kFetches, kScale>(
        [&](int64_t i) { return kShifts ? Shifted(b, i) : hn::Load(d, b.values + i); },
        [&](int64_t i, auto power) { hn::Store(power, d, b.values + i); });
  }

  // Sets the summary, and leaves the powers in `values`.
  template <int kFetches>
  static void SumPowers(const Batch<Lane>& b) {
    if (AllAreModerate(b)) {
      b.ForRuns([&](int64_t i) { hn::Store(hn::Zero(d), d, b.first + i); });
      Exponentiate<kFetches, false>(b);
    } else {
      Reduce<Greatest>(b.runs, b.values, b.first);
      b.ForRuns([&](int64_t i) {
        const auto max = hn::Load(d, b.first + i);
        const auto is_moderate = hn::Le(hn::Abs(max), hn::Set(d, kModerate));
        hn::Store(hn::IfThenZeroElse(is_moderate, max), d, b.first + i);
      });
      Exponentiate<kFetches, true>(b);
    }
    Reduce<Total>(b.runs, b.values, b.second);
  }

  // A quotient that would be subnormal is 0, and so is the 0 / 0 of a run of -inf.
  HWY_NOINLINE HWY_FLATTEN static void Divide(const Batch<Lane> b) {
    constexpr Lane kSmallestNormal = std::numeric_limits<Lane>::min();
    Spread(b.runs, b.second, b.work);
    b.template ForResults<kNextValues>([&](int64_t i) {
      const auto power = hn::Load(d, b.values + i);
      const auto sum = hn::Load(d, b.work + i);
      const auto tiny = hn::Le(power, hn::Mul(sum, hn::Set(d, kSmallestNormal)));
      const auto quotient = hn::Div(hn::IfThenZeroElse(tiny, power), sum);
      return hn::IfThenZeroElse(tiny, quotient);
    });
  }
};

// What the gradients share: both rows of their summaries are plain sums.
template <class Form, typename Lane>
struct Gradient {
  static constexpr bool kTakesGrad = true;

  HWY_FLATTEN static void Merge(const Summaries<Lane> s) {
    ForEachVector<double>(2 * s.width, [&]<class Wide>(Wide wide, int64_t column) {
      CompensatedSum<Wide> sum;
      for (int64_t i = 0; i < s.count; ++i) sum.Add(LoadWidened(wide, s[i] + column));
      StoreNarrowed(sum.Result(), s[0] + column);
    });
  }

  static void Run(const Batch<Lane>& b) {
    Form::Summarize(b);
    Form::Finish(b);
  }

 private:
  friend Form;
  Gradient() = default;
};

// y (grad - sum of y grad). A term whose y is 0 gives and gets 0, whatever its grad.
template <typename Lane>
struct SoftmaxGrad : Gradient<SoftmaxGrad<Lane>, Lane> {
  static constexpr hn::ScalableTag<Lane> d = {};

  HWY_NOINLINE HWY_FLATTEN static void Summarize(const Batch<Lane> b) {
    b.template ForTerms<kOutput>([&](int64_t i) {
      hn::Store(Weigh(hn::Load(d, b.values + i), hn::Load(d, b.other + i)), d, b.work + i);
    });
    b.ForRuns([&](int64_t i) { hn::Store(hn::Zero(d), d, b.first + i); });
    Reduce<Total>(b.runs, b.work, b.second);
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    Spread(b.runs, b.second, b.work);
    b.template ForResults<kNextValues | kNextGrad>([&](int64_t i) {
      const auto centred = hn::Sub(hn::Load(d, b.other + i), hn::Load(d, b.work + i));
      return Weigh(hn::Load(d, b.values + i), centred);
    });
  }

 private:
  static auto Weigh(auto y, auto value) {
    return hn::IfThenZeroElse(hn::Eq(y, hn::Zero(d)), hn::Mul(y, value));
  }
};

// grad - exp(y) (sum of grad), or 0 in a run of -inf. The summary is the number of other terms,
// and the sum of grad.
template <typename Lane>
struct LogSoftmaxGrad : Gradient<LogSoftmaxGrad<Lane>, Lane> {
  static constexpr hn::ScalableTag<Lane> d = {};

  HWY_NOINLINE HWY_FLATTEN static void Summarize(const Batch<Lane> b) {
    b.ForTerms([&](int64_t i) {
      const auto masked = hn::Eq(hn::Load(d, b.values + i), hn::Neg(hn::Inf(d)));
      hn::Store(hn::IfThenZeroElse(masked, hn::Set(d, 1)), d, b.work + i);
    });
    Reduce<Total>(b.runs, b.work, b.first);
    Reduce<Total>(b.runs, b.other, b.second);
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    Spread(b.runs, b.second, b.work);
    const auto y = [&](int64_t i) { return hn::Load(d, b.values + i); };
    b.template ForPowers<kNextValues | kOutput>(y, [&](int64_t i, auto softmax) {
      hn::Store(hn::NegMulAdd(softmax, hn::Load(d, b.work + i), hn::Load(d, b.other + i)), d,
                b.values + i);
    });
    Spread(b.runs, b.first, b.work);
    b.template ForResults<kNextGrad>([&](int64_t i) {
      const auto all_masked = hn::Eq(hn::Load(d, b.work + i), hn::Zero(d));
      return hn::IfThenZeroElse(all_masked, hn::Load(d, b.values + i));
    });
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_
