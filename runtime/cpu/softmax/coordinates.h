// Groups the entries of a COO tensor.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_SOFTMAX_COORDINATES_H_
#define SKATTER_RUNTIME_CPU_SOFTMAX_COORDINATES_H_

#include "runtime/core/softmax_steps.h"
#include "runtime/core/status.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Status GroupCoordinates(const Env& env, const CoordinateStep& step, Groups* groups);
void WriteOrder(const Env& env, const Groups& groups, const Tensor& out);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SOFTMAX_COORDINATES_H_
