#ifndef SKATTER_RUNTIME_CPU_CLASSIFY_ROWS_H_
#define SKATTER_RUNTIME_CPU_CLASSIFY_ROWS_H_

#include <cstdint>

#include "runtime/arena.h"
#include "runtime/cpu/classify.h"
#include "runtime/cpu/threads.h"
#include "runtime/unique_steps.h"

namespace skatter::internal::cpu {

// As ClassifyKeys(), for at least one row of any width. By value, rows compare as words do.
int64_t ClassifyRows(const Threads& threads, Arena& arena, Isa isa, const Items& rows,
                     bool by_value, const ClassOutputs& outputs);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_CLASSIFY_ROWS_H_
