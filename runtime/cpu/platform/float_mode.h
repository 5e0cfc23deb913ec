#ifndef SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_

#include <cstdint>

#include "runtime/cpu/platform/processor.h"

namespace skatter::internal::cpu {

// Host programs turn on flush-to-zero, other rounding or traps, and none may change our results.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (saved_ != kDefaultFloatMode) SetFloatMode(kDefaultFloatMode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (saved_ != kDefaultFloatMode) SetFloatMode(saved_);
  }

 private:
  const uint32_t saved_ = FloatMode();
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_
