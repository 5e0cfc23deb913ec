// What the choice of an algorithm needs to know of this processor's caches. No result depends on
// it.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_CACHES_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_CACHES_H_

#include <cstdint>

namespace skatter::internal::cpu {

// How many bytes a core can read at random at nearly the rate that L2 gives.
int64_t NearBytes();

// Lets a test see the same choices on every machine.
void SetNearBytesForTesting(int64_t bytes);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_CACHES_H_
