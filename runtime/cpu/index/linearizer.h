// Works out the numbers of a LinearIndex a block at a time, so that its passes stay in L1.
#ifndef SKATTER_RUNTIME_CPU_INDEX_LINEARIZER_H_
#define SKATTER_RUNTIME_CPU_INDEX_LINEARIZER_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/kernels.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/status.h"
#include "runtime/cpu/env.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/linearize/interface.h"

namespace skatter::internal::cpu {

class Linearizer {
 public:
  static constexpr int64_t kBlock = 1024;

  Linearizer(const LinearIndex& linear, const Kernels& kernels);

  bool wide() const { return wide_; }

  // Writes the numbers of up to kBlock entries, in which a coordinate that the policy refuses
  // counts as 0. Returns whether any coordinate was out of range once wrapped.
  bool Fill(int64_t first, int64_t count, void* numbers) const;

  // Its two halves, for entries that have a coordinate, and whose bases repeat from block to block.
  void Bases(int64_t first, int64_t count, void* bases) const;
  bool FillFrom(const void* bases, int64_t first, int64_t count, void* numbers) const;

  IndexRange RangeOf(const std::byte* numbers, int64_t count) const {
    return range_kernel_->run(numbers, wide_ ? sizeof(int64_t) : sizeof(int32_t), count);
  }

  // Finds the first fault among the entries, and writes all their numbers unless `numbers` is null.
  Status Run(const Threads& threads, void* numbers, Indices* found) const;

 private:
  template <typename Number>
  void CountRuns(int64_t first, int64_t count, Number* numbers) const;
  template <typename Number>
  void FillBases(int64_t first, int64_t count, Number* numbers) const;
  template <typename T>
  const T* Coordinates(int c, int64_t first, int64_t count, T* buffer) const;
  const LinearizeKernel::ForSlots& kernel() const {
    return wide_ ? kernels_->wide : kernels_->narrow;
  }
  const std::byte* Origin(int c) const;
  Status FindFault(int64_t first) const;

  const LinearIndex& linear_;
  bool wide_;
  KernelRef<LinearizeKernel> kernels_;
  KernelRef<IndexRangeKernel> range_kernel_;
};

// Whether the one coordinate is adjacent and in range, and so can be read as it lies.
bool UseInPlace(const Env& env, const LinearIndex& linear, Indices* numbers);

// runtime/cpu/executor.h says what these steps do.
Status Linearize(const Env& env, const LinearIndex& linear, Indices* numbers);
Status Check(const Env& env, const LinearIndex& linear);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_INDEX_LINEARIZER_H_
