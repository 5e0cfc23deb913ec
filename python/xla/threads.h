// Lends XLA's thread pool to a call.
#ifndef SKATTER_PYTHON_XLA_THREADS_H_
#define SKATTER_PYTHON_XLA_THREADS_H_

#include <cstdint>

#include "skatter.h"

namespace skatter::xla {

// A skatter_parallel_for, whose pool is the XLA_FFI_CallFrame.
void ParallelFor(void* frame, int32_t count, skatter_task task, void* closure);

}  // namespace skatter::xla

#endif  // SKATTER_PYTHON_XLA_THREADS_H_
