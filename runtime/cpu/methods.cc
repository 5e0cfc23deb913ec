#include "runtime/cpu/methods.h"

#include <atomic>
#include <iterator>

namespace skatter::internal::cpu {

static_assert(std::size(kMethodNames) == static_cast<size_t>(Method::kUniqueSort) + 1);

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

}  // namespace skatter::internal::cpu
