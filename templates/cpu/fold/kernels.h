// The fold family: picks the lane type and the traversal for each reduction and dtype.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_KERNELS_H_

#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold/column.h"
#include "templates/cpu/fold/integer_mean.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold/narrow_rows.h"
#include "templates/cpu/fold/output.h"
#include "templates/cpu/fold/tiles.h"
#include "templates/cpu/fold/wide_rows.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename Narrow>
HWY_NOINLINE const float* WidenWeights(const FoldArgs& args) {
  auto* widened = reinterpret_cast<float*>(args.scratch);
  ForEachVector<float>(args.bounds[args.runs], [&](auto d, int64_t t) {
    hn::StoreU(LoadWidened(d, static_cast<const Narrow*>(args.weights) + t), d, widened + t);
  });
  return widened;
}

template <class R>
void Fold(const FoldArgs& given) {
  using Value = typename R::Value;
  FoldArgs args = given;
  if constexpr (IsNarrow<Value>) {
    if (args.weights_are_narrow) args.weights = WidenWeights<Value>(args);
  }
  if constexpr (kLanesPerTerm<typename R::FullState> == 1) {
    if (args.width == 1) return FoldColumn<R>(args);
  }
  if constexpr (IsReal<Value> && TakesWeights<typename R::FullState>) {
    if (args.weights != nullptr) return FoldWide<R, true>(args);
  }
  if constexpr (sizeof(typename R::FullState) == HWY_LANES(uint8_t) &&
                kLanesPerTerm<typename R::FullState> == 1) {
    if (WideRows<R>::Suit(args)) return WideRows<R>::Fold(args);
  }
  // With 16-byte vectors, or with one row of 8 to a vector, tiles are as fast.
  using State = typename R::FullState;
  if constexpr ((kIsLight<State> || HasSummary<State>) && HWY_LANES(uint8_t) > 16) {
    if (NarrowRows<R, 4>::Suit(args)) return NarrowRows<R, 4>::Fold(args);
    if constexpr (HWY_LANES(WideLane<typename R::Lane>) > 8) {
      if (NarrowRows<R, 8>::Suit(args)) return NarrowRows<R, 8>::Fold(args);
    }
  }
  FoldWide<R, false>(args);
}

// Tiles alone serve these, since few tables are narrower than a vector or wider than a tile.
template <class R>
void FoldToFloat32(const FoldArgs& given) {
  FoldArgs args = given;
  if constexpr (IsNarrow<typename R::Value>) {
    if (args.weights_are_narrow) args.weights = WidenWeights<typename R::Value>(args);
  }
  args.weights != nullptr ? FoldWide<R, true>(args) : FoldWide<R, false>(args);
}

// Partials are 1/256 of the terms, so one plain traversal serves them.
template <class R>
HWY_FLATTEN void Merge(const MergeArgs& args) {
  using Lane = typename R::Lane;
  const FoldRows& in = args.partials;
  const auto merge = [&]<class D>(D d, int64_t column) {
    typename R::template State<D> state;
    for (int step = 0; step < args.count; ++step) {
      state.Add(hn::LoadU(d, RowOf<Lane>(in.values, step, in.stride) + column), step);
    }
    const auto terms = hn::Set(d, static_cast<Lane>(args.terms));
    StoreState<R>(state, terms, args.out.partial, args.out.Row(0), column);
    ForEachWinner(state, kLanes<D>, [&](int64_t lane, int64_t step) {
      RowOf<int64_t>(args.out.args, 0, 0)[column + lane] =
          RowOf<int64_t>(in.args, step, in.arg_stride)[column + lane];
    });
  };
  ForEachVector<Lane, kLanesPerTerm<typename R::FullState>>(args.width, merge);
}

template <class R>
HWY_FLATTEN void MergeSummaries(const MergeArgs& args) {
  using Partial = typename R::Partial;
  ForEachVector<typename R::Lane>(args.width, [&]<class D>(D d, int64_t column) {
    const auto state = NewState<R>(d, args.finishing);
    using Parts = typename R::template State<D>::Parts;
    const auto load = [&](int64_t row) {
      return LoadParts<Parts>(
          d, RowOf<Partial>(args.partials.values, row, args.partials.stride) + column);
    };
    Parts all = load(0);
    for (int64_t row = 1; row < args.count; ++row) all = all.Then(load(row));
    if (args.out.partial) return StoreParts(d, all, RowOf<Partial>(args.out.Row(0), 0, 0) + column);
    StoreNarrowed(state.ResultOf(all), RowOf<typename R::Value>(args.out.Row(0), 0, 0) + column);
  });
}

// Runs a kernel for real rows on complex ones, which are twice as long.
template <auto kKernel, typename Args>
void OnParts(const Args& given) {
  Args args = given;
  args.width *= 2;
  kKernel(args);
}

template <template <class> class Reduction, typename T, typename Lane>
constexpr FoldKernel MakeRealFold() {
  using R = Recipe<Reduction, T, Lane>;
  // The partials of a difference carry their signs already.
  using OfPartials = std::conditional_t<kIs<Reduction, Sub>, Recipe<Sum, T, Lane>, R>;
  if constexpr (HasSummary<typename R::FullState>) {
    return {Fold<R>, MergeSummaries<R>, sizeof(typename R::Partial), /*has_plain_column=*/true};
  } else {
    return {Fold<R>, Merge<OfPartials>, sizeof(Lane), !HasWinner<typename R::FullState>};
  }
}

template <template <class> class Reduction, typename T>
constexpr FoldKernel MakeFold() {
  if constexpr (kIs<Reduction, WideSum> || kIs<Reduction, WideMean>) {
    return {FoldToFloat32<WideRecipe<Reduction, T>>, Merge<Recipe<Reduction, float, float>>,
            sizeof(float)};
  } else if constexpr (IsComplex<T>) {
    using Part = typename T::Part;
    constexpr FoldKernel kParts = [] {
      if constexpr (kIs<Reduction, Prod>) {
        return MakeRealFold<ComplexProd, Part, Part>();
      } else {
        return MakeRealFold<Reduction, Part, Part>();
      }
    }();
    return {OnParts<kParts.run, FoldArgs>, OnParts<kParts.merge, MergeArgs>, sizeof(T)};
  } else if constexpr (std::is_integral_v<T> && kIs<Reduction, Mean>) {
    if constexpr (sizeof(T) == 8) {
      return {FoldMean64<T>, MergeMean<T>, sizeof(__int128)};
    } else {
      // A block's sum is exact in this float type. So is the truncated quotient: it lies at least
      // 1/256 from the next integer, which is no less than the spacing of the floats there.
      using Lane = std::conditional_t<sizeof(T) == 4, double, float>;
      return {Fold<Recipe<Mean, T, Lane, __int128>>, MergeMean<T>, sizeof(__int128), true};
    }
  } else {
    return MakeRealFold<Reduction, T, Accumulator<T>>();
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_KERNELS_H_
