// The fold_grad family: the loops around each rule, and which of them each reduction has.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold_grad/adjacent.h"
#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/fold_grad/products.h"
#include "templates/cpu/fold_grad/rules.h"
#include "templates/cpu/fold_grad/terms.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// ---- States -------------------------------------------------------------------------------------

template <class Rule, typename Lane>
HWY_FLATTEN void Open(std::byte* states, int64_t count, int64_t width) {
  auto* row = reinterpret_cast<Lane*>(states);
  const auto open = [&](int64_t columns) {
    for (int64_t i = 0; i < count; ++i, row += Rule::kStateLanes * columns) {
      ForEachColumn<Lane>(columns, [&](auto d, int64_t c) {
        Rule::StoreState(d, Rule::Neutral(d), row, columns, c);
      });
    }
  };
  width == 1 ? open(1) : open(width);
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Start(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<Accumulator<T>>(term.width, [&](auto d, int64_t c) {
      Rule::StoreState(d, Rule::Single(d, term, c), term.state, term.width, c);
    });
  });
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Observe(const FoldGradArgs args, int sign) {
  if constexpr (std::is_base_of_v<Selection, Rule>) {
    // Few terms of a long segment change its state, and the others need not wait for each other.
    if (args.width == 1 && args.has_long_segments) {
      for (int64_t t = 0; t < args.count; ++t) {
        const Term<T> term(args, t, 1, sign);
        const hn::CappedTag<Accumulator<T>, 1> d;
        if (HWY_LIKELY(hn::GetLane(term.Weighted(d, 0)) > *term.state)) continue;
        const auto before = Rule::LoadState(d, term.state, 1, 0);
        Rule::StoreState(d, Rule::Combine(d, before, Rule::Single(d, term, 0)), term.state, 1, 0);
      }
      return;
    }
  }
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<Accumulator<T>>(term.width, [&](auto d, int64_t c) {
      const auto before = Rule::LoadState(d, term.state, term.width, c);
      Rule::StoreState(d, Rule::Combine(d, before, Rule::Single(d, term, c)), term.state,
                       term.width, c);
    });
  });
}

template <class Rule, typename Lane>
HWY_FLATTEN void Join(const PiecesArgs& args) {
  auto* first = reinterpret_cast<Lane*>(args.first);
  const auto* rest = reinterpret_cast<const Lane*>(args.rest);
  const int64_t width = args.width;
  ForEachColumn<Lane>(width, [&](auto d, int64_t c) {
    auto state = Rule::LoadState(d, first, width, c);
    for (int64_t i = 0; i < args.count; ++i) {
      state = Rule::Combine(
          d, state, Rule::LoadState(d, rest + Rule::kStateLanes * width * args.step * i, width, c));
    }
    Rule::StoreState(d, state, first, width, c);
  });
}

// ---- Slopes -------------------------------------------------------------------------------------

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Spread(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
    ForEachColumn<Accumulator<T>>(term.width, [&](auto d, int64_t c) SKATTER_INLINE_LAMBDA {
      const auto gradient = Times<Rule>(Rule::Slope(d, term, c), hn::Set(d, term.weight));
      if (term.out_in_lanes) {
        hn::StoreU(gradient, d, reinterpret_cast<Accumulator<T>*>(term.out) + c);
      } else {
        StoreNarrowed(gradient, reinterpret_cast<T*>(term.out) + c);
      }
    });
  });
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Collect(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<Accumulator<T>>(term.width, [&](auto d, int64_t c) {
      auto* sum = reinterpret_cast<Accumulator<T>*>(term.out) + c;
      const auto addend = Times<Rule>(Rule::Slope(d, term, c), hn::Set(d, term.weight));
      hn::StoreU(hn::Add(hn::LoadU(d, sum), addend), d, sum);
    });
  });
}

// Adds the partial sums of a span to those that are done, and clears them.
template <typename Lane>
HWY_NOINLINE void CloseSpan(RowSum<Lane>& row) {
#pragma GCC unroll 4
  for (int half = kDotSums / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int j = 0; j < half; ++j) row.sums[j] += row.sums[j + half];
  }
  row = {{}, row.done + row.sums[0]};
}

template <typename Lane>
HWY_NOINLINE void AddOneByOne(RowSum<Lane>& row, int64_t column, const Lane* addends, int count) {
  for (int i = 0; i < count; ++i, ++column) {
    row.sums[column % kDotSums] += addends[i];
    if (column % kDotSpan == kDotSpan - 1) CloseSpan(row);
  }
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Dot(const FoldGradArgs args, int sign) {
  using Lane = Accumulator<T>;
  // A mean divides once for the row, instead of once for each column.
  constexpr bool kMean = std::is_same_v<Rule, Mean>;
  using Undivided = std::conditional_t<kMean, Sum, Rule>;
  if (args.columns == 1) {
    for (int64_t t = 0; t < args.count; ++t) {
      const Term<T> term(args, t, 1, sign);
      const hn::CappedTag<Lane, 1> d;
      Lane& done = reinterpret_cast<RowSum<Lane>*>(term.out)->done;
      done += hn::GetLane(Times<Rule>(Undivided::Slope(d, term, 0), LoadWidened(d, term.values)));
      if constexpr (kMean) done /= term.count;
    }
    return;
  }
  ForEachTerm<T>(args, sign, [&](const Term<T> term) SKATTER_INLINE_LAMBDA {
    auto& row = *reinterpret_cast<RowSum<Lane>*>(term.out);
    ForEachColumn<Lane>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
      const auto addend =
          Times<Rule>(Undivided::Slope(d, term, c), LoadWidened(d, term.values + c));
      const auto column = static_cast<uint64_t>(args.first_column + c);
      if (column % kDotSums + kLanes<D> > kDotSums) {
        Lane addends[kLanes<D>];
        hn::StoreU(addend, d, addends);
        return AddOneByOne(row, column, addends, kLanes<D>);
      }
      Lane* sums = row.sums + column % kDotSums;
      hn::StoreU(hn::Add(hn::LoadU(d, sums), addend), d, sums);
      if ((column + kLanes<D>) % kDotSpan == 0) CloseSpan(row);
    });
    if (args.first_column + term.width < args.columns) return;
    CloseSpan(row);
    if constexpr (kMean) row.done /= term.count;
  });
}

// ---- Lanes --------------------------------------------------------------------------------------

template <typename T>
HWY_FLATTEN void Share(const FoldGradArgs& args) {
  using Lane = Accumulator<T>;
  for (int64_t t = 0; t < args.count; ++t) {
    *RowOf<Lane>(args.out, t) = Term<T>::WeightOf(args, t) / static_cast<Lane>(args.counts[t]);
  }
}

template <typename T>
HWY_FLATTEN void Narrow(const FoldGradArgs& args) {
  for (int64_t t = 0; t < args.count; ++t) {
    const auto* from = RowOf<const Accumulator<T>>(args.others, t);
    T* to = RowOf<T>(args.out, t);
    ForEachColumn<Accumulator<T>>(
        args.width, [&](auto d, int64_t c) { StoreNarrowed(hn::LoadU(d, from + c), to + c); });
  }
}

template <typename Lane>
HWY_FLATTEN void AddUp(const PiecesArgs& args) {
  auto* first = reinterpret_cast<Lane*>(args.first);
  const auto* rest = reinterpret_cast<const Lane*>(args.rest);
  ForEachColumn<Lane>(args.width, [&](auto d, int64_t c) {
    auto sum = hn::LoadU(d, first + c);
    for (int64_t i = 0; i < args.count; ++i) {
      sum = hn::Add(sum, hn::LoadU(d, rest + args.width * args.step * i + c));
    }
    hn::StoreU(sum, d, first + c);
  });
}

// ---- The reductions -----------------------------------------------------------------------------

// The sign is a run-time value, so that a minimum and a maximum share their code.
template <class RuleT, int kSignT = 1>
struct Signed {
  using Rule = RuleT;
  template <auto kKernel, typename Args>
  static void Run(const Args& args) {
    kKernel(args, kSignT);
  }
};

using Min = Signed<Even>;
using Max = Signed<Even, -1>;
using Argmin = Signed<First>;
using Argmax = Signed<First, -1>;

// These two have their own kernels for states, which are in products.h.
struct Prod {};
struct Div {};

template <class Reduction, typename T, template <class> class Number>
constexpr FoldGradKernel MakeProducts() {
  using F = Factors<Number>;
  using Op = Signed<Reduction>;
  using Lane = Accumulator<T>;

  FoldGradKernel kernel = {};
  kernel.open = F::template Open<Lane>;
  kernel.start = F::template Start<T>;
  kernel.narrow = Narrow<T>;
  kernel.state_lanes = 2 * F::kLanes;
  kernel.others_lanes = F::kLanes;
  if constexpr (std::is_same_v<Reduction, Div>) {
    kernel.observe = F::template Divide<T>;
    kernel.spread = Op::template Run<Spread<typename F::OfQuotient, T>>;
  } else {
    using Rule = typename F::OfProduct;
    kernel.observe = F::template Multiply<T>;
    kernel.join = F::template Join<Lane>;
    kernel.revisit = F::template Revisit<T>;
    kernel.spread = Op::template Run<Spread<Rule, T>>;
    kernel.collect = Op::template Run<Collect<Rule, T>>;
    kernel.dot = Op::template Run<Dot<Rule, T>>;
    kernel.add_up = AddUp<Lane>;
  }
  return kernel;
}

template <class Reduction, typename T>
constexpr FoldGradKernel kScaledKernel = MakeProducts<Reduction, T, Scaled>();

template <class Reduction, typename T>
constexpr FoldGradKernel kTargetKernel = [] {
  FoldGradKernel kernel = {};
  kernel.start = TargetFold::Start<T>;
  kernel.observe =
      std::is_same_v<Reduction, Div> ? Factors<Scaled>::Divide<T> : TargetFold::Multiply<T>;
  kernel.spread = Signed<TargetFold>::Run<Spread<TargetFold, T>>;
  kernel.state_lanes = TargetFold::kStateLanes;
  return kernel;
}();

template <class Reduction, typename T>
  requires(std::is_same_v<Reduction, Prod> || std::is_same_v<Reduction, Div>)
constexpr FoldGradKernel MakeFoldGrad() {
  FoldGradKernel kernel = MakeProducts<Reduction, T, Plain>();
  kernel.scaled = &kScaledKernel<Reduction, T>;
  kernel.of_target = &kTargetKernel<Reduction, T>;
  return kernel;
}

template <class Reduction, typename T>
constexpr FoldGradKernel MakeFoldGrad() {
  using Op =
      std::conditional_t<requires { typename Reduction::Rule; }, Reduction, Signed<Reduction>>;
  using Rule = typename Op::Rule;
  using Lane = Accumulator<T>;
  // What only scatter has takes neither rows nor weights, and what it lacks takes no target.
  constexpr bool kOfSegments = !std::is_same_v<Rule, Sub>;
  constexpr bool kOfScatter = !std::is_same_v<Rule, Logsumexp> && !std::is_same_v<Rule, Var>;

  FoldGradKernel kernel = {};
  kernel.spread = Op::template Run<Spread<Rule, T>>;
  kernel.narrow = Narrow<T>;
  if constexpr (kOfSegments) kernel.dot = Op::template Run<Dot<Rule, T>>;
  if constexpr (std::is_same_v<Rule, Mean>) kernel.share = Share<T>;
  if constexpr (std::is_same_v<Rule, Sum> || std::is_same_v<Rule, Mean>) {
    kernel.linear_scalars = LinearScalars<Rule, T>;
  }
  if constexpr (std::is_same_v<Rule, Even>) {
    kernel.runs = Op::template Run<ExtremaOfRuns<T>::Run>;
  }
  if constexpr (std::is_base_of_v<Summarized, Rule>) {
    kernel.state_lanes = Rule::kStateLanes;
    kernel.open = Open<Rule, Lane>;
    kernel.observe = Op::template Run<Observe<Rule, T>>;
    if constexpr (kOfScatter) kernel.start = Op::template Run<Start<Rule, T>>;
    kernel.join = Join<Rule, Lane>;
    kernel.collect = Op::template Run<Collect<Rule, T>>;
    kernel.add_up = AddUp<Lane>;
  }
  return kernel;
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_
