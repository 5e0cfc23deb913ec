// One thread's share of an accumulation.
//
// It takes a job's updates a block at a time, and reduces them to two small lists: each one's slot
// among the job's accumulators, and its place in memory. Index types, policies and strides end
// here, so they do not multiply the kernels.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/scatter_steps.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/scatter/accumulation.h"
#include "templates/cpu/accumulate/interface.h"

namespace skatter::internal::cpu {

struct AccumulateScratch {
  static constexpr int64_t kMaxUpcoming = 512;

  AccumulateScratch(Arena& arena, const Accumulation& plan);

  std::byte* accumulators;
  std::byte* packed;  // A part of the state that is not one run of memory.
  uint8_t* counts;
  int32_t* carry_numbers;
  SlotCarries* carries;
  int32_t* bases;
  int32_t* slots;
  int32_t* places;
  int32_t* kept_slots;
  int32_t* kept_labels;
  const std::byte** upcoming;
  std::byte* terms;  // A block's weighted updates, and where each of them lies.
  int32_t* term_places;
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
  enum class Pass : uint8_t { kOpen, kAdd, kClose };

  void Describe(const AccumulateJob& job);
  Tensor TablePart(const AccumulateJob& job, Range range) const;
  bool NeedsPlaces(bool filters) const;
  void AddColumns(const AccumulateJob& job, Accumulators& state) const;
  void Walk(Pass pass, const AccumulateJob& job, Range entries, Range slots,
            const AccumulateJob* next, Accumulators& state);
  void FindTerms(int64_t first, bool filters, AccumulateArgs& args) const;
  bool Filter(Integers found, Range slots, AccumulateArgs& args) const;
  int64_t ListUpcoming(const AccumulateJob& job, int64_t first, bool is_stream);

  const Accumulation& plan_;
  const IndexedUpdates& step_;
  const AccumulateShape& shape_;
  const AccumulateScratch scratch_;

  // Of the job in hand.
  Tensor index_;
  LinearIndex linear_;
  int64_t batches_ = 0;
  int64_t columns_ = 0;
  Range counted_ = {};  // The slots whose final counts, all below a block, are in the scratch.
  int64_t update_bytes_ = 0;
  bool is_adjacent_ = false;  // Whether a block's updates lie side by side, and need no places.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_WORKER_H_
