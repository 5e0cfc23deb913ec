// The parts of a gather that gradients use too.
#ifndef SKATTER_RUNTIME_OPERATIONS_GATHER_H_
#define SKATTER_RUNTIME_OPERATIONS_GATHER_H_

#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"

namespace skatter::internal {

Status ReadGatherOptions(IndexForm form, skatter_index index, const skatter_gather_options* given,
                         Addressing::Given* read);

// Checks the index, and then copies what it selects from `table` into `out`, which has
// addressing.shape() and is not given in a workspace query.
template <typename Executor>
Status GatherSteps(Executor& executor, const Addressing& addressing, const Tensor& table,
                   const Tensor& out, bool may_copy = false) {
  Tensor table_view;
  Tensor out_view;
  const LinearIndex slots = addressing.Slots(table, &table_view);
  const LinearIndex rows = addressing.Rows(out, &out_view);
  return executor.Gather({table_view, slots, out_view, rows, may_copy});
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_GATHER_H_
