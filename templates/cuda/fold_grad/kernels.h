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
constexpr auto RuleOf() {
  if constexpr (kOp == Op::kSum || kOp == Op::kSub || kOp == Op::kMean) {
    return Linear<A>{{}, kOp == Op::kSub, kOp == Op::kMean};
  } else if constexpr (kOp == Op::kProd) {
    return Product<A>{};
  } else if constexpr (kOp == Op::kDiv) {
    return Quotient<A>{};
  } else if constexpr (kOp == Op::kLogsumexp) {
    return Logsumexp<A>{};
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
  static constexpr auto kRule = RuleOf<kOp, Accumulator<T>>();
  using Rule = std::remove_const_t<decltype(kRule)>;

  static void RunSpread(Queue& queue, const FoldGradArgs& args) {
    if (args.Has(kGradData)) {
      const Tiling<Spread<T, kPack>::kBatch> tiling(args, kPack * sizeof(T));
      Launch(queue, tiling.blocks(), Spread<T, kPack>{tiling, kRule, args});
    }
    if (args.Has(kGradTarget)) {
      const Cells cells(args, args.groups.segments);
      ForEach(queue, cells.size(), SpreadToTargets<T, kPack>{cells, args});
    }
  }

  static void RunSummarize(Queue& queue, const FoldGradArgs& args, const CutGroups& segments) {
    if constexpr (kOp == Op::kProd) {
      Walk(queue, segments, SummarizeProduct<T>{{kRule, args}});
    } else {
      Walk(queue, segments, Summarize<Rule, T, kPack>{kRule, args});
    }
  }

  static void RunClear(Queue& queue, const FoldGradArgs& args) {
    const int64_t threads = BlocksFor(args.columns.box.size, Tuning::FoldGrad::kClearedPacks);
    ForEach(queue, args.entries * threads, Clear<T, kPack>{Divisor(threads), args});
  }

  static void RunCollect(Queue& queue, const FoldGradArgs& args, const CutGroups& readers) {
    Walk(queue, readers, Collect<Rule, T, kPack>{kRule, args});
  }

  static void RunDot(Queue& queue, const FoldGradArgs& args, std::byte* part_sums) {
    using Kernel = Dot<Rule, T, kPack>;
    const Tiling<Kernel::kBatch> tiling(args, kPack * sizeof(T));
    const int64_t parts = tiling.parts();
    auto* sums = reinterpret_cast<Accumulator<T>*>(part_sums);
    Launch(queue, tiling.blocks(), Kernel{tiling, parts, sums, kRule, args});
    if (parts == 1) return;
    const Teams teams(args.entries * args.heads, parts, parts);
    const int64_t per_head = args.columns.box.size / args.heads;
    Launch(queue, teams.blocks(),
           AddParts<T>{teams, Divisor(args.heads), per_head, parts, sums, args});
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
  constexpr bool kInPacks =
      kOp != Op::kProd && kOp != Op::kDiv && (kOp != Op::kLogsumexp || sizeof(T) < sizeof(double));
  constexpr int kPack = kInPacks ? PackOf(sizeof(T)) : 1;
  using Singly = Launches<kOp, T, 1>;
  using InPacks = Launches<kOp, T, kPack>;
  constexpr bool kLinear = Singly::Rule::kNotes == Notes::kNone;
  // What only scatter has takes neither rows nor weights.
  constexpr bool kOfSegments = kOp != Op::kSub && kOp != Op::kDiv;

  FoldGradKernel kernel = {};
  kernel.pack = kPack;
  kernel.piece_shift = kOp == Op::kDiv ? 0 : Tuning::FoldGrad::kPieceShift;
  if constexpr (kLinear) {
    kernel.spread = ByPack<Singly::RunSpread, InPacks::RunSpread>;
  } else {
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
