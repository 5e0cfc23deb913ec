#include "python/native/array.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>

#include "python/native/dlpack_exchange.h"
#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"
#include "python/native/results.h"
#include "python/native/scalars.h"
#include "python/native/torch_tensor.h"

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
      nb::isinstance(array, nb::module_::import_("numpy.ma").attr(Text("MaskedArray")))) {
    Raise(PyExc_TypeError,
          "%s is a masked array, whose mask would be ignored; pass x.filled(value) or x.data",
          name);
  }
  const bool only_boxed = type == NPY_NOTYPE && !array.is(object) &&
                          PyArray_NDIM(AsNumPy(array)) == 0 && PyArray_ISOBJECT(AsNumPy(array));
  if (only_boxed && !PyLong_Check(object.ptr())) {
    Raise(PyExc_TypeError, "%s must be an array, not %S", name, nb::inst_name(object).ptr());
  }
  CheckRank(PyArray_NDIM(AsNumPy(array)), name);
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

// The array with one slice of each axis that is broadcast, so that a copy takes no more memory.
nb::object StoredPart(nb::handle array) {
  nb::list stored = NewList();
  for (int axis = 0; axis < PyArray_NDIM(AsNumPy(array)); ++axis) {
    const bool is_broadcast = PyArray_STRIDE(AsNumPy(array), axis) == 0;
    stored.append(Own(PySlice_New(nullptr, is_broadcast ? nb::int_(1).ptr() : nullptr, nullptr)));
  }
  stored.append(nb::ellipsis());
  return array[nb::tuple(stored)];
}

// An aligned copy with the dtype `descr`. What was broadcast stays so. With `most`, larger values
// are lowered to it.
nb::object CopyAs(nb::handle array, nb::handle descr, nb::handle most = {}) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object stored = StoredPart(array);
  const auto element_bytes = nb::cast<double>(descr.attr(Text("itemsize")));
  CheckFitsInMemory(element_bytes * static_cast<double>(PyArray_SIZE(AsNumPy(stored))),
                    "a converted copy of an argument");
  nb::object copy = stored.attr(Text("astype"))(descr);
  if (most.is_valid()) {
    const nb::object same_bits = copy.attr(Text("view"))(DtypeOf(array));
    const nb::object limit = DtypeOf(array).attr(Text("type"))(most);
    CallWithKeywords(numpy.attr(Text("minimum")), Build("(OO)", same_bits.ptr(), limit.ptr()),
                     Build("{sO}", "out", same_bits.ptr()));
  }
  if (PyArray_SAMESHAPE(AsNumPy(copy), AsNumPy(array))) return copy;
  return numpy.attr(Text("broadcast_to"))(copy, array.attr(Text("shape")));
}

Array ViewOrCopy(const Placement& place, nb::object array, DLDataType dtype) {
  if (!IsElementAligned(AsNumPy(array))) array = CopyAs(array, DtypeOf(array));
  return {std::move(array), dtype, place.cuda()};
}

DLPackView ViewKnownDtype(const Placement& place, nb::handle object, const char* name) {
  DLPackView view = ViewForReading(object, name, place.cuda());
  if (DtypeName(view.tensor.dtype) == nullptr)
    RaiseUnsupportedDtype(object, view.tensor.dtype, name);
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

// The type that an index of `dtype` is converted to.
DLDataType WidenedDtype(DLDataType dtype, const char* name) {
  // Nothing but `ids` can take bools, since NumPy would read such an index as a mask.
  if (dtype.code == kDLBool && std::string_view(name) != "ids") {
    Raise(PyExc_TypeError,
          "%s has dtype bool, and must hold integers; convert a mask to positions with nonzero()",
          name);
  }
  if (dtype.code != kDLInt && dtype.code != kDLUInt && dtype.code != kDLBool) {
    Raise(PyExc_TypeError, "%s has dtype %s, and must hold integers; convert it to int32 or int64",
          name, DtypeName(dtype));
  }
  return dtype.bits < 32 ? kInt32 : kInt64;
}

// A NumPy array over a tensor that is in host memory.
nb::object NumPyViewOf(DLPackView view) {
  const DLTensor& tensor = view.tensor;
  npy_intp strides[SKATTER_MAX_RANK];
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    strides[axis] =
        static_cast<npy_intp>(static_cast<uint64_t>(tensor.strides[axis]) * BytesOf(tensor.dtype));
  }
  auto* stolen = reinterpret_cast<PyArray_Descr*>(ToNumPyDtype(tensor.dtype).release().ptr());
  nb::object array =
      Own(PyArray_NewFromDescr(&PyArray_Type, stolen, tensor.ndim, tensor.shape,
                               tensor.strides != nullptr ? strides : nullptr,
                               static_cast<char*>(tensor.data) + tensor.byte_offset, 0, nullptr));
  if (PyArray_SetBaseObject(AsNumPy(array), view.owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

// What becomes of a uint64 that is past int64.
enum class Overflow { kSaturate, kWrap };

Array ImportNumPyIndex(const Placement& place, nb::object array, const char* name,
                       Overflow overflow) {
  const DLDataType dtype = FromNumPyDtype(array, name);
  if (IsIndexDtype(dtype)) return ViewOrCopy(place, std::move(array), dtype);
  const bool is_empty = IsRealFloat(dtype) && PyArray_SIZE(AsNumPy(array)) == 0;
  const DLDataType wide = is_empty ? kInt64 : WidenedDtype(dtype, name);
  nb::object most;
  if (SameDtype(dtype, kUint64)) {
    place.NoteUint64Index(name, array);
    if (overflow == Overflow::kSaturate) most = Own(PyLong_FromLong(INT64_MAX));
  }
  return {CopyAs(array, ToNumPyDtype(wide), most), wide, place.cuda()};
}

Array ImportIntegers(const Placement& place, nb::handle object, const char* name,
                     Overflow overflow) {
  if (!IsForeignArray(object))
    return ImportNumPyIndex(place, ToNumPy(object, name), name, overflow);
  DLPackView view = ViewKnownDtype(place, object, name);
  DLTensor& tensor = view.tensor;
  if (IsIndexDtype(tensor.dtype)) return Array(std::move(view));

  const bool is_empty = std::count(tensor.shape, tensor.shape + tensor.ndim, 0) > 0;
  const DLDataType wide =
      is_empty && IsRealFloat(tensor.dtype) ? kInt64 : WidenedDtype(tensor.dtype, name);
  CudaCall* cuda = place.cuda();
  const DLDeviceType device = tensor.device.device_type;
  // The runtime says what is wrong with an array that is on another device, or has no data.
  const bool is_readable =
      (cuda != nullptr || device == kDLCPU || device == kDLCUDAHost) && tensor.data != nullptr;
  if (is_empty) tensor.dtype = wide;
  if (is_empty || !is_readable) return Array(std::move(view));
  if (cuda == nullptr) return ImportNumPyIndex(place, NumPyViewOf(std::move(view)), name, overflow);

  if (SameDtype(tensor.dtype, kUint64)) {
    place.NoteUint64Index(name, object);
    if (overflow == Overflow::kWrap) {
      tensor.dtype = kInt64;
      return Array(std::move(view));
    }
  }
  return Array(ViewForReading(cuda->Widen(object, name, tensor.dtype, wide), name, cuda));
}

}  // namespace

Array::Array(nb::object numpy_array, DLDataType dtype, CudaCall* cuda)
    : owner_(std::move(numpy_array)) {
  if (cuda != nullptr && !PyArray_IS_C_CONTIGUOUS(AsNumPy(owner_))) {
    owner_ = Own(PyArray_NewCopy(AsNumPy(owner_), NPY_CORDER));
  }
  PyArrayObject* array = AsNumPy(owner_);
  const int rank = PyArray_NDIM(array);
  const int log2_bytes = std::countr_zero(static_cast<unsigned>(BytesOf(dtype)));
  for (int axis = 0; axis < rank; ++axis) {
    extents_[axis] = PyArray_DIM(array, axis);
    strides_[axis] = PyArray_STRIDE(array, axis) >> log2_bytes;
  }
  tensor_ = {PyArray_DATA(array), {kDLCPU, 0}, rank, dtype, extents_, strides_, /*byte_offset=*/0};
  if (cuda != nullptr) {
    tensor_.data = cuda->Upload(tensor_.data, PyArray_NBYTES(array));
    tensor_.device = cuda->device();
  }
}

Array::Array(DLPackView view) : owner_(std::move(view.owner)), tensor_(view.tensor) {
  const int bytes = BytesOf(tensor_.dtype);
  if (tensor_.device.device_type != kDLCUDA || tensor_.strides == nullptr || bytes == 0) return;
  // CuPy 14 divides a negative stride in bytes as an unsigned number. Multiplying wraps it back.
  for (int axis = 0; axis < tensor_.ndim; ++axis) {
    const uint64_t wrapped = static_cast<uint64_t>(tensor_.strides[axis]) * bytes;
    strides_[axis] = static_cast<int64_t>(wrapped) / bytes;
  }
  tensor_.strides = strides_;
}

bool IsForeignArray(nb::handle object) {
  static const nb::handle method = Intern("__dlpack__");
  if (PyArray_CheckExact(object.ptr())) return false;
  if (IsKnownToExchange(object)) return true;
  return !PyArray_Check(object.ptr()) && !IsList(object) && !IsPythonNumber(object) &&
         HasAttr(object, method);
}

Array ImportValues(const Placement& place, nb::handle object, const char* name) {
  if (IsForeignArray(object)) return Array(ViewKnownDtype(place, object, name));
  nb::object array = ToNumPy(object, name);
  const DLDataType dtype = FromNumPyDtype(array, name);
  return ViewOrCopy(place, std::move(array), dtype);
}

Array ImportValuesAs(const Placement& place, nb::handle object, const char* name,
                     DLDataType dtype) {
  if (!IsList(object) && !IsPythonNumber(object)) return ImportValues(place, object, name);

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
  return {std::move(array), dtype, place.cuda()};
}

Array ImportMoved(const Placement& place, nb::handle object, const char* name) {
  if (IsForeignArray(object)) return Array(ViewForReading(object, name, place.cuda()));
  nb::object array = ToNumPy(object, name);
  const DLDataType dtype = MovedFromNumPyDtype(array, name);
  return ViewOrCopy(place, std::move(array), dtype);
}

Array ImportMovedLike(const Placement& place, nb::handle object, const char* name,
                      const Array& like) {
  if (DtypeName(like.dtype()) != nullptr) return ImportValuesAs(place, object, name, like.dtype());
  // NumPy would make NaT or a string of None.
  if (IsForeignArray(object) || object.is_none()) return ImportMoved(place, object, name);

  nb::object typed = nb::borrow(object);
  if (!PyArray_Check(object.ptr()) && !PyArray_IsScalar(object.ptr(), Generic)) {
    const nb::object descr = PyArray_Check(like.owner().ptr()) ? nb::borrow(DtypeOf(like.owner()))
                                                               : ToNumPyDtype(like.dtype());
    typed = nb::module_::import_("numpy").attr(Text("asarray"))(object, descr);
  }
  nb::object array = ToNumPy(typed, name);
  const DLDataType dtype = MovedFromNumPyDtype(array, name);
  CheckOpaqueDtype(array, dtype, name, like);
  return ViewOrCopy(place, std::move(array), dtype);
}

Array ImportIndex(const Placement& place, nb::handle object, const char* name) {
  return ImportIntegers(place, object, name, Overflow::kSaturate);
}

Array ImportCoordinates(const Placement& place, nb::handle object, const char* name) {
  return ImportIntegers(place, object, name, Overflow::kWrap);
}

Array ImportOptionalIndex(const Placement& place, nb::handle object, const char* name) {
  return object.is_none() ? Array() : ImportIndex(place, object, name);
}

Array ImportOutput(const Placement& place, nb::handle object, const char* name,
                   const Array& input) {
  if (IsForeignArray(object)) {
    if (IsTorchTensor(object)) place.NoteWrite(object);
    return Array(ViewForWriting(object, name, place.cuda()));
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
