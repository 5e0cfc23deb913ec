// The dot products of gather_dot.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_DOT_H_
#define SKATTER_RUNTIME_CPU_REDUCE_DOT_H_

#include "runtime/core/gradient_steps.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

void Dot(const Env& env, const DotStep& step);

// The gradient of a sum's or a mean's weights is such a dot product too, of the data and `grad`.
// Returns whether DotForWeights() can write it.
bool HasPlainDots(const FoldGradStep& step);
void DotForWeights(const Env& env, const FoldGradStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_DOT_H_
