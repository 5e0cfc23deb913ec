// Groups the entries of a sparse tensor. Where its shape leaves an entry at most 64 bits, the check
// also makes the keys, and the sort has only those bits. Otherwise the entries are sorted as rows.
#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "runtime/cuda/sort_rows.h"
#include "templates/cuda/coordinates/interface.h"

namespace skatter::internal::cuda {

Status Executor::GroupCoordinates(const CoordinateStep& step, Groups* groups) {
  const Tensor& indices = step.indices;
  const int64_t entries = indices.extents[0];
  const auto rank = static_cast<int>(indices.extents[1]);
  const int64_t largest = indices.dtype == DType::kInt32 ? INT32_MAX : INT64_MAX;

  CoordinateArgs args = {indices.data, entries, indices.strides[0], indices.strides[1], rank};
  int bits = 0;
  int64_t most_groups = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t extent = step.shape[axis];
    args.extents[axis] = extent;
    args.largest[axis] = extent != 0 ? std::min(extent - 1, largest) : largest;
    args.bits[axis] = BitWidth(args.largest[axis]);
    bits += args.bits[axis];
    if (axis < rank - 1) most_groups = SaturatingMul(most_groups, extent != 0 ? extent : entries);
  }

  const Guard guard = GuardOf(indices, FaultKind::kCoordinate, entries);
  const auto kernel = Find<CoordinatesKernel>(Op::kSortKey, indices.dtype);
  auto* offsets = arena_.Take<int32_t>(entries + 1);
  const bool packs = bits <= kRowKeyBits;
  Pairs pairs = packs ? TakeKeysOf(*this, bits, entries) : Pairs{};
  if (!dry()) kernel->check(queue_, guard, args, pairs);
  if (packs) {
    SortKeys(*this, pairs, bits, args.bits[rank - 1]);
  } else {
    const SortableRows rows = {indices.data, entries, rank, args.entry_stride, args.axis_stride};
    pairs = SortRows(*this, indices.dtype, rows, rank - 1);
  }
  FindRuns(HeadsOf(pairs), entries, offsets);
  *groups = {{offsets, false}, pairs.values, std::min(most_groups, entries), entries};
  return {};
}

void Executor::WriteOrder(const Groups& groups, const Tensor& out) {
  if (dry()) return;
  const auto kernel = Find<CoordinatesKernel>(Op::kSortKey, DType::kInt64);
  kernel->write_order(queue_, groups.order, groups.entries, SlicedOf(out, 0));
}

}  // namespace skatter::internal::cuda
