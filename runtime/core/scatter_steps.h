// A scatter whose index is not yet checked, so that a device may check it as it goes.
#ifndef SKATTER_RUNTIME_CORE_SCATTER_STEPS_H_
#define SKATTER_RUNTIME_CORE_SCATTER_STEPS_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// An axis of the updates, with its stride in each tensor.
struct ScatterAxis {
  int64_t extent = 1;
  int64_t index = 0;
  int64_t updates = 0;
  int64_t table = 0;  // 0 for an axis along which updates may meet in one element.
};

// The tensors as the caller gave them. Neither the updates nor the table is empty.
struct IndexedUpdates {
  bool is_plain() const { return rows == nullptr && weights == nullptr && arg == nullptr; }

  Op op;
  FoldStep::Mode mode;
  Scalar empty_value;
  const LinearIndex& slots;  // For its index, policy and coordinates.
  const Tensor& updates;
  const Tensor& table;
  const Tensor* source;  // If not null, it is first copied to `table`.
  int first_indexed;     // The table's axis of the first coordinate.
  ScatterAxis axes[SKATTER_MAX_RANK] = {};

  // Only a reduction by ids has these, as in FoldStep. With `rows`, none of which is dropped, the
  // updates have the stride 0 along the entries.
  const Indices* rows = nullptr;
  int64_t row_stride = 0;
  const Tensor* weights = nullptr;  // [entries]
  const Tensor* arg = nullptr;      // It lies as the table does.
};

struct ScatterByIndexStep {
  // The step on the slices, which still lacks the numbers of its slots and rows.
  ScatterStep Unnumbered() const {
    const bool include_self = given.mode == FoldStep::Mode::kIncludeSelf;
    const Indices slots = {{}, given.slots.size, given.slots.bound, given.slots.policy.may_drop()};
    return {given.op, include_self, table, updates, slots, {}, groups};
  }

  // Checks the index, and sets those numbers by linearize(recipe, Indices*).
  template <typename Linearize>
  Status Number(Linearize linearize, ScatterStep* step) const {
    if (groups != nullptr) {
      step->slots = *given.slots.planned;
    } else {
      SKATTER_TRY(linearize(given.slots, &step->slots));
    }
    Indices numbered;
    if (rows.bases.rank > 1) SKATTER_TRY(linearize(rows, &numbered));
    step->rows = numbered.values;
    return {};
  }

  bool DividesIntegers() const { return given.op == Op::kDiv && !IsRealFloat(table.dtype); }

  IndexedUpdates given;
  // The same tensors as slices, as in Addressed.
  const Tensor& table;
  const Tensor& updates;
  const LinearIndex& rows;
  const Groups* groups;  // Set if the slots are a plan's ids.
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_SCATTER_STEPS_H_
