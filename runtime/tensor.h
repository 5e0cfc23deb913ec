// Checked tensors: what the runtime makes of a DLTensor.
#ifndef SKATTER_RUNTIME_TENSOR_H_
#define SKATTER_RUNTIME_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "runtime/dtype.h"
#include "runtime/status.h"

namespace skatter::internal {

// Queries take tensors whose data may be null or anywhere; calls need theirs.
enum class Purpose : uint8_t { kQuery, kCall };

constexpr bool SameDType(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// The bytes that an argument spans. Empty if it has no elements, or was not given.
struct Footprint {
  const char* name = nullptr;
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

Footprint FootprintOf(const char* name, const void* data, size_t bytes);

// Its element count and its span in bytes are below kTooLarge, and so is the product of any of its
// extents. Only the first `rank` extents and strides are set.
struct Tensor {
  bool given() const { return name != nullptr; }
  std::span<const int64_t> shape() const { return {extents, static_cast<size_t>(rank)}; }
  // Whether the matrix lacks its dtype, so that its elements can be moved but not computed with.
  bool opaque() const { return element.lanes != 0 && !SameDType(element, ToDLPack(dtype)); }

  const char* name = nullptr;
  std::byte* data = nullptr;
  DType dtype = {};         // If it is opaque, the one of its width that moves are keyed on.
  DLDataType element = {};  // As the caller gave it.
  int rank = 0;
  int64_t size = 0;
  Footprint footprint;
  int64_t extents[SKATTER_MAX_RANK];
  int64_t strides[SKATTER_MAX_RANK];  // In bytes.
};

Status ReadTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor);

// As ReadTensor(), for a tensor whose elements are only moved. It may be opaque: of any dtype that
// is 1, 2, 4, 8 or 16 bytes wide, and then aligned only as one of its lanes.
Status ReadMoved(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor);

// Checks that two tensors from the caller have exactly one dtype, be it opaque or not.
Status CheckSameDType(const Tensor& tensor, const Tensor& like);

// As ReadTensor(), for a tensor that must have this dtype and shape, and not overlap itself.
Status ReadOutput(const char* name, const DLTensor* given, DType dtype,
                  std::span<const int64_t> shape, Tensor* tensor);

// The same for one that must have the dtype of `like`, which may be opaque.
Status ReadOutput(const char* name, const DLTensor* given, const Tensor& like,
                  std::span<const int64_t> shape, Tensor* tensor);

// Checks that a result of this shape is within a Tensor's limits.
Status CheckResultSize(DType dtype, std::span<const int64_t> shape);

// Checks that each of `written` is apart from the others, and from all of `read`.
Status CheckApart(std::initializer_list<Footprint> written, std::initializer_list<Footprint> read);

// Turns an axis of `tensor`, which may count from the end, into one in [0, rank).
Status ReadAxis(int32_t given, const Tensor& tensor, int* axis);

// "(2, 3)", for messages. A shape too long for one ends in "...)".
class ShapeText {
 public:
  explicit ShapeText(std::span<const int64_t> shape);
  const char* c_str() const { return text_; }

 private:
  char text_[88];
};

// "float32", or the fields of a dtype that has no name, for messages.
class DTypeText {
 public:
  explicit DTypeText(DLDataType dtype);
  const char* c_str() const { return text_; }

 private:
  char text_[56];
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_TENSOR_H_
