// How the gradient kernels walk their terms. Lanes span columns.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_TERMS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_TERMS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
HWY_INLINE T* RowOf(const TermRows& rows, int64_t t) {
  return reinterpret_cast<T*>(rows.data + rows.rows[t] * rows.stride);
}

// Calls f(d, column) once for each column: states are updated in place, so vectors cannot overlap.
template <typename Lane, typename F>
HWY_INLINE void ForEachColumn(int64_t width, F f) {
  using Whole = hn::ScalableTag<Lane>;
  using Block = hn::Full128<Lane>;
  int64_t column = 0;
  for (; column + kLanes<Whole> <= width; column += kLanes<Whole>) f(Whole(), column);
  if constexpr (kLanes<Block> < kLanes<Whole>) {
    for (; column + kLanes<Block> <= width; column += kLanes<Block>) f(Block(), column);
  }
  for (; column < width; ++column) f(hn::CappedTag<Lane, 1>(), column);
}

// One term's operands. It is inlined into every kernel, which drops those that it does not read.
template <typename T>
struct Term {
  using Lane = Accumulator<T>;

  Term(const FoldGradArgs& args, int64_t t, int64_t columns, Lane sign)
      : width(columns),
        values(RowOf<const T>(args.values, t)),
        grad(RowOf<const T>(args.grad, t)),
        state(RowOf<Lane>(args.states, t)),
        others(RowOf<Lane>(args.others, t)),
        out(RowOf<std::byte>(args.out, t)),
        out_in_lanes(IsNarrow<T> && args.out_in_lanes),
        weight(WeightOf(args, t)),
        signed_weight(weight * sign),
        entry(args.entries[t]),
        place(args.counts[t]),
        count(static_cast<Lane>(args.counts[t])),
        correction(static_cast<Lane>(args.correction)),
        takes_root(args.takes_root) {}

  static Lane WeightOf(const FoldGradArgs& args, int64_t t) {
    if (args.weights.data == nullptr) return 1;
    if (!IsNarrow<T> || !args.weights_are_narrow) return *RowOf<const Lane>(args.weights, t);
    return hn::GetLane(LoadWidened(hn::CappedTag<Lane, 1>(), RowOf<const T>(args.weights, t)));
  }

  // What the fold saw, times the sign.
  template <class D>
  hn::Vec<D> Weighted(D d, int64_t column) const {
    return hn::Mul(LoadWidened(d, values + column), hn::Set(d, signed_weight));
  }
  template <class D>
  hn::Vec<D> Grad(D d, int64_t column) const {
    return LoadWidened(d, grad + column);
  }

  int64_t width;
  const T* values;
  const T* grad;
  Lane* state;
  Lane* others;
  std::byte* out;
  bool out_in_lanes;
  Lane weight;
  Lane signed_weight;
  int64_t entry;
  int64_t place;
  Lane count;
  Lane correction;
  bool takes_root;
};

// Requests term t's row. Of a long one the start will do, since the hardware then follows on.
HWY_INLINE void Prefetch(const TermRows& rows, int64_t t, int64_t bytes) {
  if (!rows.scattered) return;
  bytes = HWY_MIN(bytes, 16 * kLine);
  const std::byte* row = RowOf<std::byte>(rows, t);
  for (int64_t i = 0; i < bytes; i += kLine) __builtin_prefetch(row + i);
  __builtin_prefetch(row + bytes - 1);
}

// Calls f(term) for each term in turn.
template <typename T, typename F>
HWY_INLINE void ForEachTerm(const FoldGradArgs& args, Accumulator<T> sign, F f) {
  // A single column gets a loop of its own, before which all of a short batch is requested.
  if (args.width == 1) {
    const auto fetch = [&](const TermRows rows) SKATTER_INLINE_LAMBDA {
      for (int64_t t = 0; rows.scattered && t < args.count; ++t)
        __builtin_prefetch(RowOf<std::byte>(rows, t));
    };
    fetch(args.values);
    fetch(args.grad);
    fetch(args.states);
    for (int64_t t = 0; t < args.count; ++t) f(Term<T>(args, t, 1, sign));
    return;
  }
  const int64_t bytes = args.width * sizeof(T);
  // About 2 KiB of each operand in flight hides the latency of memory.
  const int64_t ahead = HWY_MIN(2 + 2048 / bytes, 16);
  for (int64_t t = -ahead; t < args.count; ++t) {
    if (t + ahead < args.count) {
      Prefetch(args.values, t + ahead, bytes);
      Prefetch(args.weights, t + ahead, 1);
      Prefetch(args.grad, t + ahead, bytes);
      Prefetch(args.states, t + ahead, args.states.stride);
      Prefetch(args.others, t + ahead, args.others.stride);
    }
    if (t >= 0) f(Term<T>(args, t, args.width, sign));
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_TERMS_H_
