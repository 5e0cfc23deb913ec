// A tally of one job that all threads share, each reading only its own part of the index.
//
// In each round the threads deal the next updates into buckets of slots, and then tally one bucket
// at a time, whose accumulators fit in L2. Dealing also finds bad indices, and the table is not
// written until all are dealt, so they need no pass of their own.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_
#define SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/scatter/accumulate_worker.h"
#include "runtime/cpu/scatter/bucket_pages.h"

namespace skatter::internal::cpu {

class RadixPartitioning {
 public:
  // The plan has one dense table. This takes its memory, and reads nothing.
  RadixPartitioning(const Accumulation& plan, const Threads& threads, int workers, Arena& arena);

  const BucketLayout& layout() const { return layout_; }

  Status Run(const Executor& executor);

 private:
  // Returns whether an index was out of range.
  bool Distribute(Range entries);
  void Add(int64_t bucket, Accumulators& table) const;
  Accumulators TableOf(int64_t bucket, int64_t home);

  const Accumulation& plan_;
  const Threads& threads_;
  const int workers_;
  const int64_t entries_;
  const BucketLayout layout_;
  const int64_t rounds_;
  const int parts_;
  LinearIndex linear_;
  BucketPages* pages_;  // For each part of a round.

  // AccumulatorOps have a home for each bucket, or with one round for each worker.
  const int64_t homes_;
  Accumulators* tables_;
  std::byte* accumulators_;
  uint8_t* counts_;
  int32_t* carry_numbers_;
  CarryPool carries_;
  int32_t* places_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_
