// Segments that do not fit in a tile. Only the device knows how many there are, so the warps of a
// fixed grid take items of work from one queue.
//
// The passes over the pieces and the merges between them are stages of that queue, and an item
// waits until the stages before its own are finished. It cannot wait for ever: each item before it
// has been taken by a warp that is running.
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_

#include <algorithm>
#include <cmath>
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

// What is known of a piece, or once they are merged into its first, of a whole giant.
template <typename Form>
struct Summary {
  typename Form::Real shift;  // Until then, the maximum.
  typename Form::Sums sums;
};

// The summaries of a column, by piece.
template <typename Form>
SKATTER_DEVICE Summary<Form>* SummariesOf(const SoftmaxArgs& args, int64_t column) {
  return reinterpret_cast<Summary<Form>*>(args.backlog.summaries) +
         column * SoftmaxBacklog::MostPieces(args.entries, args.piece_shift);
}

// Adds up the sums of consecutive tiles pairwise. As in a binary counter, each set bit of the count
// stands for a whole subtree that waits for its twin.
template <typename Sums, int kPack>
struct TileSums {
  using Row = Pack<Sums, kPack>;

  // sums_of(rest) gives the team's sums of the first tile of `rest`. Every seat gets the result.
  template <typename F>
  SKATTER_DEVICE Row Of(const Team& all, Run run, F sums_of) {
    const int column = all.warp.lane() - (all.rank << all.column_shift);
    Row sums = {};
#pragma unroll 1
    for (uint32_t count = 0; run.size() > 0; ++count) {
      sums = sums_of(run);
      run.begin += all.capacity();
      if (all.rank != 0) continue;
      // The last tile joins all that wait, and any other only its twins.
      uint32_t joined = run.size() > 0 ? count & ~(count + 1) : count;
#pragma unroll 1
      for (; joined != 0; joined &= joined - 1) {
        const Row& before = waiting[__ffs(static_cast<int>(joined)) - 1][column];
        Unroll<kPack>([&](int c) { sums[c] = Add()(before[c], sums[c]); });
      }
      waiting[__ffs(static_cast<int>(~count)) - 1][column] = sums;
    }
    return all.warp.Shuffle(sums, column);
  }

  Row waiting[Tuning::Softmax::kTileLevels][Tuning::Softmax::kMaxColumnLanes];
};

// The passes over a long segment. A gradient has no maxima.
enum class Pass : uint8_t { kMaxima, kSums, kResults };

template <typename Form>
constexpr Pass kFirstPass = Form::kTakesGrad ? Pass::kSums : Pass::kMaxima;

// Merges what a pass has found of a giant's pieces into the first, for one column.
template <typename Form>
SKATTER_DEVICE void MergePieces(Thread thread, Pass pass, Run pieces, Summary<Form>* summaries,
                                TileSums<typename Form::Sums, 1>& tree) {
  using Real = typename Form::Real;
  using Sums = typename Form::Sums;
  const Team all = Team::OfAllSeats(thread, 0);
  if (pass == Pass::kSums) {
    const auto sums = tree.Of(all, pieces, [&](Run rest) {
      const Stripe block = all.BlockOf(rest);
      const Sums own =
          AddLeaves([&](int i) { return block.Has(i) ? summaries[block.first + i].sums : Sums{}; });
      return all.Reduce(Pack<Sums, 1>{own}, Add());
    });
    if (all.rank == 0) summaries[pieces.begin].sums = sums[0];
  } else if constexpr (!Form::kTakesGrad) {
    Pack<Real, 1> max = Tile<Real, 1>::Lowest();
#pragma unroll 4
    for (int64_t i = pieces.begin + all.rank; i < pieces.end; i += kWarp) {
      max[0] = std::fmax(max[0], summaries[i].shift);
    }
    max = all.Greatest(max);
    if (all.rank == 0) summaries[pieces.begin].shift = Form::Shift(max[0]);
  }
}

template <typename Form, typename T, int kPack>
struct LongSegments {
  static constexpr int kThreads = Tuning::Softmax::kThreads;
  // Beside a tile, it holds the shifts and the sums. Widening a pack of halves takes more still.
  static constexpr int kMinBlocks =
      std::clamp(kMinBlocksFor<Form, kPack> - 1, 2, sizeof(T) == 2 && kPack > 2 ? 3 : 6);
  using Real = Accumulator<T>;
  using Reals = Pack<Real, kPack>;
  using Tree = TileSums<typename Form::Sums, kPack>;
  union Trees {
    Tree of_tiles;
    TileSums<typename Form::Sums, 1> of_pieces;
  };
  using Shared = Trees[kWarpsPerBlock];

  // The queue starts with the medium segments, which depend on nothing. Then come the passes over
  // the pieces, each but the last followed by its merge.
  SKATTER_DEVICE void operator()(Thread thread, Shared& trees) const {
    const SoftmaxBacklog& backlog = args.backlog;
    SoftmaxBacklog::Counts& counts = *backlog.counts;
    const Team all = Team::OfAllSeats(thread, args.column_shift);
    const auto items_of = [](unsigned long long count, const Divisor& each) {
      return static_cast<int64_t>(count) * each.value();
    };
    if (WarpInGrid(thread) >= items_of(counts.mediums + counts.pieces, args.strips)) return;
#pragma unroll 1
    while (true) {
      const int64_t taken = all.warp.Shuffle(thread.lane() == 0 ? Reserve(counts.taken, 1) : 0, 0);
      const int64_t staged = taken - items_of(counts.mediums, args.strips);
      const bool is_medium = staged < 0;
      const int64_t per_pass = items_of(counts.pieces, args.strips);
      const int64_t per_stage = per_pass + items_of(counts.giants, width);
      Pass pass = kFirstPass<Form>;
      int64_t item = is_medium ? taken : staged;
      for (; !is_medium && pass != Pass::kResults && item >= per_stage; item -= per_stage) {
        pass = pass == Pass::kMaxima ? Pass::kSums : Pass::kResults;
      }
      const bool merges = !is_medium && item >= per_pass;
      if (merges && pass == Pass::kResults) return;
      if (merges) item -= per_pass;
      if (!is_medium) AwaitFinished(counts, staged - item);

      if (merges) {
        const auto [giant, column] = width.Divide(item);
        MergePieces<Form>(thread, pass, backlog.giants[giant], SummariesOf<Form>(args, column),
                          trees[thread.warp()].of_pieces);
      } else {
        const auto [index, strip] = args.strips.Divide(item);
        Work({args, thread, strip}, all, trees[thread.warp()].of_tiles, pass,
             is_medium ? backlog.mediums[index] : backlog.pieces[index].positions,
             is_medium ? -1 : index);
      }

      const bool is_awaited = !is_medium && pass != Pass::kResults;
      if (is_awaited) __threadfence();
      all.warp.Sync();
      if (is_awaited && thread.lane() == 0) Reserve(counts.finished, 1);
    }
  }

  static SKATTER_DEVICE void AwaitFinished(const SoftmaxBacklog::Counts& counts, int64_t items) {
    if (items == 0) return;
    const volatile unsigned long long& finished = counts.finished;
    while (static_cast<int64_t>(finished) < items) __nanosleep(Tuning::Softmax::kPollNanoseconds);
    __threadfence();
  }

  // `piece` is -1 for a medium segment.
  SKATTER_DEVICE void Work(const Strip<T, kPack>& strip, const Team& all, Tree& tree, Pass pass,
                           Run run, int64_t piece) const {
    const bool is_medium = piece < 0;
    const auto for_each_summary = [&](bool wanted, int64_t of, auto f) {
      if (!wanted || !strip.exists()) return;
      Unroll<kPack>([&](int c) { f(c, SummariesOf<Form>(args, strip.first_column() + c)[of]); });
    };
    const bool keeps = !is_medium && all.rank == 0;
    const int64_t first = is_medium ? 0 : args.backlog.pieces[piece].first;

    Reals shifts = {};
    if constexpr (!Form::kTakesGrad) {
      if (pass == Pass::kMaxima) {
        shifts = Maxima(strip, all, run);
        for_each_summary(keeps, piece, [&](int c, Summary<Form>& own) { own.shift = shifts[c]; });
        if (!is_medium) return;
        Unroll<kPack>([&](int c) { shifts[c] = Form::Shift(shifts[c]); });
      }
      for_each_summary(!is_medium, first,
                       [&](int c, const Summary<Form>& whole) { shifts[c] = whole.shift; });
    }

    typename Tree::Row sums = {};
    if (pass != Pass::kResults) {
      sums = tree.Of(all, run, [&](Run rest) {
        auto tile = strip.template Load<Form>(all.BlockOf(rest));
        tile.template Prepare<Form>(shifts);
        return all.Reduce(tile.template Sums<Form>(), Add());
      });
      for_each_summary(keeps, piece, [&](int c, Summary<Form>& own) { own.sums = sums[c]; });
      if (!is_medium) return;
    }
    for_each_summary(!is_medium, first,
                     [&](int c, const Summary<Form>& whole) { sums[c] = whole.sums; });
    Finish(strip, all, run, shifts, sums);
  }

  static SKATTER_DEVICE Reals Maxima(const Strip<T, kPack>& strip, const Team& all, Run run) {
    Reals maxima = Tile<Real, kPack>::Lowest();
#pragma unroll 1
    for (; run.begin < run.end; run.begin += all.capacity()) {
      maxima = strip.template Load<Form>(all.StripeOf(run)).Maxima(maxima);
    }
    return all.Greatest(maxima);
  }

  // It goes backwards, since the tiles that were read last are likeliest to be in a cache.
  static SKATTER_DEVICE void Finish(const Strip<T, kPack>& strip, const Team& all, Run run,
                                    const Reals& shifts, const typename Tree::Row& sums) {
    decltype(Form::Conclude(sums[0])) outcomes[kPack];
    Unroll<kPack>([&](int c) { outcomes[c] = Form::Conclude(sums[c]); });
    const int64_t length = all.capacity();
#pragma unroll 1
    for (int64_t skip = (run.size() - 1) & -length; skip >= 0; skip -= length) {
      const Stripe stripe = all.StripeOf({run.begin + skip, run.end});
      auto tile = strip.template Load<Form>(stripe);
      tile.template Prepare<Form>(shifts);
      Unroll<kPack>([&](int c) { tile.template Finish<Form>(c, outcomes[c]); });
      strip.Store(stripe, tile);
    }
  }

  SoftmaxArgs args;
  Divisor width;  // In elements.
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_LONG_SEGMENTS_H_
