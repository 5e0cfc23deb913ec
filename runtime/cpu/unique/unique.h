// The steps of unique.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_UNIQUE_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_UNIQUE_H_

#include <optional>

#include "runtime/core/unique_steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Items AsItems(const Env& env, const Tensor& data, std::optional<int> axis);
Uniques Factorize(const Env& env, const FactorizeStep& step);
void TakeUniques(const Env& env, const TakeUniquesStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_UNIQUE_H_
