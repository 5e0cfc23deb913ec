// The method fold.batches, which serves any fold, and which fold.heads and fold.pipeline build on.
// Threads share the merge path, and each feeds the kernels batches of runs (see fold_worker.h).
//
// A chunk is a stretch of the merge path, for a range of strips. Where a stretch ends inside a
// segment, it ends between two units of the fold, and a second round merges the units' partials. No
// result depends on where the cuts fall.
#include "runtime/cpu/reduce/fold.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/core/gradient_steps.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "runtime/cpu/reduce/choice.h"
#include "runtime/cpu/reduce/fold_worker.h"
#include "runtime/cpu/reduce/heads.h"
#include "runtime/cpu/reduce/pipeline.h"
#include "runtime/cpu/reduce/serial.h"

namespace skatter::internal::cpu {
namespace {

// A panel's row of partials. It is long enough to stream, and bounds the memory for partials.
constexpr int64_t kPanelBytes = 4096;

// The most units whose partials are kept, for each worker. Units grow 256-fold to stay under it, so
// this leaves each worker at least four.
constexpr int64_t kUnitsPerWorker = 4 * kFoldBlock;

// How many threads and chunks, from shapes alone.
struct Budget {
  Budget(const Threads& threads, const FoldStep& step, int64_t max_panel) {
    const int64_t entries = step.groups.entries;
    const int64_t slice = SliceSize(step.data, step.axis);
    const int64_t bytes = SaturatingMul(entries + step.groups.segments,
                                        slice * SizeOf(step.data.dtype) + kTuning.fold.entry_cost);
    workers = threads.WorkersFor(bytes);
    // The last chunk keeps the other workers idle, so a long job is cut finer.
    const int64_t paid_for = Quotient(bytes / kTuning.fold.least_chunk_bytes, workers);
    const int64_t fewest =
        workers * std::clamp<int64_t>(paid_for, 1, kTuning.parallel.chunks_per_worker);
    chunks = workers == 1 ? 1 : std::clamp(bytes / kTuning.fold.chunk_bytes, fewest, 8 * fewest);

    // Wide slices are shared by their panels first, so their wide partials can be fewer.
    panel_chunks = std::clamp<int64_t>(Quotient(slice, max_panel), 1, chunks);
    const int64_t most_units = Quotient(kUnitsPerWorker * workers, panel_chunks);
    while (Quotient(entries, unit) > most_units) unit *= kFoldBlock;

    // A bound on rows x slice that never shrinks as a shape grows, whatever `unit` does.
    if (workers > 1 && entries > kFoldBlock) {
      shared_elements =
          std::min(SaturatingMul(entries / kFoldBlock + chunks + 1, slice),
                   (kUnitsPerWorker * workers + 3 * chunks) * std::min(slice, 2 * max_panel));
    }
  }

  int workers;
  int64_t chunks;
  int64_t panel_chunks;
  int64_t unit = kFoldBlock;
  int64_t shared_elements = 0;
};

class FoldJob {
 public:
  FoldJob(const FoldStep& step, const Budget& budget, const Strips& layout, const Partials& shared)
      : groups_(step.groups),
        self_terms_(step.self_terms()),
        unit_(budget.unit),
        strips_(layout.size()),
        strip_chunks_(IsScattered(step) && layout.LieApart(step.data.extents[step.axis])
                          ? strips_
                          : ChooseStripChunks(budget)),
        stretches_(CeilDiv(budget.chunks, strip_chunks_)),
        path_(groups_, stretches_, unit_),
        shared_(shared) {}

  int64_t chunks() const { return stretches_ * strip_chunks_; }

  // The first round. Returns whether the chunk left a segment unfinished.
  bool Fold(FoldWorker& worker, int64_t chunk) const {
    const Range strips = StripsOf(chunk);
    MergePath::Cut from = path_.CutBefore(StretchOf(chunk));
    const MergePath::Cut to = path_.CutBefore(StretchOf(chunk) + 1);
    const auto share = [&](MergePath::Cut cut, int64_t end) {
      worker.FoldShare(cut.segment, {PositionOf(cut), end}, unit_, strips, shared_,
                       path_.FirstRow(cut.segment) + cut.inside / unit_);
    };
    if (from.segment < to.segment) {
      if (from.inside > 0) share(from, groups_.offsets[from.segment + 1]);
      worker.FoldSegments({from.segment + (from.inside > 0 ? 1 : 0), to.segment}, strips);
      from = {to.segment, 0};
    }
    if (from.inside < to.inside) share(from, PositionOf(to));
    return to.inside > 0;
  }

  // The second round. A cut segment falls to the chunk that holds its end.
  void Finish(FoldWorker& worker, int64_t chunk) const {
    const MergePath::Cut from = path_.CutBefore(StretchOf(chunk));
    if (from.inside == 0 || path_.CutBefore(StretchOf(chunk) + 1).segment == from.segment) return;
    worker.FinishShared(from.segment, unit_, StripsOf(chunk), shared_,
                        path_.FirstRow(from.segment));
  }

 private:
  static bool IsScattered(const FoldStep& step) {
    return step.groups.order != nullptr || step.rows.data != nullptr;
  }

  int64_t PositionOf(MergePath::Cut cut) const {
    return groups_.offsets[cut.segment] - self_terms_ + cut.inside;
  }

  // Narrow strips share cache lines and batches, so they part only where the path is too short to.
  int64_t ChooseStripChunks(const Budget& budget) const {
    const int64_t batches = CeilDiv(groups_.entries + groups_.segments, FoldScratch::kBatchTerms);
    return std::min(strips_, std::max(budget.panel_chunks, CeilDiv(budget.chunks, batches)));
  }

  int64_t StretchOf(int64_t chunk) const { return Quotient(chunk, strip_chunks_); }

  Range StripsOf(int64_t chunk) const {
    return Part(strips_, strip_chunks_, Remainder(chunk, strip_chunks_));
  }

  const Groups& groups_;
  int64_t self_terms_;
  int64_t unit_;
  int64_t strips_;
  int64_t strip_chunks_;
  int64_t stretches_;
  MergePath path_;
  Partials shared_;
};

// Whether to fill all of the result at once, and then fold only the groups that have entries. The
// kernel for real scalars passes over empty ones as quickly, and args go only to consecutive
// slices.
bool IsMostlyEmpty(const FoldStep& step) {
  const bool is_wide = SliceSize(step.out, step.axis) * SizeOf(step.out.dtype) >= kLineBytes;
  const int64_t most = is_wide ? kTuning.fold.most_visited_wide_segments_per_entry
                               : kTuning.fold.most_visited_segments_per_entry;
  return step.mode == FoldStep::Mode::kSegments && !HasArg(step.op) &&
         step.groups.segments > most * step.groups.entries &&
         (step.out.size > step.groups.segments || IsComplex(step.out.dtype));
}

void FoldGroups(const Env& env, const FoldStep& step) {
  const DType dtype = step.data.dtype;
  const auto kernel = env.Find<FoldKernel>(step.op, dtype);
  const int64_t slice = SliceSize(step.data, step.axis);
  FoldFacts facts = {.entries = step.groups.entries,
                     .segments = step.groups.segments,
                     .row_bytes = slice * SizeOf(dtype),
                     .is_one_plain_batch = !env.dry() && IsOnePlainBatch(step),
                     .suits_heads = SuitsHeads(step.op, step.data, step.weights, step.out)};
  // The last fact needs the layout, which a serial fold is there to spare.
  if (Pick(ChooseFold(facts)) == Method::kFoldSerial) {
    env.Note(Method::kFoldSerial);
    return FoldSerially(env, step, kernel);
  }
  if (env.dry()) env.arena.Reserve(SerialFoldWorkspace(step));

  const int64_t max_panel = Quotient(kPanelBytes, kernel.traits().partial_bytes);
  const Budget budget(env.threads, step, max_panel);
  const Arena::Scope scope(env.arena);
  Arena one_worker;
  FoldScratch{one_worker, step, kernel.traits(), max_panel};
  std::byte* scratch = env.arena.Take(budget.workers * one_worker.peak());
  const Partials shared(env.arena, budget.shared_elements, slice, kernel.traits().partial_bytes,
                        HasArg(step.op));
  if (env.dry()) return;

  static_assert(kMaxHeadsWidth * sizeof(double) <= kPanelBytes, "heads are one strip");
  const bool by_heads = Pick(ChooseFold(facts)) == Method::kFoldHeads;
  const Strips layout({{step.data},
                       {step.out},
                       {step.arg},
                       {by_heads ? kNoTensor : step.weights, /*per_row=*/true}},
                      step.axis, step.groups.entries, max_panel);
  const auto blocks = env.Find<FoldBlocksKernel>(step.op, dtype);
  facts.suits_pipeline = blocks && SuitsPipeline(step, layout);
  const bool by_pipeline = env.Decide(ChooseFold(facts)) == Method::kFoldPipeline;
  const FoldKernels kernels = {
      .fold = kernel,
      .blocks = by_pipeline ? blocks : KernelRef<FoldBlocksKernel>(),
      .heads = by_heads ? env.Find<HeadsKernel>(Op::kSum, dtype) : KernelRef<HeadsKernel>(),
      .offsets = RangeKernelOf(env, step.groups.offsets),
      .index = RangeKernelOf(
          env, step.groups.order != nullptr ? Integers{step.groups.order, false} : step.rows),
      .pack = env.Find<PackKernel>(Op::kPack, MoveType(dtype)),
      .unpack = env.Find<PackKernel>(Op::kUnpack, MoveType(step.out_dtype())),
      .pack_weights = env.Find<PackKernel>(Op::kPack, MoveType(step.weights.dtype)),
      .unpack_args = env.Find<PackKernel>(Op::kUnpack, MoveType(DType::kInt64)),
  };
  const FoldJob job(step, budget, layout, shared);
  const auto round = [&](auto do_chunk) {
    ChunkQueue queue(budget.workers, job.chunks());
    env.threads.Run(budget.workers, [&](int index) {
      Arena own(scratch + index * one_worker.peak());
      FoldWorker worker(step, kernels, layout, FoldScratch(own, step, kernel.traits(), max_panel));
      queue.Drain(index, [&](int64_t chunk) { do_chunk(worker, chunk); });
    });
  };

  std::atomic<bool> unfinished = false;
  round([&](FoldWorker& worker, int64_t chunk) {
    if (job.Fold(worker, chunk)) unfinished.store(true, std::memory_order_relaxed);
  });
  if (unfinished) round([&](FoldWorker& worker, int64_t chunk) { job.Finish(worker, chunk); });
}

}  // namespace

void Fold(const Env& env, const FoldStep& step) {
  if (env.dry() || !IsMostlyEmpty(step)) return FoldGroups(env, step);
  Fill(env, step.empty_value.bytes, step.out);
  FoldStep rest = step;
  rest.mode = FoldStep::Mode::kReplace;
  FoldGroups(env, rest);
}

}  // namespace skatter::internal::cpu
