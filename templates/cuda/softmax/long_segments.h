// Segments that do not fit in a tile. Only the device knows how many there are, so the warps of a
// fixed grid take turns at the backlog.
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/softmax/forms.h"
#include "templates/cuda/softmax/interface.h"
#include "templates/cuda/softmax/tiles.h"

namespace skatter::internal::cuda {
namespace {

// The first of `count` new places in a list.
SKATTER_DEVICE int64_t Reserve(unsigned long long& size, int64_t count) {
  return static_cast<int64_t>(atomicAdd(&size, static_cast<unsigned long long>(count)));
}

// Adds each lane's segment to the backlog, unless it is short.
SKATTER_DEVICE void Defer(const SoftmaxArgs& args, const SubWarp& warp, Run segment) {
  const bool is_long = segment.size() > SoftmaxArgs::TileLength(args.column_shift);
  if (!warp.Any(is_long)) return;

  const SoftmaxBacklog& backlog = args.backlog;
  int shift = args.piece_shift;
  while (segment.size() >> shift > Tuning::Softmax::kMaxPieces) ++shift;
  const int64_t count = ((segment.size() - 1) >> shift) + 1;
  Run pieces = {};
  if (count > 1) {
    pieces.begin = Reserve(backlog.counts->pieces, count);
    pieces.end = pieces.begin + count;
    backlog.giants[Reserve(backlog.counts->giants, 1)] = pieces;
  } else if (is_long) {
    backlog.mediums[Reserve(backlog.counts->mediums, 1)] = segment;
  }

  for (uint32_t giants = Ballot(count > 1); giants != 0; giants &= giants - 1) {
    const int owner = __ffs(static_cast<int>(giants)) - 1;
    const Run positions = warp.Shuffle(segment, owner);
    const Run slots = warp.Shuffle(pieces, owner);
    const int64_t length = int64_t{1} << warp.Shuffle(shift, owner);
#pragma unroll 1
    for (int i = warp.lane(); i < slots.size(); i += kWarp) {
      const int64_t begin = positions.begin + i * length;
      backlog.pieces[slots.begin + i] = {{begin, std::min(begin + length, positions.end)},
                                         slots.begin};
    }
  }
}

// The summaries of a column, by piece.
template <typename Real>
SKATTER_DEVICE Summary<Real>* SummariesOf(const SoftmaxArgs& args, int64_t column) {
  return reinterpret_cast<Summary<Real>*>(args.backlog.summaries) +
         column * SoftmaxBacklog::MostPieces(args.entries, args.piece_shift);
}

// Its first launch summarizes the pieces, and does all for the medium segments. Its second, once
// the summaries are `merged`, finishes the pieces.
template <typename Form, typename T, int kPack>
struct LongSegments {
  static constexpr int kThreads = Tuning::Softmax::kThreads;
  static constexpr int kMinBlocks = kMinBlocksFor<Form, kPack>;
  using Real = Accumulator<T>;
  using Summaries = Pack<Summary<Real>, kPack>;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const SoftmaxBacklog& backlog = args.backlog;
    const auto pieces = static_cast<int64_t>(backlog.counts->pieces);
    const auto mediums = static_cast<int64_t>(backlog.counts->mediums);
    const int64_t items = (pieces + (merged ? 0 : mediums)) * args.strips.value();
    const Team all = Team::OfAllSeats(thread, args.column_shift);
    for (int64_t item = WarpInGrid(thread); item < items; item += warps) {
      const auto [index, strip_index] = args.strips.Divide(item);
      const Strip<T, kPack> strip(args, thread, strip_index);
      const bool is_piece = index < pieces;
      const Run run = is_piece ? backlog.pieces[index].positions : backlog.mediums[index - pieces];
      const Summaries summaries =
          merged ? Recall(strip, backlog.pieces[index].first) : Summarize(strip, all, run);
      if (merged || !is_piece) {
        Finish(strip, all, run, summaries);
      } else if (all.rank == 0) {
        Keep(strip, index, summaries);
      }
    }
  }

  SKATTER_DEVICE Summaries Summarize(const Strip<T, kPack>& strip, const Team& all, Run run) const {
    SummaryMerger<Form> mergers[kPack];
#pragma unroll 1
    for (; run.begin < run.end; run.begin += all.capacity()) {
      const auto tile = strip.template Load<Form>(all.StripeOf(run));
      Unroll<kPack>([&](int c) { mergers[c].Add(Form::Summarize(tile.columns[c])); });
    }
    Summaries summaries;
    Unroll<kPack>([&](int c) { summaries[c] = mergers[c].summary(); });
    return all.Merged<Form>(summaries);
  }

  // It goes backwards, since the tiles that were read last are likeliest to be in a cache.
  SKATTER_DEVICE void Finish(const Strip<T, kPack>& strip, const Team& all, Run run,
                             const Summaries& summaries) const {
    typename Form::Outcome outcomes[kPack];
    Unroll<kPack>([&](int c) { outcomes[c] = Form::Conclude(summaries[c]); });
    const int64_t length = all.capacity();
#pragma unroll 1
    for (int64_t skip = (run.size() - 1) & -length; skip >= 0; skip -= length) {
      const Stripe stripe = all.StripeOf({run.begin + skip, run.end});
      auto tile = strip.template Load<Form>(stripe);
      Unroll<kPack>([&](int c) { tile.template Finish<Form>(c, outcomes[c]); });
      strip.Store(stripe, tile);
    }
  }

  SKATTER_DEVICE void Keep(const Strip<T, kPack>& strip, int64_t piece,
                           const Summaries& summaries) const {
    if (!strip.exists()) return;
    Unroll<kPack>(
        [&](int c) { SummariesOf<Real>(args, strip.first_column() + c)[piece] = summaries[c]; });
  }

  SKATTER_DEVICE Summaries Recall(const Strip<T, kPack>& strip, int64_t piece) const {
    Summaries summaries = {};
    if (!strip.exists()) return summaries;
    Unroll<kPack>(
        [&](int c) { summaries[c] = SummariesOf<Real>(args, strip.first_column() + c)[piece]; });
    return summaries;
  }

  SoftmaxArgs args;
  bool merged;
  int64_t warps;
};

// Leaves the summary of each giant in place of that of its first piece. A warp takes one column.
template <typename Form>
struct MergePieces {
  static constexpr int kThreads = Tuning::Softmax::kThreads;
  using Real = typename Form::Real;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const int64_t items = static_cast<int64_t>(args.backlog.counts->giants) * width.value();
    const Team all = Team::OfAllSeats(thread, 0);
    for (int64_t item = WarpInGrid(thread); item < items; item += warps) {
      const auto [giant, column] = width.Divide(item);
      const Run pieces = args.backlog.giants[giant];
      Summary<Real>* summaries = SummariesOf<Real>(args, column);
      SummaryMerger<Form> merger;
#pragma unroll 1
      for (Run rest = pieces; rest.size() > 0; rest.begin += all.capacity()) {
        const Stripe stripe = all.StripeOf(rest);
        Summary<Real> loaded[kTerms] = {};
        Unroll<kTerms>([&](int i) {
          if (stripe.Has(i)) loaded[i] = summaries[stripe.first + i * stripe.step];
        });
        Unroll<kTerms>([&](int i) {
          if (stripe.Has(i)) merger.Add(loaded[i]);
        });
      }
      const auto merged = all.Merged<Form>(Pack<Summary<Real>, 1>{merger.summary()});
      if (all.rank == 0) summaries[pieces.begin] = merged[0];
    }
  }

  SoftmaxArgs args;
  Divisor width;
  int64_t warps;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_
