// Folds narrow rows, several runs side by side. That costs one unpredictable branch for all of
// them, where a tile pays one for each.
//
// As in a column, lanes whose run has ended read on, and their terms are replaced by the neutral
// one. Where that would waste too much, or read past the terms, tiles take the runs.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_NARROW_ROWS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_NARROW_ROWS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold/output.h"
#include "templates/cpu/fold/tiles.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class R>
HWY_NOINLINE void FoldSomeByTiles(FoldArgs args, int64_t first, int64_t end) {
  args.bounds += first;
  args.runs = end - first;
  if (args.out.indices != nullptr) {
    args.out.indices += first;
  } else {
    args.out.values += first * args.out.stride;
  }
  FoldWide<R, false>(args);
}

// Each run has kRow lanes, and a row fills at least half of them. The terms have no weights.
template <class R, int kRow>
class NarrowRows {
 public:
  // Other rows than a stream's need a mask to keep each load within its row, and only tiles
  // prefetch them.
  static bool Suit(const FoldArgs& args) {
    return args.width <= kRow &&
           (IsStream(args) || (kHasMasks && args.residence != Residence::kFar));
  }

  HWY_NOINLINE HWY_FLATTEN static void Fold(const FoldArgs args) {
    const bool is_stream = !kHasMasks || IsStream(args);
    // A stream's loads reach into the next row.
    const int64_t readable = is_stream ? args.dense_rows - 1 : args.bounds[args.runs];
    const hn::FixedTag<int32_t, kRuns> d;

    int64_t done = 0;
    for (int64_t run = 0; run < args.runs; run += kRuns) {
      const int32_t* starts = args.bounds + run;
      const int longest = hn::ReduceMax(d, hn::Sub(hn::LoadU(d, starts + 1), hn::LoadU(d, starts)));
      // In a tile a term takes about 4 times as long as in a stream here, or twice as long as a
      // named row, and a run's misprediction as long as 16 terms.
      const int most_steps = (is_stream ? 4 : 2) * (starts[kRuns] - starts[0]) / kRuns + 16;
      if (longest > most_steps || starts[kRuns - 1] + longest > readable) continue;

      if (done < run) FoldSomeByTiles<R>(args, done, run);
      const Counts counts = CountsOf(starts);
      const States states = is_stream ? FoldStream(args, starts, counts, longest)
                                      : FoldNamed(args, starts, counts, longest);
      Store(args, run, states, counts);
      done = run + kRuns;
    }
    if (done < args.runs) FoldSomeByTiles<R>(args, done, args.runs);
  }

 private:
  using Value = typename R::Value;
  using Bits = hwy::MakeUnsigned<Value>;
  using D = hn::ScalableTag<WideLane<typename R::Lane>>;
  using DI = hn::RebindToSigned<D>;
  using State = typename R::template State<D>;

  // More than 8 runs would wait longer for the longest, and their places would not fit the
  // registers.
  static constexpr int kVectors = HWY_MIN(8 * kRow / kLanes<D>, 4);
  static constexpr int kRuns = kVectors * kLanes<D> / kRow;
  static constexpr bool kHasMasks = !HWY_MEM_OPS_MIGHT_FAULT;

  using States = std::array<State, kVectors>;
  using Counts = std::array<hn::Vec<DI>, kVectors>;

  static bool IsStream(const FoldArgs& args) {
    return args.dense_rows != 0 && args.stride == args.width * int64_t{sizeof(Value)};
  }

  // The length of each lane's run.
  static HWY_INLINE Counts CountsOf(const int32_t* starts) {
    const DI di;
    Counts counts;
    Unroll<kVectors>([&](auto v) SKATTER_INLINE_LAMBDA {
      const int32_t* own = starts + v * kLanes<D> / kRow;
      if constexpr (kLanes<D> == kRow) {
        counts[v] = hn::Set(di, own[1] - own[0]);
      } else {
        const auto runs = hn::ShiftRight<hwy::CeilLog2(kRow)>(hn::Iota(di, 0));
        counts[v] = hn::TableLookupLanes(hn::Sub(LoadWidened(di, own + 1), LoadWidened(di, own)),
                                         hn::IndicesFromVec(di, runs));
      }
    });
    return counts;
  }

  // load(tag, run, step) returns a row. The runs are read side by side, which the hardware does not
  // take for one stream, so each step prefetches kBytes of what `follows` them.
  template <int kBytes, typename Load>
  static HWY_INLINE States FoldSteps(const FoldArgs& args, const Counts& counts, int64_t longest,
                                     const void* follows, Load load) {
    constexpr int64_t kAheadBytes = 4096;
    const auto* later = static_cast<const std::byte*>(follows) + kAheadBytes;
    States states = Repeat<kVectors>(NewState<R>(D(), args.finishing));
    auto steps = hn::Zero(DI());
    for (int64_t step = 0; step < longest; ++step, later += kBytes) {
#pragma GCC unroll 4
      for (int at = 0; at < kBytes; at += kLine) __builtin_prefetch(later + at);
      const auto row_at = [&](auto d, int lane)
                              SKATTER_INLINE_LAMBDA { return load(d, lane / kRow, step); };
      Unroll<kVectors>([&](auto v) SKATTER_INLINE_LAMBDA {
        const auto bits = Assemble<kRow, v * kLanes<D>>(hn::Rebind<Bits, D>(), row_at);
        const auto live = hn::RebindMask(D(), hn::Gt(counts[v], steps));
        AddWhere(states[v], live, Widen<Value>(D(), bits), static_cast<int>(step));
      });
      steps = hn::Add(steps, hn::Set(DI(), 1));
    }
    return states;
  }

  // These two keep a pointer for each run, or GCC would add up each address at each step.
  static HWY_INLINE States FoldStream(const FoldArgs& args, const int32_t* starts,
                                      const Counts& counts, int64_t longest) {
    const auto* values = reinterpret_cast<const Bits*>(args.data);
    const Bits* rows[kRuns];
    Unroll<kRuns>([&](auto i) SKATTER_INLINE_LAMBDA { rows[i] = values + starts[i] * args.width; });
    const auto load = [&](auto d, int run, int64_t step) SKATTER_INLINE_LAMBDA {
      return hn::LoadU(d, rows[run] + step * args.width);
    };
    return FoldSteps<kRuns * kRow * sizeof(Value)>(args, counts, longest,
                                                   values + starts[kRuns] * args.width, load);
  }

  static HWY_INLINE States FoldNamed(const FoldArgs& args, const int32_t* starts,
                                     const Counts& counts, int64_t longest) {
    const int64_t* rows[kRuns];
    Unroll<kRuns>([&](auto i) SKATTER_INLINE_LAMBDA { rows[i] = args.rows + starts[i]; });
    const auto load = [&](auto d, int run, int64_t step) SKATTER_INLINE_LAMBDA {
      const auto* row = reinterpret_cast<const Bits*>(args.data + rows[run][step] * args.stride);
      return hn::MaskedLoad(hn::FirstN(d, args.width), d, row);
    };
    return FoldSteps<kRuns * sizeof(int64_t)>(args, counts, longest, args.rows + starts[kRuns],
                                              load);
  }

  static HWY_INLINE void Store(const FoldArgs& args, int64_t first, const States& states,
                               const Counts& counts) {
    alignas(16) std::byte staged[kRuns * kRow * sizeof(typename R::Partial)];
    Unroll<kVectors>([&](auto v) SKATTER_INLINE_LAMBDA {
      StoreState<R>(states[v], DivisorsOf<State>(D(), counts[v]), args.out.partial, staged,
                    v * kLanes<D>);
    });
    const auto copy_out = [&]<typename T>() SKATTER_INLINE_LAMBDA {
      // A row goes as two halves that may overlap.
      constexpr int64_t kHalf = kRow / 2 * sizeof(T);
      const int64_t last = args.width * sizeof(T) - kHalf;
      const auto copy = [&](int64_t i) SKATTER_INLINE_LAMBDA {
        const std::byte* from = staged + i * kRow * sizeof(T);
        std::byte* to = args.out.Row(first + i);
        std::memcpy(to, from, kHalf);
        std::memcpy(to + last, from + last, kHalf);
      };
      if (args.out.indices == nullptr && first + kRuns <= args.runs) return Unroll<kRuns>(copy);
      for (int64_t i = 0; i < HWY_MIN(kRuns, args.runs - first); ++i) copy(i);
    };
    args.out.partial ? copy_out.template operator()<typename R::Partial>()
                     : copy_out.template operator()<Value>();
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_NARROW_ROWS_H_
