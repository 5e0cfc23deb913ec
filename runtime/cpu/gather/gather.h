// Gathers.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_GATHER_GATHER_H_
#define SKATTER_RUNTIME_CPU_GATHER_GATHER_H_

#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Status Gather(const Env& env, const GatherStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_GATHER_H_
