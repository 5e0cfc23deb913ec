// The arguments of the steps that operations are made of. Every device's executor takes the same.
#ifndef SKATTER_RUNTIME_STEPS_H_
#define SKATTER_RUNTIME_STEPS_H_

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/index.h"
#include "runtime/linear_index.h"
#include "runtime/tensor.h"

namespace skatter::internal {

constexpr bool HasArg(Op op) { return op == Op::kArgmin || op == Op::kArgmax; }

// Reduces each group's entries into its slice of `out`. Entry k is the slice rows[k] of `data`
// along `axis`, times weights[k]. No entry of a group is dropped, and `out` is not empty.
struct FoldStep {
  Op op;
  const Tensor& data;
  int axis;
  Groups groups;
  Integers rows;          // Null: entry k is slice k.
  const Tensor& weights;  // If given, [entries] or [entries, data.extents[1]].
  Scalar empty_value;
  const Tensor& out;
  const Tensor& arg;  // Given for argmin and argmax. A dry run has neither output.
};

// Copies slice slots[k] of `table` to slice rows[k] of `out`, or zeros if entry k is dropped. The
// tensors are views as in Addressed.
struct GatherStep {
  const Tensor& table;
  const LinearIndex& slots;
  const Tensor& out;
  const LinearIndex& rows;  // It has no coordinates.
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_STEPS_H_
