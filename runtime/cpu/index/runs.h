// The bounds of a batch's runs, as the kernels take them.
#ifndef SKATTER_RUNTIME_CPU_INDEX_RUNS_H_
#define SKATTER_RUNTIME_CPU_INDEX_RUNS_H_

#include <algorithm>
#include <cstdint>

#include "templates/cpu/index_range/interface.h"

namespace skatter::internal::cpu {

// The length of a list of bounds.
constexpr int64_t BoundsFor(int64_t runs) { return runs + 1 + kRunsLookahead; }

// Completes a list that has the start of each run, as IndexRangeKernel::take_runs would.
inline void EndRuns(int32_t* bounds, int64_t runs, int64_t terms) {
  std::fill(bounds + runs, bounds + BoundsFor(runs), static_cast<int32_t>(terms));
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_INDEX_RUNS_H_
