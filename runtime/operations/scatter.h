// The steps of a scatter, which the gradient of a gather uses too.
#ifndef SKATTER_RUNTIME_OPERATIONS_SCATTER_H_
#define SKATTER_RUNTIME_OPERATIONS_SCATTER_H_

#include "runtime/core/scatter_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"

namespace skatter::internal {

// Checks the index, copies `source` to `table` unless it is null, and combines the updates into
// `table`. In a workspace query, an input of the same shape stands in for `table`.
template <typename Executor>
Status ScatterSteps(Executor& executor, const Addressing& addressing, Op op, bool include_self,
                    const Tensor* source, const Tensor& updates, const Tensor& table) {
  Tensor table_view;
  const LinearIndex slots = addressing.Slots(table, &table_view);
  if (updates.size == 0 || table.size == 0) {
    SKATTER_TRY(executor.Check(slots));
    if (source != nullptr && table.size > 0) executor.Copy(*source, table);
    return {};
  }
  Tensor updates_view;
  const LinearIndex rows = addressing.Rows(updates, &updates_view);
  const auto mode = include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
  return executor.ScatterByIndex(
      {addressing.AsIndexedUpdates(op, mode, slots, updates, table, source), table_view,
       updates_view, rows, addressing.PlannedGroups(slots)});
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_SCATTER_H_
