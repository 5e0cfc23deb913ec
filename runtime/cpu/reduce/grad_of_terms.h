#ifndef SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_TERMS_H_
#define SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_TERMS_H_

#include "runtime/core/gradient_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/layout/strips.h"

namespace skatter::internal::cpu {

// `layout` is GradWorker's, and is null in a dry run.
void GradOfTerms(const Env& env, const FoldGradStep& step, const Strips* layout);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_GRAD_OF_TERMS_H_
