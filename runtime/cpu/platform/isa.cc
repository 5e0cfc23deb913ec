#include "runtime/cpu/platform/isa.h"

#include <cpuid.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace skatter::internal::cpu {
namespace {

constexpr int kUnchosen = -1;
constinit std::atomic<int> active_isa = kUnchosen;

constexpr bool HasAll(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

Status ReadCap(Isa* cap) {
  *cap = static_cast<Isa>(kNumIsas - 1);
  const char* text = std::getenv("SKATTER_ISA");
  if (text == nullptr || *text == '\0') return {};
  for (int i = 0; i < kNumIsas; ++i) {
    *cap = static_cast<Isa>(i);
    if (strcasecmp(text, Name(*cap)) == 0) return {};
  }
  return Error(SKATTER_INVALID_ARGUMENT,
               "SKATTER_ISA is \"%.40s\", but must be baseline, avx2 or avx512", text);
}

}  // namespace

// The kernels are compiled for the levels x86-64-v3 and v4. __builtin_cpu_supports() could test for
// those, but would bring in a static constructor.
Isa BestIsa() {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !HasAll(ecx, bit_OSXSAVE | bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_POPCNT)) {
    return Isa::kBaseline;
  }
  uint32_t saved_state = 0;  // XCR0: the registers that the operating system preserves.
  asm volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe6;

  const bool has_lzcnt = __get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && HasAll(ecx, bit_LZCNT);
  if (!has_lzcnt || !HasAll(saved_state, kYmmState) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
      !HasAll(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return Isa::kBaseline;
  }
  constexpr uint32_t kAvx512 =
      bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return HasAll(saved_state, kZmmState) && HasAll(ebx, kAvx512) ? Isa::kAvx512 : Isa::kAvx2;
}

Status ActiveIsa(Isa* isa) {
  int chosen = active_isa.load(std::memory_order_relaxed);
  if (chosen == kUnchosen) {
    Isa cap;
    SKATTER_TRY(ReadCap(&cap));
    chosen = static_cast<int>(std::min(BestIsa(), cap));
    active_isa.store(chosen, std::memory_order_relaxed);
  }
  *isa = static_cast<Isa>(chosen);
  return {};
}

void SetIsaForTesting(Isa isa) { active_isa = static_cast<int>(std::min(BestIsa(), isa)); }

}  // namespace skatter::internal::cpu
