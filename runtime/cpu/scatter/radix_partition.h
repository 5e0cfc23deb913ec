// The method scatter.radix_partition has each thread read only its own part of the index. It wins
// where the accumulators outgrow the near caches, or where the threads are too many to each filter
// the whole index.
//
// In each round the threads partition the next updates into buckets of adjacent slots, and then
// accumulate one bucket at a time, whose accumulators fit in L2. Partitioning also finds bad
// indices, and the table is not written until the last round, so they need no pass of their own.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_
#define SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulate_worker.h"
#include "runtime/cpu/scatter/bucket_pages.h"

namespace skatter::internal::cpu {

class RadixPartitioning {
 public:
  static bool Suits(const Accumulation& plan) {
    return plan.HasOneDenseTable() && plan.step.is_plain() && !plan.is_sparse &&
           !plan.has_wide_rows;
  }
  static int64_t Workspace(const AccumulateSizes& sizes);

  // The plan has one dense table. This takes its memory, and reads nothing.
  RadixPartitioning(const Accumulation& plan, Arena& arena);

  Status Run(const Env& env);

 private:
  // Returns whether an index was out of range.
  bool Distribute(const Threads& threads, Range entries);
  void Add(int64_t bucket, Accumulators& state) const;
  Accumulators StateOf(int64_t bucket, int64_t home);

  const Accumulation& plan_;
  const int workers_;
  const int64_t entries_;
  const BucketLayout layout_;
  const int64_t rounds_;
  const int parts_;
  LinearIndex linear_;
  BucketPages* pages_;  // For each part of a round.

  // AccumulatorOps have a home for each bucket, or with one round for each worker.
  const int64_t homes_;
  Accumulators* states_;
  std::byte* accumulators_;
  uint8_t* counts_;
  int32_t* carry_numbers_;
  CarryPool carries_;
  int32_t* places_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_RADIX_PARTITION_H_
