// The part of templates/cpu/vector.h that Highway has no portable form of, for x86-64.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_X86_64_VECTORS_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_X86_64_VECTORS_H_

#include "hwy/highway.h"

namespace skatter::internal {
namespace {

constexpr bool kConvertsFloat16 = HWY_TARGET <= HWY_AVX2;

template <class V>
HWY_INLINE void KeepInRegister(V& vector) {
  asm("" : "+v"(vector.raw));
}

// The instruction returns its second operand for a NaN or two zeros. So the two orders together
// yield both operands, and their bitwise or is NaN or -0.
template <class V>
HWY_INLINE V MinimumOfFloats(V a, V b) {
  namespace hn = hwy::HWY_NAMESPACE;
  return hn::Or(hn::Min(a, b), hn::Min(b, a));
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_X86_64_VECTORS_H_
