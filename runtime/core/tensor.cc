#include "runtime/core/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "runtime/core/sizes.h"

namespace skatter::internal {
namespace {

Status ReadDType(DLDataType given, bool may_be_opaque, Tensor& tensor) {
  tensor.element = given;
  const unsigned bits = unsigned{given.bits} * given.lanes;
  if (const std::optional<DType> known = FindDType(given)) {
    tensor.dtype = *known;
  } else if (may_be_opaque && bits >= 8 && bits <= 128 && std::has_single_bit(bits)) {
    tensor.dtype = kMoveTypes[std::countr_zero(bits / 8)];
  } else {
    return Error(SKATTER_INVALID_DTYPE, "%s has an unsupported dtype, %s%s", tensor.name,
                 DTypeText(given).c_str(),
                 may_be_opaque ? "; it must be 1, 2, 4, 8 or 16 bytes wide" : "");
  }
  return {};
}

// That of a lane, or of a part of a complex one.
int AlignmentOf(DLDataType element) {
  return std::clamp(element.bits >> (element.code == kDLComplex ? 4 : 3), 1, 8);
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

Status Read(const char* name, const DLTensor* given, Purpose purpose, bool may_be_opaque,
            Tensor* tensor) {
  if (given == nullptr) return Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
  tensor->name = name;
  tensor->footprint.name = name;
  tensor->footprint.tensor = given;
  SKATTER_TRY(ReadDevice(name, given->device, &tensor->footprint.device));
  SKATTER_TRY(ReadDType(given->dtype, may_be_opaque, *tensor));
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
  if (const int alignment = AlignmentOf(given->dtype); (address & (alignment - 1)) != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is not aligned to the %d bytes that %s needs", name,
                 alignment, DTypeText(given->dtype).c_str());
  }
  tensor->footprint.begin = address - below;
  tensor->footprint.end = address + above;
  return {};
}

std::array<char, 20> DeviceText(DLDevice device) {
  std::array<char, 20> text = {"the CPU"};
  if (device.device_type == kDLCUDA) {
    std::snprintf(text.data(), text.size(), "cuda:%d", device.device_id);
  }
  return text;
}

Status CheckDType(const Tensor& tensor, DLDataType dtype) {
  if (SameDType(tensor.element, dtype)) return {};
  return Error(SKATTER_INVALID_DTYPE, "%s is %s, but must be %s", tensor.name,
               DTypeText(tensor.element).c_str(), DTypeText(dtype).c_str());
}

Status ReadWritten(const char* name, const DLTensor* given, DLDataType dtype,
                   std::span<const int64_t> shape, Tensor* tensor) {
  SKATTER_TRY(ReadMoved(name, given, Purpose::kCall, tensor));
  SKATTER_TRY(CheckDType(*tensor, dtype));
  if (!std::ranges::equal(tensor->shape(), shape)) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has shape %s, but the result has shape %s", name,
                 ShapeText(tensor->shape()).c_str(), ShapeText(shape).c_str());
  }
  if (!HasDistinctElements(*tensor)) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s overlaps itself, as a broadcast view does", name);
  }
  return {};
}

}  // namespace

Status ReadDevice(const char* name, DLDevice given, DLDevice* device) {
  switch (given.device_type) {
    case kDLCPU:
    case kDLCUDAHost:  // Pinned memory is ordinary memory to the CPU.
      *device = {kDLCPU, 0};
      return {};
    case kDLCUDA:
    case kDLCUDAManaged:
      *device = {kDLCUDA, given.device_id};
      return {};
    default:
      return Error(SKATTER_INVALID_ARGUMENT,
                   "%s is on a device that skatter has no kernels for (DLPack device type %d); "
                   "move it to the CPU",
                   name, static_cast<int>(given.device_type));
  }
}

Status CheckOneDevice(const Operands& operands) {
  const DLDevice device = operands.device();
  for (const auto* side : {&operands.read, &operands.written}) {
    for (const Footprint& other : *side) {
      if (other.name == nullptr || (other.device.device_type == device.device_type &&
                                    other.device.device_id == device.device_id)) {
        continue;
      }
      return Error(SKATTER_INVALID_ARGUMENT,
                   "%s is on %s, but %s is on %s; a call needs them on one device", other.name,
                   DeviceText(other.device).data(), operands.read[0].name,
                   DeviceText(device).data());
    }
  }
  return {};
}

Status ReadTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor) {
  return Read(name, given, purpose, /*may_be_opaque=*/false, tensor);
}

Status ReadMoved(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor) {
  return Read(name, given, purpose, /*may_be_opaque=*/true, tensor);
}

Status CheckSameDType(const Tensor& tensor, const Tensor& like) {
  return CheckDType(tensor, like.element);
}

Status ReadOutput(const char* name, const DLTensor* given, DType dtype,
                  std::span<const int64_t> shape, Tensor* tensor) {
  return ReadWritten(name, given, ToDLPack(dtype), shape, tensor);
}

Status ReadOutput(const char* name, const DLTensor* given, const Tensor& like,
                  std::span<const int64_t> shape, Tensor* tensor) {
  return ReadWritten(name, given, like.element, shape, tensor);
}

Status CheckResultSize(DType dtype, std::span<const int64_t> shape) {
  if (!IsTooLarge(dtype, shape)) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "the result is too large: its shape would be %s",
               ShapeText(shape).c_str());
}

void ExportShape(std::span<const int64_t> shape, skatter_shape* to) {
  to->ndim = static_cast<int32_t>(shape.size());
  std::ranges::copy(shape, to->extents);
}

Status CheckApart(const Footprint& a, const Footprint& b) {
  if (AreApart(a, b)) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "%s overlaps %s in memory", a.name, b.name);
}

Status CheckApart(const Footprint& written, const Operands& operands) {
  if (written.begin == written.end) return {};
  for (const auto* side : {&operands.written, &operands.read}) {
    for (const Footprint& other : *side) {
      // Of two outputs, the later is the one at fault.
      if (&other == &written) break;
      SKATTER_TRY(CheckApart(written, other));
    }
  }
  return {};
}

Status CheckApart(const Operands& operands) {
  for (const Footprint& written : operands.written) SKATTER_TRY(CheckApart(written, operands));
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

DTypeText::DTypeText(DLDataType dtype) {
  // In the order of their codes, from kDLFloat8_e3m4 on.
  static constexpr const char* kFloat8s[] = {"e3m4",     "e4m3", "e4m3b11fnuz", "e4m3fn",
                                             "e4m3fnuz", "e5m2", "e5m2fnuz",    "e8m0fnu"};
  if (const std::optional<DType> known = FindDType(dtype)) {
    std::snprintf(text_, sizeof(text_), "%s", Name(*known));
  } else if (dtype.code >= kDLFloat8_e3m4 && dtype.code <= kDLFloat8_e8m0fnu && dtype.bits == 8 &&
             dtype.lanes == 1) {
    std::snprintf(text_, sizeof(text_), "float8_%s", kFloat8s[dtype.code - kDLFloat8_e3m4]);
  } else {
    std::snprintf(text_, sizeof(text_), "DLPack type (code %d, %d bits, %d lanes)", dtype.code,
                  dtype.bits, dtype.lanes);
  }
}

}  // namespace skatter::internal
