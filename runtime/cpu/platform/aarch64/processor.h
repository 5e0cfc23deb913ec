// What ../processor.h lists, for AArch64.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_PROCESSOR_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_PROCESSOR_H_

#include <cstdint>

#include "runtime/core/matrix.h"

namespace skatter::internal::cpu {

// `yield` takes no time on a core that runs one thread, and a spin would end far too soon.
inline void Pause() { asm volatile("isb"); }

// Highway's Stream() is an ordinary store here, which the atomics of a thread pool already order.
inline void FenceStreamedStores() {}

// The clobbers keep the compiler from moving a kernel's loads and stores past these.
inline constexpr uint32_t kDefaultFloatMode = 0;
inline uint32_t FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
  return static_cast<uint32_t>(mode);
}
inline void SetFloatMode(uint32_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode}) : "memory");
}

inline constexpr uint32_t kInvalidFlag = 1 << 0;
inline constexpr uint32_t kOverflowFlag = 1 << 2;
inline constexpr uint32_t kUnderflowFlag = 1 << 3;
inline uint32_t FloatFlags() {
  uint64_t flags = 0;
  asm volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
  return static_cast<uint32_t>(flags);
}
inline void SetFloatFlags(uint32_t flags) {
  asm volatile("msr fpsr, %0" : : "r"(uint64_t{flags}) : "memory");
}

// Linux's calling convention for AArch64 already needs NEON's registers.
inline Isa DetectIsa() { return Isa::kNeon; }

// The last cache of Arm's servers spans the chip. Nothing has been timed on one.
inline bool HasQuickL3() { return false; }

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_PROCESSOR_H_
