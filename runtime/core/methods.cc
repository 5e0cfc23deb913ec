#include "runtime/core/methods.h"

#include <atomic>
#include <iterator>

namespace skatter::internal {

static_assert(std::size(kMethodNames) == static_cast<size_t>(Method::kCudaGroupRadixSort) + 1);
static_assert(std::size(kMethodNames) <= 8 * sizeof(MethodSet));

static constinit std::atomic<MethodSet> forced_methods;

void ForceMethods(MethodSet methods) { forced_methods = methods; }

MethodSet ForcedMethods() { return forced_methods.load(std::memory_order_relaxed); }

bool PicksSerial(Method serial, Method last, bool is_fastest) {
  MethodSet all;
  for (int i = static_cast<int>(serial); i <= static_cast<int>(last); ++i) {
    all.Add(static_cast<Method>(i));
  }
  return Pick({is_fastest ? serial : last, all}) == serial;
}

}  // namespace skatter::internal
