// The types that a fold works in, and how its state leaves the registers.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_OUTPUT_H_
#define SKATTER_TEMPLATES_CPU_FOLD_OUTPUT_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Elements of type ValueT are reduced by Reduction in lanes of LaneT, and partials are PartialT.
template <template <class> class Reduction, typename ValueT, typename LaneT,
          typename PartialT = LaneT>
struct Recipe {
  template <class D>
  using State = Reduction<D>;
  using Value = ValueT;
  using Lane = LaneT;
  using Partial = PartialT;
  using FullState = State<hn::ScalableTag<Lane>>;
  // Whether the order of the terms changes no result.
  static constexpr bool kIsExact = kIs<Reduction, Min> || kIs<Reduction, Max> ||
                                   (kIs<Reduction, Sum> && std::is_integral_v<Lane>);
};

// The type of lanes that span runs. Smaller integers could not count a run's terms, and would take
// 8 or 16 registers to transpose.
template <typename Lane>
using WideLane = std::conditional_t<(sizeof(Lane) >= 4), Lane,
                                    std::conditional_t<std::is_signed_v<Lane>, int32_t, uint32_t>>;

template <typename T>
HWY_INLINE T* RowOf(std::byte* rows, int64_t row, int64_t stride) {
  return reinterpret_cast<T*>(rows + row * stride);
}

template <class V>
HWY_INLINE void StoreExact(V sums, __int128* to) {
  const hn::DFromV<V> d;
  hn::TFromV<V> lanes[hn::MaxLanes(d)];
  hn::StoreU(sums, d, lanes);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) to[i] = static_cast<int64_t>(lanes[i]);
}

template <class State, class V>
HWY_INLINE V ResultOf(const State& state, V count) {
  if constexpr (HasResult<State>) {
    return state.Result(count);
  } else {
    return state.Partial();
  }
}

// The counts that ResultOf() takes, for lanes that span runs. An empty run's does not matter.
template <class State, class D, class VI>
HWY_INLINE hn::Vec<D> DivisorsOf(D d, VI counts) {
  if constexpr (HasResult<State>) {
    return hn::ConvertTo(d, hn::Max(counts, hn::Set(hn::DFromV<VI>(), 1)));
  } else {
    return hn::Zero(d);
  }
}

// Writes a vector of partials or results to element `column` onwards of `row`.
template <class R, class State, class V>
HWY_INLINE void StoreState(const State& state, V count, bool partial, std::byte* row,
                           int64_t column) {
  auto* partials = reinterpret_cast<typename R::Partial*>(row) + column;
  auto* results = reinterpret_cast<typename R::Value*>(row) + column;
  if (!partial) {
    StoreNarrowed(ResultOf(state, count), results);
  } else if constexpr (std::is_same_v<typename R::Partial, __int128>) {
    StoreExact(state.Partial(), partials);
  } else {
    StoreNarrowed(state.Partial(), partials);
  }
}

// Calls f(lane, the step that won in it) for the first `lanes` lanes, if the reduction has winners.
template <class State, typename F>
HWY_INLINE void ForEachWinner(const State& state, int64_t lanes, F f) {
  if constexpr (HasWinner<State>) {
    const hn::DFromV<decltype(state.Winner())> d;
    hn::TFromD<decltype(d)> steps[hn::MaxLanes(d)];
    hn::StoreU(state.Winner(), d, steps);
    for (int64_t lane = 0; lane < lanes; ++lane) f(lane, static_cast<int64_t>(steps[lane]));
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_OUTPUT_H_
