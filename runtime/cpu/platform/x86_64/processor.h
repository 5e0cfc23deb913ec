// What ../processor.h lists, for x86-64.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_X86_64_PROCESSOR_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_X86_64_PROCESSOR_H_

#include <cpuid.h>
#include <xmmintrin.h>

#include <cstdint>

#include "runtime/core/matrix.h"

namespace skatter::internal::cpu {

inline void Pause() { _mm_pause(); }

inline void FenceStreamedStores() { _mm_sfence(); }

// One register, MXCSR, has both the mode and the flags.
inline constexpr uint32_t kDefaultFloatMode = _MM_MASK_MASK;
inline uint32_t FloatMode() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }

inline constexpr uint32_t kInvalidFlag = _MM_EXCEPT_INVALID;
inline constexpr uint32_t kOverflowFlag = _MM_EXCEPT_OVERFLOW;
inline constexpr uint32_t kUnderflowFlag = _MM_EXCEPT_UNDERFLOW;
inline uint32_t FloatFlags() { return _mm_getcsr() & _MM_EXCEPT_MASK; }

inline void SetFloatMode(uint32_t mode) { _mm_setcsr(mode | FloatFlags()); }
inline void SetFloatFlags(uint32_t flags) { _mm_setcsr(FloatMode() | flags); }

// The kernels are compiled for the levels x86-64-v3 and v4. __builtin_cpu_supports() could test for
// those, but would bring in a static constructor.
inline Isa DetectIsa() {
  const auto has_all = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_POPCNT)) {
    return Isa::kBaseline;
  }
  uint32_t saved_state = 0;  // XCR0: the registers that the operating system preserves.
  asm volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe6;

  const bool has_lzcnt = __get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && has_all(ecx, bit_LZCNT);
  if (!has_lzcnt || !has_all(saved_state, kYmmState) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
      !has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return Isa::kBaseline;
  }
  constexpr uint32_t kAvx512 =
      bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return has_all(saved_state, kZmmState) && has_all(ebx, kAvx512) ? Isa::kAvx512 : Isa::kAvx2;
}

// AMD's L3 belongs to a few cores, and is about twice as quick as Intel's, which spans the chip.
inline bool HasQuickL3() {
  uint32_t vendor = 0;
  __get_cpuid_max(0, &vendor);
  return vendor == signature_AMD_ebx;
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_X86_64_PROCESSOR_H_
