#include "runtime/cpu/scatter/owner_computes.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/core/sizes.h"
#include "runtime/cpu/scatter/block_bound.h"
#include "runtime/cpu/scatter/owner_worker.h"
#include "runtime/cpu/scatter/slices.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// A mark is a byte for each slot: it counts the slot's terms, or under assign tells that the slot
// is written. A table with far more slots than entries has none.
int64_t MarksPerGroup(const ScatterStep& step) {
  const bool assigns_many = step.op == Op::kAssign && step.slots.size >= kFoldBlock;
  if (!FoldsInBlocks(step) && !assigns_many) return 0;
  const int64_t most = kTuning.owner_computes.marks_per_entry * step.slots.size;
  return CeilDiv(std::min(step.slots.bound, most), kLineBytes) * kLineBytes;
}

// Where slots abound, a bound on their counts takes less time than marks that miss the cache.
bool MayCarry(const Env& env, const ScatterStep& step) {
  const Indices& slots = step.slots;
  if (!FoldsInBlocks(step)) return false;
  if (slots.values.data == nullptr ||
      slots.bound <= kTuning.owner_computes.most_counted_slots_per_entry * slots.size) {
    return true;
  }
  const Arena::Scope scope(env.arena);  // The marks, which are far more, have this room.
  const int64_t count = CountersFor(slots.size);
  return MayFillABlock(env.threads, slots, env.arena.Take<uint32_t>(count), count);
}

OwnerScratch TakeScratch(Arena& arena, const ScatterStep& step, int workers) {
  return {arena, step, std::min(SliceSize(step.table, 0), WidestPanel(step)),
          std::min<int64_t>(workers, SlotRanges::kMaxRanges)};
}

int64_t ScratchBytes(const ScatterStep& step, int workers) {
  Arena dry;
  TakeScratch(dry, step, workers);
  return dry.peak();
}

}  // namespace

bool OwnerComputes::Applies(const Env& env, const ScatterStep& step) {
  const auto kernel = ScatterKernelFor(env, step.op, step.table.dtype);
  return step.include_self && kernel && !kernel.traits().needs_groups;
}

int64_t OwnerComputes::Workspace(const Threads& threads, const ScatterStep& step) {
  const int workers = WorkersFor(threads, step);
  return workers * ScratchBytes(step, workers) +
         std::min<int64_t>(workers, SliceSize(step.table, 0)) * MarksPerGroup(step);
}

OwnerComputes::OwnerComputes(const Env& env, const ScatterStep& step, const Strips& layout)
    : step_(step),
      layout_(layout),
      workers_(WorkersFor(env.threads, step)),
      ranges_(step.slots.bound),
      may_carry_(MayCarry(env, step)) {
  if (workers_ == 1) return;
  // A few wide strips may be far from equal, and beside their rows the filter costs little.
  const bool is_wide = layout.panel() * SizeOf(step.table.dtype) > kLineBytes;
  strip_groups_ =
      is_wide && layout.size() < 4 * workers_ ? 1 : std::min<int64_t>(layout.size(), workers_);
  const bool filters_scalars = layout.panel() == 1 && !step.slots.sorted;
  if (filters_scalars && step.slots.size < kTuning.owner_computes.fewest_scalars_to_share) return;
  const int64_t smallest = filters_scalars ? kTuning.owner_computes.smallest_range_of_scalars_bytes
                                           : kTuning.owner_computes.smallest_range_bytes;
  const int64_t span = SaturatingMul(step.slots.bound, std::abs(layout.row_stride(kTarget)));
  const int64_t most =
      filters_scalars ? kTuning.parallel.most_filters_of_scalars : SlotRanges::kMaxRanges;
  num_ranges_ = std::clamp<int64_t>(span / smallest, 1, std::min(workers_ / strip_groups_, most));
  if (step.slots.values.data != nullptr) CutSlots();
}

bool OwnerComputes::CanCount() const {
  return !may_carry_ || step_.slots.bound <= MarksPerGroup(step_);
}

SlotSharing OwnerComputes::sharing() const {
  return ranges_.size() == num_ranges_ ? ranges_.sharing()
                                       : SlotSharing{num_ranges_, SlotSharing::kAll / num_ranges_};
}

void OwnerComputes::CutSlots() {
  if (ranges_.size() == num_ranges_) return;
  const Indices& slots = step_.slots;
  // Ranges may not share a cache line of marks, unless a row takes far longer than its mark.
  const bool is_very_wide = layout_.panel() * SizeOf(step_.table.dtype) >= 16 * kLineBytes;
  ranges_ = SlotRanges(slots.bound, num_ranges_, is_very_wide ? 1 : kLineBytes, slots.size,
                       [&](int64_t entry) { return slots.values[entry]; });
}

void OwnerComputes::Run(const Env& env) {
  CutSlots();
  const DType dtype = step_.table.dtype;
  const int64_t scratch_bytes = ScratchBytes(step_, workers_);
  const int64_t marks_per_group = MarksPerGroup(step_);
  const Arena::Scope scope(env.arena);
  std::byte* scratch = env.arena.Take(workers_ * scratch_bytes);
  auto* marks = env.arena.Take<uint8_t>(strip_groups_ * marks_per_group);
  // A mark takes as long to find as a row of one cache line does to write.
  const bool marking =
      step_.slots.bound <= marks_per_group &&
      (may_carry_ || (step_.op == Op::kAssign && layout_.panel() * SizeOf(dtype) >= kLineBytes));

  const auto updates = ScatterKernelFor(env, step_.op, dtype);
  const OwnerKernels kernels = {
      env.Find<FilterKernel>(Op::kFilter, step_.slots.values.dtype()), updates,
      step_.op == Op::kSub ? ScatterKernelFor(env, Op::kSum, dtype) : updates};
  env.threads.Run(static_cast<int>(strip_groups_ * ranges_.size()), [&](int index) {
    const int64_t group = Quotient(index, ranges_.size());
    Arena own(scratch + index * scratch_bytes);
    OwnerWorker worker(step_, kernels, layout_, TakeScratch(own, step_, workers_),
                       marking ? marks + group * marks_per_group : nullptr);
    worker.Run(ranges_[Remainder(index, ranges_.size())], ranges_.size(),
               Part(layout_.size(), strip_groups_, group));
  });
}

}  // namespace skatter::internal::cpu
