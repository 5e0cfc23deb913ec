#include "python/native/array.h"

#include <bit>
#include <cstring>

#include "python/native/dlpack_import.h"
#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"
#include "python/native/scalars.h"

namespace skatter::python {
namespace {

bool IsList(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

bool IsPythonNumber(nb::handle object) {
  // NumPy's float64 and complex128 scalars are subclasses, and do have a dtype.
  return PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr()) ||
         PyComplex_CheckExact(object.ptr());
}

// A C-contiguous array of NumPy type `type`, or with NPY_NOTYPE any array of the natural type.
nb::object Convert(nb::handle object, const char* name, int type) {
  try {
    if (type == NPY_NOTYPE) return Own(PyArray_FROM_O(object.ptr()));
    return Own(PyArray_FROM_OTF(object.ptr(), type, NPY_ARRAY_IN_ARRAY));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    Raise(PyExc_ValueError, "%s cannot be made an array: %S", name, error.value().ptr());
  }
}

nb::object ToNumPy(nb::handle object, const char* name, int type = NPY_NOTYPE) {
  nb::object array = PyArray_Check(object.ptr()) ? nb::borrow(object) : Convert(object, name, type);
  if (!PyArray_CheckExact(array.ptr()) &&
      nb::isinstance(array, nb::module_::import_("numpy.ma").attr("MaskedArray"))) {
    Raise(PyExc_TypeError,
          "%s is a masked array, whose mask would be ignored; pass x.filled(value) or x.data",
          name);
  }
  const bool only_boxed = type == NPY_NOTYPE && !array.is(object) &&
                          PyArray_NDIM(AsNumPy(array)) == 0 && PyArray_ISOBJECT(AsNumPy(array));
  if (only_boxed && !PyLong_Check(object.ptr())) {
    Raise(PyExc_TypeError, "%s must be an array, not %S", name, nb::inst_name(object).ptr());
  }
  if (const int rank = PyArray_NDIM(AsNumPy(array)); rank > SKATTER_MAX_RANK) {
    Raise(PyExc_ValueError, "%s has rank %d, and the limit is %d", name, rank, SKATTER_MAX_RANK);
  }
  return array;
}

// A field of a record array, or a view into packed bytes, may not be.
bool IsElementAligned(PyArrayObject* array) {
  npy_intp stride_bits = 0;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1) stride_bits |= PyArray_STRIDE(array, axis);
  }
  return PyArray_ISALIGNED(array) && (stride_bits & (PyArray_ITEMSIZE(array) - 1)) == 0;
}

// An aligned copy with the dtype `descr`. What was broadcast stays so, and takes no memory.
nb::object CopyAs(nb::handle array, nb::handle descr) {
  nb::list stored;
  for (int axis = 0; axis < PyArray_NDIM(AsNumPy(array)); ++axis) {
    stored.append(PyArray_STRIDE(AsNumPy(array), axis) == 0
                      ? nb::slice(1)
                      : nb::slice(PyArray_DIM(AsNumPy(array), axis)));
  }
  stored.append(nb::ellipsis());
  const nb::object copy = array[nb::tuple(stored)].attr("astype")(descr);
  return nb::module_::import_("numpy").attr("broadcast_to")(copy, array.attr("shape"));
}

Array ViewOrCopy(nb::object array, DLDataType dtype) {
  if (!IsElementAligned(AsNumPy(array))) array = CopyAs(array, DtypeOf(array));
  return {std::move(array), dtype};
}

DLPackView ViewKnownDtype(nb::handle object, const char* name) {
  DLPackView view = ViewForReading(object, name);
  if (const DLDataType dtype = view.tensor.dtype; DtypeName(dtype) == nullptr) {
    Raise(PyExc_TypeError, "%s has an unsupported dtype (DLPack code %d, %d bits, %d lanes)", name,
          dtype.code, dtype.bits, dtype.lanes);
  }
  return view;
}

// The runtime compares DLPack's dtypes, in which seconds and days are both eight opaque bytes.
void CheckOpaqueDtype(nb::handle array, DLDataType dtype, const char* name, const Array& like) {
  if (dtype.code != kDLOpaqueHandle && like.dtype().code != kDLOpaqueHandle) return;
  if (!PyArray_Check(like.owner().ptr()) || DtypeOf(array).equal(DtypeOf(like.owner()))) return;
  Raise(PyExc_TypeError, "%s is %S, but must be %S", name, DtypeOf(array).ptr(),
        DtypeOf(like.owner()).ptr());
}

bool IsIndexDtype(DLDataType dtype) { return dtype.code == kDLInt && dtype.bits >= 32; }

// The index type that holds every value of `dtype`. uint64 has none.
DLDataType WidenedDtype(DLDataType dtype, const char* name) {
  if ((dtype.code != kDLInt && dtype.code != kDLUInt) || dtype.bits == 64) {
    Raise(PyExc_TypeError, "%s has dtype %s, and must be int32 or int64; convert it to one of them",
          name, DtypeName(dtype));
  }
  return dtype.bits < 32 ? DLDataType{kDLInt, 32, 1} : kInt64;
}

Array Cast(nb::handle numpy_array, DLDataType dtype) {
  return {CopyAs(numpy_array, ToNumPyDtype(dtype)), dtype};
}

}  // namespace

Array::Array(nb::object numpy_array, DLDataType dtype) : owner_(std::move(numpy_array)) {
  PyArrayObject* array = AsNumPy(owner_);
  const int rank = PyArray_NDIM(array);
  const int log2_bytes = std::countr_zero(static_cast<unsigned>(BytesOf(dtype)));
  for (int axis = 0; axis < rank; ++axis) {
    extents_[axis] = PyArray_DIM(array, axis);
    strides_[axis] = PyArray_STRIDE(array, axis) >> log2_bytes;
  }
  tensor_ = {PyArray_DATA(array), {kDLCPU, 0}, rank, dtype, extents_, strides_, /*byte_offset=*/0};
}

bool IsForeignArray(nb::handle object) {
  return !PyArray_Check(object.ptr()) && !IsList(object) && nb::hasattr(object, "__dlpack__");
}

Array ImportValues(nb::handle object, const char* name) {
  if (IsForeignArray(object)) {
    DLPackView view = ViewKnownDtype(object, name);
    return {std::move(view.capsule), view.tensor};
  }
  nb::object array = ToNumPy(object, name);
  const DLDataType dtype = FromNumPyDtype(array, name);
  return ViewOrCopy(std::move(array), dtype);
}

Array ImportValuesAs(nb::handle object, const char* name, DLDataType dtype) {
  if (!IsList(object) && !IsPythonNumber(object)) return ImportValues(object, name);

  // NumPy's own conversion would truncate and overflow in silence, and may not know bfloat16.
  const nb::object boxed = ToNumPy(object, name, NPY_OBJECT);
  PyArrayObject* numbers = AsNumPy(boxed);
  const int bytes = dtype.bits / 8;
  nb::object array = Own(PyArray_New(&PyArray_Type, PyArray_NDIM(numbers), PyArray_DIMS(numbers),
                                     NPY_VOID, nullptr, nullptr, bytes, 0, nullptr));
  PyObject** source = static_cast<PyObject**>(PyArray_DATA(numbers));
  char* destination = PyArray_BYTES(AsNumPy(array));
  for (npy_intp i = 0, size = PyArray_SIZE(numbers); i < size; ++i) {
    std::memcpy(destination + i * bytes, ToElement(source[i], name, dtype).bytes, bytes);
  }
  return {std::move(array), dtype};
}

Array ImportMoved(nb::handle object, const char* name) {
  if (IsForeignArray(object)) {
    DLPackView view = ViewForReading(object, name);
    return {std::move(view.capsule), view.tensor};
  }
  nb::object array = ToNumPy(object, name);
  const DLDataType dtype = MovedFromNumPyDtype(array, name);
  return ViewOrCopy(std::move(array), dtype);
}

Array ImportMovedLike(nb::handle object, const char* name, const Array& like) {
  if (DtypeName(like.dtype()) != nullptr) return ImportValuesAs(object, name, like.dtype());
  if (IsForeignArray(object)) return ImportMoved(object, name);

  nb::object typed = nb::borrow(object);
  if (!PyArray_Check(object.ptr()) && !PyArray_IsScalar(object.ptr(), Generic)) {
    const nb::object descr = PyArray_Check(like.owner().ptr()) ? nb::borrow(DtypeOf(like.owner()))
                                                               : ToNumPyDtype(like.dtype());
    typed = nb::module_::import_("numpy").attr("asarray")(object, descr);
  }
  nb::object array = ToNumPy(typed, name);
  const DLDataType dtype = MovedFromNumPyDtype(array, name);
  CheckOpaqueDtype(array, dtype, name, like);
  return ViewOrCopy(std::move(array), dtype);
}

Array ImportIndex(nb::handle object, const char* name) {
  if (IsForeignArray(object)) {
    DLPackView view = ViewKnownDtype(object, name);
    if (IsIndexDtype(view.tensor.dtype)) return {std::move(view.capsule), view.tensor};
    const DLDataType wide = WidenedDtype(view.tensor.dtype, name);
    const nb::object from_dlpack = nb::module_::import_("numpy").attr("from_dlpack");
    return Cast(ToNumPy(from_dlpack(ResolveLazyBits(object)), name), wide);
  }
  nb::object array = ToNumPy(object, name);
  const DLDataType dtype = FromNumPyDtype(array, name);
  if (IsIndexDtype(dtype)) return ViewOrCopy(std::move(array), dtype);
  // NumPy makes an empty list float64.
  const bool is_empty_list = IsList(object) && PyArray_SIZE(AsNumPy(array)) == 0;
  return Cast(array, is_empty_list ? kInt64 : WidenedDtype(dtype, name));
}

Array ImportOutput(nb::handle object, const char* name, const Array& input) {
  if (IsForeignArray(object)) {
    DLPackView view = ViewForWriting(object, name);
    return {std::move(view.capsule), view.tensor};
  }
  if (!PyArray_Check(object.ptr())) {
    Raise(PyExc_TypeError, "%s must be an array, not %S", name, nb::inst_name(object).ptr());
  }
  nb::object array = ToNumPy(object, name);
  const bool opaque = DtypeName(input.dtype()) == nullptr;
  const DLDataType dtype = opaque ? MovedFromNumPyDtype(array, name) : FromNumPyDtype(array, name);
  CheckOpaqueDtype(array, dtype, name, input);
  if (!PyArray_ISWRITEABLE(AsNumPy(array))) Raise(PyExc_ValueError, "%s is read-only", name);
  if (!IsElementAligned(AsNumPy(array))) {
    Raise(PyExc_ValueError,
          "%s is misaligned, or its strides are not whole elements; pass an array from np.empty",
          name);
  }
  return {std::move(array), dtype};
}

}  // namespace skatter::python
