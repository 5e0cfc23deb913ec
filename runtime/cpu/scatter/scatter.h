// Scatters, and reductions by ids: gathers the facts, and runs the method that choice.h picks.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_SCATTER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_SCATTER_H_

#include "runtime/core/scatter_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Status ScatterByIndex(const Env& env, const ScatterByIndexStep& step);
void Scatter(const Env& env, const ScatterStep& step);

// In fold_by_ids.cc.
Status FoldByIds(const Env& env, const FoldByIdsStep& step);

// In in_range.cc.
bool ScatterInRange(const Env& env, const ScatterStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_SCATTER_H_
