// Shares a softmax between threads, and feeds the kernels batches that fit in the cache.
//
// A chunk is a stretch of the merge path, for a range of strips. A segment of more than one unit
// takes several steps, which SoftmaxKernel lists. If a stretch ends inside it, each step is a round
// of its own.
#include "runtime/cpu/softmax/softmax.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/pack/interface.h"
#include "templates/cpu/softmax/interface.h"

namespace skatter::internal::cpu {
namespace {

// The kernels' buffers stay in L1 for a batch of short segments, and in L2 for a unit.
constexpr int64_t kBatchElements = 2048;
constexpr int64_t kUnitElements = 16384;

// Wider panels would stream better, but make units shorter, and only a segment of one unit is read
// just once.
constexpr int64_t kMaxPanel = 128;
constexpr int64_t kShortestUnit = kUnitElements / kMaxPanel;

int64_t UnitFor(int64_t panel) {
  return std::min(static_cast<int64_t>(std::bit_floor<uint64_t>(kUnitElements / panel)),
                  kSoftmaxMaxRun);
}

enum SoftmaxOperand : uint8_t { kValues, kGrad, kOut, kNumOperands };

// One worker's. Its size follows from shapes alone, and is the same for every layout.
struct Scratch {
  Scratch(Arena& arena, const SoftmaxStep& step, KernelRef<SoftmaxKernel> kernel) {
    const int64_t terms = std::min(step.groups.entries, kSoftmaxMaxRun);
    const int64_t elements = std::min(step.values.size, kUnitElements);
    const int64_t totals = std::min(elements, kBatchElements);
    static_assert(kSoftmaxLookahead <= kRunsLookahead);
    bounds = arena.Take<int32_t>(BoundsFor(terms));
    entries = arena.Take<int64_t>(terms);
    column_offsets = arena.Take<int64_t>(Strips::kPackedPanel);
    for_kernel = arena.Take(SoftmaxScratchLanes(elements, totals) * kernel.traits().lane_bytes);
    for (std::byte*& panel : packed) panel = arena.Take(elements * SizeOf(step.values.dtype));
  }

  int32_t* bounds;
  int64_t* entries;
  int64_t* column_offsets;
  std::byte* for_kernel;
  std::byte* packed[kNumOperands];
};

// What all workers share.
struct Job {
  // A segment of more than one unit has at most two for each unit of its length, so the summaries
  // of all such segments fit in this many rows, with no table of where each begins.
  static int64_t RowsBefore(int64_t position, int64_t unit) { return 2 * position / unit; }

  int64_t summary_stride() const { return kSummaryLanes * slice * kernel.traits().lane_bytes; }

  std::byte* Summary(int64_t segment, int64_t unit_index, const Strip& strip) const {
    const int64_t row = RowsBefore(step.groups.offsets[segment], unit) + unit_index;
    return summaries + row * summary_stride() +
           kSummaryLanes * strip.first_element * kernel.traits().lane_bytes;
  }

  const SoftmaxStep& step;
  KernelRef<SoftmaxKernel> kernel;
  KernelRef<IndexRangeKernel> offsets;
  KernelRef<IndexRangeKernel> order;
  KernelRef<PackKernel> pack;
  KernelRef<PackKernel> unpack;
  const Strips& layout;
  int64_t slice;
  int64_t unit;  // In terms.
  std::byte* summaries;
};

// The entries of a segment from `begin` up to `end`, counted from its first, in whole units.
struct Piece {
  int64_t segment;
  int64_t begin;
  int64_t end;
};

// Works on a range of strips.
class Worker {
 public:
  Worker(const Job& job, const Scratch& scratch, Range strips)
      : job_(job), groups_(job.step.groups), scratch_(scratch), strips_(strips) {}

  int64_t Length(int64_t segment) const {
    return groups_.offsets[segment + 1] - groups_.offsets[segment];
  }

  void RunWhole(Range segments) {
    while (segments.size() > 0) {
      const int64_t first = segments.begin;
      if (const Piece all = {first, 0, Length(first)}; all.end > job_.unit) {
        Summarize(all);
        if (Merge(first)) {
          SumAgain(all);
          MergeSums(first);
        }
        Finish(all);
        ++segments.begin;
        continue;
      }
      segments.begin += TakeBatch(segments);
      if (positions_.size() == 0) continue;
      ForEachStrip([&](const Strip& strip) { Write(strip, job_.kernel->run); });
    }
  }

  void Summarize(Piece piece) {
    ForEachUnit(piece, [&](const Strip& strip, int64_t unit_index) {
      job_.kernel->summarize(Read(strip), job_.Summary(piece.segment, unit_index, strip));
    });
  }

  // Returns whether any strip needs the next two steps.
  bool Merge(int64_t segment) {
    bool any = false;
    ForEachStrip([&](const Strip& strip) {
      job_.kernel->merge(Summaries(segment, strip));
      any |= NeedsSecondPass(segment, strip);
    });
    return any;
  }

  void SumAgain(Piece piece) {
    ForEachUnit(piece, [&](const Strip& strip, int64_t unit_index) {
      if (!NeedsSecondPass(piece.segment, strip)) return;
      job_.kernel->sum_again(Read(strip), job_.Summary(piece.segment, 0, strip),
                             job_.Summary(piece.segment, unit_index, strip));
    });
  }

  void MergeSums(int64_t segment) {
    ForEachStrip([&](const Strip& strip) {
      if (NeedsSecondPass(segment, strip)) job_.kernel->merge_sums(Summaries(segment, strip));
    });
  }

  void Finish(Piece piece) {
    ForEachUnit(piece, [&](const Strip& strip, int64_t /*unit_index*/) {
      Write(strip, [&](const SoftmaxArgs& args) {
        job_.kernel->finish(args, job_.Summary(piece.segment, 0, strip));
      });
    });
  }

  // For entries that are in no segment.
  void Fill(Range positions) {
    Scalar value;
    if (job_.step.op == Op::kLogSoftmax) value = NegativeInfinity(job_.step.values.dtype);
    for (int64_t begin = positions.begin; begin < positions.end; begin += job_.unit) {
      Select({begin, std::min(begin + job_.unit, positions.end)}, 0);
      ForEachStrip([&](const Strip& strip) {
        PackArgs fill = Packing(strip, kOut);
        fill.packed = value.bytes;
        fill.broadcast = true;
        job_.unpack->run(fill);
      });
    }
  }

 private:
  SummaryRows Summaries(int64_t segment, const Strip& strip) const {
    return {job_.Summary(segment, 0, strip), job_.summary_stride(),
            CeilDiv(Length(segment), job_.unit), strip.width};
  }

  bool NeedsSecondPass(int64_t segment, const Strip& strip) const {
    return job_.kernel->needs_second_pass(job_.Summary(segment, 0, strip), strip.width);
  }

  template <typename F>
  void ForEachStrip(F f) {
    for (int64_t index = strips_.begin; index < strips_.end; ++index) f(job_.layout[index]);
  }

  template <typename F>
  void ForEachUnit(Piece piece, F f) {
    const int64_t origin = groups_.offsets[piece.segment];
    for (int64_t begin = piece.begin; begin < piece.end; begin += job_.unit) {
      SelectOneRun({origin + begin, origin + std::min(begin + job_.unit, piece.end)});
      ForEachStrip([&](const Strip& strip) { f(strip, begin / job_.unit); });
    }
  }

  // Selects the first segment and as many more as fit in a batch. Returns how many that is.
  int64_t TakeBatch(Range segments) {
    const int64_t most_terms = std::min(kBatchElements / job_.layout.panel(), groups_.entries);
    const Runs runs = job_.offsets->take_runs({.offsets = groups_.offsets.At(segments.begin),
                                               .most_runs = std::min(segments.size(), most_terms),
                                               .most_terms = most_terms,
                                               .longest = INT32_MAX,
                                               .bounds = scratch_.bounds,
                                               .empties = nullptr});
    const int64_t begin = groups_.offsets[segments.begin];
    if (runs.count == 0) {
      SelectOneRun({begin, begin + Length(segments.begin)});
      return 1;
    }
    Select({begin, begin + runs.terms},
           runs.count > runs.terms ? RemoveEmptyRuns(runs) : runs.count);
    return runs.count;
  }

  // Returns how many are left. Each would cost the kernels more than it does here, in every strip.
  int64_t RemoveEmptyRuns(const Runs& runs) const {
    int32_t* bounds = scratch_.bounds;
    int64_t count = 0;
    for (int32_t run = 0, start = 0; start < runs.terms; ++run) {
      const int32_t end = bounds[run + 1];
      bounds[count] = start;
      count += std::exchange(start, end) != end ? 1 : 0;
    }
    EndRuns(bounds, count, runs.terms);
    return count;
  }

  void SelectOneRun(Range positions) {
    scratch_.bounds[0] = 0;
    EndRuns(scratch_.bounds, 1, positions.size());
    Select(positions, 1);
  }

  // Makes these positions the batch. Its bounds are already set.
  void Select(Range positions, int64_t runs) {
    positions_ = positions;
    runs_ = runs;
    if (groups_.order != nullptr) {
      job_.order->copy64(groups_.order + positions.begin, positions.size(), kMaxEntries,
                         scratch_.entries);
    }
  }

  // Where the batch lies in an operand.
  SoftmaxRows Rows(const Strip& strip, SoftmaxOperand operand) const {
    const int64_t stride = job_.layout.row_stride(operand);
    const bool by_position =
        operand == kOut ? job_.step.out_by_position : job_.step.inputs_by_position;
    if (groups_.order != nullptr && !by_position) {
      return {strip.origin[operand], stride, scratch_.entries};
    }
    return {strip.origin[operand] + positions_.begin * stride, stride, nullptr};
  }

  PackArgs Packing(const Strip& strip, SoftmaxOperand operand) const {
    const SoftmaxRows rows = Rows(strip, operand);
    return {.strided = rows.data,
            .rows = {positions_.size(), rows.stride, rows.indices},
            .columns = job_.layout.Columns(strip, operand, scratch_.column_offsets),
            .packed = scratch_.packed[operand]};
  }

  // The kernel's arguments, with the inputs packed where they have to be.
  SoftmaxArgs Read(const Strip& strip) const {
    const auto present = [&](SoftmaxOperand operand) -> SoftmaxRows {
      if (!job_.layout.packed(operand)) return Rows(strip, operand);
      if (operand != kOut) job_.pack->run(Packing(strip, operand));
      return {scratch_.packed[operand], strip.width * SizeOf(job_.step.values.dtype), nullptr};
    };
    return {.bounds = scratch_.bounds,
            .runs = runs_,
            .width = strip.width,
            .values = present(kValues),
            .grad = present(kGrad),
            .out = present(kOut),
            .scratch = scratch_.for_kernel};
  }

  template <typename F>
  void Write(const Strip& strip, F kernel) const {
    kernel(Read(strip));
    if (job_.layout.packed(kOut)) job_.unpack->run(Packing(strip, kOut));
  }

  const Job& job_;
  const Groups& groups_;
  const Scratch& scratch_;
  const Range strips_;
  Range positions_ = {};
  int64_t runs_ = 0;
};

// What a stretch holds: the end of a cut segment, whole ones, and the start or the middle of
// another.
struct Stretch {
  Stretch(const Groups& groups, MergePath::Cut from, MergePath::Cut to) {
    whole = {from.segment, to.segment};
    if (from.segment < to.segment && from.inside > 0) {
      const int64_t length = groups.offsets[from.segment + 1] - groups.offsets[from.segment];
      ending = {whole.begin++, from.inside, length};
    }
    if (to.inside > 0) {
      unfinished = {to.segment, from.segment == to.segment ? from.inside : 0, to.inside};
    }
  }

  Piece ending = {};
  Range whole;
  Piece unfinished = {};
};

}  // namespace

void Softmax(const Env& env, const SoftmaxStep& step) {
  const Groups& groups = step.groups;
  const DType dtype = step.values.dtype;
  KernelRef<SoftmaxKernel> kernel = env.Find<SoftmaxKernel>(step.op, dtype);
  const int64_t slice = SliceSize(step.values, step.axis);
  int workers =
      env.threads.WorkersFor(step.values.size * kTuning.softmax.element_cost +
                             (groups.entries + groups.segments) * kTuning.softmax.entry_cost);

  const Arena::Scope scope(env.arena);
  Arena one_worker;
  Scratch{one_worker, step, kernel};
  std::byte* scratch = env.arena.Take(workers * one_worker.peak());
  const int64_t summary_rows = Job::RowsBefore(groups.entries, kShortestUnit);
  std::byte* summaries =
      env.arena.Take(summary_rows * kSummaryLanes * slice * kernel.traits().lane_bytes);
  if (env.dry()) return;
  if (groups.order != nullptr && step.values.size < kTuning.softmax.fewest_shuffled_to_share)
    workers = 1;

  const Strips layout({{step.values}, {step.grad}, {step.out}}, step.axis, groups.entries,
                      kMaxPanel);
  const Job job = {.step = step,
                   .kernel = kernel,
                   .offsets = RangeKernelOf(env, groups.offsets),
                   .order = RangeKernelOf(env, {groups.order, false}),
                   .pack = env.Find<PackKernel>(Op::kPack, MoveType(dtype)),
                   .unpack = env.Find<PackKernel>(Op::kUnpack, MoveType(dtype)),
                   .layout = layout,
                   .slice = slice,
                   .unit = UnitFor(layout.panel()),
                   .summaries = summaries};

  // Strips may share cache lines, so they part only where the path is too short to.
  const int64_t chunks = ChunksFor(workers);
  const bool one_by_one = groups.order != nullptr && layout.LieApart(groups.entries);
  const int64_t stretches = std::min(one_by_one ? CeilDiv(chunks, layout.size()) : chunks,
                                     CeilDiv(groups.entries + groups.segments, job.unit));
  const int64_t strip_chunks =
      one_by_one ? layout.size() : std::min(CeilDiv(chunks, stretches), layout.size());
  const MergePath path(groups, stretches, job.unit);
  const auto round = [&](auto do_chunk) {
    ChunkQueue queue(workers, stretches * strip_chunks);
    env.threads.Run(workers, [&](int index) {
      Arena own(scratch + index * one_worker.peak());
      const Scratch own_scratch(own, step, kernel);
      queue.Drain(index, [&](int64_t chunk) {
        Worker worker(job, own_scratch, Part(layout.size(), strip_chunks, chunk % strip_chunks));
        const int64_t i = chunk / strip_chunks;
        do_chunk(worker, Stretch(groups, path.CutBefore(i), path.CutBefore(i + 1)), i);
      });
    });
  };

  std::atomic<bool> any_cut = false;
  round([&](Worker& worker, const Stretch& stretch, int64_t i) {
    worker.Fill(Part(groups.offsets[0], stretches, i));
    worker.Fill(Part({groups.offsets[groups.segments], groups.entries}, stretches, i));
    worker.Summarize(stretch.ending);
    worker.RunWhole(stretch.whole);
    worker.Summarize(stretch.unfinished);
    if (stretch.ending.end > 0) any_cut.store(true, std::memory_order_relaxed);
  });
  if (!any_cut) return;
  std::atomic<bool> any_second_pass = false;
  round([&](Worker& worker, const Stretch& stretch, int64_t /*i*/) {
    if (stretch.ending.end > 0 && worker.Merge(stretch.ending.segment)) {
      any_second_pass.store(true, std::memory_order_relaxed);
    }
  });
  if (any_second_pass) {
    round([](Worker& worker, const Stretch& stretch, int64_t /*i*/) {
      worker.SumAgain(stretch.ending);
      worker.SumAgain(stretch.unfinished);
    });
    round([](Worker& worker, const Stretch& stretch, int64_t /*i*/) {
      if (stretch.ending.end > 0) worker.MergeSums(stretch.ending.segment);
    });
  }
  round([](Worker& worker, const Stretch& stretch, int64_t /*i*/) {
    worker.Finish(stretch.ending);
    worker.Finish(stretch.unfinished);
  });
}

}  // namespace skatter::internal::cpu
