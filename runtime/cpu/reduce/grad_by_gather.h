// Under an unweighted sum or mean, all the entries of a segment have one gradient. So it is worked
// out once for each segment, and then only moved.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_GRAD_BY_GATHER_H_
#define SKATTER_RUNTIME_CPU_REDUCE_GRAD_BY_GATHER_H_

#include "runtime/core/gradient_steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// Writes the step's grad_data, or else returns false with nothing done, as a dry run always does.
bool GatherSlopes(const Env& env, const FoldGradStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_GRAD_BY_GATHER_H_
