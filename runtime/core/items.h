// A tensor as the items of unique, on any device.
#ifndef SKATTER_RUNTIME_CORE_ITEMS_H_
#define SKATTER_RUNTIME_CORE_ITEMS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/core/arena.h"
#include "runtime/core/dtype.h"
#include "runtime/core/tensor.h"
#include "runtime/core/unique_steps.h"

namespace skatter::internal {

inline Tensor WithAxisFirst(Tensor tensor, int axis) {
  std::rotate(tensor.extents, tensor.extents + axis, tensor.extents + axis + 1);
  std::rotate(tensor.strides, tensor.strides + axis, tensor.strides + axis + 1);
  return tensor;
}

// A row-major tensor of the same shape and dtype, in the workspace.
inline Tensor Staged(Arena& arena, Tensor like) {
  like.data = arena.Take(MakeRowMajor(like));
  return like;
}

// The one stride that walks the axes from `first_axis` on in row-major order, if there is one.
inline std::optional<int64_t> FlatStride(const Tensor& tensor, int first_axis = 0) {
  int64_t stride = SizeOf(tensor.dtype);
  int64_t elements = 1;
  for (int axis = tensor.rank - 1; axis >= first_axis; elements *= tensor.extents[axis--]) {
    if (tensor.extents[axis] == 1) continue;
    if (elements == 1) stride = tensor.strides[axis];
    if (__int128_t{stride} * elements != tensor.strides[axis]) return std::nullopt;
  }
  return stride;
}

// A tensor that is not evenly spaced items goes through the workspace. A dry run allows for that
// wherever the rank does, so that its answer holds for any strides.
template <typename Copy>
Items ItemsOf(Arena& arena, const Tensor& data, std::optional<int> axis, Copy copy) {
  const int64_t size = SizeOf(data.dtype);
  const Tensor source = axis.has_value() ? WithAxisFirst(data, *axis) : data;
  const int64_t count = axis.has_value() ? source.extents[0] : source.size;
  const int64_t width = count == 0 ? 0 : source.size / count;
  const std::optional<int64_t> flat = FlatStride(source, axis.has_value() ? 1 : 0);
  if (flat.has_value() && (!arena.dry() || data.rank <= 1)) {
    if (!axis.has_value()) return {data.data, data.dtype, count, width, *flat};
    if (*flat == size) return {data.data, data.dtype, count, width, source.strides[0]};
  }
  const Tensor staged = Staged(arena, source);
  copy(source, staged);
  return {staged.data, data.dtype, count, width, width * size};
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_ITEMS_H_
