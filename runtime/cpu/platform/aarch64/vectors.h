// The part of templates/cpu/vector.h that Highway has no portable form of, for AArch64.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_VECTORS_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_VECTORS_H_

#include "hwy/highway.h"

namespace skatter::internal {
namespace {

constexpr bool kConvertsFloat16 = true;

template <class V>
HWY_INLINE void KeepInRegister(V& vector) {
  asm("" : "+w"(vector.raw));
}

HWY_INLINE float32x2_t Fmin(float32x2_t a, float32x2_t b) { return vmin_f32(a, b); }
HWY_INLINE float32x4_t Fmin(float32x4_t a, float32x4_t b) { return vminq_f32(a, b); }
HWY_INLINE float64x1_t Fmin(float64x1_t a, float64x1_t b) { return vmin_f64(a, b); }
HWY_INLINE float64x2_t Fmin(float64x2_t a, float64x2_t b) { return vminq_f64(a, b); }

// FMIN is IEEE 754's minimum. Highway's Min() is FMINNM, which drops a NaN.
template <class V>
HWY_INLINE V MinimumOfFloats(V a, V b) {
  return V(Fmin(a.raw, b.raw));
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_AARCH64_VECTORS_H_
