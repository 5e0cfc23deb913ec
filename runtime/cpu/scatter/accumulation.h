// What the three methods with accumulators share: scatter.accumulate, scatter.privatize and
// scatter.radix_partition.
//
// Scalars and narrow rows are folded in less time than it takes to sort them, or even to write
// their slots to memory. So these methods add each update to an accumulator as it comes, and where
// they can they check the index on the way.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATION_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATION_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/core/scatter_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulate_shape.h"
#include "runtime/cpu/scatter/choice.h"
#include "runtime/cpu/scatter/slot_ranges.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/accumulate_columns/interface.h"
#include "templates/cpu/filter/interface.h"
#include "templates/cpu/index_range/interface.h"

namespace skatter::internal::cpu {

// What a workspace is sized by, all of which a query knows.
struct AccumulateSizes {
  AccumulateSizes(const Threads& threads, const IndexedUpdates& step);

  // A method's need depends on strides and on the index, which a query does not see. So each
  // declares `bytes` and some for each worker, and applies only to calls that fit. Unless it
  // `may_win` it declares none. A forced method declares more, to serve small calls too.
  int64_t Declare(Method method, bool may_win, int64_t bytes) const;

  // About what sorting the entries would take.
  int64_t Budget() const { return 16 * entries + 8 * std::min(slots, 8 * entries); }

  // Whether the methods that sort would take long enough that accumulators could win.
  bool MayWin(bool others_sort) const {
    return MayAccumulate(updates, others_sort ? entries + folded_slots / 4 : 0);
  }

  int64_t updates;
  int64_t entries;
  int64_t table;  // Its elements.
  int64_t slots;
  int64_t folded_slots;  // The same, if a sort would visit the empty ones too, or else 0.
  int64_t sparse_bytes;  // What accumulators take if few of their slots have updates.
  int workers;
};

// A scatter as these methods see it.
struct Accumulation {
  // None unless this reduction and dtype have accumulators.
  static KernelRef<AccumulateKernel> KernelFor(const Env& env, const IndexedUpdates& step);

  Accumulation(const Env& env, const IndexedUpdates& given);

  // Works out the rest of the members. Returns false if accumulators do not suit the step's shape.
  bool Prepare();

  // These read samples of the index, which is not yet checked.
  bool LooksSorted() const;
  bool LooksLocal() const;

  // Accumulators that have the step's mode, and as yet no slots or memory.
  Accumulators Blank() const;
  // Whether the updates are rows of one batch, whose slots lie side by side in the table, and in
  // the same places in its source.
  bool HasOneDenseTable() const;
  // Whether each batch is a line with its own index, and the table is those lines end to end.
  bool HasDenseLines() const;
  // Whether each job can take its part of the source, so that no pass need copy all of it first.
  bool JobsCanReadSource() const;
  // Whether updates go straight to the table. With few for each slot, a copy would take longer.
  bool UsesTable() const {
    return is_sparse
               ? has_final_form
               : could_use_table && (shape.slots() > shape.entries().extent || HasLargeJobs());
  }
  // Whether scatter.accumulate writes before it has read all of the index.
  bool WritesEarly() const { return UsesTable() || is_sparse || step.arg != nullptr; }

  const IndexedUpdates& step;
  const AccumulateSizes sizes;
  const Kernels kernels;
  const KernelRef<AccumulateKernel> kernel;
  const KernelRef<IndexRangeKernel> index_range;  // For the index's dtype.
  const KernelRef<FilterKernel> narrow_filter;
  const KernelRef<FilterKernel> wide_filter;
  // That of the weighted terms, which have the accumulator type. Without weights it is `kernel`.
  const KernelRef<AccumulateKernel> adder;
  const bool has_final_form;  // Whether an accumulator is the result, with nothing left to do.
  // Whether the accumulators start as the table's values, and end as them.
  const bool could_use_table;

  // The table starts as one value, or as a tensor, or else as it is.
  const std::byte* fill = nullptr;
  const Tensor* source = step.source;

  AccumulateShape shape;
  SlotRanges ranges = SlotRanges(0);  // Of the first coordinate, for scatter.accumulate.
  // For the blocks of a float fold, or to know the slots without updates.
  bool needs_counts = false;
  bool has_wide_rows = false;
  // Whether it HasDenseLines(), with too few updates to pay for accumulators of their own.
  bool has_sparse_lines = false;
  bool is_sparse = false;        // As in Accumulators. Only scatter.accumulate can be.
  bool index_has_slots = false;  // Whether a job's index can be read as it lies.
  // Set if the same holds for an index that differs from column to column.
  KernelRef<AccumulateColumnsKernel> by_columns;

  // A method may change these.
  int64_t longest_range = 0;
  bool checks = false;  // Whether the index is not yet checked.
  // In place of the step's, with the same strides. The source is null unless it is yet to be
  // copied.
  std::byte* table_data = step.table.data;
  std::byte* source_data = nullptr;

 private:
  // The index of an element form may be smaller than the table, along any axis.
  bool JobsCoverTable() const {
    return step.table.size == shape.all_batches() * shape.slots() * shape.columns().extent;
  }
  // Several jobs cannot use a copy to spare the check of the index. Small ones still need it, since
  // they would share cache lines of the table.
  bool HasLargeJobs() const { return shape.jobs() > 1 && step.table.size / shape.jobs() >= 1024; }
  bool SourceLiesAsTable() const;
  // Whether the slots of one batch lie side by side.
  bool HasDenseSlots() const;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATION_H_
