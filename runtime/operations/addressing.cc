#include "runtime/operations/addressing.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "runtime/core/sizes.h"

namespace skatter::internal {
namespace {

// Turns the byte strides in a recipe into counts of their greatest common divisor, which becomes
// the stride of the view's axis 0. The view starts at the lowest address, so no number is negative.
void NumberByStrides(LinearIndex& linear, Tensor& view) {
  const auto for_each_axis = [&](auto f) {
    for (int i = 0; i < linear.bases.rank; ++i) f(linear.bases.extents[i], linear.bases.strides[i]);
    for (int c = 0; c < linear.coordinates; ++c) f(linear.extents[c], linear.weights[c]);
  };
  int64_t unit = 0;
  bool empty = false;
  for_each_axis([&](int64_t extent, int64_t stride) {
    if (extent > 1) unit = std::gcd(unit, stride);
    empty |= extent == 0;
  });
  linear.bound = empty ? 0 : 1;
  for_each_axis([&](int64_t extent, int64_t& stride) {
    stride = extent > 1 && unit > 0 && !empty ? stride / unit : 0;
    linear.bound += std::abs(stride) * (extent - 1);
    linear.origin += std::max<int64_t>(-stride, 0) * (extent - 1);
  });
  view.extents[0] = linear.bound;
  view.strides[0] = unit;
  if (view.data != nullptr) view.data -= linear.origin * unit;
}

// Sets all of the view but its axes and size.
void ViewElementsOf(const Tensor& tensor, Tensor* view) {
  view->name = tensor.name;
  view->data = tensor.data;
  view->dtype = tensor.dtype;
  view->element = tensor.element;
  view->footprint = tensor.footprint;
}

void SetSize(Tensor& view) {
  view.size = 1;
  for (const int64_t extent : view.shape()) view.size = SaturatingMul(view.size, extent);
}

}  // namespace

Status Addressing::Read(const Given& given, const Tensor& table, Purpose purpose) {
  dtype_ = table.dtype;
  SKATTER_TRY(ReadIndex(given, purpose));
  SKATTER_TRY(given.form == IndexForm::kSlices     ? ReadSlices(given, table)
              : given.form == IndexForm::kElements ? ReadElements(given, table)
                                                   : ReadNd(given, table));
  SKATTER_TRY(CountEntries());
  return CheckResultSize(dtype_, shape());
}

Status Addressing::ReadIndex(const Given& given, Purpose purpose) {
  SKATTER_TRY(ReadIndexPolicy(given.wrap_negative, given.out_of_range, &policy_));
  Tensor& index = argument_.tensor;
  if (given.index.plan == nullptr)
    return ReadIntegers("index", given.index.tensor, purpose, &index);
  SKATTER_TRY(ReadIndexArgument("index", given.index, purpose, &argument_));

  // A plan's ids are in range but for the dropped ones, so they are an index with this policy.
  const Indices& ids = argument_.plan.ids;
  policy_ = {.out_of_range = SKATTER_OUT_OF_RANGE_DROP};
  index.name = "index";
  index.data = static_cast<std::byte*>(const_cast<void*>(ids.values.data));
  index.dtype = ids.values.dtype();
  index.rank = 1;
  index.size = index.extents[0] = ids.size;
  index.strides[0] = SizeOf(index.dtype);
  return {};
}

Status Addressing::ReadSlices(const Given& given, const Tensor& table) {
  const Tensor& index = argument_.tensor;
  const int batch_dims = given.batch_dims;
  SKATTER_TRY(ReadAxis(given.axis, table, &first_indexed_));
  if (batch_dims < 0 || batch_dims > std::min(first_indexed_, index.rank)) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "batch_dims is %d, but must be from 0 to axis (%d) and the rank of index (%d)",
                 batch_dims, first_indexed_, index.rank);
  }
  if (argument_.is_plan && argument_.plan.ids.bound != table.extents[first_indexed_]) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "index is a plan for %" PRId64 " segments, but %s has %" PRId64
                 " slices along the axis",
                 argument_.plan.ids.bound, table.name, table.extents[first_indexed_]);
  }
  SKATTER_TRY(CheckRank(table.rank - 1 + index.rank - batch_dims));
  SKATTER_TRY(ReadBatch(batch_dims, table));
  for (int i = batch_dims; i < first_indexed_; ++i) AddAxis(table.extents[i], i, kNone);
  for (int i = batch_dims; i < index.rank; ++i) AddAxis(index.extents[i], kNone, i);
  for (int i = first_indexed_ + 1; i < table.rank; ++i) AddAxis(table.extents[i], i, kNone);
  return {};
}

Status Addressing::ReadElements(const Given& given, const Tensor& table) {
  const Tensor& index = argument_.tensor;
  if (given.batch_dims != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "batch_dims is %d, but the _elements form has none",
                 given.batch_dims);
  }
  SKATTER_TRY(ReadAxis(given.axis, table, &first_indexed_));
  if (index.rank != table.rank) {
    return Error(SKATTER_INVALID_ARGUMENT, "index has rank %d, but %s has rank %d", index.rank,
                 table.name, table.rank);
  }
  for (int i = 0; i < index.rank; ++i) {
    if (i == first_indexed_) {
      AddAxis(index.extents[i], kNone, i);
    } else if (index.extents[i] <= table.extents[i]) {
      AddPairedAxis(index.extents[i], i);
    } else {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "index has extent %" PRId64 " on axis %d, but %s has only %" PRId64,
                   index.extents[i], i, table.name, table.extents[i]);
    }
  }
  return {};
}

Status Addressing::ReadNd(const Given& given, const Tensor& table) {
  const Tensor& index = argument_.tensor;
  const int batch_dims = given.batch_dims;
  if (given.axis != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "axis is %d, but the _nd form has none", given.axis);
  }
  if (index.rank == 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "index has rank 0, but needs an axis of coordinates");
  }
  const int last = index.rank - 1;
  if (batch_dims < 0 || batch_dims > std::min(last, table.rank)) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "batch_dims is %d, but must be from 0 to %d: index has rank %d and %s has rank %d",
                 batch_dims, std::min(last, table.rank), index.rank, table.name, table.rank);
  }
  // The normal form needs one axis beside those of the slice.
  const int fewest = table.rank == SKATTER_MAX_RANK ? 1 : 0;
  if (index.extents[last] < fewest || index.extents[last] > table.rank - batch_dims) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "index has %" PRId64 " coordinates on its last axis, but %s takes from %d to %d",
                 index.extents[last], table.name, fewest, table.rank - batch_dims);
  }
  tuples_ = true;
  first_indexed_ = batch_dims;
  num_indexed_ = static_cast<int>(index.extents[last]);
  SKATTER_TRY(CheckRank(last + table.rank - batch_dims - num_indexed_));
  SKATTER_TRY(ReadBatch(batch_dims, table));
  for (int i = batch_dims; i < last; ++i) AddAxis(index.extents[i], kNone, i);
  for (int i = batch_dims + num_indexed_; i < table.rank; ++i) AddAxis(table.extents[i], i, kNone);
  return {};
}

Status Addressing::ReadBatch(int batch_dims, const Tensor& table) {
  const Tensor& index = argument_.tensor;
  for (int i = 0; i < batch_dims; ++i) {
    if (index.extents[i] != table.extents[i] && index.extents[i] != 1) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "index has extent %" PRId64
                   " on batch axis %d, but must have 1 or, as %s "
                   "does, %" PRId64,
                   index.extents[i], i, table.name, table.extents[i]);
    }
    AddPairedAxis(table.extents[i], i);
  }
  return {};
}

Status Addressing::CheckRank(int rank) const {
  if (rank <= SKATTER_MAX_RANK) return {};
  return Error(SKATTER_INVALID_ARGUMENT,
               "index has rank %d, so what it selects would have rank %d, but the limit is %d",
               argument_.tensor.rank, rank, SKATTER_MAX_RANK);
}

Status Addressing::CountEntries() {
  for (int i = 0; i < rank_; ++i) num_entries_ *= axes_[i].in_index == kNone ? 1 : shape_[i];
  if (num_entries_ <= kMaxEntries) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "index has %" PRId64 " entries, but the limit is %" PRId64,
               num_entries_, kMaxEntries);
}

void Addressing::AddAxis(int64_t extent, int in_table, int in_index) {
  shape_[rank_] = extent;
  axes_[rank_++] = {static_cast<int8_t>(in_table), static_cast<int8_t>(in_index)};
}

// Where the index is the same all along the axis, that is just one more axis of the slice.
void Addressing::AddPairedAxis(int64_t extent, int axis) {
  const Tensor& index = argument_.tensor;
  const bool shared = index.extents[axis] == 1 || (index.strides[axis] == 0 && index.size > 0);
  AddAxis(extent, axis, shared ? kNone : axis);
}

Status Addressing::Broadcast(const Tensor& updates, Tensor* entries) const {
  Tensor& view = *entries;
  ViewElementsOf(updates, &view);
  view.rank = rank_;
  bool fits = updates.rank <= rank_;
  for (int i = 0; i < rank_; ++i) {
    const int own = i - (rank_ - updates.rank);
    const bool repeated = own < 0 || updates.extents[own] == 1;
    fits &= repeated || updates.extents[own] == shape_[i];
    view.extents[i] = shape_[i];
    view.strides[i] = repeated ? 0 : updates.strides[own];
  }
  if (!fits) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has shape %s, which does not broadcast to %s",
                 updates.name, ShapeText(updates.shape()).c_str(), ShapeText(shape()).c_str());
  }
  SetSize(view);
  return {};
}

// Sets all of the view but its size and axis 0.
void Addressing::SetSliceAxes(const Tensor& tensor, bool is_table, Tensor* view) const {
  ViewElementsOf(tensor, view);
  if (!tensor.given()) view->dtype = dtype_;
  view->rank = 1;
  for (int i = 0; i < rank_; ++i) {
    if (axes_[i].in_index != kNone || shape_[i] == 1) continue;
    view->extents[view->rank] = shape_[i];
    view->strides[view->rank++] =
        tensor.given() ? tensor.strides[is_table ? axes_[i].in_table : i] : 0;
  }
}

LinearIndex Addressing::Slots(const Tensor& table, Tensor* view) const {
  const Tensor& index = argument_.tensor;
  LinearIndex slots;
  slots.size = num_entries_;
  slots.index = &index;
  slots.tuples = tuples_;
  slots.policy = policy_;
  if (argument_.is_plan) slots.planned = &argument_.plan.ids;
  slots.coordinates = num_indexed_;
  slots.direct = num_indexed_ == 1;
  for (int i = 0; i < rank_; ++i) {
    const auto [in_table, in_index] = axes_[i];
    if (in_index == kNone) continue;
    slots.entry_axes |= 1u << in_index;
    slots.positions.Append(shape_[i], index.strides[in_index]);
    slots.bases.Append(shape_[i], in_table == kNone ? 0 : table.strides[in_table]);
    // An empty batch would otherwise need more workspace than a batch of one.
    slots.direct &= in_table == kNone || (shape_[i] == 0 && !argument_.is_plan);
  }
  for (int c = 0; c < num_indexed_; ++c) {
    slots.extents[c] = table.extents[first_indexed_ + c];
    slots.weights[c] = table.strides[first_indexed_ + c];
  }

  SetSliceAxes(table, /*is_table=*/true, view);
  if (slots.direct) {
    view->extents[0] = slots.bound = slots.extents[0];
    view->strides[0] = std::exchange(slots.weights[0], 1);
  } else {
    NumberByStrides(slots, *view);
  }
  SetSize(*view);
  return slots;
}

IndexedUpdates Addressing::AsIndexedUpdates(Op op, FoldStep::Mode mode, const LinearIndex& slots,
                                            const Tensor& entries, const Tensor& table,
                                            const Tensor* source) const {
  IndexedUpdates step = {op, mode, {}, slots, entries, table, source, first_indexed_};
  for (int i = 0; i < rank_; ++i) {
    const auto [in_table, in_index] = axes_[i];
    step.axes[i] = {shape_[i], in_index == kNone ? 0 : argument_.tensor.strides[in_index],
                    entries.strides[i], in_table == kNone ? 0 : table.strides[in_table]};
  }
  return step;
}

LinearIndex Addressing::Rows(const Tensor& entries, Tensor* view) const {
  LinearIndex rows;
  rows.size = rows.bound = num_entries_;
  for (int i = 0; i < rank_ && num_entries_ > 0; ++i) {
    // For unknown strides, equal ones stand in: no two of them fuse.
    if (axes_[i].in_index != kNone) {
      rows.bases.Append(shape_[i], entries.given() ? entries.strides[i] : 1);
    }
  }
  SetSliceAxes(entries, /*is_table=*/false, view);
  if (rows.bases.rank == 1) {
    view->extents[0] = num_entries_;
    view->strides[0] = std::exchange(rows.bases.strides[0], 1);
  } else {
    NumberByStrides(rows, *view);
  }
  SetSize(*view);
  return rows;
}

}  // namespace skatter::internal
