// Folds consecutive rows that are wider than a tile. Tiles would cross them in stripes, at half the
// rate at which the hardware streams them in the order of their addresses. So these states wait in
// L1 rather than in registers, and take several rows at each visit.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_WIDE_ROWS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_WIDE_ROWS_H_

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

// `R` has states of one vector, and the terms have no weights.
template <class R>
struct WideRows {
  using Value = typename R::Value;
  using Lane = typename R::Lane;
  using D = hn::ScalableTag<Lane>;

  static constexpr int64_t kMostLanes = 4096 / sizeof(Lane);

  static bool Suit(const FoldArgs& args) {
    constexpr int64_t kLongestStripe = 512;
    return args.dense_rows != 0 && args.width <= kMostLanes &&
           args.width * int64_t{sizeof(Value)} > kLongestStripe;
  }

  HWY_NOINLINE HWY_FLATTEN static void Fold(const FoldArgs args) {
    const D d;
    typename R::FullState states[kMostLanes / kLanes<D>];
    // The last vector may overlap the one before.
    const int64_t last = (args.width - 1) / kLanes<D>;
    const auto for_each_vector = [&](auto f) {
      for (int64_t i = 0; i < last; ++i) f(states[i], i * kLanes<D>);
      f(states[last], args.width - kLanes<D>);
    };
    const bool streams = std::is_same_v<Value, Lane> && args.out.streaming;

    // Several rows at a time are several short streams, which the hardware picks up late.
    constexpr int64_t kAheadBytes = 16 << 10;
    constexpr int64_t kVectorBytes = kLanes<D> * sizeof(Value);
    const bool fetches =
        args.residence != Residence::kL2 && args.stride == args.width * int64_t{sizeof(Value)};

    for (int64_t run = 0; run < args.runs; ++run) {
      const int count = args.bounds[run + 1] - args.bounds[run];
      if (count == 0) continue;
      const std::byte* row = args.data + args.bounds[run] * args.stride;
      int step = 0;
      const auto add_rows = [&]<int kRows>() {
        for (; step + kRows <= count; step += kRows, row += kRows * args.stride) {
          for_each_vector([&](auto& stored, int64_t column) {
            if (fetches) {
              const std::byte* ahead = row + kAheadBytes + kRows * column * sizeof(Value);
#pragma GCC unroll 4
              for (int at = 0; at < kRows * kVectorBytes; at += kLine)
                __builtin_prefetch(ahead + at);
            }
            auto state = stored;
            Unroll<kRows>([&](auto i) {
              const auto* terms = reinterpret_cast<const Value*>(row + i * args.stride);
              state.Add(LoadWidened(d, terms + column), step + i);
            });
            stored = state;
          });
        }
      };
      add_rows.template operator()<4>();
      add_rows.template operator()<1>();
      std::byte* out = args.out.Row(run);
      const auto counts = hn::Set(d, static_cast<Lane>(count));
      for_each_vector([&](auto& state, int64_t column) {
        if (streams) {
          hn::Stream(ResultOf(state, counts), d, reinterpret_cast<Lane*>(out) + column);
        } else {
          StoreState<R>(state, counts, args.out.partial, out, column);
        }
        state = {};
      });
    }
    if (streams) hwy::FlushStream();
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_WIDE_ROWS_H_
