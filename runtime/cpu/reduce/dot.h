// The dot products of gather_dot.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_DOT_H_
#define SKATTER_RUNTIME_CPU_REDUCE_DOT_H_

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

void Dot(const Env& env, const DotStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_DOT_H_
