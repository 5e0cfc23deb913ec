// One thread's means of running the fold_grad kernels.
//
// It holds a batch of terms as small lists, whatever the types of ids, rows and order, and
// presents each operand's rows in one strip to the kernels, packed where need be.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_GRAD_WORKER_H_
#define SKATTER_RUNTIME_CPU_REDUCE_GRAD_WORKER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/gradient_steps.h"
#include "runtime/core/kernels.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/layout/strips.h"
#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {

class GradWorker {
 public:
  // A batch's rows stay in L2 from one strip to the next.
  static constexpr int64_t kBatch = 256;

  // A step has weights or a target, so they share their places among the strips' operands.
  enum Slot : uint8_t {
    kData,
    kGrad,
    kGradData,
    kWeights,
    kGradWeights,
    kSlots,
    kTarget = kWeights,
    kGradTarget = kGradWeights,
  };

  struct Tables {
    int64_t iota[kBatch];
    int64_t zeros[kBatch];
    int64_t target_entries[kBatch];
    int64_t entries[kBatch];
    int64_t segments[kBatch];
    int64_t rows[kBatch];
    int64_t slices[kSlots][kBatch];
    int64_t counts[kBatch];
    int64_t dropped[kBatch];
    int64_t column_offsets[Strips::kPackedPanel];
  };

  // Its size follows from shapes alone, and is the same for every layout.
  struct Scratch {
    Scratch(Arena& arena, const FoldGradStep& step);

    Tables* tables;
    std::byte* row_sums;   // One for each term.
    std::byte* panels[3];  // For the values, the gradient and the output.
  };

  struct Moves {
    KernelRef<PackKernel> pack;
    KernelRef<PackKernel> unpack_data;
    KernelRef<PackKernel> unpack_other;  // For grad_weights or grad_target.
    KernelRef<IndexRangeKernel> read_ids;
  };

  static Strips LayOut(const FoldGradStep& step);

  GradWorker(const FoldGradStep& step, const Strips& layout, const Moves& moves,
             const Scratch& scratch);

  // These start a batch of at most kBatch terms: the entries at these positions of `order`, less
  // the dropped ones; the targets of these segments, less the empty ones; or just these rows.
  void TakeEntries(Range positions, const int32_t* order, bool backwards = false);
  void TakeEntriesOf(Range segments, Range entries);  // Only those that are in these segments.
  void TakeTargets(Range segments);
  void TakeRows(Range rows);

  const int64_t* iota() const { return tables_.iota; }
  const int64_t* zeros() const { return tables_.zeros; }
  const int64_t* entries() const { return tables_.entries; }
  const int64_t* segments() const { return tables_.segments; }
  const int64_t* rows() const { return rows_; }
  std::byte* row_sums() const { return scratch_.row_sums; }
  bool segments_scattered() const { return segments_scattered_; }

  // The batch in this strip, with no operands yet but its weights.
  FoldGradArgs Args(const Strip& strip) const;
  TermRows Values(const Strip& strip);
  TermRows Grad(const Strip& strip);

  // Runs a kernel whose output is the batch's slices of an operand.
  void Write(FoldGradKernel::Terms kernel, FoldGradArgs args, const Strip& strip, Slot slot);

  // Zeroes the rows of grad_data or grad_weights of the entries that the batch left out.
  void ZeroDropped(const Strip& strip, Slot slot);

 private:
  void ListEntries(Range positions, const int32_t* order, bool backwards);
  void KeepOnly(Range segments);
  void DescribeEntries(int64_t first_position, const int32_t* order);
  void FindSlices(Slot slot, const Tensor& tensor, Integers by_entry, const int64_t* otherwise);
  void Count();
  void FindPlaces(int64_t first_position);
  TermRows Read(const Strip& strip, Slot slot, bool scattered, std::byte* panel);

  const FoldGradStep& step_;
  const Strips& layout_;
  const Moves& moves_;
  const Scratch scratch_;
  Tables& tables_;

  int64_t count_ = 0;
  int64_t dropped_ = 0;
  bool of_targets_ = false;
  bool entries_scattered_ = false;
  bool segments_scattered_ = false;
  const int64_t* rows_ = nullptr;
  const int64_t* slices_[kSlots] = {};
};

// Calls f(part) for the batches that `range` falls into.
template <typename F>
void ForEachBatch(Range range, F f) {
  for (int64_t begin = range.begin; begin < range.end; begin += GradWorker::kBatch) {
    f(Range{begin, std::min(begin + GradWorker::kBatch, range.end)});
  }
}

// The number of terms in each of these segments, for a mean.
void CountTerms(const FoldGradStep& step, const int64_t* segments, int64_t count, int64_t* terms);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_GRAD_WORKER_H_
