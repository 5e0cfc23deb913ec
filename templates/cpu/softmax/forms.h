// The passes of softmax, log-softmax and their gradients. Each form has:
//
//   Run(batch)         makes the results of whole segments
//   Summarize(batch)   for one unit: sets `shift` to its maximum, and the sums for a shift of 0
//   Shift(max)         what is subtracted from the terms of a segment with this maximum
//   kSumsLate          whether Summarize() leaves the sums to SumShifted()
//   SumShifted(batch)  sets `sum` and `count`, given `shift`
//   Finish(batch)      makes the results, given all three
//
// A batch goes by value, so that the compiler knows that stores leave its pointers alone.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_

#include <cstdint>
#include <limits>

#include "templates/common/softmax.h"
#include "templates/cpu/softmax/batch.h"
#include "templates/cpu/softmax/runs.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// x - shift, once the shifts are spread over `work`.
template <typename Lane>
HWY_INLINE auto Shifted(const Batch<Lane>& b, int64_t i) {
  const hn::ScalableTag<Lane> d;
  return hn::Sub(hn::Load(d, b.values + i), hn::Load(d, b.work + i));
}

template <typename Lane>
HWY_INLINE void ClearRuns(const Batch<Lane>& b, Lane* rows) {
  const hn::ScalableTag<Lane> d;
  b.ForRuns([&](int64_t i) { hn::Store(hn::Zero(d), d, rows + i); });
}

template <typename Lane>
HWY_INLINE bool AnyShifts(const Lane* shifts, int64_t width) {
  bool any = false;
  for (int64_t c = 0; c < width; ++c) any |= shifts[c] != 0;
  return any;
}

// x - max - log(the sum of exp(x - max)). `count` has the powers that are 1, and `sum` the rest.
template <typename Lane>
struct LogSoftmax {
  static constexpr bool kTakesGrad = false;
  static constexpr bool kSumsLate = true;
  static constexpr hn::ScalableTag<Lane> d = {};

  static void Run(const Batch<Lane>& b) {
    Reduce<Greatest>(b.runs, b.values, b.shift);
    SumShifted(b);
    Finish(b);
  }

  static void Summarize(const Batch<Lane>& b) {
    Reduce<Greatest>(b.runs, b.values, b.shift);
    ClearRuns(b, b.sum);
    ClearRuns(b, b.count);
  }

  static Lane Shift(Lane max) { return max; }

  HWY_NOINLINE HWY_FLATTEN static void SumShifted(const Batch<Lane> b) {
    const auto one = hn::Set(d, 1);
    Spread(b.runs, b.shift, b.work);
    const auto shifted = [&](int64_t i) { return Shifted(b, i); };
    b.template ForPowers<kOutput>(shifted, [&](int64_t i, auto power) {
      const auto tie = hn::Eq(power, one);
      hn::Store(hn::IfThenElseZero(tie, one), d, b.work + i);
      hn::Store(hn::IfThenZeroElse(tie, power), d, b.other + i);
    });
    Reduce<Total>(b.runs, b.work, b.count);
    Reduce<Total>(b.runs, b.other, b.sum);
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    b.ForRuns([&](int64_t i) {
      const auto logarithm =
          LogOfPowers(ToRaw(hn::Load(d, b.count + i)), ToRaw(hn::Load(d, b.sum + i)));
      hn::Store(FromRaw(d, logarithm), d, b.sum + i);
    });
    Spread(b.runs, b.shift, b.work);
    Spread(b.runs, b.sum, b.other);
    b.template ForResults<kNextValues>(
        [&](int64_t i) { return hn::Sub(Shifted(b, i), hn::Load(d, b.other + i)); });
  }
};

// What a batch's terms are, from the case that takes the least work to the most.
enum class Terms : uint8_t { kAllModerate, kAllModerateOrNotFinite, kAny };

// exp(x - shift) / sum. If all of a batch's terms are moderate, no maximum need be found.
template <typename Lane>
struct Softmax {
  static constexpr bool kTakesGrad = false;
  static constexpr bool kSumsLate = false;
  static constexpr hn::ScalableTag<Lane> d = {};

  // One exp for each term serves both the sum and the result.
  HWY_NOINLINE static void Run(const Batch<Lane> b) {
    const Terms terms = Classify(b);
    if (terms == Terms::kAny) {
      Reduce<Greatest>(b.runs, b.values, b.shift);
      b.ForRuns([&](int64_t i) SKATTER_INLINE_LAMBDA {
        hn::Store(FromRaw(d, SoftmaxShift(ToRaw(hn::Load(d, b.shift + i)))), d, b.shift + i);
      });
    }
    Exponentiate<kOutput>(b, terms);
    Reduce<Total>(b.runs, b.values, b.sum);
    terms == Terms::kAllModerate ? Divide<false>(b) : Divide<true>(b);
  }

  // Any moderate number can stand for a moderate maximum. A column of only -inf, whose sum is 0,
  // must not displace the maximum of a unit with very small terms.
  HWY_NOINLINE static void Summarize(const Batch<Lane> b) {
    const Terms terms = Classify(b);
    const bool are_moderate = terms != Terms::kAny;
    if (!are_moderate) Reduce<Greatest>(b.runs, b.values, b.shift);
    Exponentiate<kNextValues>(b, are_moderate ? terms : Terms::kAllModerateOrNotFinite);
    Reduce<Total>(b.runs, b.values, b.sum);
    ClearRuns(b, b.count);
    for (int64_t c = 0; are_moderate && c < b.runs.width; ++c) {
      b.shift[c] = b.sum[c] == 0 ? std::numeric_limits<Lane>::lowest() : 0;
    }
  }

  static Lane Shift(Lane max) { return SoftmaxShift(max); }

  static void SumShifted(const Batch<Lane>& b) {
    ExponentiateAs<kOutput, Terms::kAny>(b);
    Reduce<Total>(b.runs, b.values, b.sum);
    ClearRuns(b, b.count);
  }

  static void Finish(const Batch<Lane>& b) {
    AnyShifts(b.shift, b.runs.width) ? ExponentiateAs<kOutput, Terms::kAny>(b)
                                     : ExponentiateAs<kOutput, Terms::kAllModerateOrNotFinite>(b);
    Divide<true>(b);
  }

 private:
  // As integers, magnitudes keep their order. One more in the exponent makes those of infinities
  // and NaN negative, whose powers are right without a shift.
  HWY_NOINLINE HWY_FLATTEN static Terms Classify(const Batch<Lane> b) {
    b.Pad(b.values);
    const hn::RebindToSigned<decltype(d)> di;
    const auto all_rank_as_moderate = [&](auto rank) {
      auto largest = hn::Zero(di);
      b.ForTerms([&](int64_t i) { largest = hn::Max(largest, rank(hn::Load(d, b.values + i))); });
      return hn::AllFalse(di, hn::Gt(largest, rank(hn::Set(d, kModerate))));
    };
    const auto magnitude = [&](auto x) { return hn::BitCast(di, hn::Abs(x)); };
    if (all_rank_as_moderate(magnitude)) return Terms::kAllModerate;
    const auto one_more = hn::BitCast(di, hn::Set(d, std::numeric_limits<Lane>::min()));
    return all_rank_as_moderate([&](auto x) { return hn::Add(magnitude(x), one_more); })
               ? Terms::kAllModerateOrNotFinite
               : Terms::kAny;
  }

  // Replaces `values` with their scaled powers. For any terms, it subtracts `shift` beforehand.
  template <int kFetches, Terms kTerms>
  HWY_NOINLINE HWY_FLATTEN static void ExponentiateAs(const Batch<Lane> b) {
    constexpr bool kShifts = kTerms == Terms::kAny;
    if constexpr (kShifts) Spread(b.runs, b.shift, b.work);
    b.template ForPowers<kFetches, kPowerScale, kTerms != Terms::kAllModerate>(
        [&](int64_t i) { return kShifts ? Shifted(b, i) : hn::Load(d, b.values + i); },
        [&](int64_t i, auto power) { hn::Store(power, d, b.values + i); });
  }

  template <int kFetches>
  static void Exponentiate(const Batch<Lane>& b, Terms terms) {
    if (terms == Terms::kAllModerate) return ExponentiateAs<kFetches, Terms::kAllModerate>(b);
    if (terms == Terms::kAny) return ExponentiateAs<kFetches, Terms::kAny>(b);
    ExponentiateAs<kFetches, Terms::kAllModerateOrNotFinite>(b);
  }

  // No quotient of moderate terms comes near a subnormal.
  template <bool kMayVanish>
  HWY_NOINLINE HWY_FLATTEN static void Divide(const Batch<Lane> b) {
    Spread(b.runs, b.sum, b.work);
    b.template ForResults<kNextValues>([&](int64_t i) {
      const auto power = hn::Load(d, b.values + i);
      const auto sum = hn::Load(d, b.work + i);
      return kMayVanish ? FromRaw(d, SoftmaxQuotient(ToRaw(power), ToRaw(sum)))
                        : hn::Div(power, sum);
    });
  }
};

// What the gradients share: they shift nothing.
template <class Form, typename Lane>
struct Gradient {
  static constexpr bool kTakesGrad = true;
  static constexpr bool kSumsLate = false;

  static void Run(const Batch<Lane>& b) {
    Form::Sum(b);
    Form::Finish(b);
  }

  static void Summarize(const Batch<Lane>& b) {
    ClearRuns(b, b.shift);
    ClearRuns(b, b.count);
    Form::Sum(b);
  }

  static Lane Shift(Lane /*max*/) { return 0; }

 private:
  friend Form;
  Gradient() = default;
};

// y (grad - sum of y grad).
template <typename Lane>
struct SoftmaxGrad : Gradient<SoftmaxGrad<Lane>, Lane> {
  static constexpr hn::ScalableTag<Lane> d = {};

  HWY_NOINLINE HWY_FLATTEN static void Sum(const Batch<Lane> b) {
    b.template ForTerms<kOutput>(
        [&](int64_t i) { hn::Store(TimesOutput(b, i, hn::Load(d, b.other + i)), d, b.work + i); });
    Reduce<Total>(b.runs, b.work, b.sum);
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    Spread(b.runs, b.sum, b.work);
    b.template ForResults<kNextValues | kNextGrad>([&](int64_t i) {
      return TimesOutput(b, i, hn::Sub(hn::Load(d, b.other + i), hn::Load(d, b.work + i)));
    });
  }

 private:
  static auto TimesOutput(const Batch<Lane>& b, int64_t i, auto value) {
    return FromRaw(d, Weigh(ToRaw(hn::Load(d, b.values + i)), ToRaw(value)));
  }
};

// grad - exp(y) (sum of grad), or 0 in a segment of -inf. `count` has the terms that are not -inf.
template <typename Lane>
struct LogSoftmaxGrad : Gradient<LogSoftmaxGrad<Lane>, Lane> {
  static constexpr hn::ScalableTag<Lane> d = {};

  HWY_NOINLINE HWY_FLATTEN static void Sum(const Batch<Lane> b) {
    b.ForTerms([&](int64_t i) {
      const auto masked = hn::Eq(hn::Load(d, b.values + i), hn::Neg(hn::Inf(d)));
      hn::Store(hn::IfThenZeroElse(masked, hn::Set(d, 1)), d, b.work + i);
    });
    Reduce<Total>(b.runs, b.work, b.count);
    Reduce<Total>(b.runs, b.other, b.sum);
  }

  HWY_NOINLINE HWY_FLATTEN static void Finish(const Batch<Lane> b) {
    Spread(b.runs, b.sum, b.work);
    const auto y = [&](int64_t i) { return hn::Load(d, b.values + i); };
    b.template ForPowers<kNextValues | kOutput>(y, [&](int64_t i, auto softmax) {
      const auto share = hn::Mul(softmax, hn::Load(d, b.work + i));
      hn::Store(hn::Sub(hn::Load(d, b.other + i), share), d, b.values + i);
    });
    Spread(b.runs, b.count, b.work);
    b.template ForResults<kNextGrad>([&](int64_t i) {
      const auto all_masked = hn::Eq(hn::Load(d, b.work + i), hn::Zero(d));
      return hn::IfThenZeroElse(all_masked, hn::Load(d, b.values + i));
    });
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_FORMS_H_
