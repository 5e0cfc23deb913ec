// A tensor in guarded memory, whose dtype, shape and strides are run-time values.
#ifndef SKATTER_TESTS_SUPPORT_ARRAY_H_
#define SKATTER_TESTS_SUPPORT_ARRAY_H_

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/dtype.h"
#include "tests/support/guarded_buffer.h"

namespace skatter::test {

// Extents, or strides in elements. Empty strides mean row-major.
using Dims = std::vector<int64_t>;

int64_t Product(const Dims& shape);
Dims RowMajorStrides(const Dims& shape);
std::string ToString(const Dims& dims);

// A handle: copies share the memory and the DLTensor. The default one stands for "not given".
class Array {
 public:
  Array() = default;
  // Poisoned throughout.
  Array(DType dtype, const Dims& shape, const Dims& strides = {}, Edge edge = Edge::kEnd);
  // Only the pages that are touched cost memory, so this may be larger than the machine.
  static Array Zeros(DType dtype, const Dims& shape, const Dims& strides = {});

  explicit operator bool() const { return state_ != nullptr; }
  DType dtype() const;
  const Dims& shape() const;
  const Dims& strides() const;
  int64_t size() const { return Product(shape()); }

  // The element at coordinates (0, ..., 0).
  template <typename T = std::byte>
  T* origin() const {
    return static_cast<T*>(Origin());
  }

  // Null if not given. It has a byte offset, and null data if it is empty. Tests may spoil it.
  DLTensor* tensor() const;

  // Copy all elements, in row-major order.
  void Read(void* to) const;
  void Write(const void* from) const;

  // T may be narrower than an element, for its bytes or its parts.
  template <typename T>
  std::vector<T> ToVector() const {
    std::vector<T> values(size() * dtype().bytes / sizeof(T));
    Read(values.data());
    return values;
  }

  // Other coordinates for the same memory, starting `offset` elements from the origin.
  Array View(const Dims& shape, const Dims& strides = {}, int64_t offset = 0) const;
  // A copy in another layout. Along an axis of stride 0 the last element stands for all.
  Array WithStrides(const Dims& strides) const;
  // A read-only copy in the same layout, at the given edge of its pages.
  Array Sealed(Edge edge) const;

  // Whether the poison is still everywhere, or everywhere between and around the elements.
  bool IsUntouched() const;
  bool GapsAreUntouched() const;

 private:
  struct State;

  static Array Allocate(DType dtype, const Dims& shape, const Dims& strides, Edge edge);
  static Array Place(std::shared_ptr<GuardedBuffer> buffer, std::byte* origin, DType dtype,
                     const Dims& shape, const Dims& strides);
  void* Origin() const;

  std::shared_ptr<State> state_;
};

// The dtype, shape and strides.
std::string Describe(const Array& array);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_ARRAY_H_
