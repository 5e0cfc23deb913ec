// Two methods for the gradients of entries that lie side by side, as scalars,
// narrow rows and the lines along a last axis do. They take no memory.
//
// gradient.scalars serves a sum or a mean of scalars. It gathers each entry's `grad` and count, and
// then computes the gradients of the values and of the weights together, in vectors.
//
// gradient.runs serves a minimum or a maximum whose segments are runs of consecutive entries. A
// thread finishes each run while it is in the cache, and so keeps no states.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_ADJACENT_H_
#define SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_ADJACENT_H_

#include "runtime/core/gradient_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/reduce/choice.h"

namespace skatter::internal::cpu {

// Each `layout` is GradWorker's.
GradientFacts FactsOfGradient(const FoldGradStep& step, const Strips& layout);
void GradOfScalars(const Env& env, const FoldGradStep& step, const Strips& layout);
void GradOfRuns(const Env& env, const FoldGradStep& step, const Strips& layout);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_ADJACENT_H_
