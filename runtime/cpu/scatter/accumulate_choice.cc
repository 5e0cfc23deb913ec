// Decides whether to tally, and how threads share the work.
//
// Scalars and narrow rows are folded in less time than it takes to sort them, or even to write
// their slots to memory. So a tally does neither. Threads share its jobs, and if those are too few,
// also the slots of each. Where the order of the updates does not matter, they may share those
// instead (see tally_copies.h). Where the table is too large for the near caches, or many threads
// would be idle, the updates are first dealt into buckets (see tally_rounds.h).
#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>

#include "runtime/core/sizes.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/platform/caches.h"
#include "runtime/cpu/scatter/accumulate.h"
#include "runtime/cpu/scatter/accumulate_shape.h"
#include "runtime/cpu/scatter/accumulate_worker.h"
#include "runtime/cpu/scatter/last_writer.h"
#include "runtime/cpu/scatter/privatize.h"
#include "runtime/cpu/scatter/radix_partition.h"
#include "runtime/cpu/scatter/slot_ranges.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// What an update costs, in bytes that could be moved meanwhile.
constexpr int kFilterCost = 3;
constexpr int kMergeCost = 4;  // Of a slot of a copy.
constexpr int kAccumulateCost = 12;
constexpr int kPartitionCost = 40;
constexpr int kFoldCost = 48;
constexpr int kMissCost = 64;  // More, for a read at random from further away.
constexpr int kSortCost = 128;

// With fewer entries, setting up is much of the time, and sampling them would be too.
constexpr int64_t kManyEntries = 32 << 10;

constexpr int64_t kProbes = 16;

constexpr int64_t kL1Bytes = 32 << 10;

// Of an entry of the first job. It is not yet checked.
int64_t FirstCoordinate(const AccumulateStep& step, const AccumulateShape& shape, int64_t entry) {
  const Tensor& index = *step.slots.index;
  const int64_t value =
      Integers{index.data + entry * shape.entries().index, index.dtype == DType::kInt64}[0];
  return value < 0 && step.slots.policy.wrap_negative ? value + step.slots.extents[0] : value;
}

// Scalars that stay in L1 and fill no block are folded about as fast as they are filtered. On
// others, ranges gain a third, which in a short job is less than waiting for the slowest thread
// costs.
bool OneThreadWillDo(int64_t entries, int64_t slots) {
  if (entries < 4 * kManyEntries) return slots * 4 <= kL2Bytes / 4;
  return slots * 8 <= kL1Bytes && entries < kFoldBlock / 2 * slots;
}

SlotRanges CutSlots(const AccumulateStep& step, const AccumulateShape& shape, int workers) {
  const int64_t extent = step.slots.extents[0];
  const int64_t entries = shape.entries().extent;
  const bool is_small = step.table.size == shape.slots() && OneThreadWillDo(entries, shape.slots());
  if (shape.jobs() * 2 > workers || shape[0].batches > 1 || is_small || entries < kManyEntries) {
    return SlotRanges(extent);
  }
  const int64_t ranges = std::min(workers / shape.jobs(), SlotRanges::kMaxRanges);
  return {extent, ranges, 1, entries,
          [&](int64_t entry) { return FirstCoordinate(step, shape, entry); }};
}

bool LooksSorted(const AccumulateStep& step, const AccumulateShape& shape) {
  const int64_t stride = (shape.entries().extent - 1) / kProbes;
  return std::ranges::is_sorted(std::views::iota(int64_t{0}, kProbes + 1), {}, [&](int64_t probe) {
    return FirstCoordinate(step, shape, probe * stride);
  });
}

// Whether most entries are within 1/64 of the table from the one before.
bool LooksLocal(const AccumulateStep& step, const AccumulateShape& shape) {
  const int64_t stride = (shape.entries().extent - 1) / kProbes;
  const auto is_near = [&](int64_t probe) {
    const uint64_t before = FirstCoordinate(step, shape, probe * stride);
    const uint64_t after = FirstCoordinate(step, shape, probe * stride + 1);
    return std::min(after - before, before - after) < step.slots.extents[0] / uint64_t{64};
  };
  return std::ranges::count_if(std::views::iota(int64_t{0}, kProbes), is_near) > kProbes * 3 / 4;
}

bool GroupsAreCheap(const Accumulation& plan) {
  const AccumulateStep& step = plan.step;
  const AccumulateShape& shape = plan.shape;
  const int64_t entries = shape.entries().extent;
  // Groups of fewer scalars take longer than a tally, above all where each starts from the target.
  const int64_t shortest = step.mode == FoldStep::Mode::kSegments ? 2 : 16;
  const bool are_long = entries >= shortest * shape.slots();
  // Sorted entries are groups as they are, which threads share however long they are. They also
  // need no filter to be filtered.
  if (shape.jobs() == 1 && shape.has_rows() && LooksSorted(step, shape)) {
    return are_long || shape.columns().extent > 1 || plan.could_use_table;
  }
  // One sort serves all the batches that share an index, and short ones are then folded from L1.
  return shape.shares_index() && shape.all_batches() >= kSortCost / kAccumulateCost &&
         (are_long || (plan.could_use_table && shape.slots() <= entries)) &&
         entries * SizeOf(step.updates.dtype) <= kL1Bytes / 2;
}

// How many threads could each have a copy of the accumulators, and enough updates to pay for it.
int CountCopies(const Accumulation& plan, int workers) {
  const int64_t entries = plan.shape.entries().extent;
  if (plan.kernel.merge == nullptr || entries < kManyEntries || !plan.HasOneDenseTable()) return 0;
  return static_cast<int>(std::min<int64_t>(workers, entries / plan.shape.slots()));
}

// Of each way, the time of an update, times the workers.
struct Costs {
  Costs(const Accumulation& plan, const SlotRanges& ranges, int copies, int64_t workers) {
    const AccumulateShape& shape = plan.shape;
    const int64_t width = shape[0].columns;
    const int64_t entries = shape.entries().extent;
    const auto miss = [&](int64_t bytes) {
      return bytes > NearBytes() && entries > kProbes && !LooksLocal(plan.step, shape) ? kMissCost
                                                                                       : 0;
    };
    const int64_t slot_bytes = width * plan.kernel.accumulator_bytes;
    const int64_t range_bytes = shape.slots() / ranges.size() * slot_bytes;
    copying = copies < 2 ? kTooLarge
                         : (kAccumulateCost + miss(shape.slots() * slot_bytes) +
                            kMergeCost * copies * shape.slots() / entries) *
                               workers / copies;
    direct =
        kFilterCost * workers + ranges.Heaviest((kAccumulateCost + miss(range_bytes)) * workers);
    // Only a hot slot keeps ranges from being equal, and it would hold up its bucket too.
    const int64_t hot =
        ranges.Heaviest(kAccumulateCost * workers) - kAccumulateCost * workers / ranges.size();
    dealing = entries < kManyEntries ? kTooLarge : kPartitionCost + kAccumulateCost + hot;
    grouping = (kFoldCost + miss(entries * width * SizeOf(plan.step.updates.dtype)) +
                (plan.step.slots.planned != nullptr ? 0 : kSortCost)) *
               std::min(shape.jobs(), workers);
  }

  int64_t direct;
  int64_t copying;
  int64_t dealing;
  int64_t grouping;
};

bool NeedsCounts(const AccumulateStep& step, const AccumulateShape& shape, bool could_use_table) {
  if (IsRealFloat(step.table.dtype)) {
    const bool rounds = RoundsInBlocks(step.op, step.table.dtype);
    return !could_use_table || (rounds && shape.entries().extent >= kFoldBlock);
  }
  // An integer sum of nothing is the usual empty value as it is.
  const bool empties_are_neutral =
      step.mode == FoldStep::Mode::kSegments && step.op == Op::kSum &&
      std::ranges::count(step.empty_value.bytes, std::byte{0}) == sizeof(Scalar);
  return !could_use_table && !empties_are_neutral;
}

// Pairs take two more passes over the slots, and more room in the caches.
bool PairsAreFaster(const Accumulation& plan) {
  constexpr int64_t kFewestPerSlot = 4;
  const AccumulateShape& shape = plan.shape;
  if (!plan.kernel.pairs || !plan.needs_counts || (shape.has_rows() && shape[0].columns > 1))
    return false;
  const int64_t slots =
      shape.slots() / plan.step.slots.extents[0] * plan.longest_range * shape[0].columns;
  return shape.entries().extent >= kFewestPerSlot * shape.slots() &&
         slots * 2 * plan.kernel.accumulator_bytes <= kL2Bytes;
}

// Where the table itself could hold the accumulators, scatter.cc needs no sort either.
bool OwnerComputesIsFaster(const Accumulation& plan, const SlotRanges& ranges) {
  const AccumulateShape& shape = plan.shape;
  if (!plan.could_use_table) return false;
  // It has the same loop for scalars, with less to set up, and counts a shared index only once.
  if (shape.entries().extent < kManyEntries && shape.shares_index() &&
      shape.columns().extent == 1 && !(plan.pairs && shape.all_batches() == 1)) {
    return true;
  }
  // It works out the slots on all threads, and once rather than for each range.
  if ((ranges.size() > 1 || shape.jobs() == 1) && shape.has_rows() && !plan.index_has_slots) {
    return true;
  }
  // It copies no tile.
  return shape[0].columns < shape.columns().extent && shape.slots() > 2 * shape.entries().extent;
}

// Whether scatter.cc would move only each slot's last update, and keep enough threads busy.
bool LastWriterIsFaster(const AccumulateStep& step, const AccumulateShape& shape,
                        const Threads& threads, int workers) {
  if (step.op != Op::kAssign || !shape.shares_index()) return false;
  const int stretches = LastWriter::CountParts(threads, shape.entries().extent, shape.slots(),
                                               step.table.size / shape.slots());
  return kAccumulateCost * workers < (kPartitionCost + kAccumulateCost) * stretches;
}

// Returns nothing, with nothing done, if the arena has no room for that way to tally.
template <typename Way>
std::optional<Status> RunIfItFits(const Executor& executor, const Accumulation& plan,
                                  const Threads& threads, int workers, Arena& arena) {
  Arena dry;
  Way{plan, threads, workers, dry};
  if (dry.peak() > arena.room()) return std::nullopt;
  const Arena::Scope scope(arena);
  return Way(plan, threads, workers, arena).Run(executor);
}

}  // namespace

std::optional<Status> Executor::Accumulate(const AccumulateStep& step) {
  const DType dtype = step.op == Op::kAssign ? MoveType(step.table.dtype) : step.table.dtype;
  const auto* kernel = Find<AccumulateKernel>(step.op, dtype);
  if (kernel == nullptr) return std::nullopt;
  const int workers = threads_.WorkersFor(SaturatingMul(step.updates.size, kAccumulateCost));
  AccumulateShape shape;
  if (!shape.Read(step, kernel->accumulator_bytes, workers)) return std::nullopt;
  const SlotRanges ranges = CutSlots(step, shape, workers);
  const LinearIndex& slots = step.slots;
  const bool could_use_table = step.mode == FoldStep::Mode::kIncludeSelf && step.op != Op::kMean &&
                               kernel->accumulator_bytes == SizeOf(dtype);
  Accumulation plan = {.step = step,
                       .shape = shape,
                       .kernel = *kernel,
                       .index_range = *Find<IndexRangeKernel>(Op::kMinMax, slots.index->dtype),
                       .narrow_filter = *Find<FilterKernel>(Op::kFilter, DType::kInt32),
                       .wide_filter = *Find<FilterKernel>(Op::kFilter, DType::kInt64),
                       .isa = isa_,
                       .needs_counts = NeedsCounts(step, shape, could_use_table),
                       .could_use_table = could_use_table,
                       .index_has_slots = shape.has_rows() && shape[0].batches == 1 &&
                                          slots.coordinates == 1 &&
                                          shape.entries().index == SizeOf(slots.index->dtype) &&
                                          (slots.planned != nullptr || !slots.policy.may_rewrite()),
                       .by_columns = shape.has_plain_columns() && ranges.size() == 1
                                         ? Find<AccumulateColumnsKernel>(step.op, dtype)
                                         : nullptr};
  if (GroupsAreCheap(plan)) return std::nullopt;
  if (LastWriterIsFaster(step, shape, threads_, workers)) return std::nullopt;
  const int copies = CountCopies(plan, workers);
  const Costs costs(plan, ranges, copies, workers);
  if (costs.copying < std::min({costs.direct, costs.dealing, costs.grouping})) {
    if (auto status = RunIfItFits<Privatization>(*this, plan, threads_, copies, arena_))
      return status;
  }
  if (costs.dealing < std::min(costs.direct, costs.grouping) && plan.HasOneDenseTable()) {
    if (auto status = RunIfItFits<RadixPartitioning>(*this, plan, threads_, workers, arena_))
      return status;
  }
  for (int64_t i = 0; i < ranges.size(); ++i) {
    plan.longest_range = std::max(plan.longest_range, ranges[i].size());
  }
  plan.pairs = PairsAreFaster(plan);
  if (OwnerComputesIsFaster(plan, ranges) || costs.grouping < costs.direct) return std::nullopt;
  return RunAccumulateJobs(*this, threads_, arena_, plan, ranges, workers);
}

}  // namespace skatter::internal::cpu
