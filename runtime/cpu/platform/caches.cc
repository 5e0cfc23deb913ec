#include "runtime/cpu/platform/caches.h"

#include <atomic>

#include "runtime/cpu/platform/processor.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

static constinit std::atomic<int64_t> known = 0;  // A virtual machine traps each CPUID.

void SetNearBytesForTesting(int64_t bytes) { known = bytes; }

int64_t NearBytes() {
  if (known.load(std::memory_order_relaxed) == 0) {
    known.store(HasQuickL3() ? 4 << 20 : 2 * kL2Bytes, std::memory_order_relaxed);
  }
  return known.load(std::memory_order_relaxed);
}

}  // namespace skatter::internal::cpu
