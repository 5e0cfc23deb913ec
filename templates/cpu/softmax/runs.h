// The only two passes of a softmax that know of runs: Reduce() makes a row of each run, and
// Spread() copies that row back to each of its terms. All else is flat, and fills its vectors at
// any width.
//
// Both work on row-major buffers with room past the end. They read and write whole vectors, in
// ascending order, so what reaches past the end of a row or a run is overwritten by the next.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_RUNS_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_RUNS_H_

#include <cstdint>

#include "templates/cpu/softmax/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

struct Runs {
  const int32_t* bounds;
  int64_t count;
  int64_t width;
};

// It may lose a NaN. It is never -inf, so subtracting it from -inf makes no NaN either.
struct Greatest {
  static auto Neutral(auto d) { return hn::Set(d, hwy::LowestValue<hn::TFromD<decltype(d)>>()); }
  static auto Combine(auto a, auto b) { return hn::Max(a, b); }
};

// A sum ends by adding +0, so the zeros that pad its terms cannot change its sign.
struct Total {
  static auto Neutral(auto d) { return hn::Zero(d); }
  static auto Combine(auto a, auto b) { return hn::Add(a, b); }
};

// For vectors whose lanes are consecutive terms: the lanes of the result combine neighbours.
template <class R>
struct Neighbours : R {
  template <class V>
  static V Combine(V a, V b) {
    const hn::DFromV<V> d;
    return R::Combine(hn::ConcatEven(d, b, a), hn::ConcatOdd(d, b, a));
  }
};

// ---- The pairwise tree --------------------------------------------------------------------------

// Combines leaf(kFirst) and the next kLeaves - 1, where kLeaves is a power of two.
template <class R, int kLeaves, int kFirst = 0, typename Leaf>
HWY_INLINE auto CombineLeaves(Leaf leaf) {
  if constexpr (kLeaves == 1) {
    return leaf(kFirst);
  } else {
    return R::Combine(CombineLeaves<R, kLeaves / 2, kFirst>(leaf),
                      CombineLeaves<R, kLeaves / 2, kFirst + kLeaves / 2>(leaf));
  }
}

// Combines at least one branch into each of N results, where branch(b, i) gives branch b of result
// i. As in a binary counter, each set bit of b stands for a whole subtree that waits for its twin.
template <class R, class D, int N, typename Branch>
HWY_INLINE void CombineBranches(D d, int branches, hn::Vec<D> (&results)[N], Branch branch) {
  hn::Vec<D> waiting[hwy::CeilLog2(kSoftmaxMaxRun)][N];
  const auto join = [&](int level) SKATTER_INLINE_LAMBDA {
    Unroll<N>([&](auto i) { results[i] = R::Combine(waiting[level][i], results[i]); });
  };
  int b = 0;
  for (;; ++b) {
    Unroll<N>([&](auto i) SKATTER_INLINE_LAMBDA { results[i] = branch(b, i); });
    if (b + 1 >= branches) break;
    int level = 0;
    for (; (b >> level & 1) != 0; ++level) join(level);
    Unroll<N>([&](auto i) { waiting[level][i] = results[i]; });
  }
  for (int level = 0; b >> level != 0; ++level) {
    if ((b >> level & 1) != 0) {
      join(level);
    } else {
      Unroll<N>([&](auto i) { results[i] = R::Combine(results[i], R::Neutral(d)); });
    }
  }
}

// ---- One column ---------------------------------------------------------------------------------

template <class R, typename Lane>
HWY_INLINE Lane ReduceAlongRun(const Lane* terms, int count) {
  using D = hn::ScalableTag<Lane>;
  using Along = Neighbours<R>;
  constexpr int kSteps = kLanesPerBlock<D>;
  constexpr int kVectors = 8;
  constexpr int kStep = kVectors * kLanes<D>;
  const D d;
  // Shuffles within 16-byte blocks are cheapest, so those combine the first levels. One permutation
  // then puts the blocks' results in order.
  hwy::MakeSigned<Lane> places[kLanes<D>];
  constexpr int kBlocks = kLanes<D> / kSteps;
  Unroll<kLanes<D>>([&](auto i) { places[i] = i % kBlocks * kSteps + i / kBlocks; });
  const auto in_order = hn::SetTableIndices(d, places);
  const auto combine = [&](auto load) SKATTER_INLINE_LAMBDA {
    return CombineLeaves<Along, kVectors / kSteps>([&](int part) SKATTER_INLINE_LAMBDA {
      hn::Vec<D> block[kSteps];
      Unroll<kSteps>([&](auto i) SKATTER_INLINE_LAMBDA { block[i] = load(part * kSteps + i); });
      TransposeBlocks(d, block);
      const auto blocks = CombineLeaves<R, kSteps>([&](int i) { return block[i]; });
      return hn::TableLookupLanes(blocks, in_order);
    });
  };

  hn::Vec<D> result[1];
  const auto branch = [&](int b, int /*result*/) SKATTER_INLINE_LAMBDA {
    const auto load = [&](int i) { return hn::LoadU(d, terms + b * kStep + i * kLanes<D>); };
    if (count - b * kStep >= kStep) return combine(load);
    const hn::RebindToSigned<D> di;
    const auto left = hn::Sub(hn::Set(di, count - b * kStep), hn::Iota(di, 0));
    return combine([&](int i) SKATTER_INLINE_LAMBDA {
      const auto live = hn::RebindMask(d, hn::Gt(left, hn::Set(di, i * kLanes<D>)));
      return hn::IfThenElse(live, load(i), R::Neutral(d));
    });
  };
  CombineBranches<Along>(d, (count + kStep - 1) / kStep, result, branch);
  Unroll<hwy::CeilLog2(kLanes<D>)>([&](auto) { result[0] = Along::Combine(result[0], result[0]); });
  return hn::GetLane(R::Combine(result[0], R::Neutral(d)));
}

// Lanes span short runs, as in fold/column.h, so a vector of them costs one unpredictable branch.
template <class R, typename Lane>
HWY_INLINE void ReduceColumn(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  constexpr int kLongestShort = 64;
  constexpr int kSteps = kLanesPerBlock<D>;
  constexpr int kLeaves = 8;
  const D d;
  const hn::RebindToSigned<D> di;
  for (int64_t run = 0; run < runs.count; run += kLanes<D>) {
    const int32_t* starts = runs.bounds + run;
    const auto counts = hn::Sub(LoadWidened(di, starts + 1), LoadWidened(di, starts));
    const auto is_long = hn::Gt(counts, hn::Set(di, kLongestShort));
    auto left = hn::IfThenZeroElse(is_long, counts);
    const auto longest = static_cast<int>(hn::ReduceMax(di, left));

    const auto branch = [&](int b, int /*result*/) SKATTER_INLINE_LAMBDA {
      const auto all = CombineLeaves<R, kLeaves / kSteps>([&](int part) SKATTER_INLINE_LAMBDA {
        const Lane* first = terms + b * kLeaves + part * kSteps;
        hn::Vec<D> block[kSteps];
        Unroll<kSteps>([&](auto i) { block[i] = LoadBlocks(d, first, starts + i); });
        TransposeBlocks(d, block);
        return CombineLeaves<R, kSteps>([&](int i) SKATTER_INLINE_LAMBDA {
          const auto live = hn::RebindMask(d, hn::Gt(left, hn::Set(di, part * kSteps + i)));
          return hn::IfThenElse(live, block[i], R::Neutral(d));
        });
      });
      left = hn::Sub(left, hn::Set(di, kLeaves));
      return all;
    };
    hn::Vec<D> result[1];
    CombineBranches<R>(d, (longest + kLeaves - 1) / kLeaves, result, branch);
    hn::Store(R::Combine(result[0], R::Neutral(d)), d, results + run);

    for (uint64_t lanes = hn::BitsFromMask(di, is_long); lanes != 0; lanes &= lanes - 1) {
      const int i = __builtin_ctzll(lanes);
      results[run + i] = ReduceAlongRun<R>(terms + starts[i], starts[i + 1] - starts[i]);
    }
  }
}

// ---- Rows ---------------------------------------------------------------------------------------

// For rows of more than a vector, N vectors at a time.
template <class R, int N, typename Lane>
HWY_INLINE void ReduceRows(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  constexpr int kLeaves = 4;
  const D d;
  // It takes the place of the rows past a run's end, which spares a mask for each vector.
  HWY_ALIGN Lane neutral[N * kLanes<D>];
  Unroll<N>([&](auto i) { hn::Store(R::Neutral(d), d, neutral + i * kLanes<D>); });
  for (int64_t run = 0; run < runs.count; ++run) {
    const int count = runs.bounds[run + 1] - runs.bounds[run];
    int64_t column = 0;
    do {
      const Lane* first = terms + runs.bounds[run] * runs.width + column;
      const auto branch = [&](int b, int i) SKATTER_INLINE_LAMBDA {
        return CombineLeaves<R, kLeaves>([&](int leaf) SKATTER_INLINE_LAMBDA {
          const int t = b * kLeaves + leaf;
          return hn::LoadU(d, (t < count ? first + t * runs.width : neutral) + i * kLanes<D>);
        });
      };
      hn::Vec<D> tile[N];
      CombineBranches<R>(d, (count + kLeaves - 1) / kLeaves, tile, branch);
      Lane* to = results + run * runs.width + column;
      Unroll<N>(
          [&](auto i) { hn::StoreU(R::Combine(tile[i], R::Neutral(d)), d, to + i * kLanes<D>); });
      column += N * kLanes<D>;
    } while (N > 2 && column < runs.width);
  }
}

// Combines the pieces of kPiece lanes that a vector consists of.
template <class R, int kPiece, class D>
HWY_INLINE auto CombinePieces(D /*d*/, hn::Vec<D> pieces) {
  if constexpr (kLanes<D> == kPiece) {
    return pieces;
  } else {
    const hn::Half<D> half;
    return R::Combine(CombinePieces<R, kPiece>(half, hn::LowerHalf(half, pieces)),
                      CombinePieces<R, kPiece>(half, hn::UpperHalf(half, pieces)));
  }
}

// For rows that fit in kPiece lanes. Each piece of a vector takes kLeaves consecutive rows, which
// is such that most runs are one branch. That makes the loop over branches predictable.
template <class R, int kPiece, int kLeaves = 16, typename Lane>
HWY_INLINE void ReduceNarrow(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  constexpr int kRows = kLeaves * kLanes<D> / kPiece;
  if constexpr (kPiece > kLanesPerBlock<D> && kLeaves == 16) {
    if (runs.width <= kPiece / 2) return ReduceNarrow<R, kPiece / 2>(runs, terms, results);
  }
  if constexpr (kLeaves > 2) {
    if (runs.bounds[runs.count] * 3 / 2 < kRows / 2 * runs.count) {
      return ReduceNarrow<R, kPiece, kLeaves / 2>(runs, terms, results);
    }
  }

  const D d;
  const hn::FixedTag<Lane, kPiece> piece;
  const hn::RebindToSigned<D> di;
  const auto first_rows =
      hn::Mul(hn::ShiftRight<hwy::CeilLog2(kPiece)>(hn::Iota(di, 0)), hn::Set(di, kLeaves));
  for (int64_t run = 0; run < runs.count; ++run) {
    const int count = runs.bounds[run + 1] - runs.bounds[run];
    const auto branch = [&](int b, int /*result*/) SKATTER_INLINE_LAMBDA {
      const Lane* first = terms + (runs.bounds[run] + b * kRows) * runs.width;
      const auto left = hn::Sub(hn::Set(di, count - b * kRows), first_rows);
      const auto pieces = CombineLeaves<R, kLeaves>([&](int leaf) SKATTER_INLINE_LAMBDA {
        const auto rows = Assemble<kPiece>(d, [&](auto part, int lane) SKATTER_INLINE_LAMBDA {
          return hn::LoadU(part, first + (lane / kPiece * kLeaves + leaf) * runs.width);
        });
        return hn::IfThenElse(hn::RebindMask(d, hn::Gt(left, hn::Set(di, leaf))), rows,
                              R::Neutral(d));
      });
      return CombinePieces<R, kPiece>(d, pieces);
    };
    hn::Vec<decltype(piece)> result[1];
    CombineBranches<R>(piece, (count + kRows - 1) / kRows, result, branch);
    hn::StoreU(R::Combine(result[0], R::Neutral(piece)), piece, results + run * runs.width);
  }
}

// For rows that fit in a vector. Each store writes as many as do, and stores come in rounds of N,
// which is such that most runs need one round. That makes the branch predictable.
template <int N = 16, typename Lane>
HWY_INLINE void SpreadNarrow(const Runs runs, const Lane* rows, Lane* terms) {
  using D = hn::ScalableTag<Lane>;
  const D d;
  const int64_t width = runs.width;
  const int64_t step = kLanes<D> / width * width;
  if constexpr (N > 1) {
    const int64_t with_margin = runs.bounds[runs.count] * width * 3 / 2;
    if (with_margin < N / 2 * step * runs.count) return SpreadNarrow<N / 2>(runs, rows, terms);
  }

  hwy::MakeSigned<Lane> columns[kLanes<D>] = {};
  for (int i = 0; i < kLanes<D>; ++i) columns[i] = i < width ? i : columns[i - width];
  const auto repeat = hn::SetTableIndices(d, columns);
  for (int64_t run = 0; run < runs.count; ++run) {
    const auto repeated = hn::TableLookupLanes(hn::LoadU(d, rows + run * width), repeat);
    Lane* to = terms + runs.bounds[run] * width;
    const Lane* end = terms + runs.bounds[run + 1] * width;
    do {
      Unroll<N>([&](auto i) { hn::StoreU(repeated, d, to + i * step); });
      to += N * step;
    } while (to < end);
  }
}

// ---- Any width ----------------------------------------------------------------------------------

// Every width combines a column's terms pairwise, as docs/determinism.md defines.
template <class R, typename Lane>
HWY_NOINLINE HWY_FLATTEN void Reduce(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  if (runs.width == 1) return ReduceColumn<R>(runs, terms, results);
  if (runs.width > 2 * kLanes<D>) return ReduceRows<R, 4>(runs, terms, results);
  if (runs.width > kLanes<D>) return ReduceRows<R, 2>(runs, terms, results);
  ReduceNarrow<R, kLanes<D>>(runs, terms, results);
}

template <typename Lane>
HWY_NOINLINE HWY_FLATTEN void Spread(const Runs runs, const Lane* rows, Lane* terms) {
  using D = hn::ScalableTag<Lane>;
  const int64_t width = runs.width;
  if (width <= kLanes<D>) return SpreadNarrow(runs, rows, terms);
  // The last vector of a row ends where the row does, so here columns may go outermost.
  for (int64_t run = 0; run < runs.count; ++run) {
    Lane* begin = terms + runs.bounds[run] * width;
    const Lane* end = terms + runs.bounds[run + 1] * width;
    for (int64_t next = 0; next < width; next += 2 * kLanes<D>) {
      const int64_t low = HWY_MIN(next, width - kLanes<D>);
      const int64_t high = HWY_MIN(next + kLanes<D>, width - kLanes<D>);
      const auto low_value = hn::LoadU(D(), rows + run * width + low);
      const auto high_value = hn::LoadU(D(), rows + run * width + high);
      for (Lane* row = begin; row != end; row += width) {
        hn::StoreU(low_value, D(), row + low);
        hn::StoreU(high_value, D(), row + high);
      }
    }
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_RUNS_H_
