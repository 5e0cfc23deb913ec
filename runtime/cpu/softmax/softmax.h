// Softmax within groups, and its gradients.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_SOFTMAX_SOFTMAX_H_
#define SKATTER_RUNTIME_CPU_SOFTMAX_SOFTMAX_H_

#include "runtime/core/softmax_steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

void Softmax(const Env& env, const SoftmaxStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SOFTMAX_SOFTMAX_H_
