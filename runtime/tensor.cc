#include "runtime/tensor.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "runtime/sizes.h"

namespace skatter::internal {
namespace {

Status ReadDType(const char* name, DLDataType given, DType* dtype) {
  const auto* known = std::ranges::find_if(kDLPackTypes, [&](DLDataType type) {
    return type.code == given.code && type.bits == given.bits && type.lanes == given.lanes;
  });
  if (known == std::end(kDLPackTypes)) {
    return Error(SKATTER_INVALID_DTYPE,
                 "%s has a dtype that skatter does not support (DLPack code %d, %d bits, %d lanes)",
                 name, given.code, given.bits, given.lanes);
  }
  *dtype = static_cast<DType>(known - kDLPackTypes);
  return {};
}

// Extents of 0 are passed over, so that no part of an empty shape can overflow either.
bool IsTooLarge(DType dtype, std::span<const int64_t> shape) {
  int64_t bytes = SizeOf(dtype);
  for (const int64_t extent : shape) bytes = SaturatingMul(bytes, std::max<int64_t>(extent, 1));
  return bytes == kTooLarge;
}

Status ReadShape(const DLTensor& given, Tensor& tensor) {
  const char* name = tensor.name;
  if (given.ndim < 0 || given.ndim > SKATTER_MAX_RANK) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has rank %d, but the rank must be from 0 to %d",
                 name, given.ndim, SKATTER_MAX_RANK);
  }
  if (given.ndim > 0 && given.shape == nullptr) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has rank %d, but its shape is null", name,
                 given.ndim);
  }
  tensor.rank = given.ndim;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    tensor.extents[axis] = given.shape[axis];
    if (given.shape[axis] < 0) {
      return Error(SKATTER_INVALID_ARGUMENT, "%s has the negative extent %" PRId64 " on axis %d",
                   name, given.shape[axis], axis);
    }
  }
  if (IsTooLarge(tensor.dtype, tensor.shape())) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is too large: its shape is %s", name,
                 ShapeText(tensor.shape()).c_str());
  }
  tensor.size = 1;
  for (const int64_t extent : tensor.shape()) tensor.size *= extent;
  return {};
}

// Sets the strides, and the bytes that the tensor spans below its first element and from it on.
Status ReadStrides(const DLTensor& given, Tensor& tensor, int64_t& below, int64_t& above) {
  const int64_t element = SizeOf(tensor.dtype);
  below = 0;
  above = element;
  int64_t row_major = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    const int64_t extent = tensor.extents[axis];
    // Exporters put anything in a stride that is never stepped along.
    const bool stepped = given.strides != nullptr && extent > 1 && tensor.size > 0;
    const int64_t stride = std::max(stepped ? given.strides[axis] : row_major, -kTooLarge);
    (stride < 0 ? below : above) +=
        SaturatingMul(SaturatingMul(std::abs(stride), element), std::max<int64_t>(extent - 1, 0));
    if (below + above >= kTooLarge) {
      return Error(SKATTER_INVALID_ARGUMENT, "%s is too large: its stride on axis %d overflows",
                   tensor.name, axis);
    }
    tensor.strides[axis] = stride * element;
    row_major *= extent;
  }
  return {};
}

// True if, by increasing stride, each axis steps past all that the ones before it span. A layout
// that interleaves its axes fails this even where no two elements meet.
bool HasDistinctElements(const Tensor& tensor) {
  if (tensor.size == 0) return true;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.extents[axis] == 1) continue;
    const int64_t stride = std::abs(tensor.strides[axis]);
    int64_t span = SizeOf(tensor.dtype);
    for (int other = 0; other < tensor.rank; ++other) {
      const int64_t finer = std::abs(tensor.strides[other]);
      if (other != axis && finer <= stride) span += finer * (tensor.extents[other] - 1);
    }
    if (stride < span) return false;
  }
  return true;
}

Status CheckApart(const Footprint& a, const Footprint& b) {
  if (std::max(a.begin, b.begin) >= std::min(a.end, b.end)) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "%s overlaps %s in memory", a.name, b.name);
}

}  // namespace

Footprint FootprintOf(const char* name, const void* data, size_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  return {name, begin, data == nullptr ? begin : begin + bytes};
}

Status ReadTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor) {
  if (given == nullptr) return Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
  tensor->name = name;
  // Pinned memory is ordinary memory to the CPU.
  if (given->device.device_type != kDLCPU && given->device.device_type != kDLCUDAHost) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "%s is on a device that skatter has no kernels for (DLPack device type %d); move "
                 "it to the CPU",
                 name, static_cast<int>(given->device.device_type));
  }
  SKATTER_TRY(ReadDType(name, given->dtype, &tensor->dtype));
  SKATTER_TRY(ReadShape(*given, *tensor));
  int64_t below = 0;
  int64_t above = 0;
  SKATTER_TRY(ReadStrides(*given, *tensor, below, above));
  if (purpose == Purpose::kQuery || tensor->size == 0) return {};

  if (given->data == nullptr) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has elements, but its data is null", name);
  }
  tensor->data = static_cast<std::byte*>(given->data) + given->byte_offset;
  const auto address = reinterpret_cast<uintptr_t>(tensor->data);
  if (address % AlignOf(tensor->dtype) != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is not aligned to the %d bytes that %s needs", name,
                 static_cast<int>(AlignOf(tensor->dtype)), Name(tensor->dtype));
  }
  tensor->footprint = {name, address - below, address + above};
  return {};
}

Status ReadOutput(const char* name, const DLTensor* given, DType dtype,
                  std::span<const int64_t> shape, Tensor* tensor) {
  SKATTER_TRY(ReadTensor(name, given, Purpose::kCall, tensor));
  if (tensor->dtype != dtype) {
    return Error(SKATTER_INVALID_DTYPE, "%s is %s, but must be %s", name, Name(tensor->dtype),
                 Name(dtype));
  }
  if (!std::ranges::equal(tensor->shape(), shape)) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has shape %s, but the result has shape %s", name,
                 ShapeText(tensor->shape()).c_str(), ShapeText(shape).c_str());
  }
  if (!HasDistinctElements(*tensor)) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s overlaps itself, as a broadcast view does", name);
  }
  return {};
}

Status CheckResultSize(DType dtype, std::span<const int64_t> shape) {
  if (!IsTooLarge(dtype, shape)) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "the result is too large: its shape would be %s",
               ShapeText(shape).c_str());
}

Status CheckApart(std::initializer_list<Footprint> written, std::initializer_list<Footprint> read) {
  for (const Footprint& output : written) {
    for (const Footprint* other = written.begin(); other != &output; ++other) {
      SKATTER_TRY(CheckApart(output, *other));
    }
    for (const Footprint& input : read) SKATTER_TRY(CheckApart(output, input));
  }
  return {};
}

Status ReadAxis(int32_t given, const Tensor& tensor, int* axis) {
  if (given < -tensor.rank || given >= tensor.rank) {
    return Error(SKATTER_INVALID_ARGUMENT, "axis is %d, but %s has rank %d", given, tensor.name,
                 tensor.rank);
  }
  *axis = given < 0 ? given + tensor.rank : given;
  return {};
}

ShapeText::ShapeText(std::span<const int64_t> shape) {
  constexpr size_t kLongestStep = sizeof(", 9223372036854775807, ...)");
  size_t length = std::snprintf(text_, sizeof(text_), "(");
  size_t shown = 0;
  for (; shown < shape.size() && length + kLongestStep <= sizeof(text_); ++shown) {
    length += std::snprintf(text_ + length, sizeof(text_) - length, "%s%" PRId64,
                            shown > 0 ? ", " : "", shape[shown]);
  }
  std::snprintf(text_ + length, sizeof(text_) - length, "%s)",
                shown < shape.size() ? ", ..."
                : shown == 1         ? ","
                                     : "");
}

}  // namespace skatter::internal
