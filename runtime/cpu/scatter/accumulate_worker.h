// One thread's share of an accumulation.
//
// It takes a job's updates a block at a time, and reduces them to two small lists: each one's slot
// among the job's accumulators, and its place in memory. Index types, policies and strides end
// here, so they do not multiply the kernels.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/accumulate_step.h"
#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/scatter/accumulate_shape.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/accumulate_columns/interface.h"
#include "templates/cpu/filter/interface.h"

namespace skatter::internal::cpu {

// What all workers share.
struct Accumulation {
  // A table that has the step's mode, and as yet no slots or memory.
  Accumulators BlankTable() const;
  // Whether the updates are rows of one batch, whose slots lie side by side in the table, and in
  // the same places in its source.
  bool HasOneDenseTable() const;
  // Whether updates go straight to the table. With few for each slot, a copy would take longer.
  bool UsesTable() const { return could_use_table && shape.slots() > shape.entries().extent; }

  const AccumulateStep& step;
  const AccumulateShape& shape;
  const AccumulateKernel& kernel;
  const IndexRangeKernel& index_range;  // For the index's dtype.
  const FilterKernel& narrow_filter;
  const FilterKernel& wide_filter;
  Isa isa;
  bool needs_counts;     // For the blocks of a float fold, or to know the slots without updates.
  bool could_use_table;  // Whether the accumulators start as the table's values, and end as them.
  bool index_has_slots;  // Whether a job's index can be read as it lies.
  // Not null if the same holds for an index that differs from column to column.
  const AccumulateColumnsKernel* by_columns;
  int64_t longest_range = 0;  // Of the first coordinate.
  bool pairs = false;         // Whether each count starts beside its accumulator.
  bool checks = false;        // Whether the index is not yet checked.
  // In place of the step's, with the same strides. The source is null unless it is yet to be
  // copied.
  std::byte* table_data = step.table.data;
  std::byte* source_data = nullptr;
};

struct AccumulateScratch {
  static constexpr int64_t kMaxUpcoming = 512;

  AccumulateScratch(Arena& arena, const Accumulation& plan);

  std::byte* accumulators;
  std::byte* packed;  // A part of the table that is not one run of memory.
  uint8_t* counts;
  std::byte* pairs;
  int32_t* carry_numbers;
  SlotCarries* carries;
  int32_t* bases;
  int32_t* slots;
  int32_t* places;
  int32_t* kept_slots;
  int32_t* kept_labels;
  const std::byte** upcoming;
};

class AccumulateWorker {
 public:
  AccumulateWorker(const Accumulation& plan, const AccumulateScratch& scratch);

  // Does the job for a range of the first coordinate. `next` is the likely job after it, or null.
  // Returns false if it checks the index and finds a fault.
  bool Run(const AccumulateJob& job, Range range, const AccumulateJob* next);

  // For a plan with one dense table. Returns accumulators for all its slots, as yet without terms.
  Accumulators BeginCopy();
  // Fails as Run() does.
  bool AddToCopy(Range entries, Accumulators& copy);

 private:
  void Describe(const AccumulateJob& job);
  Tensor TablePart(const AccumulateJob& job, Range range) const;
  bool NeedsPlaces(bool filters) const;
  bool AddColumns(const AccumulateJob& job, Accumulators& table) const;
  bool AddAll(const AccumulateJob& job, Range entries, Range slots, const AccumulateJob* next,
              Accumulators& table);
  bool Filter(Integers found, Range slots, AccumulateArgs& args) const;
  int64_t ListUpcoming(const AccumulateJob& job, int64_t first);

  const Accumulation& plan_;
  const AccumulateStep& step_;
  const AccumulateShape& shape_;
  const AccumulateScratch scratch_;

  // Of the job in hand.
  Tensor index_;
  LinearIndex linear_;
  int64_t batches_ = 0;
  int64_t columns_ = 0;
  Range counted_ = {};  // The slots whose final counts, all below a block, are in the scratch.
  bool is_adjacent_ = false;  // Whether a block's updates are scalars, side by side.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_
