// The gradients of reductions.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_FOLD_GRAD_H_
#define SKATTER_RUNTIME_CPU_REDUCE_FOLD_GRAD_H_

#include <cstdint>

#include "runtime/core/gradient_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/platform/float_exceptions.h"

namespace skatter::internal::cpu {

// The exceptions after which plain floats may have given another result than scaled numbers would.
// Only in a product is zero times infinity defined, as zero.
constexpr uint32_t NeedsScaling(Op op) {
  return FloatExceptions::kOutOfRange | (op == Op::kProd ? FloatExceptions::kInvalid : 0);
}

void FoldGrad(const Env& env, const FoldGradStep& step);
Tensor MeanWeights(const Env& env, DType dtype, const Tensor& weights, const Indices& ids,
                   const Groups& groups);
void Narrow(const Env& env, const Tensor& from, const Tensor& to);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_FOLD_GRAD_H_
