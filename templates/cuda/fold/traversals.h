// How threads are laid over runs and columns. They never span the terms of one run's arithmetic,
// which is why the bits are the CPU's.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_TRAVERSALS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_TRAVERSALS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "templates/cuda/fold/runs.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// A thread has one pack of one run. So the lanes of a run are as many as its row needs, they read
// each row together, and they leave none of the warp idle, whatever the width.
template <typename Reduction, int kPack>
struct FoldRows {
  static constexpr int kMinBlocks = HasMoments<Reduction> ? Tuning::kMinBlocksToNotSpill : 0;
  using State = typename Reduction::State;
  using Offsets = typename Folder<Reduction>::Offsets;

  SKATTER_DEVICE void operator()(int64_t item) const {
    const auto [index, column] = panel.count.Divide(item);
    const Run run = folder.FindRun(index);
    if (run.kind == Run::kIdle) return;
    const auto at = folder.columns.box.At(panel.first + column);
    State states[kPack] = {};
    if (run.terms > 0) FoldRun(run, at, states);
    folder.Write(states, run, index, column, at);
  }

  SKATTER_DEVICE void FoldRun(const Run& run, const Offsets& at, State (&states)[kPack]) const {
    constexpr int kLoads = Tuning::Fold::kLoads;
    const Reduction& reduction = folder.reduction;
    const auto cursor = folder.CursorAt(run.first, at);
    const std::byte* self = run.has_self ? folder.OutOf(run.segment, at) : nullptr;
#pragma unroll 1
    for (uint32_t done = 0; done < run.terms; done += kLoads, self = nullptr) {
      // Past the end, the last term is read again: that hits the cache, and spares the branches.
      uint32_t steps[kLoads];
      Unroll<kLoads>([&](int i) { steps[i] = std::min(done + i, run.terms - 1); });
      if (self != nullptr) steps[0] = 1;
      Pack<typename Reduction::Value, kPack> packs[kLoads];
      typename Folder<Reduction>::Weight weights[kLoads];
      folder.Read(cursor, steps, self, packs, weights);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (done + i >= run.terms) break;
        Unroll<kPack>([&](int c) {
          const auto term = folder.TermOf(packs[i][c], weights[i], i == 0 && self != nullptr);
          const State next = reduction.Lift(term, run.first + done + i);
          states[c] = i == 0 && done == 0 ? next : reduction.Combine(states[c], next);
        });
      }
    }
  }

  Folder<Reduction> folder;
  Panel panel;
};

// A warp has one column of 32 runs, whose terms lie side by side. Lanes that each walked a run
// would touch 32 cache lines a step. So the warp reads a window of positions into a tile, whoever's
// they are, and then each lane folds its own from there.
template <typename Reduction>
struct FoldColumn {
  static constexpr int kThreads = Tuning::Fold::kWindowThreads;
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr uint32_t kWindow = Tuning::Fold::kWindow;
  using Value = typename Reduction::Value;
  using Result = typename Folder<Reduction>::Result;
  using State = typename Reduction::State;
  using Offsets = typename Folder<Reduction>::Offsets;

  // Padded, so that runs whose length is a power of two start in different banks.
  struct Tile {
    SKATTER_DEVICE Term<Result>& operator[](uint32_t i) { return terms[i + i / kWarp]; }

    Term<Result> terms[kWindow + kWindow / kWarp];
  };
  using Shared = Tile[kWarps];

  // Slots and segments do not share a warp, so a lane's positions come after those of the last.
  static constexpr int64_t BatchesOf(const Folder<Reduction>& folder) {
    return BlocksFor(folder.cuts.slots, kWarp) + BlocksFor(folder.groups.segments, kWarp);
  }

  SKATTER_DEVICE void operator()(Thread thread, Shared& tiles) const {
    const auto [column, batch] = batches.Divide(thread.block * kWarps + thread.warp());
    if (column >= panel.count.value()) return;
    const int64_t slots = folder.cuts.slots;
    const int64_t place = batch * kWarp + thread.lane();
    const bool is_slot = batch * kWarp < slots;
    const int64_t index = is_slot ? place : place - (-slots & (kWarp - 1));
    const Run run = index < (is_slot ? slots : folder.runs()) ? folder.FindRun(index) : Run{};
    const Offsets at = folder.columns.box.At(panel.first + column);
    const State states[] = {FoldRuns(SubWarp(thread, kWarp), tiles[thread.warp()], run, at)};
    folder.Write(states, run, index, column, at);
  }

  SKATTER_DEVICE State FoldRuns(const SubWarp& warp, Tile& tile, const Run& run,
                                const Offsets& at) const {
    const Reduction& reduction = folder.reduction;
    const int64_t end = run.first + run.terms;
    int64_t next = run.first;
    State state = {};
    if (run.has_self) {
      const auto self = Pack<Value, 1>::Load(folder.OutOf(run.segment, at));
      state = reduction.Lift(folder.TermOf(self[0], {1}, true), next++);
    }
    for (uint32_t lanes; (lanes = __ballot_sync(~0U, next < end)) != 0; warp.Sync()) {
      const int64_t start = warp.Shuffle(next, __ffs(static_cast<int>(lanes)) - 1);
      const int64_t span = warp.Shuffle(end, kWarp - 1 - __clz(static_cast<int>(lanes))) - start;
      const auto length = static_cast<uint32_t>(span < kWindow ? span : kWindow);
      Stage(warp.lane(), tile, start, length, at);
      warp.Sync();
      if (next >= end || next - start >= length) continue;

      auto i = static_cast<uint32_t>(next - start);
      const auto stop = static_cast<uint32_t>(end - start < length ? end - start : length);
      if (next == run.first) state = reduction.Lift(tile[i++], next);
#pragma unroll 4
      for (; i < stop; ++i) state = reduction.Combine(state, reduction.Lift(tile[i], start + i));
      next = start + stop;
    }
    return state;
  }

  SKATTER_DEVICE void Stage(uint32_t lane, Tile& tile, int64_t start, uint32_t length,
                            const Offsets& at) const {
    constexpr int kLoads = Tuning::Fold::kWindowLoads;
    static_assert(kWindow % (kLoads * kWarp) == 0);
    const auto cursor = folder.CursorAt(start, at);
#pragma unroll 1
    for (uint32_t first = lane; first < length; first += kLoads * kWarp) {
      uint32_t steps[kLoads];
      Unroll<kLoads>([&](int i) { steps[i] = std::min(first + i * kWarp, length - 1); });
      Pack<Value, 1> values[kLoads];
      typename Folder<Reduction>::Weight weights[kLoads];
      folder.Read(cursor, steps, nullptr, values, weights);
      Term<Result>* column = &tile[first];
      Unroll<kLoads>(
          [&](int i) { column[i * (kWarp + 1)] = folder.TermOf(values[i][0], weights[i], false); });
    }
  }

  Folder<Reduction> folder;
  Panel panel;
  Divisor batches;
};

// The fold of partials, in place. A thread folds a block of up to 256 into the first of them. The
// last thread to finish among those of 256 such blocks goes on to the next level, and so on up.
//
// A segment with several levels has about twice the slots that its partials need. Those past the
// partials count the threads that have finished.
template <typename Reduction>
struct MergePartials {
  static constexpr int kMinBlocks = Tuning::kMinBlocksToNotSpill;
  using State = typename Reduction::State;

  // Of the partials that lie 2^shift slots apart, where `left` slots remain of the segment's.
  static SKATTER_DEVICE int CountAt(int shift, int64_t left) {
    return static_cast<int>(std::min(((left - 1) >> shift) + 1, int64_t{kBlock}));
  }

  SKATTER_DEVICE State FoldBlock(const State* partials, int shift, int count) const {
    constexpr int kLoads = Tuning::Fold::kMergeLoads;
    State state = {};
#pragma unroll 1
    for (int done = 0; done < count; done += kLoads) {
      State loaded[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        loaded[i] = partials[std::min(done + i, count - 1) * (folder.panel << shift)];
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (done + i >= count) break;
        state = i == 0 && done == 0 ? loaded[0] : folder.reduction.Combine(state, loaded[i]);
      }
    }
    return state;
  }

  SKATTER_DEVICE void operator()(int64_t item) const {
    // A segment's first slot is even, and so is every slot that starts a block of its partials.
    const auto [pair, element] = elements.Divide(item);
    auto [segment, begin, end, piece] = folder.cuts.At(folder.groups, 2 * pair);
    const int64_t terms = end - begin + folder.self_terms();
    const int64_t pieces = BlocksFor(terms, kBlock);
    if (pieces <= 1 || piece >= pieces || piece % kBlock != 0) return;

    State* partials = folder.PartialsOf(2 * pair - piece) + element;
    State state[1];
#pragma unroll 1
    for (int shift = 0;;) {
      State* own = partials + piece * folder.panel;
      state[0] = FoldBlock(own, shift, CountAt(shift, pieces - piece));
      shift += kFoldShift;
      if ((pieces - 1) >> shift == 0) break;
      *own = state[0];
      piece &= -(kBlock << shift);
      State* counter = partials + (pieces + piece / kBlock + shift) * folder.panel;
      if (!ArrivesLast(reinterpret_cast<uint32_t*>(counter), CountAt(shift, pieces - piece)))
        return;
    }
    auto at = folder.columns.box.At(first_pack + (element >> pack_shift));
    const int64_t in_pack = element & (folder.columns.pack - 1);
    at[FoldArgs::kOut] += in_pack * int64_t{sizeof(typename Folder<Reduction>::Result)};
    at[FoldArgs::kArg] += in_pack * int64_t{sizeof(int64_t)};
    folder.WriteResults(state, segment, terms, at);
  }

  Folder<Reduction> folder;
  int64_t first_pack;
  int pack_shift;
  Divisor elements;
};

template <typename Reduction>
constexpr int kPackOf = Sequential<Reduction> ? 1 : PackOf(sizeof(typename Reduction::Value));

template <typename Reduction>
void FoldPanel(Queue& queue, const Folder<Reduction>& folder, const Panel& panel) {
  const int64_t packs = panel.count.value();
  if (folder.columns.pack > 1) {
    using Kernel = FoldRows<Reduction, kPackOf<Reduction>>;
    return ForEach(queue, folder.runs() * packs, Kernel{folder, panel});
  }
  // An element of 16 bytes is half a sector as it is, and its tiles would not fit.
  if constexpr (!Sequential<Reduction> && sizeof(typename Reduction::Value) < kPackBytes) {
    if (folder.columns.box.size == 1 || folder.slices_interleave) {
      using Kernel = FoldColumn<Reduction>;
      const int64_t batches = Kernel::BatchesOf(folder);
      return Launch(queue, BlocksFor(batches * packs, Kernel::kWarps),
                    Kernel{folder, panel, Divisor(batches)});
    }
  }
  ForEach(queue, folder.runs() * packs, FoldRows<Reduction, 1>{folder, panel});
}

template <typename Reduction>
void Fold(Queue& queue, const FoldArgs& args, const Reduction& reduction) {
  const Folder<Reduction> folder = {args, reduction};
  const int pack_shift = std::countr_zero(static_cast<unsigned>(args.columns.pack));
  for (int64_t first = 0; first < args.columns.box.size; first += args.panel >> pack_shift) {
    const int64_t packs = std::min(args.panel >> pack_shift, args.columns.box.size - first);
    FoldPanel(queue, folder, {first, Divisor(packs)});
    if constexpr (!Sequential<Reduction>) {
      const Divisor elements(packs << pack_shift);
      ForEach(queue, args.cuts.slots / 2 * elements.value(),
              MergePartials<Reduction>{folder, first, pack_shift, elements});
    }
  }
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_TRAVERSALS_H_
