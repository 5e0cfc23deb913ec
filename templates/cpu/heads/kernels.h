// The heads family. Vectors span the columns of all heads, whatever a head's width.
#ifndef SKATTER_TEMPLATES_CPU_HEADS_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_HEADS_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/heads/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <template <class> class Reduction, typename T>
struct Heads {
  using Lane = Accumulator<T>;
  using Whole = hn::ScalableTag<Lane>;

  static constexpr int64_t kAhead = 16;  // Terms.
  static_assert(kAhead <= kFoldLookahead);

  template <typename Element>
  HWY_INLINE static Element* RowOf(const HeadRows& rows, int64_t t) {
    return reinterpret_cast<Element*>(rows.data + rows.rows[t] * rows.stride);
  }

  // Calls f(d, i) on vectors that cover [0, count). The last may overlap the one before.
  template <class D = Whole, typename F>
  HWY_INLINE static void Cover(int64_t count, F f) {
    if constexpr (kLanes<D> > 1) {
      if (count < kLanes<D>) return Cover<hn::Half<D>>(count, f);
    }
    for (int64_t i = 0; i < count - kLanes<D>; i += kLanes<D>) f(D(), i);
    f(D(), count - kLanes<D>);
  }

  template <typename Weight>
  HWY_NOINLINE HWY_FLATTEN static void StageWeights(const HeadSumArgs args) {
    auto* to = reinterpret_cast<Lane*>(args.scratch);
    for (int64_t t = 0, terms = args.bounds[args.runs]; t < terms; ++t, to += args.heads) {
      __builtin_prefetch(RowOf<Weight>(args.weights, t + kAhead));
      const Weight* from = RowOf<Weight>(args.weights, t);
      Cover(args.heads,
            [&](auto d, int64_t i) { hn::StoreU(LoadWidened(d, from + i), d, to + i); });
    }
    std::memset(to, 0, kHeadsOverread);
  }

  // A tile of columns stays in registers for a run. Each of its vectors loads the weights from its
  // first head on, and permutes them so that each column has its own.
  template <class D>
  HWY_NOINLINE HWY_FLATTEN static void SumTiles(const HeadSumArgs args) {
    constexpr int kVectors = 4;
    constexpr int64_t kTile = kVectors * kLanes<D>;
    const D d;
    const hn::RebindToSigned<D> di;
    hn::TFromD<decltype(di)> head_of[kMaxHeadsWidth];
    for (int64_t head = 0, c = 0; head < args.heads; ++head) {
      for (const int64_t end = c + args.width / args.heads; c < end; ++c) head_of[c] = head;
    }

    for (int64_t tile = 0; tile < args.width; tile += kTile) {
      int64_t columns[kVectors];
      const Lane* weights[kVectors];
      decltype(hn::IndicesFromVec(d, hn::Zero(di))) places[kVectors];
      Unroll<kVectors>([&](auto i) {
        const int64_t c = columns[i] = HWY_MIN(tile + i * kLanes<D>, args.width - kLanes<D>);
        weights[i] = reinterpret_cast<const Lane*>(args.scratch) + head_of[c];
        places[i] =
            hn::IndicesFromVec(d, hn::Sub(hn::LoadU(di, head_of + c), hn::Set(di, head_of[c])));
      });

      for (int64_t run = 0; run < args.runs; ++run) {
        const int64_t begin = args.bounds[run];
        const int64_t end = args.bounds[run + 1];
        if (begin == end) continue;
        auto sums = Repeat<kVectors>(Reduction<D>());
        for (int64_t t = begin; t < end; ++t) {
          const auto* ahead = RowOf<std::byte>(args.values, t + kAhead) + columns[0] * sizeof(T);
#pragma GCC unroll 4
          for (size_t at = 0; at < kTile * sizeof(T); at += kLine) __builtin_prefetch(ahead + at);
          __builtin_prefetch(ahead + kTile * sizeof(T) - 1);
          const T* row = RowOf<T>(args.values, t);
          Unroll<kVectors>([&](auto i) {
            const auto own =
                hn::TableLookupLanes(hn::LoadU(d, weights[i] + t * args.heads), places[i]);
            sums[i].Add(hn::Mul(LoadWidened(d, row + columns[i]), own), 0);
          });
        }
        std::byte* out = args.out.Row(run);
        const auto count = hn::Set(d, static_cast<Lane>(end - begin));
        Unroll<kVectors>([&](auto i) {
          const auto sum = sums[i].Partial();
          if (args.out.partial)
            return hn::StoreU(sum, d, reinterpret_cast<Lane*>(out) + columns[i]);
          StoreNarrowed(args.divides ? hn::Div(sum, count) : sum,
                        reinterpret_cast<T*>(out) + columns[i]);
        });
      }
    }
  }

  template <class D = Whole>
  static void SumRuns(const HeadSumArgs& args) {
    if constexpr (kLanes<D> > 2) {
      if (args.width <= 2 * kLanes<D>) return SumRuns<hn::Half<D>>(args);
    }
    args.weights_are_narrow ? StageWeights<T>(args) : StageWeights<Lane>(args);
    SumTiles<D>(args);
  }
};

template <template <class> class Reduction, typename T>
constexpr HeadsKernel MakeHeads() {
  return {Heads<Reduction, T>::template SumRuns<>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_HEADS_KERNELS_H_
