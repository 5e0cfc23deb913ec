#ifndef SKATTER_RUNTIME_CPU_PLATFORM_FENCES_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_FENCES_H_

#include <immintrin.h>

namespace skatter::internal::cpu {

// For each turn of a loop that waits for another thread.
inline void Pause() { _mm_pause(); }

// Orders this thread's stores around the cache before its later stores.
inline void FenceStreamedStores() { _mm_sfence(); }

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_FENCES_H_
