// Folds rows of two or more columns. Lanes span columns, and a tile of them stays in registers for
// the whole run.
//
// A tile is two halves that may overlap, as in a short memcpy, so one shape of tile covers every
// width from one half to two. No load or store is masked, and none leaves the row.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_TILES_H_
#define SKATTER_TEMPLATES_CPU_FOLD_TILES_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "hwy/cache_control.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold/output.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Requests each cache line of the tile whose halves, of kHalfBytes each, start at these addresses.
template <int kHalfBytes>
HWY_INLINE void PrefetchTile(const std::byte* low, const std::byte* high) {
  // Not Unroll(): GCC takes a lambda that only prefetches to have no effect, and drops the call.
#pragma GCC unroll 4
  for (int at = 0; at < kHalfBytes; at += kLine) {
    __builtin_prefetch(low + at);
    if constexpr (kHalfBytes >= kLine) __builtin_prefetch(high + at);
  }
  __builtin_prefetch(high + kHalfBytes - 1);
}

template <class D>
HWY_INLINE hn::Vec<D> Dequantize(D d, hn::Vec<D> values, const Quantization& of, int64_t t) {
  const auto* scale = reinterpret_cast<const float*>(of.scales + of.rows[t] * of.scale_stride);
  const auto* bias = reinterpret_cast<const float*>(of.biases + of.rows[t] * of.bias_stride);
  return hn::Add(hn::Mul(values, hn::Set(d, *scale)), hn::Set(d, *bias));
}

// Each half is kHalfVectors vectors of D. `args.width` is at least one half, and with kOneTile at
// most two. Runs of a few terms are bound by the count of instructions, those between runs too.
template <class R, class D, int kHalfVectors, bool kWeighted, bool kOneTile>
HWY_NOINLINE HWY_FLATTEN void FoldTiles(const FoldArgs args) {
  using Value = typename R::Value;
  using Lane = typename R::Lane;
  constexpr int64_t kHalf = kHalfVectors * kLanes<D>;
  constexpr int kHalfBytes = kHalf * sizeof(Value);
  // About 8 KiB in flight hides the latency of memory. More only fills the queue of misses.
  constexpr int64_t kAhead = HWY_MIN(kFoldLookahead, 4096 / kHalfBytes);
  constexpr bool kCanStream =
      std::is_same_v<Value, Lane> && kHalfBytes >= 64 && !HasWinner<typename R::FullState>;
  // A stream of narrow rows is bound by its count of instructions, and `rows` does not reach far
  // enough ahead in it.
  constexpr int64_t kStreamAhead = 6 << 10;
  const bool is_narrow_stream = kIsLight<typename R::FullState> && kHalfBytes < kLine &&
                                args.dense_rows != 0 && args.stride >= 0 && args.stride <= kLine;
  const bool is_scattered = args.dense_rows == 0 && args.residence != Residence::kL2;
  // Short runs would otherwise wait for the lines that their results overwrite.
  constexpr int64_t kRunsAhead = 4;
  const bool fetches_results = kHalfBytes >= kLine && is_scattered && !args.out.streaming &&
                               !args.out.partial && args.out.indices == nullptr;
  const D d;
  const auto fresh = NewState<R>(d, args.finishing);
  const Quantization& quantization = args.quantization;

  // The tile's halves start at the columns `low` and low + gap.
  const auto fold_tile = [&](int64_t run, int64_t begin, int64_t end, int64_t low, int64_t gap) {
    const std::byte* tile = args.data + low * sizeof(Value);
    const auto column = [&](auto i) {
      return (i < kHalfVectors ? 0 : gap) + i % kHalfVectors * kLanes<D>;
    };
    if (fetches_results) {
      constexpr int64_t kSize = sizeof(typename R::Result);
      const std::byte* later = args.out.Row(run + kRunsAhead) + low * kSize;
      PrefetchTile<kHalf * kSize>(later, later + gap * kSize);
    }

    auto states = Repeat<2 * kHalfVectors>(fresh);
    const auto add_terms = [&] {
      const auto add_row = [&](int64_t t, const std::byte* at) {
        const auto* row = reinterpret_cast<const Value*>(at);
        Unroll<2 * kHalfVectors>([&](auto i) {
          auto term = LoadWidened(d, row + column(i));
          if constexpr (R::kIsQuantized) term = Dequantize(d, term, quantization, t);
          if constexpr (kWeighted) {
            term = hn::Mul(term, hn::Set(d, static_cast<const Lane*>(args.weights)[t]));
          }
          states[i].Add(term, static_cast<int>(t - begin));
        });
      };
      int64_t t = begin;
      if (is_narrow_stream) {
        const std::byte* row = tile + t * args.stride;
        do {
          __builtin_prefetch(row + kStreamAhead);
          add_row(t, row);
          row += args.stride;
        } while (++t < end);
        return;
      }
      // Beside long arithmetic, prefetches cost too little to be worth a second loop. Dequantizing
      // takes so many instructions that the processor cannot reach the next rows' loads by itself.
      if (kIsLight<typename R::FullState> && !R::kIsQuantized && args.residence == Residence::kL2) {
        do add_row(t, tile + args.rows[t] * args.stride);
        while (++t < end);
        return;
      }
      do {
        const std::byte* ahead = tile + args.rows[t + kAhead] * args.stride;
        PrefetchTile<kHalfBytes>(ahead, ahead + gap * sizeof(Value));
        if constexpr (R::kIsQuantized) {
          const int64_t later = quantization.rows[t + kAhead];
          __builtin_prefetch(quantization.scales + later * quantization.scale_stride);
          __builtin_prefetch(quantization.biases + later * quantization.bias_stride);
        }
        add_row(t, tile + args.rows[t] * args.stride);
      } while (++t < end);
    };
    add_terms();

    std::byte* out = args.out.Row(run);
    const auto counts = hn::Set(d, static_cast<Lane>(static_cast<int>(end - begin)));
    if constexpr (kCanStream) {
      if (args.out.streaming) {
        return Unroll<2 * kHalfVectors>([&](auto i) {
          hn::Stream(ResultOf(states[i], counts), d,
                     reinterpret_cast<Value*>(out) + low + column(i));
        });
      }
    }
    Unroll<2 * kHalfVectors>([&](auto i) {
      const int64_t first = low + column(i);
      StoreState<R>(states[i], counts, args.out.partial, out, first);
      ForEachWinner(states[i], kLanes<D>, [&](int64_t lane, int64_t step) {
        RowOf<int64_t>(args.out.args, run, args.out.arg_stride)[first + lane] =
            args.first_entry + args.entries[begin + step];
      });
    });
  };

  for (int64_t run = 0, begin = args.bounds[0], end = 0; run < args.runs; ++run, begin = end) {
    end = args.bounds[run + 1];
    if (begin == end) continue;
    if (is_scattered && args.next_rows != nullptr) {
      const auto* ahead = reinterpret_cast<const std::byte*>(args.next_rows + begin);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + kLine);
    }
    if constexpr (kOneTile) {
      fold_tile(run, begin, end, 0, args.width - kHalf);
    } else {
      for (int64_t low = 0, gap = 0; low < args.width; low += gap + kHalf) {
        // The last tile but one narrows if need be, to leave the last one a whole half.
        const int64_t left = args.width - low;
        gap = (left <= 2 * kHalf ? left : HWY_MIN(2 * kHalf, left - kHalf)) - kHalf;
        fold_tile(run, begin, end, low, gap);
      }
    }
  }
  if (kCanStream && args.out.streaming) hwy::FlushStream();
}

// Picks the smallest tile that covers a row, or else the largest. Weights are in the lane type.
template <class R, bool kWeighted, class D = hn::ScalableTag<typename R::Lane>,
          int kHalfVectors = R::FullState::kVectors / 2>
HWY_INLINE void FoldWide(const FoldArgs& args) {
  const bool smaller_will_do = args.width <= kHalfVectors * kLanes<D>;
  if constexpr (kHalfVectors > 1) {
    if (smaller_will_do) return FoldWide<R, kWeighted, D, kHalfVectors / 2>(args);
  } else if constexpr (kLanes<D> > kLanesPerTerm<typename R::FullState>) {
    if (smaller_will_do) return FoldWide<R, kWeighted, hn::Half<D>, 1>(args);
  }
  constexpr bool kIsLargest =
      kHalfVectors == R::FullState::kVectors / 2 && kLanes<D> == HWY_LANES(typename R::Lane);
  FoldTiles<R, D, kHalfVectors, kWeighted, !kIsLargest>(args);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_TILES_H_
