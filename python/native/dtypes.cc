#include "python/native/dtypes.h"

#include <bit>
#include <optional>
#include <string_view>

#include "python/native/numpy_api.h"
#include "runtime/core/tensor.h"

namespace skatter::python {
namespace {

using internal::DTypeText;

// ml_dtypes registers bfloat16 at run time, so it has no fixed type number.
constexpr DLDataType kBfloat16 = {kDLBfloat, 16, 1};

struct Dtype {
  int numpy;
  DLDataType dlpack;
  const char* name;
};

// The most used come first. On Linux, NumPy's long long is a second 64-bit type beside long.
constexpr Dtype kDtypes[] = {
    {NPY_FLOAT32, kFloat32, "float32"},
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

bool IsFloat8(DLDataType dtype) {
  return dtype.code >= kDLFloat8_e3m4 && dtype.code <= kDLFloat8_e8m0fnu && dtype.bits == 8 &&
         dtype.lanes == 1;
}

// ml_dtypes gives its 8-bit floats the names that DLPack does.
std::optional<DLDataType> FindFloat8(nb::handle numpy_dtype) {
  const nb::object name = numpy_dtype.attr(Text("name"));
  for (DLDataType dtype = {kDLFloat8_e3m4, 8, 1}; IsFloat8(dtype); ++dtype.code) {
    if (name.equal(Text(DTypeText(dtype).c_str()))) return dtype;
  }
  return std::nullopt;
}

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

constexpr char kFloat8Fix[] =
    "only gather, transpose and assign take 8-bit floats, so convert it to float32";

// Values of numpy.dtype.kind.
constexpr char kStrings[] = "SUT";
constexpr char kDatesAndDurations[] = "Mm";

bool IsOfKind(nb::handle dtype, std::string_view kinds) {
  return kinds.find(reinterpret_cast<PyArray_Descr*>(dtype.ptr())->kind) != std::string_view::npos;
}

// What to do about a NumPy dtype that no kernel computes with.
const char* FixFor(nb::handle dtype) {
  if (IsOfKind(dtype, kStrings)) {
    return "number the strings with np.unique(x, return_inverse=True), or parse them with x.astype";
  }
  if (IsOfKind(dtype, kDatesAndDurations)) {
    return "pass x.view(np.int64), where NaT is the least value, and view a result as x.dtype";
  }
  if (FindFloat8(dtype)) return kFloat8Fix;
  return "convert it with x.astype to bool, an integer, or a float of 16 to 64 bits";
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

DLDataType ParseDtype(nb::handle value, const char* name) {
  // Spelling out one of NumPy's dtypes takes longer than a small call.
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(value.ptr(), &descr) != 0) {
    const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descr));
    const DLDataType* own = FindDtype(descr->type_num);
    if (own != nullptr && PyArray_ISNBO(descr->byteorder)) return *own;
    if (owner.attr(Text("name")).equal(Text("bfloat16"))) return kBfloat16;
    Raise(PyExc_TypeError, "%s is %S, which skatter does not compute with", name, owner.ptr());
  }
  PyErr_Clear();
  const nb::object text = nb::str(value).attr(Text("removeprefix"))("torch.");
  for (const Dtype& entry : kDtypes) {
    if (text.equal(Text(entry.name))) return entry.dlpack;
  }
  Raise(PyExc_TypeError, "%s must be a dtype, such as float32, not %.80R", name, value.ptr());
}

DLDataType FromNumPyDtype(nb::handle array, const char* name) {
  if (const DLDataType* known = KnownDtype(array, name)) return *known;
  Raise(PyExc_TypeError, "%s has the unsupported dtype %S; %s", name, DtypeOf(array).ptr(),
        FixFor(DtypeOf(array)));
}

void RaiseUnsupportedDtype(nb::handle array, DLDataType dtype, const char* name) {
  const DTypeText text(dtype);
  if (IsFloat8(dtype)) {
    Raise(PyExc_TypeError, "%s has the unsupported dtype %s; %s", name, text.c_str(), kFloat8Fix);
  }
  Raise(PyExc_TypeError,
        "%s has the unsupported dtype %S; convert it to bool, an integer, or a float or complex "
        "type that NumPy has",
        name, GetAttr(array, Text("dtype"), Text(text.c_str())).ptr());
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
          "order and with no objects%s",
          name, dtype.ptr(),
          IsOfKind(dtype, kStrings)
              ? ", or number the strings with np.unique(x, return_inverse=True)"
              : "");
  }
  if (const auto float8 = bytes == 1 ? FindFloat8(dtype) : std::nullopt) return *float8;
  return {kDLOpaqueHandle, 8, static_cast<uint16_t>(bytes)};
}

nb::object ToNumPyDtype(DLDataType dtype) {
  if (const Dtype* entry = Find(dtype)) {
    if (entry->numpy == NPY_NOTYPE) return NamedDtype(entry->name);
    return Own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(entry->numpy)));
  }
  const DTypeText text(dtype);
  if (IsFloat8(dtype)) return NamedDtype(text.c_str());
  Raise(PyExc_TypeError, "NumPy has no dtype for the %s", text.c_str());
}

}  // namespace skatter::python
