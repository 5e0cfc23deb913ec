// One thread's share of a fold.
//
// A worker feeds the kernels batches of runs, for which it first reduces offsets, order, rows and
// weights, of whatever types, to a few small lists. That keeps the kernels free of those variants,
// and the memory independent of the number of entries.
//
// Where the output's own slice is a group's first term, it counts as the position before the
// group's first, which shifts the blocks.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_FOLD_WORKER_H_
#define SKATTER_RUNTIME_CPU_REDUCE_FOLD_WORKER_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/kernels.h"
#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/reduce/fold_scratch.h"
#include "runtime/cpu/tuning.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold_blocks/interface.h"
#include "templates/cpu/heads/interface.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {

struct FoldKernels {
  KernelRef<FoldKernel> fold;
  KernelRef<FoldBlocksKernel> blocks;  // None unless the method is fold.pipeline.
  KernelRef<HeadsKernel> heads;        // None unless it is fold.heads, whose layout has no weights.
  KernelRef<IndexRangeKernel> offsets;
  KernelRef<IndexRangeKernel> index;  // For the order if there is one, and otherwise for the rows.
  KernelRef<PackKernel> pack;
  KernelRef<PackKernel> unpack;
  KernelRef<PackKernel> pack_weights;
  KernelRef<PackKernel> unpack_args;
};

class FoldWorker {
 public:
  FoldWorker(const FoldStep& step, const FoldKernels& kernels, const Strips& layout,
             const FoldScratch& scratch);

  // Writes the results of whole segments.
  void FoldSegments(Range segments, Range strips);

  // For a segment that workers share. Folds each `unit` of these positions into a row of
  // `partials`, from `first_row` on. The unit is a power of 256.
  void FoldShare(int64_t segment, Range positions, int64_t unit, Range strips,
                 const Partials& partials, int64_t first_row);

  // Writes the result of a shared segment, from the partials of all its units.
  void FinishShared(int64_t segment, int64_t unit, Range strips, const Partials& partials,
                    int64_t first_row);

 private:
  // Slices of the outputs: first + indices[i], or with no indices first + i.
  struct Slices {
    int64_t first = 0;
    int64_t count = 0;
    const int64_t* indices = nullptr;
  };

  enum class Seed : uint8_t { kNone, kSelf, kNegativeZero };

  struct Batch {
    Range positions;
    int64_t runs;
    int64_t empties = 0;
    const int64_t* entries = nullptr;    // Null: each is its position.
    const int64_t* rows = nullptr;       // Null: each is its position.
    const int64_t* next_rows = nullptr;  // See FoldArgs.
    Seed seed = Seed::kNone;
    Slices slices = {};  // One for each run, unless those are blocks with no Seed::kSelf.
  };

  Batch TakeShortSegments(Range& segments);
  Batch TakeShortGroups(Range& segments);
  void FindTerms(Batch& batch);
  void FoldBatch(const Batch& batch, const Strip& strip, const FoldRows& out);
  void SumHeads(const Batch& batch, const HeadRows& values, const FoldRows& out);
  void AddSeeds(const Batch& batch, const Strip& strip, FoldArgs& args);
  const void* WeightsOf(const Batch& batch, const Strip& strip);

  // In long_segments.cc.
  Range BeginLong(int64_t segment);
  void FoldLong(Range positions, const Strip& strip, const FoldRows& out);
  void FoldUnits(Range positions, int64_t unit, const Strip& strip, FoldRows out);
  void FoldBlocks(Range positions, const Strip& strip, FoldRows out);
  Range TakeMediumSegments(Range& segments) const;
  void FoldMediumSegments(Range segments, const Strip& strip, const FoldRows& out);
  void AddBlocks(int64_t end, Batch& batch, const Strip& strip, FoldRows& out);
  void FlushBlocks(Batch& batch, const Strip& strip, FoldRows& out);
  void MergeUnits(FoldRows partials, int64_t terms, int64_t unit, int64_t width,
                  const FoldRows& out);

  template <typename F>
  void WriteResults(Slices slices, const Strip& strip, F fold_into);
  void FillEmpty(const Batch& batch, const Strip& strip);
  PackAxis Columns(const Strip& strip, FoldOperand operand);

  const FoldStep& step_;
  const FoldKernels& kernels_;
  const Strips& layout_;
  const FoldScratch scratch_;
  const int64_t element_bytes_;
  const int64_t last_position_;
  const Residence residence_;
  const bool is_plain_column_;  // See FoldKernel.
  int64_t max_terms_ = FoldScratch::kBatchTerms;
  int64_t max_runs_ = FoldScratch::kBatchRuns;
  int64_t iota_size_ = 0;  // How much of scratch_.iota is filled.

  // Of the long segment in hand.
  Slices long_slice_;
  int64_t self_position_ = INT64_MIN;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_FOLD_WORKER_H_
