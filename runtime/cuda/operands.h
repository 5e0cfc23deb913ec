// The runtime's tensors and indices, as kernels take them.
#ifndef SKATTER_RUNTIME_CUDA_OPERANDS_H_
#define SKATTER_RUNTIME_CUDA_OPERANDS_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "runtime/core/index.h"
#include "runtime/core/tensor.h"
#include "templates/cuda/layout.h"

namespace skatter::internal::cuda {

static_assert(kMaxRank == SKATTER_MAX_RANK);

inline Numbers NumbersOf(Integers integers) { return {integers.data, integers.wide}; }

inline Grouping GroupingOf(const Groups& groups) {
  return {NumbersOf(groups.offsets), groups.order, groups.segments, groups.entries};
}

// All zero if the tensor is not given.
inline Sliced SlicedOf(const Tensor& tensor, int axis) {
  return tensor.given() ? Sliced{tensor.data, tensor.strides[axis]} : Sliced{};
}

// The slices along `axis` of tensors whose other extents are those of the first, in the order that
// the first has in memory. The rest need not be given.
//
// Packs have `pack` elements if every tensor allows it, and else one. A tensor whose bit is set in
// `uniform` must have the same element throughout a pack, as weights do. Any other must have the
// pack's elements side by side and aligned.
template <int N>
Columns<N> ColumnsOf(const Tensor* const (&tensors)[N], int axis, int pack, unsigned uniform = 0) {
  const Tensor& first = *tensors[0];
  int axes[kMaxRank];
  int count = 0;
  for (int i = 0; i < first.rank; ++i) {
    if (i != axis && first.extents[i] != 1) axes[count++] = i;
  }
  std::sort(axes, axes + count, [&](int a, int b) {
    return std::pair(std::abs(first.strides[a]), b) > std::pair(std::abs(first.strides[b]), a);
  });

  Box<N> elements;
  for (int i = 0; i < count; ++i) {
    typename Box<N>::Offsets steps = {};
    for (int t = 0; t < N; ++t) steps[t] = tensors[t]->given() ? tensors[t]->strides[axes[i]] : 0;
    elements.Append(first.extents[axes[i]], steps);
  }

  const int inner = elements.rank - 1;
  bool packs = elements.extents[inner].value() % pack == 0;
  for (int t = 0; t < N; ++t) {
    const Tensor& tensor = *tensors[t];
    if (!tensor.given()) continue;
    const bool is_uniform = (uniform >> t & 1) != 0;
    packs &= elements.strides[inner][t] == (is_uniform ? 0 : SizeOf(tensor.dtype));
    auto addresses = reinterpret_cast<intptr_t>(tensor.data);
    if (tensor.extents[axis] > 1) addresses |= tensor.strides[axis];
    for (int i = 0; i < inner; ++i) addresses |= elements.strides[i][t];
    packs &=
        is_uniform || addresses % std::min<int64_t>(pack * SizeOf(tensor.dtype), kPackBytes) == 0;
  }
  if (!packs) return {elements, Divisor(elements.size), 1};

  elements.size /= pack;
  elements.extents[inner] = Divisor(elements.extents[inner].value() / pack);
  for (int64_t& stride : elements.strides[inner]) stride *= pack;
  return {elements, Divisor(elements.size), pack};
}

// `weights`, which is [entries] or [entries, data.extents[1]], with the axes of `data`.
inline Tensor WeightsAlong(const Tensor& weights, const Tensor& data, int axis) {
  if (!weights.given()) return weights;
  Tensor view = weights;
  view.rank = data.rank;
  std::copy_n(data.extents, data.rank, view.extents);
  std::fill_n(view.strides, data.rank, 0);
  view.extents[axis] = weights.extents[0];
  view.strides[axis] = weights.strides[0];
  if (weights.rank == 2) view.strides[1] = weights.strides[1];
  return view;
}

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_OPERANDS_H_
