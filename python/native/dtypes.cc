#include "python/native/dtypes.h"

#include <bit>

#include "python/native/numpy_api.h"

namespace skatter::python {
namespace {

// ml_dtypes registers bfloat16 at run time, so it has no fixed type number.
constexpr DLDataType kBfloat16 = {kDLBfloat, 16, 1};

struct Dtype {
  int numpy;
  DLDataType dlpack;
  const char* name;
};

// The most used come first. On Linux, NumPy's long long is a second 64-bit type beside long.
constexpr Dtype kDtypes[] = {
    {NPY_FLOAT32, {kDLFloat, 32, 1}, "float32"},
    {NPY_INT64, kInt64, "int64"},
    {NPY_INT32, kInt32, "int32"},
    {NPY_FLOAT64, kFloat64, "float64"},
    {NPY_FLOAT16, {kDLFloat, 16, 1}, "float16"},
    {NPY_NOTYPE, kBfloat16, "bfloat16"},
    {NPY_BOOL, {kDLBool, 8, 1}, "bool"},
    {NPY_INT8, {kDLInt, 8, 1}, "int8"},
    {NPY_INT16, {kDLInt, 16, 1}, "int16"},
    {NPY_UINT8, {kDLUInt, 8, 1}, "uint8"},
    {NPY_UINT16, {kDLUInt, 16, 1}, "uint16"},
    {NPY_UINT32, {kDLUInt, 32, 1}, "uint32"},
    {NPY_UINT64, {kDLUInt, 64, 1}, "uint64"},
    {NPY_COMPLEX64, {kDLComplex, 64, 1}, "complex64"},
    {NPY_COMPLEX128, {kDLComplex, 128, 1}, "complex128"},
    {NPY_LONGLONG, kInt64, "int64"},
    {NPY_ULONGLONG, {kDLUInt, 64, 1}, "uint64"},
};

// ml_dtypes gives them DLPack's names.
constexpr Dtype kFloat8s[] = {
    {NPY_NOTYPE, {kDLFloat8_e3m4, 8, 1}, "float8_e3m4"},
    {NPY_NOTYPE, {kDLFloat8_e4m3, 8, 1}, "float8_e4m3"},
    {NPY_NOTYPE, {kDLFloat8_e4m3b11fnuz, 8, 1}, "float8_e4m3b11fnuz"},
    {NPY_NOTYPE, {kDLFloat8_e4m3fn, 8, 1}, "float8_e4m3fn"},
    {NPY_NOTYPE, {kDLFloat8_e4m3fnuz, 8, 1}, "float8_e4m3fnuz"},
    {NPY_NOTYPE, {kDLFloat8_e5m2, 8, 1}, "float8_e5m2"},
    {NPY_NOTYPE, {kDLFloat8_e5m2fnuz, 8, 1}, "float8_e5m2fnuz"},
    {NPY_NOTYPE, {kDLFloat8_e8m0fnu, 8, 1}, "float8_e8m0fnu"},
};

const Dtype* Find(DLDataType dtype) {
  for (const Dtype& entry : kDtypes) {
    if (SameDtype(entry.dlpack, dtype)) return &entry;
  }
  return nullptr;
}

bool IsBfloat16(nb::handle array) {
  static int known_type = NPY_NOTYPE;  // Guarded by the GIL.
  const int type = PyArray_TYPE(AsNumPy(array));
  if (type != known_type && PyTypeNum_ISUSERDEF(type) &&
      DtypeOf(array).attr(Text("name")).equal(nb::str("bfloat16"))) {
    known_type = type;
  }
  return type == known_type;
}

// Null if the matrix lacks it.
const DLDataType* KnownDtype(nb::handle array, const char* name) {
  if (PyArray_ISBYTESWAPPED(AsNumPy(array))) {
    Raise(PyExc_TypeError,
          "%s has the byte-swapped dtype %S; convert it with x.astype(x.dtype.newbyteorder('='))",
          name, DtypeOf(array).ptr());
  }
  if (const DLDataType* own = FindDtype(PyArray_TYPE(AsNumPy(array)))) return own;
  return IsBfloat16(array) ? &kBfloat16 : nullptr;
}

nb::object NamedDtype(const char* name) {
  try {
    return nb::module_::import_("numpy").attr(Text("dtype"))(name);
  } catch (nb::python_error& error) {
    nb::raise_from(error, PyExc_TypeError,
                   "NumPy has no %s for the result; import ml_dtypes first, or pass out=", name);
  }
}

}  // namespace

const DLDataType* FindDtype(int numpy_type) {
  for (const Dtype& entry : kDtypes) {
    if (entry.numpy == numpy_type) return &entry.dlpack;
  }
  return nullptr;
}

const char* DtypeName(DLDataType dtype) {
  const Dtype* entry = Find(dtype);
  return entry != nullptr ? entry->name : nullptr;
}

DLDataType FromNumPyDtype(nb::handle array, const char* name) {
  if (const DLDataType* known = KnownDtype(array, name)) return *known;
  Raise(PyExc_TypeError,
        "%s has the unsupported dtype %S; convert it to a numeric one with np.asarray(x, dtype)",
        name, DtypeOf(array).ptr());
}

DLDataType MovedFromNumPyDtype(nb::handle array, const char* name) {
  if (const DLDataType* known = KnownDtype(array, name)) return *known;
  const nb::handle dtype = DtypeOf(array);
  const auto bytes = static_cast<size_t>(PyArray_ITEMSIZE(AsNumPy(array)));
  // A record may have an object or a byte-swapped field, and a StringDType points into its array.
  if (nb::bool_(dtype.attr(Text("hasobject"))) || !nb::bool_(dtype.attr(Text("isnative"))) ||
      bytes > 16 || !std::has_single_bit(bytes)) {
    Raise(PyExc_TypeError,
          "%s has the unsupported dtype %S; convert it to one of 1, 2, 4, 8 or 16 bytes, in native "
          "order and with no objects",
          name, dtype.ptr());
  }
  for (const Dtype& entry : kFloat8s) {
    if (bytes == 1 && dtype.attr(Text("name")).equal(nb::str(entry.name))) return entry.dlpack;
  }
  return {kDLOpaqueHandle, 8, static_cast<uint16_t>(bytes)};
}

nb::object ToNumPyDtype(DLDataType dtype) {
  if (const Dtype* entry = Find(dtype)) {
    if (entry->numpy == NPY_NOTYPE) return NamedDtype(entry->name);
    return Own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(entry->numpy)));
  }
  for (const Dtype& entry : kFloat8s) {
    if (SameDtype(entry.dlpack, dtype)) return NamedDtype(entry.name);
  }
  Raise(PyExc_TypeError, "NumPy has no dtype for DLPack code %d, %d bits, %d lanes", dtype.code,
        dtype.bits, dtype.lanes);
}

}  // namespace skatter::python
