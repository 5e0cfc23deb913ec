// The method gradient.terms, which serves the gradient of any fold. Threads feed the kernels lists
// of terms (see grad_worker.h).
//
// Work on groups is cut into stretches of their merge path. A segment's first block accumulates in
// the segment's own row, and each other block in a spare row. A later round joins those in the
// order of the fold, so no result depends on where the stretches end.
//
// prod and div run first in plain floats, while the processor's exception flags are watched. Only
// if a partial result leaves the range does the work start again, in the kernels' scaled numbers.
#include "runtime/cpu/reduce/grad_of_terms.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "runtime/cpu/platform/float_exceptions.h"
#include "runtime/cpu/reduce/dot.h"
#include "runtime/cpu/reduce/fold_grad.h"
#include "runtime/cpu/reduce/grad_worker.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// A matrix of the accumulator type in the workspace. The rows of each strip are adjacent.
class AccumulatorMatrix {
 public:
  AccumulatorMatrix(Arena& arena, const FoldGradStep& step, int64_t rows, int64_t lanes_per_column)
      : rows_(rows),
        column_bytes_(lanes_per_column * SizeOf(AccumulatorOf(step.grad.dtype))),
        data_(arena.Take(
            SaturatingMul(rows, SaturatingMul(SliceSize(step.grad, step.axis), column_bytes_)))) {}

  int64_t stride(const Strip& strip) const { return strip.width * column_bytes_; }
  std::byte* At(const Strip& strip, int64_t row) const {
    return data_ + strip.first_element * rows_ * column_bytes_ + row * stride(strip);
  }
  TermRows Rows(const Strip& strip, const int64_t* rows, bool scattered, int64_t first = 0) const {
    return {At(strip, first), stride(strip), rows, scattered};
  }

 private:
  int64_t rows_;
  int64_t column_bytes_;
  std::byte* data_;
};

// The terms that a stretch adds to `rows` of an AccumulatorMatrix: segments' own, or one spare row.
struct Piece {
  Range positions;
  Range rows;
  bool spare;
};

class GradJob {
 public:
  GradJob(const Threads& threads, Arena& arena, const FoldGradStep& step,
          const FoldGradKernel& kernel)
      : threads_(threads),
        step_(step),
        kernel_(&kernel),
        workers_(CountWorkers()),
        scratch_(arena.Take(workers_ * ScratchBytes())),
        states_(arena, step, IsLinear(step.op) ? 0 : RowsFor(step.groups), kernel.state_lanes),
        others_(arena, step, KeepsOthers() ? step.ids.size : 0, kernel.others_lanes),
        sums_(arena, step, Collects() ? RowsFor(step.readers) : 0, 1) {}

  // Returns false if the work has to be done again by the kernel's scaled form.
  bool Run(const Strips& layout, KernelRef<FoldGradKernel> weights_kernel,
           const GradWorker::Moves& moves) {
    layout_ = &layout;
    moves_ = &moves;
    if (kernel_->scaled != nullptr) watched_ = NeedsScaling(step_.op);
    if (!IsLinear(step_.op)) FindStates();
    if (left_range_) return false;
    // Only the slopes of div still have a partial result. Any other overflow is the right answer.
    if (step_.op != Op::kDiv) watched_ = 0;
    if (step_.grad_data.given()) Collects() ? CollectRows() : SpreadEntries();
    if (step_.grad_weights.given() && !HasPlainDots(step_)) DotEntries(weights_kernel->narrow);
    if (step_.grad_target.given()) SpreadTargets();
    return !left_range_;
  }

 private:
  static int64_t RowsFor(const Groups& groups) { return SpareRow(groups, groups.entries) + 1; }

  // That of the block which starts here. Blocks but a first one start at least kFoldBlock apart.
  static int64_t SpareRow(const Groups& groups, int64_t position) {
    return groups.segments + position / kFoldBlock;
  }

  bool Collects() const { return step_.grad_data.given() && step_.rows != nullptr; }

  bool KeepsOthers() const { return step_.op == Op::kProd && !step_.grad_target.given(); }

  int CountWorkers() const {
    const int64_t terms = step_.ids.size + step_.groups.segments + step_.readers.segments;
    const int64_t bytes = SliceSize(step_.grad, step_.axis) * SizeOf(step_.grad.dtype);
    return threads_.WorkersFor(SaturatingMul(terms, bytes + kTuning.fold.gradient_entry_cost));
  }

  int64_t ScratchBytes() const {
    Arena dry;
    GradWorker::Scratch{dry, step_};
    return dry.peak();
  }

  // ---- Rounds -----------------------------------------------------------------------------------

  // Calls f(worker, part, strips) for each part, and for ranges that cover the strips.
  template <typename F>
  void Round(int64_t parts, bool may_part_strips, F f) const {
    if (parts == 0) return;
    const int64_t strips = layout_->size();
    const int64_t wanted = workers_ > 1 && may_part_strips ? CeilDiv(Chunks(), parts) : 1;
    const int64_t ranges = std::min(strips, wanted);
    const int64_t scratch_bytes = ScratchBytes();
    ChunkQueue queue(workers_, parts * ranges);
    threads_.Run(workers_, [&](int index) {
      Arena own(scratch_ + index * scratch_bytes);
      GradWorker worker(step_, *layout_, *moves_, GradWorker::Scratch(own, step_));
      const FloatExceptions exceptions(watched_);
      queue.Drain(index, [&](int64_t chunk) {
        if (left_range_.load(std::memory_order_relaxed)) return;
        f(worker, chunk / ranges, Part(strips, ranges, chunk % ranges));
        if (exceptions.raised()) left_range_.store(true, std::memory_order_relaxed);
      });
    });
  }

  int64_t Chunks() const { return int64_t{workers_} * kTuning.parallel.chunks_per_worker; }

  // Calls f(worker, batch, strips) for batches that cover [0, count), in no order.
  template <typename F>
  void RoundOfBatches(int64_t count, bool may_part_strips, F f) const {
    const int64_t parts = std::min(count, workers_ > 1 ? Chunks() : 1);
    Round(parts, may_part_strips, [&](GradWorker& worker, int64_t part, Range strips) {
      ForEachBatch(Part(count, parts, part), [&](Range batch) { f(worker, batch, strips); });
    });
  }

  // Enough to share, and for the states of a stretch to stay in a cache once they are opened. Those
  // of narrow rows are longer, to pay for the searches that find their ends.
  int64_t StretchesOf(const Groups& groups) const {
    const int64_t length =
        std::max(2 * kFoldBlock, 8 * kFoldBlock / SliceSize(step_.grad, step_.axis));
    return std::clamp<int64_t>((groups.entries + groups.segments) / length, 1, 1024);
  }

  // A segment whose pieces could not be joined is never cut.
  MergePath PathOf(const Groups& groups) const {
    return {groups, StretchesOf(groups), kernel_->join != nullptr ? kFoldBlock : kTooLarge};
  }

  // The segments that start in a stretch.
  static Range SegmentsOf(MergePath::Cut from, MergePath::Cut to) {
    return {from.segment + (from.inside > 0), to.segment + (to.inside > 0)};
  }

  // The first of these segments that is cut into blocks, or their end.
  int64_t FirstLong(const Groups& groups, Range segments) const {
    if (kernel_->join == nullptr) return segments.end;
    return groups.offsets.Visit([&](const auto* offsets) {
      int64_t s = segments.begin;
      while (s < segments.end && offsets[s + 1] - offsets[s] <= kFoldBlock) ++s;
      return s;
    });
  }

  // Calls f(worker, piece, strips) for each piece of the groups. Returns whether any is spare.
  template <typename F>
  bool RoundOfPieces(const Groups& groups, F f) const {
    std::atomic<bool> any_spare = false;
    const MergePath path = PathOf(groups);
    Round(StretchesOf(groups), true, [&](GradWorker& worker, int64_t stretch, Range strips) {
      const MergePath::Cut from = path.CutBefore(stretch);
      const MergePath::Cut to = path.CutBefore(stretch + 1);
      const int64_t end = groups.offsets[to.segment] + to.inside;
      Range own = SegmentsOf(from, to);
      int64_t position = groups.offsets[from.segment] + from.inside;
      while (true) {
        // What is left of the segment before.
        const int64_t stop = std::min(groups.offsets[own.begin], end);
        for (; position < stop; position += kFoldBlock) {
          const int64_t row = SpareRow(groups, position);
          const Range block = {position, std::min(position + kFoldBlock, stop)};
          f(worker, Piece{block, {row, row + 1}, true}, strips);
          if (!any_spare.load(std::memory_order_relaxed)) any_spare = true;
        }
        if (own.size() == 0) return;
        const int64_t cut = FirstLong(groups, own);
        const Range rows = {own.begin, std::min(cut + 1, own.end)};
        position = groups.offsets[cut] + (cut < own.end ? kFoldBlock : 0);
        f(worker, Piece{{stop, position}, rows, false}, strips);
        own.begin = rows.end;
      }
    });
    return any_spare;
  }

  // Joins the blocks of each long segment: `at_once`, or else in the levels of the fold.
  void JoinPieces(const Groups& groups, const AccumulatorMatrix& matrix,
                  void (*join)(const PiecesArgs&), bool at_once) const {
    const auto join_blocks = [&](int64_t segment, const Strip& strip) {
      const int64_t begin = groups.offsets[segment];
      const int64_t blocks = CeilDiv(groups.offsets[segment + 1] - begin, kFoldBlock);
      const int64_t most = at_once ? blocks : kFoldBlock;
      const auto row = [&](int64_t block) {
        return matrix.At(strip, block == 0 ? segment : SpareRow(groups, begin) + block);
      };
      for (int64_t step = 1; step < blocks; step *= most) {
        for (int64_t first = 0; first + step < blocks; first += step * most) {
          const int64_t count = std::min(CeilDiv(blocks - first, step), most);
          join({row(first), row(first + step), count - 1, step, strip.width});
        }
      }
    };
    const MergePath path = PathOf(groups);
    Round(StretchesOf(groups), true, [&](GradWorker&, int64_t stretch, Range strips) {
      Range own = SegmentsOf(path.CutBefore(stretch), path.CutBefore(stretch + 1));
      for (; (own.begin = FirstLong(groups, own)) < own.end; ++own.begin) {
        ForEachStrip(strips, [&](const Strip& strip) { join_blocks(own.begin, strip); });
      }
    });
  }

  template <typename F>
  void ForEachStrip(Range strips, F f) const {
    for (int64_t index = strips.begin; index < strips.end; ++index) f((*layout_)[index]);
  }

  // The rows that a piece's terms go to, where `own` has those of the worker's batch.
  static TermRows RowsOf(const Piece& piece, const AccumulatorMatrix& matrix,
                         const GradWorker& worker, const Strip& strip, const int64_t* own,
                         bool scattered = false) {
    return piece.spare ? matrix.Rows(strip, worker.zeros(), false, piece.rows.begin)
                       : matrix.Rows(strip, own, scattered);
  }

  // ---- States -----------------------------------------------------------------------------------

  // Without groups, each of a few threads owns a range of the segments, and filters their entries.
  void FindStatesAsTermsCome() const {
    const int64_t parts = std::clamp<int64_t>(workers_ / layout_->size(), 1,
                                              kTuning.parallel.most_filters_of_scalars);
    const MergePath path(step_.groups, parts, kTooLarge);
    Round(parts, true, [&](GradWorker& worker, int64_t part, Range strips) {
      const Piece own = {
          {}, {path.CutBefore(part).segment, path.CutBefore(part + 1).segment}, false};
      if (own.rows.size() == 0) return;
      OpenStates(worker, own, strips);
      ForEachBatch({0, step_.ids.size}, [&](Range batch) {
        worker.TakeEntriesOf(own.rows, batch);
        Visit(kernel_->observe, worker, own, strips);
      });
    });
  }

  void FindStates() const {
    if (step_.groups.has_only_sizes) return FindStatesAsTermsCome();
    const bool any_long =
        RoundOfPieces(step_.groups, [&](GradWorker& worker, const Piece& piece, Range strips) {
          OpenStates(worker, piece, strips);
          ForEachBatch(piece.positions, [&](Range batch) {
            worker.TakeEntries(batch, step_.groups.order);
            Visit(kernel_->observe, worker, piece, strips);
          });
        });
    if (any_long) JoinPieces(step_.groups, states_, kernel_->join, step_.op == Op::kProd);
    if (!KeepsOthers()) return;
    RoundOfPieces(step_.groups, [&](GradWorker& worker, const Piece& piece, Range strips) {
      const int64_t end = piece.positions.end;
      ForEachBatch({0, piece.positions.size()}, [&](Range back) {
        worker.TakeEntries({end - back.end, end - back.begin}, step_.groups.order, true);
        Visit(kernel_->revisit, worker, piece, strips);
      });
    });
  }

  void OpenStates(GradWorker& worker, const Piece& piece, Range strips) const {
    if (piece.spare || !step_.include_target) {
      return ForEachStrip(strips, [&](const Strip& strip) {
        if (piece.spare || states_.stride(strip) < kLineBytes)
          return kernel_->open(states_.At(strip, piece.rows.begin), piece.rows.size(), strip.width);
        // Nothing reads the state of an empty segment, and a wide one is worth a branch to skip.
        const Integers offsets = step_.groups.offsets;
        for (int64_t s = piece.rows.begin; s < piece.rows.end; ++s) {
          if (offsets[s] < offsets[s + 1]) kernel_->open(states_.At(strip, s), 1, strip.width);
        }
      });
    }
    ForEachBatch(piece.rows, [&](Range batch) {
      worker.TakeTargets(batch);
      ForEachStrip(strips, [&](const Strip& strip) {
        FoldGradArgs args = worker.Args(strip);
        args.values = worker.Values(strip);
        args.states = states_.Rows(strip, worker.segments(), false);
        kernel_->start(args);
      });
    });
  }

  void Visit(FoldGradKernel::Terms kernel, GradWorker& worker, const Piece& piece,
             Range strips) const {
    ForEachStrip(strips, [&](const Strip& strip) {
      FoldGradArgs args = worker.Args(strip);
      args.values = worker.Values(strip);
      args.states =
          RowsOf(piece, states_, worker, strip, worker.segments(), worker.segments_scattered());
      if (KeepsOthers()) {
        args.others = others_.Rows(strip, worker.entries(), step_.groups.order != nullptr);
      }
      if (kernel == kernel_->revisit) args.grad = worker.Grad(strip);
      kernel(args);
    });
  }

  // ---- Gradients --------------------------------------------------------------------------------

  FoldGradArgs SlopeArgs(GradWorker& worker, const Strip& strip, bool with_values = false) const {
    FoldGradArgs args = worker.Args(strip);
    if (KeepsOthers()) {
      args.others = others_.Rows(strip, worker.entries(), step_.rows != nullptr);
    } else {
      args.grad = worker.Grad(strip);
    }
    if (!KeepsOthers() && !IsLinear(step_.op)) {
      args.states = states_.Rows(strip, worker.segments(), worker.segments_scattered());
      with_values |= !HasArg(step_.op);
    }
    if (with_values) args.values = worker.Values(strip);
    return args;
  }

  void SpreadEntries() const {
    RoundOfBatches(step_.ids.size, true, [&](GradWorker& worker, Range batch, Range strips) {
      worker.TakeEntries(batch, nullptr);
      ForEachStrip(strips, [&](const Strip& strip) {
        worker.Write(kernel_->spread, SlopeArgs(worker, strip), strip, GradWorker::kGradData);
        worker.ZeroDropped(strip, GradWorker::kGradData);
      });
    });
  }

  void SpreadTargets() const {
    RoundOfBatches(step_.groups.segments, true, [&](GradWorker& worker, Range batch, Range strips) {
      worker.TakeTargets(batch);
      ForEachStrip(strips, [&](const Strip& strip) {
        worker.Write(kernel_->spread, SlopeArgs(worker, strip), strip, GradWorker::kGradTarget);
      });
    });
  }

  void CollectRows() const {
    const Groups& readers = step_.readers;
    const bool any_long = RoundOfPieces(readers, [&](GradWorker& worker, const Piece& piece,
                                                     Range strips) {
      ForEachStrip(strips, [&](const Strip& strip) {
        std::memset(sums_.At(strip, piece.rows.begin), 0, piece.rows.size() * sums_.stride(strip));
      });
      ForEachBatch(piece.positions, [&](Range batch) {
        worker.TakeEntries(batch, readers.order);
        ForEachStrip(strips, [&](const Strip& strip) {
          FoldGradArgs args = SlopeArgs(worker, strip);
          args.values.scattered = false;
          args.out = RowsOf(piece, sums_, worker, strip, worker.rows());
          kernel_->collect(args);
        });
      });
    });
    if (any_long) JoinPieces(readers, sums_, kernel_->add_up, /*at_once=*/false);
    RoundOfBatches(readers.segments, true, [&](GradWorker& worker, Range batch, Range strips) {
      worker.TakeRows(batch);
      ForEachStrip(strips, [&](const Strip& strip) {
        FoldGradArgs args = worker.Args(strip);
        args.others = sums_.Rows(strip, worker.rows(), false);
        worker.Write(kernel_->narrow, args, strip, GradWorker::kGradData);
      });
    });
  }

  // The strips that share a weight follow each other, and one worker sums them all in order.
  void DotEntries(FoldGradKernel::Terms narrow) const {
    constexpr auto kOut = GradWorker::kGradWeights;
    const int64_t heads = NumHeads(step_.weights);
    const int64_t per_head = layout_->size() / heads;
    const int64_t columns = SliceSize(step_.grad, step_.axis) / heads;
    const int64_t lane = SizeOf(AccumulatorOf(step_.grad.dtype));
    RoundOfBatches(step_.ids.size, false, [&](GradWorker& worker, Range batch, Range) {
      worker.TakeEntries(batch, nullptr);
      const TermRows sums = {worker.row_sums(), (kDotSums + 1) * lane, worker.iota(), false};
      for (int64_t first = 0; first < layout_->size(); first += per_head) {
        std::memset(sums.data, 0, batch.size() * sums.stride);
        ForEachStrip({first, first + per_head}, [&](const Strip& strip) {
          FoldGradArgs args = SlopeArgs(worker, strip, /*with_values=*/true);
          args.out = sums;
          args.first_column = strip.first_element % columns;
          args.columns = columns;
          kernel_->dot(args);
        });
        const Strip strip = (*layout_)[first];
        FoldGradArgs args = worker.Args(strip);
        args.width = 1;
        args.others = {sums.data + kDotSums * lane, sums.stride, sums.rows, false};
        worker.Write(narrow, args, strip, kOut);
        worker.ZeroDropped(strip, kOut);
      }
    });
  }

  const Threads& threads_;
  const FoldGradStep& step_;
  const FoldGradKernel* const kernel_;
  const int workers_;
  std::byte* const scratch_;
  const AccumulatorMatrix states_;
  const AccumulatorMatrix others_;
  const AccumulatorMatrix sums_;  // Of grad_data, through rows.

  const Strips* layout_ = nullptr;
  const GradWorker::Moves* moves_ = nullptr;
  uint32_t watched_ = 0;  // The exceptions that end the job.
  mutable std::atomic<bool> left_range_ = false;
};

}  // namespace

void GradOfTerms(const Env& env, const FoldGradStep& step, const Strips* layout) {
  const DType dtype = step.grad.dtype;
  const auto run = [&](const FoldGradKernel& kernel) {
    const Arena::Scope scope(env.arena);
    GradJob job(env.threads, env.arena, step, kernel);
    if (env.dry()) return false;
    const DType other = step.weights.given() ? step.weights.dtype : dtype;
    return job.Run(
        *layout, env.Find<FoldGradKernel>(Op::kSum, step.weights.dtype),
        {env.Find<PackKernel>(Op::kPack, MoveType(dtype)),
         env.Find<PackKernel>(Op::kUnpack, MoveType(step.grad_data.dtype)),
         env.Find<PackKernel>(Op::kUnpack, MoveType(other)), RangeKernelOf(env, step.ids.values)});
  };
  if (!env.dry() && HasPlainDots(step)) {
    DotForWeights(env, step);
    if (!step.grad_data.given()) return;
  }
  const FoldGradKernel& kernel = env.Find<FoldGradKernel>(step.op, dtype).Use();
  if (Scales(step.op) && step.grad_target.given()) {
    run(*kernel.of_target);
  } else if (!run(kernel) && kernel.scaled != nullptr) {
    run(*kernel.scaled);
  }
}

}  // namespace skatter::internal::cpu
