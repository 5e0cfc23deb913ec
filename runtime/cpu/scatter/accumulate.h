// The method scatter.accumulate folds the updates as they come, into accumulators that stay in the
// cache. Threads share its jobs (see accumulate_shape.h), and if those are too few, also ranges of
// each job's slots. It wins for scalars and narrow rows, unless the table is large or the threads
// are many.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulation.h"

namespace skatter::internal::cpu {

class DirectAccumulation {
 public:
  static int64_t Workspace(const AccumulateSizes& sizes);

  // This takes its memory, and reads nothing.
  DirectAccumulation(const Accumulation& plan, Arena& arena);

  // `plan` is the constructor's.
  Status Run(const Env& env, Accumulation& plan);

 private:
  const int64_t tasks_;  // One for each job and range.
  const int workers_;
  int64_t scratch_bytes_;  // Of each worker.
  std::byte* scratch_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_
