// How many threads a call may use if its context does not say.
#ifndef SKATTER_RUNTIME_CPU_PARALLEL_THREAD_COUNT_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_THREAD_COUNT_H_

#include <cstdint>

#include "runtime/core/status.h"

namespace skatter::internal::cpu {

inline constexpr int64_t kMaxThreads = 1024;

Status CheckThreadCount(int64_t count);

// The count that the user chose, with SetDefaultThreadCount() or SKATTER_NUM_THREADS. Without one
// it follows the host: it is the least of the process's CPUs, its CPU quota and OMP_NUM_THREADS.
Status DefaultThreadCount(int64_t* count, bool* is_chosen = nullptr);

Status SetDefaultThreadCount(int64_t count);

// Forgets what SetDefaultThreadCount() was given. The next call reads the environment again.
void ResetDefaultThreadCount();

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_THREAD_COUNT_H_
