#include "runtime/cpu/platform/caches.h"

#include <cpuid.h>

#include <atomic>

#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

static constinit std::atomic<int64_t> known = 0;  // A virtual machine traps each CPUID.

void SetNearBytesForTesting(int64_t bytes) { known = bytes; }

// AMD's L3 belongs to a few cores, and is about twice as quick as Intel's, which spans the chip.
int64_t NearBytes() {
  if (known.load(std::memory_order_relaxed) == 0) {
    uint32_t vendor = 0;
    __get_cpuid_max(0, &vendor);
    known.store(vendor == signature_AMD_ebx ? 4 << 20 : 2 * kL2Bytes, std::memory_order_relaxed);
  }
  return known.load(std::memory_order_relaxed);
}

}  // namespace skatter::internal::cpu
