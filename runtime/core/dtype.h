// Facts about dtypes, all derived from the matrix.
#ifndef SKATTER_RUNTIME_CORE_DTYPE_H_
#define SKATTER_RUNTIME_CORE_DTYPE_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/core/matrix.h"

namespace skatter::internal {

constexpr DLDataType ToDLPack(DType dtype) { return kDLPackTypes[static_cast<int>(dtype)]; }

constexpr bool SameDType(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// Differs between the dtypes of the matrix.
constexpr size_t HashOf(DLDataType dtype) {
  return dtype.code % 8 * 8 + std::countr_zero(dtype.bits) % 8;
}

inline constexpr auto kDTypeOfHash = [] {
  std::array<DType, 64> table = {};
  for (int i = 0; i < kNumDTypes; ++i) table[HashOf(kDLPackTypes[i])] = static_cast<DType>(i);
  return table;
}();

constexpr std::optional<DType> FindDType(DLDataType given) {
  const DType dtype = kDTypeOfHash[HashOf(given)];
  return SameDType(ToDLPack(dtype), given) ? std::optional(dtype) : std::nullopt;
}

static_assert(std::ranges::all_of(kDLPackTypes, [](auto t) { return FindDType(t).has_value(); }));

constexpr int64_t SizeOf(DType dtype) { return ToDLPack(dtype).bits / 8; }

constexpr int64_t AlignOf(DType dtype) {
  return ToDLPack(dtype).code == kDLComplex ? SizeOf(dtype) / 2 : SizeOf(dtype);
}

constexpr bool IsComplex(DType dtype) { return ToDLPack(dtype).code == kDLComplex; }

constexpr bool IsRealFloat(DType dtype) {
  return kExponentBits[static_cast<int>(dtype)] > 0 && !IsComplex(dtype);
}

// The dtype that arithmetic on this one is done in.
constexpr DType AccumulatorOf(DType dtype) { return kAccumulators[static_cast<int>(dtype)]; }

// Whether it is a float that is computed in a wider type.
constexpr bool IsNarrow(DType dtype) { return AccumulatorOf(dtype) != dtype; }

// The dtype whose move kernels serve this one.
constexpr DType MoveType(DType dtype) {
  return kMoveTypes[std::countr_zero(static_cast<uint64_t>(SizeOf(dtype)))];
}

// One element of any dtype.
struct Scalar {
  alignas(8) std::byte bytes[16] = {};
};

Scalar One(DType dtype);
Scalar NegativeZero(DType dtype);  // In each part of a complex number. For an integer, 0.
Scalar NegativeInfinity(DType real_float);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_DTYPE_H_
