// Element types, between NumPy's terms and DLPack's.
#ifndef SKATTER_PYTHON_NATIVE_DTYPES_H_
#define SKATTER_PYTHON_NATIVE_DTYPES_H_

#include "python/native/calls.h"

namespace skatter::python {

inline constexpr DLDataType kInt32 = {kDLInt, 32, 1};
inline constexpr DLDataType kInt64 = {kDLInt, 64, 1};
inline constexpr DLDataType kUint64 = {kDLUInt, 64, 1};
inline constexpr DLDataType kFloat32 = {kDLFloat, 32, 1};
inline constexpr DLDataType kFloat64 = {kDLFloat, 64, 1};

constexpr bool SameDtype(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

constexpr bool IsRealFloat(DLDataType dtype) {
  return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

constexpr int BytesOf(DLDataType dtype) { return dtype.bits * dtype.lanes / 8; }

// NumPy's name for `dtype`, or null if skatter does not know it.
const char* DtypeName(DLDataType dtype);

// Takes a dtype of PyTorch's, or whatever numpy.dtype() does.
DLDataType ParseDtype(nb::handle value, const char* name);

// The element type with one of NumPy's own type numbers, or null if the matrix lacks it.
const DLDataType* FindDtype(int numpy_type);

// The element type of the NumPy array that was given for argument `name`, or a TypeError.
DLDataType FromNumPyDtype(nb::handle array, const char* name);

// Raises TypeError for an array of another library, whose `dtype` has no DtypeName.
[[noreturn]] void RaiseUnsupportedDtype(nb::handle array, DLDataType dtype, const char* name);

// As FromNumPyDtype, where elements are only moved. A type that DLPack has no code for is some
// opaque bytes, so only NumPy can tell two of those apart.
DLDataType MovedFromNumPyDtype(nb::handle array, const char* name);

// The numpy.dtype for a type that has a DtypeName, or one of ml_dtypes' 8-bit floats.
nb::object ToNumPyDtype(DLDataType dtype);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_DTYPES_H_
