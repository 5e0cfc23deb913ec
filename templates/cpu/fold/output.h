// The types that a fold works in, and how its state leaves the registers.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_OUTPUT_H_
#define SKATTER_TEMPLATES_CPU_FOLD_OUTPUT_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// The partial of a state with a summary has all its parts side by side.
template <template <class> class Reduction, typename Lane>
constexpr auto PartialOf() {
  using D = hn::ScalableTag<Lane>;
  if constexpr (HasSummary<Reduction<D>>) {
    return std::array<Lane, sizeof(typename Reduction<D>::Parts) / sizeof(Raw<D>)>();
  } else {
    return Lane();
  }
}

// Elements of type ValueT are reduced by Reduction in lanes of LaneT, and partials are PartialT.
template <template <class> class Reduction, typename ValueT, typename LaneT,
          typename PartialT = decltype(PartialOf<Reduction, LaneT>())>
struct Recipe {
  template <class D>
  using State = Reduction<D>;
  using Value = ValueT;
  using Result = ValueT;
  using Lane = LaneT;
  static constexpr bool kIsQuantized = false;
  using Partial = PartialT;
  using FullState = State<hn::ScalableTag<Lane>>;
  // Whether the order of the terms changes no result.
  static constexpr bool kIsExact = kIs<Reduction, Min> || kIs<Reduction, Max> ||
                                   (kIs<Reduction, Sum> && std::is_integral_v<Lane>);
};

// The same, but the result is the accumulator itself. Integers have a scale and a bias.
template <template <class> class Reduction, typename ValueT>
struct WideRecipe : Recipe<Reduction, ValueT, float> {
  using Result = float;
  static constexpr bool kIsQuantized = std::is_integral_v<ValueT>;
};

template <class R, class D>
HWY_INLINE hn::Vec<D> EmptyValue(D d, const Finishing& finishing) {
  const auto* value = reinterpret_cast<const typename R::Result*>(finishing.empty_value);
  return hn::Set(d, hn::GetLane(LoadWidened(hn::CappedTag<hn::TFromD<D>, 1>(), value)));
}

// That of no terms.
template <class R, class D>
HWY_INLINE auto NewState(D d, const Finishing& finishing) {
  using State = typename R::template State<D>;
  if constexpr (std::is_default_constructible_v<State>) {
    return State();
  } else {
    return State(finishing, EmptyValue<R>(d, finishing));
  }
}

// For lanes that span runs, of which only the `live` ones have a term at this step.
template <class State, class V, class Mask>
HWY_INLINE void AddWhere(State& state, Mask live, V terms, int step) {
  if constexpr (requires { State::Neutral(); }) {
    state.Add(hn::IfThenElse(live, terms, State::Neutral()), step);
  } else {
    state.Add(terms, step, live);
  }
}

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

template <class D, typename Parts, size_t N>
HWY_INLINE void StoreParts(D d, const Parts& parts, std::array<hn::TFromD<D>, N>* to) {
  const auto v = std::bit_cast<std::array<hn::Vec<D>, N>>(parts);
  if constexpr (N == 2) {
    hn::StoreInterleaved2(v[0], v[1], d, to->data());
  } else {
    hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, to->data());
  }
}

template <typename Parts, class D, size_t N>
HWY_INLINE Parts LoadParts(D d, const std::array<hn::TFromD<D>, N>* from) {
  std::array<hn::Vec<D>, N> v;
  if constexpr (N == 2) {
    hn::LoadInterleaved2(d, from->data(), v[0], v[1]);
  } else {
    hn::LoadInterleaved4(d, from->data(), v[0], v[1], v[2], v[3]);
  }
  return std::bit_cast<Parts>(v);
}

template <class State, class V>
HWY_INLINE V ResultOf(const State& state, V count) {
  if constexpr (HasSummary<State>) {
    return state.ResultOf(state.Summary(count));
  } else if constexpr (HasResult<State>) {
    return state.Result(count);
  } else {
    return state.Partial();
  }
}

// The counts that ResultOf() takes, for lanes that span runs. An empty run's does not matter.
template <class State, class D, class VI>
HWY_INLINE hn::Vec<D> DivisorsOf(D d, VI counts) {
  if constexpr (HasResult<State> || HasSummary<State>) {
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
  auto* results = reinterpret_cast<typename R::Result*>(row) + column;
  if (!partial) {
    StoreNarrowed(ResultOf(state, count), results);
  } else if constexpr (HasSummary<State>) {
    StoreParts(hn::DFromV<V>(), state.Summary(count), partials);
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
