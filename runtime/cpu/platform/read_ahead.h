#ifndef SKATTER_RUNTIME_CPU_PLATFORM_READ_AHEAD_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_READ_AHEAD_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {

// For a loop that reads an array in order, and is now at `at`. Left to the hardware, such a loop
// waits for memory or for another core's cache, above all if it also misses elsewhere.
[[gnu::always_inline]] inline void ReadAhead(const void* at) {
  __builtin_prefetch(static_cast<const std::byte*>(at) + 2048);
}

// Calls f(i) for each i in the range, where f reads array[i]. It reads ahead once for each cache
// line, in a loop of a fixed count, which is the only kind that the compiler makes vectors of.
template <typename T, typename F>
[[gnu::always_inline]] inline void ForEachAhead(const T* array, Range range, F f) {
  constexpr int kStep = kLineBytes / sizeof(T);
  int64_t i = range.begin;
  for (; i + kStep <= range.end; i += kStep) {
    ReadAhead(array + i);
#pragma GCC unroll 16
    for (int j = 0; j < kStep; ++j) f(i + j);
  }
  for (; i < range.end; ++i) f(i);
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_READ_AHEAD_H_
