// The only two passes of a softmax that know of runs: Reduce() makes a row of each run, and
// Spread() copies that row back to each of its terms. All else is flat, and fills its vectors at
// any width.
//
// Both work on row-major buffers with room past the end. They read and write whole vectors, in
// ascending order, so what carries over the end of a row or a run is overwritten by the next.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_RUNS_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_RUNS_H_

#include <array>
#include <cstdint>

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
  static auto OfLanes(auto d, auto v) { return hn::ReduceMax(d, v); }
};

struct Total {
  static auto Neutral(auto d) { return hn::Zero(d); }
  static auto Combine(auto a, auto b) { return hn::Add(a, b); }
  static auto OfLanes(auto d, auto v) { return hn::ReduceSum(d, v); }
};

// The most additions that a term goes through. In float32 they err by 3.8e-6 at worst, as does
// x - max at -80, and the two have to stay under 1e-5.
constexpr int kMaxAdditions = 64;

// Combines `count` rows of N vectors, in two levels that share the allowance of additions.
template <class R, class D, int N>
HWY_INLINE void CombineRows(D d, const hn::TFromD<D>* row, int64_t stride, int64_t count,
                            hn::Vec<D> (&result)[N]) {
  constexpr int64_t kBlock = kMaxAdditions / 2;
  Unroll<N>([&](auto i) { result[i] = R::Neutral(d); });
  for (; count > 0; count -= kBlock) {
    hn::Vec<D> block[N];
    Unroll<N>([&](auto i) { block[i] = R::Neutral(d); });
    for (const auto* end = row + HWY_MIN(count, kBlock) * stride; row != end; row += stride) {
      Unroll<N>(
          [&](auto i) { block[i] = R::Combine(block[i], hn::LoadU(d, row + i * kLanes<D>)); });
    }
    Unroll<N>([&](auto i) { result[i] = R::Combine(result[i], block[i]); });
  }
}

// ---- One column ---------------------------------------------------------------------------------

template <class R, typename Lane>
HWY_INLINE Lane ReduceAlongRun(const Lane* terms, int64_t count) {
  using D = hn::ScalableTag<Lane>;
  constexpr int kVectors = 4;
  constexpr int64_t kStep = kVectors * kLanes<D>;
  const D d;
  hn::Vec<D> parts[kVectors];
  CombineRows<R>(d, terms, kStep, count / kStep, parts);
  const Lane* rest = terms + count / kStep * kStep;
  auto result = R::Neutral(d);
  Unroll<kVectors>([&](auto i) {
    const auto live = hn::FirstN(d, HWY_MAX(count % kStep - i * kLanes<D>, 0));
    const auto last = hn::IfThenElse(live, hn::LoadU(d, rest + i * kLanes<D>), R::Neutral(d));
    result = R::Combine(result, R::Combine(parts[i], last));
  });
  return R::OfLanes(d, result);
}

// Lanes span short runs, as in fold/column.h, so a vector of them costs one unpredictable branch.
template <class R, typename Lane>
HWY_INLINE void ReduceColumn(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  constexpr int kSteps = kLanesPerBlock<D>;
  const D d;
  const hn::RebindToSigned<D> di;
  for (int64_t run = 0; run < runs.count; run += kLanes<D>) {
    const int32_t* starts = runs.bounds + run;
    const auto counts = hn::Sub(LoadWidened(di, starts + 1), LoadWidened(di, starts));
    const auto is_long = hn::Gt(counts, hn::Set(di, kMaxAdditions));
    auto left = hn::IfThenZeroElse(is_long, counts);
    const auto longest = static_cast<int>(hn::ReduceMax(di, left));

    auto result = R::Neutral(d);
    for (int step = 0; step < longest; step += kSteps) {
      hn::Vec<D> block[kSteps];
      Unroll<kSteps>([&](auto i) { block[i] = LoadBlocks(d, terms + step, starts + i); });
      TransposeBlocks(d, block);
      Unroll<kSteps>([&](auto i) {
        const auto live = hn::RebindMask(d, hn::Gt(left, hn::Set(di, int{i})));
        block[i] = hn::IfThenElse(live, block[i], R::Neutral(d));
      });
      Unroll<kSteps / 2>(
          [&](auto i) { result = R::Combine(result, R::Combine(block[2 * i], block[2 * i + 1])); });
      left = hn::Sub(left, hn::Set(di, kSteps));
    }
    hn::Store(result, d, results + run);

    for (uint64_t lanes = hn::BitsFromMask(di, is_long); lanes != 0; lanes &= lanes - 1) {
      const int i = __builtin_ctzll(lanes);
      results[run + i] = ReduceAlongRun<R>(terms + starts[i], starts[i + 1] - starts[i]);
    }
  }
}

// ---- Rows ---------------------------------------------------------------------------------------

template <class R, int N, class D, typename Lane>
HWY_INLINE void ReduceRows(D d, const Runs runs, const Lane* terms, Lane* results) {
  for (int64_t run = 0; run < runs.count; ++run) {
    const int64_t begin = runs.bounds[run];
    const int64_t count = runs.bounds[run + 1] - begin;
    int64_t column = 0;
    do {
      hn::Vec<D> tile[N];
      CombineRows<R>(d, terms + begin * runs.width + column, runs.width, count, tile);
      Lane* to = results + run * runs.width + column;
      Unroll<N>([&](auto i) { hn::StoreU(tile[i], d, to + i * kLanes<D>); });
      column += N * kLanes<D>;
    } while (N > 2 && column < runs.width);
  }
}

// The same for rows that fit in a vector, which takes a power of two of them at a time. Vectors
// come in rounds of N, which is such that most runs need one. That makes the branch predictable,
// and changes no bit, since the excess is neutral.
template <class R, int N = 16, typename Lane>
HWY_INLINE void ReduceNarrow(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  const D d;
  const hn::RebindToSigned<D> di;
  const int64_t width = runs.width;
  const int halvings = 63 - __builtin_clzll(kLanes<D> / width);
  const int64_t step = width << halvings;
  if constexpr (N > 2) {
    const int64_t with_margin = runs.bounds[runs.count] * width * 3 / 2;
    if (with_margin < N / 2 * step * runs.count)
      return ReduceNarrow<R, N / 2>(runs, terms, results);
  }

  constexpr int kMostHalvings = hwy::CeilLog2(kLanes<D>) - 1;
  auto upper_halves = Repeat<kMostHalvings + 1>(hn::IndicesFromVec(d, hn::Zero(di)));
  Unroll<kMostHalvings>([&](auto i) {
    const auto shifted = hn::And(hn::Iota(di, width << i), hn::Set(di, kLanes<D> - 1));
    upper_halves[i] = hn::IndicesFromVec(d, shifted);
  });
  std::array<hn::Vec<decltype(di)>, N> places;
  Unroll<N>([&](auto i) { places[i] = hn::Iota(di, i * step); });

  for (int64_t run = 0; run < runs.count; ++run) {
    const Lane* next = terms + runs.bounds[run] * width;
    int64_t left = (runs.bounds[run + 1] - runs.bounds[run]) * width;
    auto result = R::Neutral(d);
    do {
      // As in CombineRows(), two levels share the allowance of additions.
      auto block = R::Neutral(d);
      for (int rounds = kMaxAdditions / 2 / N; rounds > 0; --rounds) {
        Unroll<N>([&](auto i) {
          const auto live = hn::RebindMask(d, hn::Lt(places[i], hn::Set(di, left)));
          block =
              R::Combine(block, hn::IfThenElse(live, hn::LoadU(d, next + i * step), R::Neutral(d)));
        });
        next += N * step;
        left -= N * step;
        if (left <= 0) break;
      }
      result = R::Combine(result, block);
    } while (left > 0);
    Unroll<kMostHalvings>([&](auto i) {
      if (i < halvings) result = R::Combine(result, hn::TableLookupLanes(result, upper_halves[i]));
    });
    hn::StoreU(result, d, results + run * width);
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

// The order of the arithmetic depends on the run's length and the width alone.
template <class R, typename Lane>
HWY_NOINLINE HWY_FLATTEN void Reduce(const Runs runs, const Lane* terms, Lane* results) {
  using D = hn::ScalableTag<Lane>;
  if (runs.width == 1) return ReduceColumn<R>(runs, terms, results);
  if (runs.width > 2 * kLanes<D>) return ReduceRows<R, 4>(D(), runs, terms, results);
  if (runs.width > kLanes<D>) return ReduceRows<R, 2>(D(), runs, terms, results);
  ReduceNarrow<R>(runs, terms, results);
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
