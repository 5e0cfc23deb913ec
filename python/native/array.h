// Python's arrays as DLTensors.
#ifndef SKATTER_PYTHON_NATIVE_ARRAY_H_
#define SKATTER_PYTHON_NATIVE_ARRAY_H_

#include <cstdint>
#include <utility>

#include "python/native/calls.h"
#include "python/native/dlpack_import.h"
#include "python/native/placement.h"

namespace skatter::python {

// A DLTensor, and the object that keeps its memory alive. It allocates nothing, and cannot be
// moved, since the tensor may point into it.
class Array {
 public:
  // An argument that was not given.
  Array() {}

  // A NumPy array whose strides are whole elements, and whose rank skatter allows. With `cuda`,
  // the tensor is a copy of it on the GPU.
  Array(nb::object numpy_array, DLDataType dtype, CudaCall* cuda = nullptr);

  explicit Array(DLPackView view);

  // `tensor`'s shape and strides must outlive this.
  Array(nb::object owner, const DLTensor& tensor) : owner_(std::move(owner)), tensor_(tensor) {}

  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  const DLTensor* tensor() const { return owner_.is_valid() ? &tensor_ : nullptr; }
  DLDataType dtype() const { return tensor_.dtype; }
  nb::handle owner() const { return owner_; }

 private:
  nb::object owner_;
  DLTensor tensor_ = {};
  // NumPy's strides are in bytes, and another thread may reshape its array while a kernel runs.
  int64_t extents_[SKATTER_MAX_RANK];
  int64_t strides_[SKATTER_MAX_RANK];
};

// Whether `object` is an array of another library than NumPy.
bool IsForeignArray(nb::handle object);

// In all of these, `name` is the argument's, for messages. An input is an array of any library, or
// whatever numpy.asarray converts. It is copied only if a DLTensor cannot describe it, or if it
// is a list or number in a call on a GPU.
Array ImportValues(const Placement& place, nb::handle object, const char* name);

// As ImportValues, but Python's lists and numbers, which have no dtype of their own, take `dtype`.
Array ImportValuesAs(const Placement& place, nb::handle object, const char* name, DLDataType dtype);

// As ImportValues, for elements that are only moved: of any dtype 1, 2, 4, 8 or 16 bytes wide.
Array ImportMoved(const Placement& place, nb::handle object, const char* name);

// As ImportMoved, for an array that must have the dtype of `like`, which lists and scalars take.
Array ImportMovedLike(const Placement& place, nb::handle object, const char* name,
                      const Array& like);

// As ImportValues, but the result is int32 or int64. Other integers are converted, and so are bools
// where `name` is "ids". A uint64 past int64 becomes INT64_MAX, which is beyond every axis. An
// empty array may hold floats, as np.array([]) does.
Array ImportIndex(const Placement& place, nb::handle object, const char* name);

// The same for COO coordinates, among which INT64_MAX is valid. A uint64 past it becomes negative.
Array ImportCoordinates(const Placement& place, nb::handle object, const char* name);

// As ImportIndex, but None stands for an argument that was not given.
Array ImportOptionalIndex(const Placement& place, nb::handle object, const char* name);

// An array to write to, which is never converted. `input` is what its elements may be moved from.
Array ImportOutput(const Placement& place, nb::handle object, const char* name, const Array& input);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_ARRAY_H_
