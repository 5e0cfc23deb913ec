#ifndef SKATTER_RUNTIME_CPU_PARALLEL_THREAD_POOL_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_THREAD_POOL_H_

#include <cstdint>

#include "skatter.h"

namespace skatter::internal::cpu {

// The built-in skatter_parallel_for, which ignores `pool`.
//
// Its threads start when first needed, and again in the child of a fork. They end when the library
// is unloaded. The caller takes tasks as well, so a thread that cannot start, or is slow to wake,
// only costs speed. The pool serves one call at a time; a call that finds it busy runs on its own
// thread.
void PoolParallelFor(void* pool, int32_t count, skatter_task task, void* closure);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_THREAD_POOL_H_
