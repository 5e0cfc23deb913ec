// Chooses how to scatter, and shares the work between threads. Every way gives the same bits.
//
// Sifting (see scatter_worker.h) needs no sort, but each thread reads the whole index, and one slot
// is never shared. Grouping serves where that would leave threads idle or fetch wide rows from
// memory again and again, and where the table cannot hold unfinished results. An assignment that
// overwrites most of its updates needs neither (see last_updates.h).
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "runtime/core/sizes.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "runtime/cpu/scatter/last_writer.h"
#include "runtime/cpu/scatter/owner_worker.h"
#include "runtime/cpu/scatter/slot_ranges.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// A panel's row. It is long enough to stream, and bounds the memory for carries.
constexpr int64_t kPanelBytes = 4096;

// What an entry costs beside its bytes, in bytes that could be moved meanwhile.
constexpr int64_t kFilterCost = 4;
constexpr int64_t kApplyCost = 16;
constexpr int64_t kFoldCost = 64;
constexpr int64_t kSortCost = 128;

// A larger table is taken to be in memory, and not in a cache, whenever one of its rows is needed.
constexpr int64_t kCachedBytes = 8 << 20;

// Sorted entries are worth folding in registers from this many for each slot. A row's vectors may
// overlap, and the next update of the row then waits for both to reach the cache.
constexpr int64_t kShortestRunOfScalars = 32;
constexpr int64_t kShortestRunOfRows = 4;
constexpr int64_t kShortestRunOfAssigned = 128;  // Plain stores wait for nothing.

// Clearing this many marks takes about as long as applying one entry.
constexpr int64_t kMarksPerEntry = 32;

int64_t SliceBytes(const ScatterStep& step) {
  return SliceSize(step.table, 0) * SizeOf(step.table.dtype);
}

int WorkersFor(const Threads& threads, const ScatterStep& step) {
  return threads.WorkersFor(SaturatingMul(step.slots.size, SliceBytes(step) + kApplyCost));
}

int64_t WidestPanel(const ScatterStep& step) {
  return Quotient(kPanelBytes, SizeOf(step.table.dtype));
}

Strips LayOut(const ScatterStep& step) {
  return {{{step.table}, {step.updates}}, 0, step.slots.size, WidestPanel(step)};
}

// Gives each worker a strip_group of strips and a range of slots.
struct Shares {
  Shares(const ScatterStep& step, const Strips& layout, int64_t workers)
      : ranges(step.slots.bound) {
    if (workers == 1) return;
    // A few wide strips may be far from equal, and beside their rows the filter costs little.
    const bool wide = layout.panel() * SizeOf(step.table.dtype) > kLineBytes;
    strip_groups = wide && layout.size() < 4 * workers ? 1 : std::min(layout.size(), workers);
    // Two ranges share a cache line where they meet, which must be a small part of either.
    // Scalars that stay in L2 are applied about as fast as they are filtered.
    const int64_t smallest =
        layout.panel() == 1 && !step.slots.sorted ? 256 << 10 : 128 * kLineBytes;
    const int64_t span = SaturatingMul(step.slots.bound, std::abs(layout.row_stride(kTarget)));
    const int64_t count =
        std::min({span / smallest, workers / strip_groups, SlotRanges::kMaxRanges});
    // Nor may they share a line of marks, unless a row takes far longer than its mark.
    const bool very_wide = layout.panel() * SizeOf(step.table.dtype) >= 16 * kLineBytes;
    if (count <= 1) return;
    ranges = SlotRanges(step.slots.bound, count, very_wide ? 1 : kLineBytes, step.slots.size,
                        [&](int64_t entry) { return step.slots.values[entry]; });
  }

  int64_t strip_groups = 1;
  SlotRanges ranges;
};

// Whether the index is sorted, with about this many entries or more for each slot.
bool HasRuns(const Indices& slots, int64_t shortest) {
  const Bounded values(slots);
  return slots.sorted && slots.size / shortest > values[slots.size - 1] - values[0];
}

bool GroupingIsFaster(const ScatterStep& step, const Strips& layout, const Shares& shares,
                      int workers) {
  // Through memory, each update of a narrow row would wait for the one before. And of a group, an
  // assignment moves only the last.
  const Indices& slots = step.slots;
  const int64_t shortest = layout.panel() > 1       ? kShortestRunOfRows
                           : step.op == Op::kAssign ? kShortestRunOfAssigned
                                                    : kShortestRunOfScalars;
  if (HasRuns(slots, shortest) && layout.panel() * SizeOf(step.table.dtype) < kLineBytes &&
      step.op != Op::kDiv) {
    return true;
  }
  const auto cost = [&](int64_t per_strip) { return SliceBytes(step) + per_strip * layout.size(); };
  // Sifting reads and writes a row of the table for each entry, and grouping for each slot.
  const bool cached = SaturatingMul(slots.bound, SliceBytes(step)) <= kCachedBytes;
  const int64_t row = cached || step.op == Op::kAssign ? 0 : 2 * cost(0);
  const int64_t row_in_groups = SaturatingMul(row, std::min(slots.bound, slots.size)) / slots.size;

  const int64_t filter = slots.sorted ? 0 : kFilterCost * layout.size();
  const int64_t sifting = filter + shares.ranges.Heaviest(cost(kApplyCost) + row);
  const int64_t sort = slots.sorted || step.groups != nullptr ? 0 : kSortCost;
  const int64_t grouping = sort + cost(kFoldCost) + row_in_groups;
  return SaturatingMul(grouping, shares.strip_groups) < SaturatingMul(sifting, workers);
}

// Into how many stretches LastWriter cuts the index, or 0 if another way is faster.
int LastWriterParts(const Threads& threads, const ScatterStep& step, int workers) {
  if (step.op != Op::kAssign) return 0;
  const Indices& slots = step.slots;
  const int64_t width = SliceSize(step.table, 0);
  if (width == 1 ? slots.sorted : HasRuns(slots, kShortestRunOfAssigned)) return 0;
  const int stretches = LastWriter::CountParts(threads, slots.size, slots.bound, width);
  const int64_t grouping = kFoldCost + (step.groups != nullptr ? 0 : kSortCost);
  return kApplyCost * workers < grouping * stretches ? stretches : 0;
}

// The first entry of the range that is not dropped, and has a zero in the strip.
template <typename T>
int64_t FindZero(const ScatterStep& step, const ScatterRows& updates, int64_t width,
                 Range entries) {
  for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
    const int64_t row = step.rows.data != nullptr ? step.rows[entry] : entry;
    const std::byte* values = updates.data + row * updates.stride;
    bool found = false;
    for (int64_t column = 0; column < width; ++column) {
      const int64_t offset = updates.columns ? updates.columns[column] : column * sizeof(T);
      found |= *reinterpret_cast<const T*>(values + offset) == 0;
    }
    if (found && Bounded(step.slots)[entry] != step.slots.bound) return entry;
  }
  return INT64_MAX;
}

}  // namespace

Status Executor::CheckDivisors(const ScatterStep& step) const {
  if (arena_.dry()) return {};
  const int64_t bytes = SizeOf(step.updates.dtype);
  const auto find_zero = bytes == 1   ? FindZero<uint8_t>
                         : bytes == 2 ? FindZero<uint16_t>
                         : bytes == 4 ? FindZero<uint32_t>
                                      : FindZero<uint64_t>;
  const Strips layout = LayOut(step);
  const int workers = WorkersFor(threads_, step);
  const int64_t parts = std::min<int64_t>(workers, step.slots.size);
  const int64_t strip_groups = std::min(CeilDiv(workers, parts), layout.size());
  std::atomic<int64_t> first = INT64_MAX;
  threads_.ForChunks(workers, parts * strip_groups, [&](int64_t chunk) {
    const Range entries = Part(step.slots.size, parts, chunk % parts);
    const Range strips = Part(layout.size(), strip_groups, chunk / parts);
    int64_t columns[Strips::kPackedPanel];
    for (int64_t index = strips.begin; index < strips.end; ++index) {
      const Strip strip = layout[index];
      const int64_t entry =
          find_zero(step, RowsOfStrip(layout, strip, kUpdates, columns), strip.width, entries);
      AtomicMin(first, entry);
    }
  });
  return first == INT64_MAX ? Status() : ZeroDivisor(step.updates.name, first);
}

void Executor::Scatter(const ScatterStep& step) {
  // An extremum may meet a term twice, so any update can take the target's place. For narrow rows
  // the second pass costs less than a sort. A dry run has to allow for both.
  const bool is_extremum = step.op == Op::kMin || step.op == Op::kMax;
  if (is_extremum && !step.include_self && (arena_.dry() || SliceBytes(step) < kLineBytes)) {
    for (const Op op : {Op::kAssign, step.op}) {
      Scatter({op, true, step.table, step.updates, step.slots, step.rows, step.groups});
    }
    if (!arena_.dry()) return;
  }

  const DType dtype = step.op == Op::kAssign ? MoveType(step.table.dtype) : step.table.dtype;
  const auto* kernel = step.include_self ? Find<ScatterFoldKernel>(step.op, dtype) : nullptr;
  if (kernel == nullptr || kernel->needs_groups) return ScatterInGroups(step, kernel);

  const int64_t entries = step.slots.size;
  const int64_t slice = SliceSize(step.table, 0);
  const int workers = WorkersFor(threads_, step);
  const bool is_few = entries < kFoldBlock;
  if (arena_.dry() && !is_few) ScatterInGroups(step, kernel);

  const int64_t panel = std::min(slice, WidestPanel(step));
  const int64_t max_ranges = std::min<int64_t>(workers, SlotRanges::kMaxRanges);
  Arena one_worker;
  OwnerScratch{one_worker, step, panel, max_ranges};
  const bool needs_marks = FoldsInBlocks(step);
  const bool may_mark = needs_marks || (step.op == Op::kAssign && !is_few);
  const int64_t marks_per_group =
      may_mark
          ? CeilDiv(std::min(step.slots.bound, kMarksPerEntry * entries), kLineBytes) * kLineBytes
          : 0;
  const int64_t bytes =
      workers * one_worker.peak() + std::min<int64_t>(workers, slice) * marks_per_group;
  const Arena::Scope scope(arena_);
  if (arena_.dry()) {
    arena_.Take(bytes);
    return;
  }

  const Strips layout = LayOut(step);
  if (const int stretches = is_few ? 0 : LastWriterParts(threads_, step, workers); stretches > 0) {
    return LastWriter(step, threads_, stretches, arena_)
        .Move(layout, *Find<FilterKernel>(Op::kFilter, DType::kInt32), *kernel);
  }
  const Shares shares(step, layout, workers);
  const bool can_mark = step.slots.bound <= marks_per_group;
  if (!is_few && ((needs_marks && !can_mark) || GroupingIsFaster(step, layout, shares, workers))) {
    return ScatterInGroups(step, kernel);
  }
  // A mark takes as long to find as a row of one cache line does to write.
  const bool marking = can_mark && (needs_marks || layout.panel() * SizeOf(dtype) >= kLineBytes);

  std::byte* scratch = arena_.Take(bytes);
  auto* marks = reinterpret_cast<uint8_t*>(scratch + workers * one_worker.peak());
  const DType index_type = step.slots.values.dtype();
  const OwnerKernels kernels = {
      *Find<FilterKernel>(Op::kFilter, index_type), *kernel,
      step.op == Op::kSub ? *Find<ScatterFoldKernel>(Op::kSum, dtype) : *kernel};
  threads_.Run(static_cast<int>(shares.strip_groups * shares.ranges.size()), [&](int index) {
    const int64_t strip_group = Quotient(index, shares.ranges.size());
    Arena own(scratch + index * one_worker.peak());
    OwnerWorker worker(step, kernels, layout, OwnerScratch(own, step, panel, max_ranges),
                       marking ? marks + strip_group * marks_per_group : nullptr);
    worker.Run(shares.ranges[Remainder(index, shares.ranges.size())], shares.ranges.size(),
               Part(layout.size(), shares.strip_groups, strip_group));
  });
}

void Executor::ScatterInGroups(const ScatterStep& step, const ScatterFoldKernel* kernel) {
  const Arena::Scope scope(arena_);
  const SparseGroups sparse = GroupSparsely(step.slots, step.groups);
  if (step.op == Op::kAssign || step.op == Op::kDiv) {
    return ApplyToGroups(step, sparse.groups, *kernel);
  }
  const Tensor none = {};
  Fold({.op = step.op,
        .data = step.updates,
        .axis = 0,
        .groups = sparse.groups,
        .rows = step.rows,
        .weights = none,
        .empty_value = {},
        .out = step.table,
        .arg = none,
        .mode = step.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace,
        .destinations = sparse.destinations});
}

// For the reductions that have no partials, so that a group is never cut.
void Executor::ApplyToGroups(const ScatterStep& step, const Groups& groups,
                             const ScatterFoldKernel& kernel) {
  const int workers = WorkersFor(threads_, step);
  const int64_t stretches = ChunksFor(workers);
  auto* all_slots = arena_.Take<int64_t>(groups.entries + stretches * kScatterLookahead);
  auto* all_rows = arena_.Take<int64_t>(groups.entries + stretches * kScatterLookahead);
  if (arena_.dry()) return;

  const Strips layout = LayOut(step);
  const MergePath path(groups, stretches, /*unit=*/kMaxEntries + 1);
  threads_.ForChunks(workers, stretches, [&](int64_t stretch) {
    const Range segments = {path.CutBefore(stretch).segment, path.CutBefore(stretch + 1).segment};
    const Range positions = {groups.offsets[segments.begin], groups.offsets[segments.end]};
    int64_t* slots = all_slots + positions.begin + stretch * kScatterLookahead;
    int64_t* rows = all_rows + positions.begin + stretch * kScatterLookahead;
    int64_t count = 0;
    if (step.op == Op::kAssign) {
      for (int64_t segment = segments.begin; segment < segments.end; ++segment) {
        rows[count] = groups.offsets[segment + 1] - 1;
        count += groups.offsets[segment] <= rows[count] ? 1 : 0;
      }
    } else {
      count = positions.size();
      std::iota(rows, rows + count, positions.begin);
    }
    if (groups.order != nullptr) LookUp({groups.order, false}, rows, count);
    Bounded(step.slots).LookUp(rows, count, slots);
    ApplyList(step, layout, {0, layout.size()}, kernel, {slots, rows, count});
  });
}

}  // namespace skatter::internal::cpu
