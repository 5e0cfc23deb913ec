// The method fold.heads sums rows that have a weight for each attention head, with vector lanes
// across all the heads. It wins over one strip for each head, whose rows would fill few lanes.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_HEADS_H_
#define SKATTER_RUNTIME_CPU_REDUCE_HEADS_H_

#include <cstdint>

#include "runtime/core/tensor.h"
#include "templates/cpu/heads/interface.h"

namespace skatter::internal::cpu {

// Whether each slice along axis 0 is one run of memory, in row-major order.
inline bool HasPlainRows(const Tensor& tensor) {
  int64_t stride = SizeOf(tensor.dtype);
  for (int axis = tensor.rank - 1; axis > 0; stride *= tensor.extents[axis--]) {
    if (tensor.extents[axis] > 1 && tensor.strides[axis] != stride) return false;
  }
  return true;
}

inline bool SuitsHeads(Op op, const Tensor& data, const Tensor& weights, const Tensor& results) {
  return (op == Op::kSum || op == Op::kMean) && weights.rank == 2 && weights.extents[1] > 1 &&
         weights.extents[1] <= kMaxHeads && SliceSize(data, 0) <= kMaxHeadsWidth &&
         HasPlainRows(data) && HasPlainRows(weights) && HasPlainRows(results);
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_HEADS_H_
