// The steps of unique: a stable sort of the items, whose runs are the uniques. Kernels write the
// outputs with any strides, so the workspace does not depend on which of them are wanted.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/core/items.h"
#include "runtime/core/unique_steps.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "runtime/cuda/sort_rows.h"
#include "templates/cuda/unique/interface.h"

namespace skatter::internal::cuda {
namespace {

Box<1> ElementsOf(const Tensor& tensor) {
  Box<1> box;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    box.Append(tensor.extents[axis], {tensor.strides[axis]});
  }
  return box;
}

// The items with the shape of `like`, whose first axis is theirs.
Tensor Shaped(const Items& items, Tensor like) {
  MakeRowMajor(like);
  like.strides[0] = items.stride;
  like.data = items.data;
  return like;
}

}  // namespace

Items Executor::AsItems(const Tensor& data, std::optional<int> axis) {
  return ItemsOf(arena_, data, axis, [&](const Tensor& from, const Tensor& to) { Copy(from, to); });
}

Uniques Executor::Factorize(const FactorizeStep& step) {
  const Items& items = step.items;
  const auto kernel = Find<UniqueKernel>(Op::kSortKey, items.dtype);
  auto* count = arena_.Take<int64_t>(1);
  auto* first_index = arena_.Take<int32_t>(MostUniques(items));

  const Arena::Scope scope(arena_);
  auto* offsets = arena_.Take<int32_t>(items.count + 1);
  const SortableRows rows = {items.data, items.count, items.width, items.stride,
                             SizeOf(items.dtype)};
  const Pairs pairs = SortRows(*this, items.dtype, rows, items.width);
  FindRuns(HeadsOf(pairs), items.count, offsets);
  const ItemRuns runs = {items.count, pairs.values, HeadsOf(pairs), offsets};

  // A unique's place in first-seen order is the number of first items before its own.
  int32_t* seen = step.by_value ? nullptr : pairs.spare_values;
  if (!step.by_value) {
    if (!dry()) kernel->flag_first_items(queue_, runs, seen);
    PrefixSums(seen, items.count);
  }
  if (dry()) return {first_index, count};

  const bool inverts = step.inverse.given() && items.count > 0;
  const UniqueArgs args = {
      .runs = runs,
      .seen = seen,
      .first_index = first_index,
      .ranks = inverts && !step.by_value ? static_cast<int32_t*>(pairs.keys) : nullptr,
      .count = count,
      .count_out = reinterpret_cast<int64_t*>(step.count.data),
      .index = SlicedOf(step.index, 0),
      .counts = SlicedOf(step.counts, 0),
      .pad = step.pad};
  kernel->number_uniques(queue_, args);
  if (inverts) kernel->write_inverse(queue_, args, step.inverse.data, ElementsOf(step.inverse));
  return {first_index, count};
}

void Executor::TakeUniques(const TakeUniquesStep& step) {
  if (dry() || step.values.size == 0) return;
  const auto size = static_cast<int>(SizeOf(step.items.dtype));
  const Tensor values = WithAxisFirst(step.values, step.axis.value_or(0));
  const Tensor items = Shaped(step.items, values);
  TakeUniquesArgs args = {.items = SlicedOf(items, 0),
                          .values = SlicedOf(values, 0),
                          .columns = ColumnsOf({&values, &items}, 0, kPackBytes / size),
                          .slices = values.extents[0],
                          .first_index = step.uniques.first_index,
                          .count = step.uniques.count,
                          .pad = step.fill.has_value(),
                          .fill = {}};
  if (step.fill.has_value()) {
    for (int at = 0; at < kPackBytes; at += size)
      std::copy_n(step.fill->bytes, size, args.fill + at);
  }
  Find<UniqueKernel>(Op::kSortKey, step.items.dtype)->take_uniques(queue_, args);
}

}  // namespace skatter::internal::cuda
