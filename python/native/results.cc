#include "python/native/results.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "python/native/dlpack_export.h"
#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"
#include "python/native/torch_tensor.h"
#include "runtime/cpu/platform/cgroup.h"

namespace skatter::python {
namespace {

// JAX copies a buffer that is less aligned, and NumPy promises only 16 bytes.
constexpr size_t kForeignAlignment = 64;

double MachineBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return static_cast<double>(info.totalram + info.totalswap) * info.mem_unit;
}

void CheckFitsInMachine(double bytes, const char* what) {
  static const double machine_bytes = MachineBytes();
  if (bytes <= machine_bytes) return;
  const nb::str message = nb::str("{} needs {:.3g} bytes, and this machine has {:.3g}")
                              .format(what, bytes, machine_bytes);
  Raise(PyExc_MemoryError, "%S", message.ptr());
}

// How much of a new block of this size would be memory that the process already has. Allocators
// such as tcmalloc keep large blocks that were freed, and the container counts those as in use.
int64_t ReusedBytes(int64_t bytes) {
  const std::unique_ptr<void, decltype(&std::free)> block(std::malloc(bytes), std::free);
  const auto page = static_cast<size_t>(getpagesize());
  void* start = block.get();
  auto space = static_cast<size_t>(bytes);
  if (start == nullptr || std::align(page, page, start, space) == nullptr) return 0;
  std::vector<unsigned char> pages(space / page);
  if (mincore(start, pages.size() * page, pages.data()) != 0) return 0;
  return std::ranges::count_if(pages, [](unsigned char flags) { return (flags & 1) != 0; }) *
         static_cast<int64_t>(page);
}

// In floating point, so that it cannot overflow. It is exact for every size that fits in memory.
double SizeInBytes(const skatter_shape& shape, DLDataType dtype) {
  double bytes = BytesOf(dtype);
  for (int axis = 0; axis < shape.ndim; ++axis) bytes *= static_cast<double>(shape.extents[axis]);
  return bytes;
}

DLTensor RowMajor(void* data, DLDevice device, const skatter_shape& shape, DLDataType dtype) {
  return {data, device, shape.ndim, dtype, const_cast<int64_t*>(shape.extents), nullptr, 0};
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
  return {std::move(buffer), RowMajor(data, {kDLCPU, 0}, shape, dtype)};
}

Array WithHugePages(DLPackView view, const skatter_shape& shape, DLDataType dtype) {
  // Faulting a large result in by small pages would take longer than computing it.
  constexpr size_t kHugePage = 2 << 20;
  void* start = view.tensor.data;
  auto bytes = static_cast<size_t>(SizeInBytes(shape, dtype));
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes, MADV_HUGEPAGE);
  return Array(std::move(view));
}

}  // namespace

void CheckFitsInMemory(double bytes, const char* what) {
  if (bytes < internal::cpu::kLargeBlockBytes) return;
  CheckFitsInMachine(bytes, what);
  const auto size = static_cast<int64_t>(bytes);
  const auto [limit, room] = internal::cpu::ReadCgroupMemory();
  if (size <= room || (size <= limit && size - ReusedBytes(size) <= room)) return;
  Raise(PyExc_MemoryError,
        "%s needs %ld bytes, but only %ld are left of the container's memory limit of %ld", what,
        size, room, limit);
}

Results::Results(const Placement& place, nb::handle out, size_t count, nb::handle input,
                 const Array& imported)
    : place_(place), out_(out), count_(count), given_(input), input_(imported) {
  if (!out.is_none() && count > 1 && (!PyTuple_Check(out.ptr()) || nb::len(out) != count)) {
    Raise(PyExc_ValueError, "out must be a tuple of %zu arrays, one for each result", count);
  }
}

const DLTensor* Results::Add(const skatter_shape& shape, DLDataType dtype, bool is_upper_bound) {
  is_upper_bound_ = is_upper_bound;
  const DLTensor* tensor =
      (added_ == 0 ? first_ : second_).emplace(*this, shape, dtype).array.tensor();
  ++added_;
  return tensor;
}

nb::object Results::Finish() const {
  if (!out_.is_none()) return nb::borrow(out_);
  if (count_ == 1) return NewResult(0);
  nb::list results = NewList();
  for (size_t i = 0; i < count_; ++i) results.append(NewResult(i));
  return nb::tuple(results);
}

Array Results::Provide(const skatter_shape& shape, DLDataType dtype) const {
  if (!out_.is_none()) {
    constexpr const char* kNames[kMaxResults] = {"out[0]", "out[1]"};
    return count_ == 1 ? ImportOutput(place_, out_, "out", input_)
                       : ImportOutput(place_, out_[added_], kNames[added_], input_);
  }
  if (place_.cuda() != nullptr) return NewCudaArray(shape, dtype);
  new_bytes_ += SizeInBytes(shape, dtype);
  (is_upper_bound_ ? CheckFitsInMachine : CheckFitsInMemory)(new_bytes_, "the result");
  if (!IsForeignArray(given_)) return NewNumPyArray(shape, dtype, input_);
  if (std::optional<DLPackView> tensor = NewTorchTensor(given_, input_.dtype(), shape, dtype)) {
    return WithHugePages(std::move(*tensor), shape, dtype);
  }
  from_dlpack_ = FindFromDLPack(given_);
  return from_dlpack_.is_valid() ? NewBuffer(shape, dtype) : NewNumPyArray(shape, dtype, input_);
}

Array Results::NewCudaArray(const skatter_shape& shape, DLDataType dtype) const {
  const double bytes = SizeInBytes(shape, dtype);
  // Allocators report what merely does not fit, but their arithmetic may overflow.
  if (bytes > 0x1p53) Raise(PyExc_MemoryError, "the result would be too large for any GPU");
  // A dtype that is only moved has no name here, but the input's library knows it.
  const char* name = DtypeName(dtype);
  if (name == nullptr && !IsForeignArray(given_)) {
    Raise(PyExc_TypeError,
          "the result cannot have the dtype %S on a GPU; pass arrays that are there",
          DtypeOf(input_.owner()).ptr());
  }
  CudaCall& cuda = *place_.cuda();
  Block block =
      cuda.NewResult(shape, static_cast<size_t>(bytes),
                     name != nullptr ? nb::str(name) : GetAttr(given_, Text("dtype"), nb::none()));
  return {std::move(block.owner), RowMajor(block.data, cuda.device(), shape, dtype)};
}

nb::object Results::NewResult(size_t i) const {
  const std::optional<Slot>& slot = i == 0 ? first_ : second_;
  if (!slot.has_value()) return nb::none();
  const Array& array = slot->array;
  if (const CudaCall* cuda = place_.cuda()) return cuda->Adopt(*array.tensor(), array.owner());
  if (!from_dlpack_.is_valid() || !PyArray_Check(array.owner().ptr())) {
    return nb::borrow(array.owner());
  }
  return from_dlpack_(Exporter(*array.tensor(), array.owner()));
}

}  // namespace skatter::python
