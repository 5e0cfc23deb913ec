// The gradient kernels for entries that lie side by side. Their rows are too narrow to pay for the
// lists of terms that the other kernels take, and one vector may span several of them.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_ADJACENT_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_ADJACENT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/fold_grad/rules.h"
#include "templates/cpu/fold_grad/terms.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
struct TypedEntries {
  explicit TypedEntries(const AdjacentEntries& entries)
      : values(reinterpret_cast<const T*>(entries.values)),
        weights(reinterpret_cast<const T*>(entries.weights)),
        grad_values(reinterpret_cast<T*>(entries.grad_values)),
        grad_weights(reinterpret_cast<T*>(entries.grad_weights)) {}

  const T* values;
  const T* weights;
  T* grad_values;
  T* grad_weights;
};

// The reads at random have a loop of their own, so that many of them are in flight at once.
template <class Rule, typename T>
HWY_FLATTEN void LinearScalars(const LinearScalarsArgs& given) {
  using Lane = Accumulator<T>;
  constexpr bool kMean = std::is_same_v<Rule, Mean>;
  const LinearScalarsArgs args = given;
  T grads[kMostLinearScalars];
  Lane counts[kMostLinearScalars];
#pragma GCC unroll 4
  for (int64_t t = 0; t < args.count; ++t) {
    grads[t] = *RowOf<const T>(args.grad, t);
    if constexpr (kMean) counts[t] = static_cast<Lane>(args.counts[t]);
  }
  const TypedEntries<T> entries(args.entries);
  ForEachVector<Lane>(args.count, [&](auto d, int64_t t) {
    const auto divided = [&](auto sum) {
      return kMean ? hn::Div(sum, hn::LoadU(d, counts + t)) : sum;
    };
    const int64_t at = args.first + t;
    const auto grad = LoadWidened(d, grads + t);
    if (entries.grad_values != nullptr) {
      auto gradient = divided(grad);
      if (entries.weights != nullptr)
        gradient = hn::Mul(gradient, LoadWidened(d, entries.weights + at));
      StoreNarrowed(gradient, entries.grad_values + at);
    }
    if (entries.grad_weights != nullptr) {
      const auto dot = hn::Add(hn::Zero(d), hn::Mul(grad, LoadWidened(d, entries.values + at)));
      StoreNarrowed(divided(dot), entries.grad_weights + at);
    }
  });
}

// Takes each run in three passes while it is in the cache: one finds the least term, one counts its
// ties, and one writes the gradients. As in Selection, the terms of a maximum are negated.
//
// A vector may reach past its run or its row. What it writes there is written again later.
template <typename T>
class ExtremaOfRuns {
 public:
  HWY_NOINLINE HWY_FLATTEN static void Run(const ExtremaOfRunsArgs args, int sign) {
    const ExtremaOfRuns self(args, sign);
    for (int64_t s = 0; s < args.segments; ++s) {
      const int64_t begin = args.offsets[s];
      const int64_t end = args.offsets[s + 1];
      if (begin == end) continue;
      const auto* grad = reinterpret_cast<const T*>(args.grad + s * args.grad_stride);
      if (args.width == 1) {
        self.OfScalars(begin, end, hn::GetLane(LoadWidened(hn::CappedTag<Lane, 1>(), grad)));
      } else {
        self.OfRows(begin * args.width, end * args.width, args.width, grad);
      }
    }
  }

 private:
  using Lane = Accumulator<T>;
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;
  static constexpr D d = {};

  ExtremaOfRuns(const ExtremaOfRunsArgs& args, int sign)
      : entries_(args.entries), limit_(args.limit * args.width), sign_(hn::Set(d, sign)) {}

  static V LoadFew(const T* from, int64_t most) {
    using Bits = hwy::MakeUnsigned<T>;
    return Widen<T>(d, hn::LoadN(hn::Rebind<Bits, D>(), reinterpret_cast<const Bits*>(from), most));
  }

  V Load(const T* from, int64_t at) const {
    if (HWY_LIKELY(at + kLanes<D> <= limit_)) return LoadWidened(d, from + at);
    return LoadFew(from + at, limit_ - at);
  }

  void Store(V vector, T* to, int64_t at) const {
    if (HWY_LIKELY(at + kLanes<D> <= limit_)) return StoreNarrowed(vector, to + at);
    T staged[kLanes<D>];
    StoreNarrowed(vector, staged);
    std::memcpy(to + at, staged, (limit_ - at) * sizeof(T));
  }

  V Values(int64_t at) const { return Load(entries_.values, at); }
  V Weights(int64_t at) const {
    return entries_.weights != nullptr ? Load(entries_.weights, at) : hn::Set(d, 1);
  }

  template <class Part>
  static Lane LeastLane(Part /*part*/, hn::Vec<Part> vector) {
    if constexpr (kLanes<Part> == 1) {
      return hn::GetLane(vector);
    } else {
      const hn::Half<Part> half;
      return LeastLane(half, Minimum(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
    }
  }

  // Lanes span entries.
  void OfScalars(int64_t begin, int64_t end, Lane grad) const {
    const auto terms = [&](int64_t at) { return hn::Mul(Values(at), hn::Mul(Weights(at), sign_)); };
    const int64_t last = end - 1 - static_cast<uint64_t>(end - 1 - begin) % kLanes<D>;
    const auto in_run = hn::FirstN(d, end - last);

    V least = hn::IfThenElse(in_run, terms(last), hn::Inf(d));
    for (int64_t at = begin; at < last; at += kLanes<D>) least = Minimum(least, terms(at));
    least = hn::Set(d, LeastLane(d, least));

    const auto ties = [&](int64_t at) { return Even::Ties(d, terms(at), least); };
    const V one = hn::Set(d, 1);
    V counts = hn::IfThenElseZero(hn::And(in_run, ties(last)), one);
    for (int64_t at = begin; at < last; at += kLanes<D>)
      counts = hn::Add(counts, hn::IfThenElseZero(ties(at), one));

    const V share = hn::Set(d, grad / hn::ReduceSum(d, counts));
    for (int64_t at = begin; at < end; at += kLanes<D>) {
      const V slopes = hn::IfThenElseZero(ties(at), share);
      if (entries_.grad_values != nullptr)
        Store(Times<Even>(slopes, Weights(at)), entries_.grad_values, at);
      if (entries_.grad_weights != nullptr)
        Store(hn::Add(hn::Zero(d), Times<Even>(slopes, Values(at))), entries_.grad_weights, at);
    }
  }

  // Lanes span columns, and the bounds count elements. The last columns go first, since their
  // vector reaches into the first ones of the next row.
  void OfRows(int64_t begin, int64_t end, int64_t width, const T* grad) const {
    const V one = hn::Set(d, 1);
    const auto terms = [&](int64_t at) { return hn::Mul(Values(at), sign_); };
    for (int64_t c = (width - 1) / kLanes<D> * kLanes<D>; c >= 0; c -= kLanes<D>) {
      V least = hn::Inf(d);
      for (int64_t at = begin + c; at < end; at += width) least = Minimum(least, terms(at));

      const auto if_tie = [&](int64_t at, V value) {
        return hn::IfThenElseZero(Even::Ties(d, terms(at), least), value);
      };
      V counts = hn::Zero(d);
      for (int64_t at = begin + c; at < end; at += width) counts = hn::Add(counts, if_tie(at, one));

      const V shares = Times<Even>(hn::Div(LoadFew(grad + c, width - c), counts), one);
      for (int64_t at = begin + c; at < end; at += width)
        Store(if_tie(at, shares), entries_.grad_values, at);
    }
  }

  const TypedEntries<T> entries_;
  const int64_t limit_;  // In elements.
  const V sign_;
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_ADJACENT_H_
