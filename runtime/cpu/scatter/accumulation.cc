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

SlotRanges CutSlots(const IndexedUpdates& step, const AccumulateShape& shape, int workers,
                    bool is_sparse) {
  const int64_t extent = step.slots.extents[0];
  const int64_t entries = shape.entries().extent;
  // Adjacent pairs have a loop of their own, which a filter would lose.
  const bool has_cached_pairs = step.table.size == 2 * shape.slots() && step.op == Op::kSum &&
                                step.table.size * 8 <= kTuning.accumulate.l1_bytes;
  const bool is_small = has_cached_pairs || (step.table.size == shape.slots() &&
                                             OneThreadWillDo(entries, shape.slots()));
  // Every range would gather and weigh all the terms, and a filter loses the entries' numbers.
  const bool resists = step.arg != nullptr || (step.rows != nullptr && step.weights != nullptr);
  if (shape.jobs() * 2 > workers || shape[0].batches > 1 || is_small || resists ||
      entries < kTuning.accumulate.many_entries) {
    return SlotRanges(extent);
  }
  const int64_t most = shape.columns().extent == 1 ? kTuning.parallel.most_filters_of_scalars
                                                   : SlotRanges::kMaxRanges;
  const int64_t ranges = std::min(workers / shape.jobs(), most);
  // Each range has room for the longest, which only equal ones can afford where slots abound.
  return {extent, ranges, 1, entries, [&](int64_t entry) {
            return is_sparse ? entry * extent / entries : FirstCoordinate(step, shape, entry);
          }};
}

bool NeedsCounts(const Accumulation& plan) {
  const IndexedUpdates& step = plan.step;
  const bool may_carry =
      RoundsInBlocks(step.op, step.table.dtype) && plan.shape.entries().extent >= kFoldBlock;
  // An integer sum of nothing is the usual empty value as it is.
  const bool empties_are_neutral =
      step.mode == FoldStep::Mode::kSegments && step.op == Op::kSum &&
      !IsRealFloat(step.table.dtype) &&
      std::ranges::count(step.empty_value.bytes, std::byte{0}) == sizeof(Scalar);
  const bool finds_empties = !plan.could_use_table && !plan.is_sparse && !empties_are_neutral;
  return may_carry || step.op == Op::kMean || finds_empties;
}

// Each slot has a count and a carry's number, and an accumulator unless the table can hold it. The
// rest is for ranges that are not quite equal.
int64_t SparseBytes(const IndexedUpdates& step, int64_t slots) {
  const bool has_final_form = step.op != Op::kMean && !IsNarrow(step.table.dtype);
  if (has_final_form && step.mode == FoldStep::Mode::kIncludeSelf) return 0;
  if (step.mode != FoldStep::Mode::kSegments) {
    slots =
        std::min(slots, kTuning.accumulate.most_slots_per_entry_to_spare_a_sort * step.slots.size);
  }
  return SaturatingMul(slots, has_final_form ? 6 : 15);
}

bool IsOneValue(const Tensor& tensor) {
  return std::ranges::count(tensor.strides, tensor.strides + tensor.rank, 0) == tensor.rank &&
         !tensor.opaque();
}

}  // namespace

AccumulateSizes::AccumulateSizes(const Threads& threads, const IndexedUpdates& step)
    : updates(step.updates.size),
      entries(step.slots.size),
      table(step.table.size),
      slots(Quotient(table, Quotient(updates, entries))),
      folded_slots(step.mode == FoldStep::Mode::kSegments ? slots : 0),
      sparse_bytes(SparseBytes(step, slots)),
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
      adder(step.weights != nullptr
                ? env.Find<AccumulateKernel>(step.op, AccumulatorOf(step.table.dtype))
                : kernel),
      has_final_form(step.op != Op::kMean &&
                     kernel.traits().accumulator_bytes == SizeOf(step.table.dtype)),
      could_use_table(step.mode == FoldStep::Mode::kIncludeSelf && has_final_form) {}

bool Accumulation::Prepare() {
  if (!adder || !shape.Read(step, kernel.traits().accumulator_bytes, sizes.workers)) return false;
  const Tuning::Accumulate& tuning = kTuning.accumulate;
  const auto has_over = [&](int64_t most) { return shape.slots() > most * shape.entries().extent; };
  has_sparse_lines = could_use_table && has_over(tuning.most_slots_per_entry) && HasDenseLines();
  if (has_sparse_lines) {
    if (NeedsCounts(*this) && has_over(tuning.most_counted_slots_per_entry)) return false;
  } else if (step.mode != FoldStep::Mode::kSegments &&
             has_over(could_use_table ? tuning.most_slots_per_entry
                                      : tuning.most_slots_per_entry_to_spare_a_sort)) {
    return false;
  }
  const int64_t row_bytes = shape.columns().extent * kernel.traits().accumulator_bytes;
  has_wide_rows = shape.has_rows() && row_bytes > tuning.narrow_row_bytes;
  if (has_wide_rows && could_use_table) return false;
  is_sparse = !could_use_table && has_over(row_bytes == 8 ? tuning.most_swept_8_byte_slots_per_entry
                                                          : tuning.most_swept_slots_per_entry);
  if (step.mode == FoldStep::Mode::kSegments) {
    fill = step.empty_value.bytes;
  } else if (source != nullptr && IsOneValue(*source) && JobsCoverTable()) {
    fill = std::exchange(source, nullptr)->data;
  }
  // An arg is found by its place, which a packed copy of the table would lose.
  if (step.arg != nullptr && !HasDenseSlots()) return false;

  const LinearIndex& slots = step.slots;
  ranges = CutSlots(step, shape, sizes.workers, is_sparse);
  needs_counts = NeedsCounts(*this);
  index_has_slots = shape.has_rows() && shape[0].batches == 1 && slots.coordinates == 1 &&
                    shape.entries().index == SizeOf(slots.index->dtype) &&
                    (slots.planned != nullptr || !slots.policy.may_rewrite());
  if (shape.has_plain_columns() && ranges.size() == 1 && !is_sparse) {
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
  table.empty_value = is_sparse ? nullptr : fill;
  table.is_sparse = is_sparse;
  return table;
}

bool Accumulation::HasOneDenseTable() const {
  return shape.has_rows() && shape.all_batches() == 1 && SourceLiesAsTable() && HasDenseSlots();
}

bool Accumulation::JobsCanReadSource() const {
  return source != nullptr && SourceLiesAsTable() && JobsCoverTable();
}

bool Accumulation::SourceLiesAsTable() const {
  const Tensor& table = step.table;
  for (int axis = 0; source != nullptr && axis < table.rank; ++axis) {
    if (table.extents[axis] > 1 && source->strides[axis] != table.strides[axis]) return false;
  }
  return true;
}

bool Accumulation::HasDenseSlots() const {
  const Tensor& table = step.table;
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

bool Accumulation::HasDenseLines() const {
  return !shape.shares_index() && shape.columns().extent == 1 && HasDenseSlots() &&
         shape.batches().table == shape.slots() * SizeOf(step.table.dtype);
}

}  // namespace skatter::internal::cpu
