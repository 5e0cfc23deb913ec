// Reduces groups.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_FOLD_H_
#define SKATTER_RUNTIME_CPU_REDUCE_FOLD_H_

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

void Fold(const Env& env, const FoldStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_FOLD_H_
