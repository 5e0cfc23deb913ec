// The method scatter.privatize gives each thread a part of the updates, and a private copy of the
// accumulators. The threads then share the slots to merge the copies. The table is not written
// until then, so bad indices need no pass of their own.
//
// It needs a result that does not depend on the order of the updates: an extremum, or arithmetic on
// integers. It wins where each copy gets more updates than it has slots.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulate_worker.h"

namespace skatter::internal::cpu {

class Privatization {
 public:
  static bool Suits(const Accumulation& plan);
  static int64_t Workspace(const AccumulateSizes& sizes);
  // How many threads could each have a copy, and enough updates to pay for it.
  static int CountCopies(const Accumulation& plan);

  // This takes its memory, and reads nothing.
  Privatization(const Accumulation& plan, Arena& arena);

  Status Run(const Env& env);

 private:
  // Returns false if it checks the index and finds a fault.
  bool Fill(const Threads& threads);
  void Merge(Range slots) const;

  Accumulation plan_;
  const int count_;
  int64_t scratch_bytes_;  // Of each copy.
  std::byte* scratch_;
  Accumulators* copies_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_PRIVATIZE_H_
