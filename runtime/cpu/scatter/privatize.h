// A tally of one job whose result does not depend on the order of its updates: an extremum, or
// arithmetic on integers.
//
// Each thread tallies a part of the updates into its own copy of the accumulators, and the threads
// then share the slots to merge the copies. The table is not written until then, so bad indices
// need no pass of their own.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/scatter/accumulate_worker.h"

namespace skatter::internal::cpu {

class Privatization {
 public:
  // The plan has one dense table, and a kernel that merges. This takes its memory, and reads
  // nothing.
  Privatization(const Accumulation& plan, const Threads& threads, int copies, Arena& arena);

  Status Run(const Executor& executor);

 private:
  // Returns false if it checks the index and finds a fault.
  bool Fill();
  void Merge(Range slots) const;

  Accumulation plan_;
  const Threads& threads_;
  const int copies_;
  int64_t scratch_bytes_;  // Of each copy.
  std::byte* scratch_;
  Accumulators* tables_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_
