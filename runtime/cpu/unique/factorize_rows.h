#ifndef SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_ROWS_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_ROWS_H_

#include <cstdint>

#include "runtime/core/unique_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/unique/factorize.h"

namespace skatter::internal::cpu {

// As FactorizeKeys(), for at least one row of any width. By value, rows compare as words do.
int64_t FactorizeRows(const Env& env, const Items& rows, bool by_value,
                      const Factorization& outputs);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_ROWS_H_
