// Copies between any two layouts.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_LAYOUT_COPY_H_
#define SKATTER_RUNTIME_CPU_LAYOUT_COPY_H_

#include "runtime/core/tensor.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

void Copy(const Env& env, const Tensor& from, const Tensor& to, bool conjugate = false);
void Fill(const Env& env, const void* element, const Tensor& to);
Tensor ZerosLike(const Tensor& tensor);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_LAYOUT_COPY_H_
