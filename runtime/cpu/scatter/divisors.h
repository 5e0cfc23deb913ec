#ifndef SKATTER_RUNTIME_CPU_SCATTER_DIVISORS_H_
#define SKATTER_RUNTIME_CPU_SCATTER_DIVISORS_H_

#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// For integers: fails if an entry that is not dropped has a zero. It takes no memory.
Status CheckDivisors(const Env& env, const ScatterStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_DIVISORS_H_
