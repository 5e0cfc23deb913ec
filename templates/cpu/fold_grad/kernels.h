// The fold_grad family: the loops around each rule, and which of them each reduction has.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/fold_grad/rules.h"
#include "templates/cpu/fold_grad/terms.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// ---- States -------------------------------------------------------------------------------------

template <class Rule, typename Lane>
HWY_FLATTEN void Open(std::byte* states, int64_t count, int64_t width) {
  auto* row = reinterpret_cast<Lane*>(states);
  for (int64_t i = 0; i < count; ++i, row += 2 * width) {
    ForEachColumn<Lane>(width,
                        [&](auto d, int64_t c) { StoreState(Rule::Neutral(d), row, width, c); });
  }
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Start(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<LaneOf<T>>(term.width, [&](auto d, int64_t c) {
      StoreState(Rule::Single(d, term, c), term.state, term.width, c);
    });
  });
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Observe(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<LaneOf<T>>(term.width, [&](auto d, int64_t c) {
      const auto before = LoadState(d, term.state, term.width, c);
      if constexpr (std::is_same_v<Rule, Prod>) hn::StoreU(before.key, d, term.others + c);
      StoreState(Rule::Combine(d, before, Rule::Single(d, term, c)), term.state, term.width, c);
    });
  });
}

template <class Rule, typename Lane>
HWY_FLATTEN void Join(const PiecesArgs& args) {
  auto* first = reinterpret_cast<Lane*>(args.first);
  const auto* rest = reinterpret_cast<const Lane*>(args.rest);
  const int64_t width = args.width;
  ForEachColumn<Lane>(width, [&](auto d, int64_t c) {
    auto state = LoadState(d, first, width, c);
    for (int64_t i = 0; i < args.count; ++i) {
      state = Rule::Combine(d, state, LoadState(d, rest + 2 * width * i, width, c));
    }
    StoreState(state, first, width, c);
  });
}

// Multiplies each piece's mass by the keys of the pieces before it, and of those after it.
template <typename Lane>
HWY_FLATTEN void JoinProducts(const PiecesArgs& args) {
  const int64_t width = args.width;
  ForEachColumn<Lane>(width, [&](auto d, int64_t c) {
    for (const bool forwards : {true, false}) {
      auto passed = hn::Set(d, 1);
      for (int64_t step = 0; step <= args.count; ++step) {
        const int64_t i = forwards ? step : args.count - step;
        Lane* row = i == 0 ? reinterpret_cast<Lane*>(args.first)
                           : reinterpret_cast<Lane*>(args.rest) + 2 * width * (i - 1);
        const auto [key, mass] = LoadState(d, row, width, c);
        hn::StoreU(MulFactors(mass, passed), d, row + width + c);
        passed = MulFactors(passed, key);
      }
    }
  });
}

template <typename T>
HWY_NOINLINE HWY_FLATTEN void Revisit(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<LaneOf<T>>(term.width, [&](auto d, int64_t c) {
      LaneOf<T>* mass = term.state + term.width + c;
      const auto after = hn::LoadU(d, mass);
      hn::StoreU(MulFactors(hn::LoadU(d, term.others + c), after), d, term.others + c);
      hn::StoreU(MulFactors(after, term.Weighted(d, c)), d, mass);
    });
  });
}

// ---- Slopes -------------------------------------------------------------------------------------

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Spread(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<LaneOf<T>>(term.width, [&](auto d, int64_t c) {
      StoreNarrowed(Times<Rule>(Rule::Slope(d, term, c), hn::Set(d, term.weight)),
                    reinterpret_cast<T*>(term.out) + c);
    });
  });
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Collect(const FoldGradArgs args, int sign) {
  ForEachTerm<T>(args, sign, [](const Term<T> term) {
    ForEachColumn<LaneOf<T>>(term.width, [&](auto d, int64_t c) {
      auto* sum = reinterpret_cast<LaneOf<T>*>(term.out) + c;
      const auto addend = Times<Rule>(Rule::Slope(d, term, c), hn::Set(d, term.weight));
      hn::StoreU(hn::Add(hn::LoadU(d, sum), addend), d, sum);
    });
  });
}

template <class Rule, typename T>
HWY_NOINLINE HWY_FLATTEN void Dot(const FoldGradArgs args, int sign) {
  using Lane = LaneOf<T>;
  using Whole = hn::ScalableTag<Lane>;
  // A mean divides once for the row, instead of once for each column.
  constexpr bool kMean = std::is_same_v<Rule, Mean>;
  using Undivided = std::conditional_t<kMean, Sum, Rule>;
  ForEachTerm<T>(args, sign, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
    auto sums = hn::Zero(Whole());
    Lane total = 0;
    ForEachColumn<Lane>(term.width, [&]<class D>(D d, int64_t c) {
      const auto addend =
          Times<Rule>(Undivided::Slope(d, term, c), LoadWidened(d, term.values + c));
      if constexpr (kLanes<D> == kLanes<Whole>) {
        sums = hn::Add(sums, addend);
      } else {
        total += hn::ReduceSum(d, addend);
      }
    });
    if (term.width >= kLanes<Whole>) total += hn::ReduceSum(Whole(), sums);
    *reinterpret_cast<Lane*>(term.out) += kMean ? total / term.count : total;
  });
}

// ---- Lanes --------------------------------------------------------------------------------------

template <typename T>
HWY_FLATTEN void Share(const FoldGradArgs& args) {
  using Lane = LaneOf<T>;
  for (int64_t t = 0; t < args.count; ++t) {
    *RowOf<Lane>(args.out, t) = Term<T>::WeightOf(args, t) / static_cast<Lane>(args.counts[t]);
  }
}

template <typename T>
HWY_FLATTEN void Narrow(const FoldGradArgs& args) {
  for (int64_t t = 0; t < args.count; ++t) {
    const auto* from = RowOf<const LaneOf<T>>(args.others, t);
    T* to = RowOf<T>(args.out, t);
    ForEachColumn<LaneOf<T>>(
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
      sum = hn::Add(sum, hn::LoadU(d, rest + args.width * i + c));
    }
    hn::StoreU(sum, d, first + c);
  });
}

// ---- The reductions -----------------------------------------------------------------------------

// The sign is a run-time value, so that a minimum and a maximum share their code.
template <class RuleT, int kSignT = 1>
struct Signed {
  using Rule = RuleT;
  template <auto kKernel>
  static void Run(const FoldGradArgs& args) {
    kKernel(args, kSignT);
  }
};

using Min = Signed<Even>;
using Max = Signed<Even, -1>;
using Argmin = Signed<First>;
using Argmax = Signed<First, -1>;
using Logsumexp = Signed<Softmax, -1>;

template <class Reduction, typename T>
constexpr FoldGradKernel MakeFoldGrad() {
  using Op =
      std::conditional_t<requires { typename Reduction::Rule; }, Reduction, Signed<Reduction>>;
  using Rule = typename Op::Rule;
  using Lane = LaneOf<T>;
  // What only scatter has takes neither rows nor weights, and what it lacks takes no target.
  constexpr bool kOfSegments = !std::is_same_v<Rule, Sub> && !std::is_same_v<Rule, Div>;
  constexpr bool kOfScatter = !std::is_same_v<Rule, Softmax>;

  FoldGradKernel kernel = {};
  kernel.spread = Op::template Run<Spread<Rule, T>>;
  kernel.narrow = Narrow<T>;
  if constexpr (kOfSegments) kernel.dot = Op::template Run<Dot<Rule, T>>;
  if constexpr (std::is_same_v<Rule, Mean>) kernel.share = Share<T>;
  if constexpr (requires { Rule::Neutral(hn::ScalableTag<Lane>()); }) {
    kernel.open = Open<Rule, Lane>;
    kernel.observe = Op::template Run<Observe<Rule, T>>;
    if constexpr (kOfScatter) kernel.start = Op::template Run<Start<Rule, T>>;
    if constexpr (kOfSegments) {
      kernel.collect = Op::template Run<Collect<Rule, T>>;
      kernel.add_up = AddUp<Lane>;
    }
  }
  if constexpr (std::is_base_of_v<Selection, Rule>) kernel.join = Join<Rule, Lane>;
  if constexpr (std::is_same_v<Rule, Prod>) {
    kernel.join = JoinProducts<Lane>;
    kernel.revisit = Op::template Run<Revisit<T>>;
  }
  return kernel;
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_KERNELS_H_
