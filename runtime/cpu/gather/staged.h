// The method gather.staged serves a table whose rows are strided, as in Fortran order, and are each
// read several times. It transposes the table into the last rows of the result, so it needs no
// workspace, and gathers whole rows from there.
#ifndef SKATTER_RUNTIME_CPU_GATHER_STAGED_H_
#define SKATTER_RUNTIME_CPU_GATHER_STAGED_H_

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/gather/choice.h"

namespace skatter::internal::cpu {

// Both are for a step whose index holds its slots.
GatherFacts FactsOfStaging(const GatherStep& step);
void GatherFromStage(const Env& env, const GatherStep& step, const Indices& slots);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_STAGED_H_
