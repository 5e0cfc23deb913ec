// Facts about dtypes, all derived from their DLPack descriptions in the matrix.
#ifndef SKATTER_RUNTIME_DTYPE_H_
#define SKATTER_RUNTIME_DTYPE_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "runtime/matrix.h"

namespace skatter::internal {

constexpr DLDataType ToDLPack(DType dtype) { return kDLPackTypes[static_cast<int>(dtype)]; }

constexpr int64_t SizeOf(DType dtype) { return ToDLPack(dtype).bits / 8; }

constexpr int64_t AlignOf(DType dtype) {
  return ToDLPack(dtype).code == kDLComplex ? SizeOf(dtype) / 2 : SizeOf(dtype);
}

constexpr bool IsRealFloat(DType dtype) {
  return ToDLPack(dtype).code == kDLFloat || ToDLPack(dtype).code == kDLBfloat;
}

constexpr bool IsComplex(DType dtype) { return ToDLPack(dtype).code == kDLComplex; }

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

#endif  // SKATTER_RUNTIME_DTYPE_H_
