#include "python/native/results.h"

#include <nanobind/ndarray.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"

namespace skatter::python {
namespace {

// JAX copies a buffer that is less aligned, and NumPy promises only 16 bytes.
constexpr size_t kForeignAlignment = 64;

double MachineBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return static_cast<double>(info.totalram + info.totalswap) * info.mem_unit;
}

// In floating point, so that it cannot overflow. It is exact for every size that fits in memory.
double SizeInBytes(const skatter_shape& shape, DLDataType dtype) {
  double bytes = BytesOf(dtype);
  for (int axis = 0; axis < shape.ndim; ++axis) bytes *= static_cast<double>(shape.extents[axis]);
  return bytes;
}

// The from_dlpack function of `array`'s library, or null.
nb::object FindFromDLPack(nb::handle array) {
  if (nb::hasattr(array, "__array_namespace__")) {
    return nb::getattr(array.attr("__array_namespace__")(), "from_dlpack", nb::handle());
  }
  // PyTorch names no namespace. Look in the packages that define the array's class and its bases.
  const nb::dict modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  for (const nb::handle type : array.type().attr("__mro__")) {
    const nb::object package = type.attr("__module__").attr("partition")(".")[0];
    nb::object function =
        nb::getattr(modules.get(package, nb::none()), "from_dlpack", nb::handle());
    if (function.is_valid()) return function;
  }
  return {};
}

Array NewNumPyArray(const skatter_shape& shape, DLDataType dtype, const Array& input) {
  const bool like_input = PyArray_Check(input.owner().ptr()) && SameDtype(dtype, input.dtype());
  nb::object descr = like_input ? nb::borrow(DtypeOf(input.owner())) : ToNumPyDtype(dtype);
  auto* stolen = reinterpret_cast<PyArray_Descr*>(descr.release().ptr());
  return {Own(PyArray_NewFromDescr(&PyArray_Type, stolen, shape.ndim, shape.extents, nullptr,
                                   nullptr, 0, nullptr)),
          dtype};
}

// Untyped memory for another library to adopt. NumPy's allocator asks for huge pages.
Array NewBuffer(const skatter_shape& shape, DLDataType dtype) {
  const auto bytes = static_cast<size_t>(SizeInBytes(shape, dtype));
  size_t space = bytes + kForeignAlignment;
  const auto length = static_cast<npy_intp>(space);
  nb::object buffer = Own(PyArray_SimpleNew(1, &length, NPY_UINT8));
  void* data = PyArray_DATA(AsNumPy(buffer));
  std::align(kForeignAlignment, bytes, data, space);
  auto* extents = const_cast<int64_t*>(shape.extents);
  return {std::move(buffer), DLTensor{data, {kDLCPU, 0}, shape.ndim, dtype, extents, nullptr, 0}};
}

// An object whose __dlpack__ shares a NewBuffer.
nb::object Exporter(const Array& array) {
  const DLTensor& tensor = *array.tensor();
  size_t extents[SKATTER_MAX_RANK];
  std::copy_n(tensor.shape, tensor.ndim, extents);
  const nb::dlpack::dtype dtype = {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes};
  return nb::ndarray<nb::array_api>(tensor.data, tensor.ndim, extents, array.owner(),
                                    /*strides=*/nullptr, dtype, nb::device::cpu::value)
      .cast();
}

}  // namespace

void CheckFitsInMemory(double bytes, const char* what) {
  static const double machine_bytes = MachineBytes();
  if (bytes <= machine_bytes) return;
  const nb::str message = nb::str("{} needs {:.3g} bytes, and this machine has {:.3g}")
                              .format(what, bytes, machine_bytes);
  Raise(PyExc_MemoryError, "%S", message.ptr());
}

Results::Results(nb::handle out, size_t count, nb::handle input, const Array& imported)
    : out_(out), count_(count), input_(imported) {
  if (out.is_none()) {
    if (IsForeignArray(input)) from_dlpack_ = FindFromDLPack(input);
  } else if (count > 1 && (!PyTuple_Check(out.ptr()) || nb::len(out) != count)) {
    Raise(PyExc_ValueError, "out must be a tuple of %zu arrays, one for each result", count);
  }
}

const DLTensor* Results::Add(const skatter_shape& shape, DLDataType dtype) {
  const DLTensor* tensor = slots_[added_].emplace(*this, shape, dtype).array.tensor();
  ++added_;
  return tensor;
}

nb::object Results::Finish() const {
  if (!out_.is_none()) return nb::borrow(out_);
  if (count_ == 1) return NewResult(0);
  nb::list results;
  for (size_t i = 0; i < count_; ++i) results.append(NewResult(i));
  return nb::tuple(results);
}

Array Results::Provide(const skatter_shape& shape, DLDataType dtype) const {
  if (!out_.is_none()) {
    constexpr const char* kNames[kMaxResults] = {"out[0]", "out[1]"};
    return count_ == 1 ? ImportOutput(out_, "out", input_)
                       : ImportOutput(out_[added_], kNames[added_], input_);
  }
  CheckFitsInMemory(SizeInBytes(shape, dtype), "the result");
  return from_dlpack_.is_valid() ? NewBuffer(shape, dtype) : NewNumPyArray(shape, dtype, input_);
}

nb::object Results::NewResult(size_t i) const {
  const std::optional<Slot>& slot = slots_[i];
  if (!slot.has_value()) return nb::none();
  const Array& array = slot->array;
  return from_dlpack_.is_valid() ? from_dlpack_(Exporter(array)) : nb::borrow(array.owner());
}

}  // namespace skatter::python
