// Element types, and how they pass between memory and registers.
#ifndef SKATTER_TEMPLATES_CUDA_VALUES_H_
#define SKATTER_TEMPLATES_CUDA_VALUES_H_

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

template <typename T>
struct Complex {
  T real;
  T imaginary;
};

#include "templates/floats.inc"

// What one access of this many bytes moves.
template <int kBytes>
using Word = std::tuple_element_t<std::countr_zero(unsigned{kBytes}),
                                  std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, uint4>>;

// By value: a memcpy from device memory forgets the alignment, and becomes a load for each byte.
template <typename To, typename From>
SKATTER_DEVICE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

template <typename T>
SKATTER_DEVICE Accumulator<T> Widen(T value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return __half2float(__ushort_as_half(value.bits));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return BitCast<float>(uint32_t{value.bits} << 16);
  } else {
    return value;
  }
}

// Rounds to nearest even.
template <typename T>
SKATTER_DEVICE T Narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
  } else {
    return value;
  }
}

// nvcc rounds it correctly, unless it is told not to.
struct SquareRoot {
  template <typename Real>
  SKATTER_DEVICE Real operator()(Real x) const {
    return std::sqrt(x);
  }
};

// Adjacent elements. Only a pack of several is aligned to its size: a lone complex number has just
// the alignment of its parts.
template <typename T, int kSize>
struct Pack {
  static SKATTER_DEVICE Pack Load(const std::byte* from) {
    if constexpr (kSize == 1) {
      return {*reinterpret_cast<const T*>(from)};
    } else {
      return BitCast<Pack>(*reinterpret_cast<const Word<sizeof(Pack)>*>(from));
    }
  }

  SKATTER_DEVICE void Store(std::byte* to) const {
    if constexpr (kSize == 1) {
      *reinterpret_cast<T*>(to) = values[0];
    } else if constexpr (sizeof(Pack) > kPackBytes) {
      const auto halves = BitCast<Pack<Pack<T, kSize / 2>, 2>>(*this);
      halves[0].Store(to);
      halves[1].Store(to + sizeof(Pack) / 2);
    } else {
      *reinterpret_cast<Word<sizeof(Pack)>*>(to) = BitCast<Word<sizeof(Pack)>>(*this);
    }
  }

  SKATTER_DEVICE T& operator[](int i) { return values[i]; }
  SKATTER_DEVICE const T& operator[](int i) const { return values[i]; }

  T values[kSize];
};

// A weight, which beside 16-bit data may be float32.
template <typename T>
SKATTER_DEVICE Accumulator<T> LoadWeight(const std::byte* from, bool is_narrow) {
  if (IsNarrow<T> && is_narrow) return Widen(*reinterpret_cast<const T*>(from));
  return *reinterpret_cast<const Accumulator<T>*>(from);
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_VALUES_H_
