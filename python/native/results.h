// Where an operation's results go: into `out`, or into new arrays of the input's library.
#ifndef SKATTER_PYTHON_NATIVE_RESULTS_H_
#define SKATTER_PYTHON_NATIVE_RESULTS_H_

#include <cstddef>
#include <optional>

#include "python/native/array.h"
#include "python/native/calls.h"
#include "python/native/placement.h"

namespace skatter::python {

// Raises MemoryError if the machine could never hold `bytes`, or the process's container has no
// room for them. Such an allocation may succeed, and writing to it then gets the process killed.
void CheckFitsInMemory(double bytes, const char* what);

class Results {
 public:
  // `out` is None, an array if `count` is 1, or else a tuple of `count` arrays. New arrays belong
  // to the library of `input`, which was imported as `imported`, or on a GPU to the call's leader.
  Results(const Placement& place, nb::handle out, size_t count, nb::handle input,
          const Array& imported);

  // The tensor for the next result. The runtime checks that a given one fits the shape and dtype.
  // `shape` must outlive this, and is not read if `out` was given. If it is only an upper bound,
  // most of the result may never be written, and so it need not fit in a container.
  const DLTensor* Add(const skatter_shape& shape, DLDataType dtype, bool is_upper_bound = false);

  // Makes the next result None.
  void Skip() { ++added_; }

  // What the operation returns, once all the results are written.
  nb::object Finish() const;

 private:
  static constexpr size_t kMaxResults = 2;

  // Lets an Array, which cannot be moved, be built in place.
  struct Slot {
    Slot(const Results& results, const skatter_shape& shape, DLDataType dtype)
        : array(results.Provide(shape, dtype)) {}
    Array array;
  };

  Array Provide(const skatter_shape& shape, DLDataType dtype) const;
  Array NewCudaArray(const skatter_shape& shape, DLDataType dtype) const;
  nb::object NewResult(size_t i) const;

  const Placement& place_;
  nb::handle out_;
  size_t count_;
  nb::handle given_;
  const Array& input_;
  // Set once a result on the CPU is a buffer that another library than NumPy has to adopt.
  mutable nb::object from_dlpack_;
  size_t added_ = 0;
  // Of the results so far, which take no memory until they are written.
  mutable double new_bytes_ = 0;
  bool is_upper_bound_ = false;
  // Not an array, all of whose bytes GCC would clear.
  std::optional<Slot> first_;
  std::optional<Slot> second_;
};

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_RESULTS_H_
