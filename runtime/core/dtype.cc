#include "runtime/core/dtype.h"

#include <cstring>

namespace skatter::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

// For a complex number, the bits are its real part's.
Scalar FromBits(uint64_t bits) {
  Scalar scalar;
  std::memcpy(scalar.bytes, &bits, sizeof(bits));
  return scalar;
}

// The layout of a float type, or of each part of a complex one.
struct FloatFormat {
  explicit FloatFormat(DType dtype) {
    const auto bits = static_cast<int>(8 * AlignOf(dtype));
    exponent_bits = kExponentBits[static_cast<int>(dtype)];
    fraction_bits = bits - 1 - exponent_bits;
  }

  int exponent_bits;
  int fraction_bits;
};

constexpr uint64_t Ones(int count) { return (uint64_t{1} << count) - 1; }

}  // namespace

Scalar One(DType dtype) {
  if (!IsRealFloat(dtype) && ToDLPack(dtype).code != kDLComplex) return FromBits(1);
  const FloatFormat format(dtype);
  return FromBits(Ones(format.exponent_bits - 1) << format.fraction_bits);
}

Scalar NegativeZero(DType dtype) {
  Scalar zero;
  if (IsRealFloat(dtype) || IsComplex(dtype)) {
    zero.bytes[AlignOf(dtype) - 1] = zero.bytes[SizeOf(dtype) - 1] = std::byte{0x80};
  }
  return zero;
}

Scalar NegativeInfinity(DType real_float) {
  const FloatFormat format(real_float);
  return FromBits(Ones(format.exponent_bits + 1) << format.fraction_bits);
}

}  // namespace skatter::internal
