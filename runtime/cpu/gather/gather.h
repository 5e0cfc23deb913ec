// Gathers.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_GATHER_GATHER_H_
#define SKATTER_RUNTIME_CPU_GATHER_GATHER_H_

#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Status Gather(const Env& env, const GatherStep& step);

// The same for checked ids, and two tensors whose shapes differ only along `axis`.
void GatherSlices(const Env& env, const Tensor& table, int axis, const Indices& ids,
                  const Tensor& out);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_GATHER_H_
