#ifndef SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_

#include <xmmintrin.h>
#include <cstdint>

namespace skatter::internal::cpu {

// Host programs turn on flush-to-zero, other rounding or traps, and none may change our results.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs_) _mm_setcsr(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs_) _mm_setcsr(saved_);
  }

 private:
  static constexpr uint32_t kDefault = _MM_MASK_MASK;

  const uint32_t saved_ = _mm_getcsr();
  const bool differs_ = (saved_ & ~_MM_EXCEPT_MASK) != kDefault;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_MODE_H_
