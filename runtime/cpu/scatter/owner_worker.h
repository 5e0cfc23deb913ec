// One thread's share of the method scatter.owner_computes. It owns a range of slots, filters their
// entries out of the index a batch at a time, and applies them in order.
//
// A float sum or product must still be folded in blocks, so a byte for each slot counts its terms.
// When a block is full, the slot's row is *carried*: set aside as a partial, and replaced by the
// neutral value. The partials are one 256th as many as the updates, and are scattered in turn.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_OWNER_WORKER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_OWNER_WORKER_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/scatter/slices.h"
#include "templates/cpu/filter/interface.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {

// Whether the result depends on where the blocks of the fold begin.
bool FoldsInBlocks(const ScatterStep& step);

struct OwnerKernels {
  KernelRef<FilterKernel> filter;
  KernelRef<ScatterFoldKernel> updates;
  KernelRef<ScatterFoldKernel> partials;  // For sub, the sum.
};

// Its size follows from shapes alone.
struct OwnerScratch {
  // How many entries a batch should keep: their two lists then take a quarter of L1.
  static constexpr int64_t kBatch = 512;

  // The worker owns one of at most `ranges` ranges of slots.
  OwnerScratch(Arena& arena, const ScatterStep& step, int64_t panel, int64_t ranges);

  int64_t* slots;
  int64_t* rows;
  int64_t* carried_slots;
  std::byte* carried_rows;
};

class OwnerWorker {
 public:
  // `marks` has a byte for each slot of the table. It is needed to fold in blocks. Under assign it
  // may be given, and then only the last update of each slot is moved.
  OwnerWorker(const ScatterStep& step, const OwnerKernels& kernels, const Strips& layout,
              const OwnerScratch& scratch, uint8_t* marks);

  // `slots` is one of `ranges` ranges that have about equally many entries.
  void Run(Range slots, int64_t ranges, Range strips);

 private:
  void FilterAndApply(const ScatterRows& updates, Range entries, Range slots, int64_t batch,
                      bool counting);
  void ApplyScalars(const ScatterRows& updates, Range entries, Range slots, bool counting);

  Range EntriesToFilter(Range slots) const;
  bool MayFillABlock(Range entries) const;
  int64_t Filter(Range entries, int64_t step, Range slots);
  int64_t SkipOverwritten(int64_t count);
  void Apply(KernelRef<ScatterFoldKernel> kernel, ScatterRows updates, Range batch);
  void ApplyInBlocks(KernelRef<ScatterFoldKernel> kernel, const ScatterRows& updates,
                     int64_t count);

  void Carry(int64_t slot);
  void SwapWithTable(int64_t carry);
  void FoldCarries();

  const ScatterStep& step_;
  const OwnerKernels& kernels_;
  const Strips& layout_;
  const OwnerScratch scratch_;
  uint8_t* const marks_;
  const int64_t element_bytes_;
  const bool takes_scalars_;

  // Of the strip in hand.
  ScatterRows table_ = {};
  int64_t width_ = 0;
  int64_t carries_ = 0;
  bool streaming_ = false;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_OWNER_WORKER_H_
