// A scatter, or a reduction by ids, before its index has been checked or rewritten. It is a short
// cut: an executor that does not take it runs the operation's other steps, with the same result.
#ifndef SKATTER_RUNTIME_CORE_ACCUMULATE_STEP_H_
#define SKATTER_RUNTIME_CORE_ACCUMULATE_STEP_H_

#include <cstdint>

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

struct AccumulateStep {
  Op op;
  FoldStep::Mode mode;
  Scalar empty_value;
  const LinearIndex& slots;  // For its index, policy and coordinates.
  const Tensor& updates;     // Not empty.
  const Tensor& table;       // Not empty.
  const Tensor* source;      // If not null, it is first copied to `table`.
  int first_indexed;         // The table's axis of the first coordinate.
  ScatterAxis axes[SKATTER_MAX_RANK] = {};
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_ACCUMULATE_STEP_H_
