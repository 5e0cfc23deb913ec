#include "runtime/cpu/scatter/accumulation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/core/sizes.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kProbes = 16;

// Of an entry of the first job. It is not yet checked.
int64_t FirstCoordinate(const IndexedUpdates& step, const AccumulateShape& shape, int64_t entry) {
  const Tensor& index = *step.slots.index;
  const int64_t value =
      Integers{index.data + entry * shape.entries().index, index.dtype == DType::kInt64}[0];
  return value < 0 && step.slots.policy.wrap_negative ? value + step.slots.extents[0] : value;
}

// Scalars that stay in L1 and fill no block are folded about as fast as they are filtered. On
// others, ranges gain a third, which in a short job is less than waiting for the slowest thread
// costs.
bool OneThreadWillDo(int64_t entries, int64_t slots) {
  if (entries < 4 * kTuning.accumulate.many_entries) return slots * 4 <= kL2Bytes / 4;
  return slots * 8 <= kTuning.accumulate.l1_bytes && entries < kFoldBlock / 2 * slots;
}

SlotRanges CutSlots(const IndexedUpdates& step, const AccumulateShape& shape, int workers) {
  const int64_t extent = step.slots.extents[0];
  const int64_t entries = shape.entries().extent;
  const bool is_small = step.table.size == shape.slots() && OneThreadWillDo(entries, shape.slots());
  if (shape.jobs() * 2 > workers || shape[0].batches > 1 || is_small ||
      entries < kTuning.accumulate.many_entries) {
    return SlotRanges(extent);
  }
  const int64_t ranges = std::min(workers / shape.jobs(), SlotRanges::kMaxRanges);
  return {extent, ranges, 1, entries,
          [&](int64_t entry) { return FirstCoordinate(step, shape, entry); }};
}

bool NeedsCounts(const IndexedUpdates& step, const AccumulateShape& shape, bool could_use_table) {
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

}  // namespace

AccumulateSizes::AccumulateSizes(const Threads& threads, const IndexedUpdates& step)
    : updates(step.updates.size),
      entries(step.slots.size),
      table(step.table.size),
      slots(Quotient(table, Quotient(updates, entries))),
      workers(threads.WorkersFor(SaturatingMul(updates, kTuning.scatter.accumulate_cost))) {}

int64_t AccumulateSizes::Declare(Method method, bool may_win, int64_t bytes) const {
  // A worker has the lists of one block, and accumulators for a few small batches at a time.
  const int64_t per_worker = (32 << 10) + 64 * std::min<int64_t>(updates, 4096);
  const int64_t usual = bytes + workers * per_worker;
  return ForcedMethods().Has(method) ? 4 * usual + (256 << 10) : may_win ? usual : 0;
}

KernelRef<AccumulateKernel> Accumulation::KernelFor(const Env& env, const IndexedUpdates& step) {
  const DType dtype = step.table.dtype;
  return env.Find<AccumulateKernel>(step.op, step.op == Op::kAssign ? MoveType(dtype) : dtype);
}

Accumulation::Accumulation(const Env& env, const IndexedUpdates& given)
    : step(given),
      sizes(env.threads, step),
      kernels(env.kernels),
      kernel(KernelFor(env, step)),
      index_range(env.Find<IndexRangeKernel>(Op::kMinMax, step.slots.index->dtype)),
      narrow_filter(env.Find<FilterKernel>(Op::kFilter, DType::kInt32)),
      wide_filter(env.Find<FilterKernel>(Op::kFilter, DType::kInt64)),
      could_use_table(step.mode == FoldStep::Mode::kIncludeSelf && step.op != Op::kMean &&
                      kernel.traits().accumulator_bytes == SizeOf(step.table.dtype)) {}

bool Accumulation::Prepare() {
  if (!shape.Read(step, kernel.traits().accumulator_bytes, sizes.workers)) return false;
  const LinearIndex& slots = step.slots;
  ranges = CutSlots(step, shape, sizes.workers);
  needs_counts = NeedsCounts(step, shape, could_use_table);
  index_has_slots = shape.has_rows() && shape[0].batches == 1 && slots.coordinates == 1 &&
                    shape.entries().index == SizeOf(slots.index->dtype) &&
                    (slots.planned != nullptr || !slots.policy.may_rewrite());
  if (shape.has_plain_columns() && ranges.size() == 1) {
    const DType dtype = step.op == Op::kAssign ? MoveType(step.table.dtype) : step.table.dtype;
    by_columns = kernels.Find<AccumulateColumnsKernel>(step.op, dtype);
  }
  for (int64_t i = 0; i < ranges.size(); ++i)
    longest_range = std::max(longest_range, ranges[i].size());
  return true;
}

bool Accumulation::LooksSorted() const {
  const int64_t stride = (shape.entries().extent - 1) / kProbes;
  return std::ranges::is_sorted(std::views::iota(int64_t{0}, kProbes + 1), {}, [&](int64_t probe) {
    return FirstCoordinate(step, shape, probe * stride);
  });
}

// Whether most entries are within 1/64 of the table from the one before.
bool Accumulation::LooksLocal() const {
  if (shape.entries().extent <= kProbes) return true;
  const int64_t stride = (shape.entries().extent - 1) / kProbes;
  const auto is_near = [&](int64_t probe) {
    const uint64_t before = FirstCoordinate(step, shape, probe * stride);
    const uint64_t after = FirstCoordinate(step, shape, probe * stride + 1);
    return std::min(after - before, before - after) < step.slots.extents[0] / uint64_t{64};
  };
  return std::ranges::count_if(std::views::iota(int64_t{0}, kProbes), is_near) > kProbes * 3 / 4;
}

Accumulators Accumulation::Blank() const {
  Accumulators table = {};
  table.includes_self = step.mode == FoldStep::Mode::kIncludeSelf;
  table.divides = step.op == Op::kMean;
  if (step.mode == FoldStep::Mode::kSegments) table.empty_value = step.empty_value.bytes;
  return table;
}

bool Accumulation::HasOneDenseTable() const {
  if (!shape.has_rows() || shape.all_batches() > 1) return false;
  const Tensor& table = step.table;
  const Tensor* source = step.source;
  for (int axis = 0; source != nullptr && axis < table.rank; ++axis) {
    if (table.extents[axis] > 1 && source->strides[axis] != table.strides[axis]) return false;
  }
  int64_t stride = SizeOf(table.dtype);
  const auto continues = [&](int64_t extent, int64_t its_stride) {
    return std::exchange(stride, stride * extent) == its_stride || extent == 1;
  };
  bool is_dense = continues(shape.columns().extent, shape.columns().table);
  for (int c = step.slots.coordinates - 1; c >= 0; --c) {
    is_dense &= continues(step.slots.extents[c], table.strides[step.first_indexed + c]);
  }
  return is_dense;
}

}  // namespace skatter::internal::cpu
