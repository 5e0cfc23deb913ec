// Cuts an accumulation into jobs whose parts of the table have nothing in common.
//
// The axes of the updates become batches x entries x columns. Only along the entries can two
// updates meet, so a job takes all of those, for a few small batches or for a tile of the columns.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_SHAPE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_SHAPE_H_

#include <cstdint>

#include "runtime/core/scatter_steps.h"

namespace skatter::internal::cpu {

// The strides of its axes are the shape's.
struct AccumulateJob {
  ScatterAxis origin;  // In place of each stride, the offset of the job's first element.
  int64_t batches;
  int64_t columns;
};

class AccumulateShape {
 public:
  // The most updates, or rows of them, that a worker handles at a time.
  static constexpr int64_t kBlock = 1024;

  // Returns false if accumulators do not suit the step.
  bool Read(const IndexedUpdates& step, int64_t accumulator_bytes, int workers);

  int64_t jobs() const { return jobs_; }
  AccumulateJob operator[](int64_t job) const;

  // Makes a copy of the step's index number a job's slots as [batches][coordinates][columns], but
  // for columns that move as rows.
  void Renumber(const AccumulateJob& job, LinearIndex& linear) const;

  const ScatterAxis& batches() const { return outer_[0]; }
  const ScatterAxis& entries() const { return entries_; }
  const ScatterAxis& columns() const { return columns_; }

  // Whether columns share their index, and so move as rows.
  bool has_rows() const { return columns_.index == 0; }
  // Whether a job is one batch, whose index and updates a kernel can read by columns as they lie.
  bool has_plain_columns() const { return has_plain_columns_; }
  // Whether batches share their index as well.
  bool shares_index() const { return shares_index_; }
  int64_t all_batches() const { return all_batches_; }
  // How many places the coordinates can name.
  int64_t slots() const { return slots_; }
  // The entries of one batch in a block. Several batches are always one block.
  int64_t block() const { return block_; }

 private:
  bool SortAxes(const IndexedUpdates& step);
  int64_t ChooseTile(int64_t element, int64_t accumulator_bytes, int workers) const;

  ScatterAxis outer_[SKATTER_MAX_RANK];  // The innermost is first.
  int outer_rank_ = 0;
  ScatterAxis entries_;
  ScatterAxis columns_;
  bool shares_index_ = true;
  bool has_plain_columns_ = false;
  int64_t all_batches_ = 1;
  int64_t slots_ = 1;
  int64_t tile_ = 1;
  int64_t batches_per_job_ = 1;
  int64_t block_ = 1;
  int64_t jobs_ = 1;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_SHAPE_H_
