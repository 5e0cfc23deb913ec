// Checked tensors: what the runtime makes of a DLTensor.
#ifndef SKATTER_RUNTIME_CORE_TENSOR_H_
#define SKATTER_RUNTIME_CORE_TENSOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/dtype.h"
#include "runtime/core/status.h"

namespace skatter::internal {

// Queries take tensors whose data may be null or anywhere; calls need theirs.
enum class Purpose : uint8_t { kQuery, kCall };

// Where an argument is. It has no name if it was not given, and spans no bytes in a query.
struct Footprint {
  const char* name = nullptr;
  DLDevice device = {kDLCPU, 0};  // Of the type kDLCPU or kDLCUDA.
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const uint32_t* plan_failed = nullptr;  // For a plan on CUDA whose build may have met a fault.
  const DLTensor* tensor = nullptr;       // Null for a plan. The trace shows its shape.
};

inline Footprint FootprintOf(const char* name, DLDevice device, const void* data, size_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  return {name, device, begin, data == nullptr ? begin : begin + bytes};
}

inline bool AreApart(const Footprint& a, const Footprint& b) {
  return std::max(a.begin, b.begin) >= std::min(a.end, b.end);
}

// The tensors and plans of a call. The first that it reads is always given.
struct Operands {
  DLDevice device() const { return read[0].device; }

  Footprint written[6];
  Footprint read[6];
};

// Turns a device into the one whose kernels serve its memory.
Status ReadDevice(const char* name, DLDevice given, DLDevice* device);

Status CheckOneDevice(const Operands& operands);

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

inline constexpr Tensor kNoTensor = {};

// How many elements a slice along `axis` has.
inline int64_t SliceSize(const Tensor& tensor, int axis) {
  int64_t size = 1;
  for (int i = 0; i < tensor.rank; ++i) size *= i == axis ? 1 : tensor.extents[i];
  return size;
}

// Gives the tensor row-major strides, and returns the bytes that it then spans.
inline int64_t MakeRowMajor(Tensor& tensor) {
  int64_t bytes = SizeOf(tensor.dtype);
  for (int axis = tensor.rank - 1; axis >= 0; bytes *= tensor.extents[axis--]) {
    tensor.strides[axis] = bytes;
  }
  return bytes;
}

// Checks a pointer that a query's answer goes to.
inline Status CheckNotNull(const char* name, const void* pointer) {
  return pointer != nullptr ? Status() : Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
}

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

// Answers a shape query.
void ExportShape(std::span<const int64_t> shape, skatter_shape* to);

// Checks that each written operand is apart from all others.
Status CheckApart(const Operands& operands);

// Checks that other memory that a call writes is apart from all of its operands.
Status CheckApart(const Footprint& written, const Operands& operands);

Status CheckApart(const Footprint& a, const Footprint& b);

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

#endif  // SKATTER_RUNTIME_CORE_TENSOR_H_
