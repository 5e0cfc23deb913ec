// The fold_grad family: the rule of each reduction, and which kernels it has.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/core/matrix.h"
#include "templates/cuda/fold_grad/entries.h"
#include "templates/cuda/fold_grad/interface.h"
#include "templates/cuda/fold_grad/jobs.h"
#include "templates/cuda/fold_grad/rules.h"
#include "templates/cuda/fold_grad/walk.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <Op kOp, typename A>
auto RuleOf(const FoldGradArgs& args) {
  if constexpr (kOp == Op::kSum || kOp == Op::kSub || kOp == Op::kMean) {
    return Linear<A>{{}, kOp == Op::kSub, kOp == Op::kMean};
  } else if constexpr (kOp == Op::kProd) {
    return Product<A>{};
  } else if constexpr (kOp == Op::kDiv) {
    return Quotient<A>{};
  } else if constexpr (kOp == Op::kLogsumexp) {
    return Logsumexp<A>{};
  } else if constexpr (kOp == Op::kVar || kOp == Op::kStd) {
    return Variance<A>{{}, {static_cast<A>(args.correction), kOp == Op::kStd}};
  } else {
    static_assert(kOp == Op::kMin || kOp == Op::kMax || kOp == Op::kArgmin || kOp == Op::kArgmax,
                  "RuleOf() must name each reduction of the matrix");
    using Key = typename Extremum<A>::Key;
    constexpr Key kReversal = kOp == Op::kMax || kOp == Op::kArgmax ? ~Key{0} : 0;
    return Extremum<A>{{}, kReversal, kOp == Op::kArgmin || kOp == Op::kArgmax};
  }
}

// The entry points for packs of one size.
template <Op kOp, typename T, int kPack>
struct Launches {
  static auto RuleFor(const FoldGradArgs& args) { return RuleOf<kOp, Accumulator<T>>(args); }
  using Rule = decltype(RuleOf<kOp, Accumulator<T>>({}));

  static void RunSpread(Queue& queue, const FoldGradArgs& args) {
    if (args.Has(kGradData)) {
      const auto tiling = Tiling<Spread<T, kPack>::kBatch>::ForSpeed(args, kPack * sizeof(T));
      Launch(queue, tiling.blocks(), Spread<T, kPack>{tiling, RuleFor(args), args});
    }
    if (args.Has(kGradTarget)) {
      const Cells cells(args, args.groups.segments);
      ForEach(queue, cells.size(), SpreadToTargets<T, kPack>{cells, args});
    }
  }

  static void RunSummarize(Queue& queue, const FoldGradArgs& args, const CutGroups& segments) {
    if constexpr (kOp == Op::kProd) {
      Walk(queue, segments, SummarizeProduct<T>{{RuleFor(args), args}});
    } else {
      Walk(queue, segments, Summarize<Rule, T, kPack>{RuleFor(args), args});
    }
  }

  static void RunClear(Queue& queue, const FoldGradArgs& args) {
    const int64_t threads = BlocksFor(args.columns.box.size, Tuning::FoldGrad::kClearedPacks);
    ForEach(queue, args.entries * threads, Clear<T, kPack>{Divisor(threads), args});
  }

  static void RunCollect(Queue& queue, const FoldGradArgs& args, const CutGroups& readers) {
    Walk(queue, readers, Collect<Rule, T, kPack>{RuleFor(args), args});
  }

  static void RunDot(Queue& queue, const FoldGradArgs& args, std::byte* part_sums) {
    using Kernel = Dot<Rule, T, kPack>;
    const auto tiling = Tiling<Kernel::kBatch>::OfSpans(args);
    const int64_t parts = tiling.parts();
    auto* sums = reinterpret_cast<Accumulator<T>*>(part_sums);
    Launch(queue, tiling.blocks(), Kernel{tiling, parts, sums, RuleFor(args), args});
    if (parts == 1) return;
    const int64_t per_head = args.columns.box.size / args.heads;
    ForEach(queue, args.entries * args.heads,
            AddParts<T>{Divisor(args.heads), per_head, parts, sums, kOp == Op::kMean, args});
  }
};

template <auto kSingly, auto kInPacks, typename... Rest>
void ByPack(Queue& queue, const FoldGradArgs& args, Rest... rest) {
  (args.columns.pack == 1 ? kSingly : kInPacks)(queue, args, rest...);
}

template <typename T>
void RunShare(Queue& queue, const MeanWeightsArgs& args) {
  ForEach(queue, args.entries * args.heads, Share<T>{Divisor(args.heads), args});
}

template <typename T>
void RunNarrow(Queue& queue, const std::byte* from, int64_t count, std::byte* to) {
  ForEach(
      queue, count,
      NarrowElement<T>{reinterpret_cast<const Accumulator<T>*>(from), reinterpret_cast<T*>(to)});
}

template <Op kOp, typename T>
constexpr FoldGradKernel MakeFoldGrad() {
  // Few models train through products, so they spare the build their kernels for packs. A pack of
  // float64 exponentials would spill registers, and their time is not that of memory anyway.
  // So would any pack of moments but float32's.
  constexpr bool kInPacks = kOp != Op::kProd && kOp != Op::kDiv &&
                            (kOp != Op::kLogsumexp || sizeof(T) < sizeof(double)) &&
                            ((kOp != Op::kVar && kOp != Op::kStd) || sizeof(T) == sizeof(float));
  constexpr int kPack = kInPacks ? PackOf(sizeof(T)) : 1;
  using Singly = Launches<kOp, T, 1>;
  using InPacks = Launches<kOp, T, kPack>;
  constexpr bool kLinear = Singly::Rule::kNotes == Notes::kNone;
  // What only scatter has takes neither rows nor weights.
  constexpr bool kOfSegments = kOp != Op::kSub && kOp != Op::kDiv;

  FoldGradKernel kernel = {};
  kernel.pack = kPack;
  if constexpr (kLinear) {
    kernel.spread = ByPack<Singly::RunSpread, InPacks::RunSpread>;
  } else {
    kernel.note_size = sizeof(typename Singly::Rule::Note) / sizeof(Accumulator<T>);
    kernel.partial_size = sizeof(typename Singly::Rule::State) / sizeof(Accumulator<T>);
    kernel.summarize = ByPack<Singly::RunSummarize, InPacks::RunSummarize, const CutGroups&>;
    kernel.clear = ByPack<Singly::RunClear, InPacks::RunClear>;
  }
  if constexpr (kOfSegments && !kLinear) {
    kernel.collect = ByPack<Singly::RunCollect, InPacks::RunCollect, const CutGroups&>;
  }
  if constexpr (kOfSegments) kernel.dot = ByPack<Singly::RunDot, InPacks::RunDot, std::byte*>;
  if constexpr (kOp == Op::kMean) kernel.share = RunShare<T>;
  if constexpr (kOp == Op::kSum && IsNarrow<T>) kernel.narrow = RunNarrow<T>;
  return kernel;
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_KERNELS_H_
