// The method scatter.sort_and_fold sorts the entries by slot, or takes a plan's order, and folds
// each group in registers. It serves any scatter.
//
// Every thread takes part, however skewed the index. So it wins where the other methods would leave
// many idle, for long sorted runs, and for wide rows of a large table that are each updated often.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_SORT_AND_FOLD_H_
#define SKATTER_RUNTIME_CPU_SCATTER_SORT_AND_FOLD_H_

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// A dry run measures its workspace.
void SortAndFold(const Env& env, const ScatterStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_SORT_AND_FOLD_H_
