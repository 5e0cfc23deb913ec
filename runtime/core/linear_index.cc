#include "runtime/core/linear_index.h"

namespace skatter::internal {

Status LinearIndex::OutOfRange(int64_t entry, int c, int64_t value) const {
  int64_t position[SKATTER_MAX_RANK] = {};
  for (int axis = index->rank - 1; axis >= 0; --axis) {
    if ((entry_axes >> axis & 1) == 0) continue;
    position[axis] = entry % index->extents[axis];
    entry /= index->extents[axis];
  }
  if (tuples) position[index->rank - 1] = c;
  return IndexOutOfRange(index->name, {position, static_cast<size_t>(index->rank)}, value,
                         extents[c], policy.wrap_negative);
}

LinearIndex LinearIndexOf(const Tensor& index, int64_t bound, IndexPolicy policy) {
  LinearIndex linear;
  linear.size = index.size;
  linear.bound = linear.extents[0] = bound;
  linear.direct = true;
  linear.index = &index;
  linear.entry_axes = 1;
  linear.bases.Append(index.size, 0);
  linear.positions.Append(index.size, index.strides[0]);
  linear.policy = policy;
  linear.coordinates = 1;
  linear.weights[0] = 1;
  return linear;
}

}  // namespace skatter::internal
