// Folds a single column. The terms of a run must be combined in order, so lanes span runs: each
// step loads 16 bytes from each of a vector's worth of runs, and transposes them.
//
// That hides the latency of the arithmetic, and costs one unpredictable branch for a whole vector
// of runs. Lanes whose run has ended read on, and their terms are replaced by the neutral one.
//
// Only an exact reduction takes its terms in any order, so that lanes can span those of a long run.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_COLUMN_H_
#define SKATTER_TEMPLATES_CPU_FOLD_COLUMN_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold/output.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

constexpr int64_t kColumnAheadBytes = 4096;

template <typename T>
HWY_INLINE void CopyToRows(const std::byte* from, const FoldRows& to, int64_t first,
                           int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to.Row(first + i), from + i * sizeof(T), sizeof(T));
}

template <class R, class D>
HWY_INLINE hn::TFromD<D> FoldLanes(D /*d*/, hn::Vec<D> terms) {
  if constexpr (kLanes<D> == 1) {
    return hn::GetLane(terms);
  } else {
    const hn::Half<D> half;
    typename R::template State<hn::Half<D>> state;
    state.Add(hn::LowerHalf(half, terms), 0);
    state.Add(hn::UpperHalf(half, terms), 1);
    return FoldLanes<R>(half, state.Partial());
  }
}

// Returns the partials of a vector's worth of runs.
template <class R, class D>
HWY_INLINE hn::Vec<D> FoldAlongRuns(D d, const hn::TFromD<D>* terms, const int32_t* bounds) {
  using State = typename R::template State<D>;
  hn::TFromD<D> partials[kLanes<D>];
#pragma GCC unroll 1
  for (int run = 0; run < kLanes<D>; ++run) {
    State state;
    int t = bounds[run];
    for (; t + kLanes<D> <= bounds[run + 1]; t += kLanes<D>) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(terms + t) + kColumnAheadBytes);
      state.Add(hn::LoadU(d, terms + t), 0);
    }
    const auto live = hn::FirstN(d, bounds[run + 1] - t);
    state.Add(hn::IfThenElse(live, hn::LoadU(d, terms + t), State::Neutral()), 0);
    partials[run] = FoldLanes<R>(d, state.Partial());
  }
  return hn::LoadU(d, partials);
}

// `terms` are adjacent, already weighted, and readable for kFoldOverread more.
template <class R, typename Lane>
HWY_NOINLINE HWY_FLATTEN void FoldAcrossRuns(const FoldArgs args, const Lane* terms) {
  using D = hn::ScalableTag<Lane>;
  using State = typename R::template State<D>;
  constexpr int kSteps = kLanesPerBlock<D>;
  constexpr int kShortestAlong = 96;
  const D d;
  const hn::RebindToSigned<D> di;
  const int64_t out_bytes =
      args.out.partial ? sizeof(typename R::Partial) : sizeof(typename R::Value);
  const bool is_staged = reinterpret_cast<const std::byte*>(terms) != args.data;
  const bool adjacent = args.out.indices == nullptr && args.out.stride == out_bytes;
  const auto empty = EmptyValue<R>(d, args.finishing);
  const State fresh = NewState<R>(d, args.finishing);

  for (int64_t run = 0; run < args.runs; run += kLanes<D>) {
    const int32_t* starts = args.bounds + run;
    const auto counts = hn::Sub(LoadWidened(di, starts + 1), LoadWidened(di, starts));
    const auto longest = static_cast<int>(hn::ReduceMax(di, counts));

    State state = fresh;
    const auto add_terms = [&] {
      if constexpr (R::kIsExact) {
        if (longest >= kShortestAlong) return state.Add(FoldAlongRuns<R>(d, terms, starts), 0);
      }
      auto left = counts;
      for (int step = 0; step < longest; step += kSteps) {
        // The runs are read side by side, which the hardware does not take for one stream. The
        // steps cover at least as many bytes as the runs do.
        const auto* later =
            reinterpret_cast<const std::byte*>(terms + starts[kLanes<D>] + step * kLanes<D>);
        if (!is_staged) {
#pragma GCC unroll 4
          for (size_t line = 0; line < kSteps * sizeof(hn::Vec<D>); line += kLine) {
            __builtin_prefetch(later + kColumnAheadBytes + line);
          }
        }
        hn::Vec<D> block[kSteps];
        Unroll<kSteps>([&](auto i) { block[i] = LoadBlocks(d, terms + step, starts + i); });
        TransposeBlocks(d, block);
        Unroll<kSteps>([&](auto i) {
          const auto live = hn::RebindMask(d, hn::Gt(left, hn::Set(di, int{i})));
          AddWhere(state, live, block[i], step + i);
        });
        left = hn::Sub(left, hn::Set(di, kSteps));
      }
    };
    add_terms();

    const int64_t runs = HWY_MIN(kLanes<D>, args.runs - run);
    const bool in_place = runs == kLanes<D> && adjacent;
    alignas(16) std::byte staged[kLanes<D> * sizeof(typename R::Partial)];
    std::byte* to = in_place ? args.out.Row(run) : staged;
    const auto divisors = DivisorsOf<State>(d, counts);
    if (args.out.partial) {
      StoreState<R>(state, divisors, /*partial=*/true, to, 0);
    } else {
      const auto is_empty = hn::RebindMask(d, hn::Eq(counts, hn::Zero(di)));
      StoreNarrowed(hn::IfThenElse(is_empty, empty, ResultOf(state, divisors)),
                    reinterpret_cast<typename R::Value*>(to));
    }
    if (!in_place && args.out.partial) {
      CopyToRows<typename R::Partial>(staged, args.out, run, runs);
    } else if (!in_place) {
      CopyToRows<typename R::Value>(staged, args.out, run, runs);
    }
    ForEachWinner(state, runs, [&](int64_t lane, int64_t step) {
      *RowOf<int64_t>(args.out.args, run + lane, args.out.arg_stride) =
          args.first_entry + args.entries[starts[lane] + step];
    });
  }
}

// Returns the terms in the form that FoldAcrossRuns() takes: in place if they have it already, and
// otherwise in the scratch. Weights are in the lane type.
template <typename Value, typename Lane>
HWY_NOINLINE HWY_FLATTEN const Lane* StageColumn(const FoldArgs args) {
  const int64_t count = args.bounds[args.runs];
  const auto* values = reinterpret_cast<const Value*>(args.data);
  int64_t readable = args.dense_rows;
  if (readable == 0 || args.stride != sizeof(Value)) {
    auto* gathered = reinterpret_cast<Value*>(args.scratch + FoldScratchBytes(count) / 3);
    const auto gather = [&](int64_t stride) SKATTER_INLINE_LAMBDA {
      const auto source = [&](int64_t t) { return args.data + args.rows[t] * stride; };
      constexpr int64_t kPerLine = kLine / sizeof(int64_t);
      int64_t t = 0;
      for (; t + kPerLine <= count; t += kPerLine) {
        if (args.next_rows != nullptr) __builtin_prefetch(args.next_rows + t);
        CopyElements<kPerLine, sizeof(Value)>([&](int i) { return source(t + i); }, gathered + t);
      }
      for (; t < count; ++t) std::memcpy(gathered + t, source(t), sizeof(Value));
    };
    // A constant stride is a part of the address, and spares a third of the instructions.
    args.stride == sizeof(Value) ? gather(sizeof(Value)) : gather(args.stride);
    values = gathered;
    readable = count + kFoldOverread;
  }
  const auto* weights = static_cast<const Lane*>(args.weights);
  if constexpr (std::is_same_v<Value, Lane>) {
    if (weights == nullptr && readable >= count + kFoldOverread) return values;
  }
  auto* terms = reinterpret_cast<Lane*>(args.scratch + FoldScratchBytes(count) / 3 * 2);
  ForEachVector<Lane>(count, [&](auto d, int64_t t) {
    auto term = LoadWidened(d, values + t);
    if (IsReal<Value> && weights != nullptr) term = hn::Mul(term, hn::LoadU(d, weights + t));
    hn::StoreU(term, d, terms + t);
  });
  return terms;
}

template <class R>
HWY_INLINE void FoldColumn(const FoldArgs& args) {
  FoldAcrossRuns<R>(args, StageColumn<typename R::Value, WideLane<typename R::Lane>>(args));
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_COLUMN_H_
