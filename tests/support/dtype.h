// Element types as run-time values, so that one compiled test serves them all.
#ifndef SKATTER_TESTS_SUPPORT_DTYPE_H_
#define SKATTER_TESTS_SUPPORT_DTYPE_H_

#include <dlpack/dlpack.h>

#include <complex>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "tests/support/half.h"

namespace skatter::test {

struct DType {
  std::string_view name;
  uint8_t code = 0;  // A DLDataTypeCode.
  int64_t bytes = 0;
  // The format of a float, or of each part of a complex number, as in std::numeric_limits.
  int digits = 0;
  int min_exponent = 0;

  constexpr bool operator==(const DType& other) const {
    return code == other.code && bytes == other.bytes;
  }
  constexpr bool is_float() const { return code == kDLFloat || code == kDLBfloat; }
  constexpr bool is_half() const { return is_float() && bytes == 2; }
  constexpr bool is_complex() const { return code == kDLComplex; }
  constexpr bool is_integer() const { return code == kDLInt || code == kDLUInt; }
  constexpr DLDataType dlpack() const { return {code, static_cast<uint8_t>(8 * bytes), 1}; }
};

inline constexpr DType kBool = {"bool", kDLBool, 1};
inline constexpr DType kInt8 = {"int8", kDLInt, 1};
inline constexpr DType kInt16 = {"int16", kDLInt, 2};
inline constexpr DType kInt32 = {"int32", kDLInt, 4};
inline constexpr DType kInt64 = {"int64", kDLInt, 8};
inline constexpr DType kUint8 = {"uint8", kDLUInt, 1};
inline constexpr DType kUint16 = {"uint16", kDLUInt, 2};
inline constexpr DType kUint32 = {"uint32", kDLUInt, 4};
inline constexpr DType kUint64 = {"uint64", kDLUInt, 8};
inline constexpr DType kFloat16 = {"float16", kDLFloat, 2, 11, -13};
inline constexpr DType kBFloat16 = {"bfloat16", kDLBfloat, 2, 8, -125};
inline constexpr DType kFloat32 = {"float32", kDLFloat, 4, 24, -125};
inline constexpr DType kFloat64 = {"float64", kDLFloat, 8, 53, -1021};
inline constexpr DType kComplex64 = {"complex64", kDLComplex, 8, 24, -125};
inline constexpr DType kComplex128 = {"complex128", kDLComplex, 16, 53, -1021};

inline constexpr DType kAllDTypes[] = {kBool,     kInt8,    kInt16,   kInt32,     kInt64,
                                       kUint8,    kUint16,  kUint32,  kUint64,    kFloat16,
                                       kBFloat16, kFloat32, kFloat64, kComplex64, kComplex128};
inline constexpr DType kFloatDTypes[] = {kFloat16, kBFloat16, kFloat32, kFloat64};
inline constexpr DType kIndexDTypes[] = {kInt32, kInt64};

inline DType DTypeNamed(std::string_view name) {
  for (const DType& dtype : kAllDTypes) {
    if (dtype.name == name) return dtype;
  }
  throw std::invalid_argument("the tests know no dtype " + std::string(name));
}

// The dtype itself, or that of each part of a complex number.
constexpr DType PartOf(DType dtype) {
  if (!dtype.is_complex()) return dtype;
  return dtype == kComplex64 ? kFloat32 : kFloat64;
}

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <typename T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

// Returns visitor(T{}) for the C++ type T that stores `dtype`. For bool that is uint8_t.
template <typename Visitor>
auto Visit(DType dtype, Visitor visitor) {
  if (dtype == kInt8) return visitor(int8_t{});
  if (dtype == kInt16) return visitor(int16_t{});
  if (dtype == kInt32) return visitor(int32_t{});
  if (dtype == kInt64) return visitor(int64_t{});
  if (dtype == kUint16) return visitor(uint16_t{});
  if (dtype == kUint32) return visitor(uint32_t{});
  if (dtype == kUint64) return visitor(uint64_t{});
  if (dtype == kFloat16) return visitor(Float16{});
  if (dtype == kBFloat16) return visitor(BFloat16{});
  if (dtype == kFloat32) return visitor(float{});
  if (dtype == kFloat64) return visitor(double{});
  if (dtype == kComplex64) return visitor(std::complex<float>{});
  if (dtype == kComplex128) return visitor(std::complex<double>{});
  return visitor(uint8_t{});
}

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_DTYPE_H_
