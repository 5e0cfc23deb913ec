// The arguments of the steps that operations are made of. Every device's executor takes the same.
#ifndef SKATTER_RUNTIME_CORE_STEPS_H_
#define SKATTER_RUNTIME_CORE_STEPS_H_

#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/core/index.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

constexpr bool HasArg(Op op) { return op == Op::kArgmin || op == Op::kArgmax; }

// A sum or mean whose result is float32, although its data is narrower.
constexpr bool IsWide(Op op) { return op == Op::kWideSum || op == Op::kWideMean; }

// Whether a scatter's result depends on where the blocks of the fold begin.
constexpr bool RoundsInBlocks(Op op, DType dtype) {
  return (IsRealFloat(dtype) || IsComplex(dtype)) &&
         (op == Op::kSum || op == Op::kSub || op == Op::kProd);
}

// Reduces each group's entries into its slice of `out`. Entry k is the slice rows[k] of `data`
// along `axis`, times weights[k]. No entry of a group is dropped, and `out` is not empty.
struct FoldStep {
  enum class Mode : uint8_t {
    kSegments,     // An empty group's slice gets `empty_value`.
    kReplace,      // An empty group's slice is left alone.
    kIncludeSelf,  // So it is here, and any other is its group's first term.
  };

  // How many terms a group has beside its entries.
  int64_t self_terms() const { return mode == Mode::kIncludeSelf ? 1 : 0; }

  DType out_dtype() const { return IsWide(op) ? DType::kFloat32 : data.dtype; }

  Op op;
  const Tensor& data;
  int axis;
  Groups groups;
  Integers rows;          // Null: entry k is slice k.
  const Tensor& weights;  // If given, [entries] or [entries, data.extents[1]].
  Scalar empty_value;
  const Tensor& out;
  const Tensor& arg;  // Given for argmin and argmax. A dry run has neither output.

  // For scatter, which has no weights and no arg. Sub is only for kIncludeSelf.
  Mode mode = Mode::kSegments;
  Integers destinations = {};  // The slice of `out` for each group. Null: group s has slice s.

  double correction = 0;  // For var and std.
  // For a wide op on integers: slice r stands for data[r] * scale[r] + bias[r].
  const Tensor& scale = kNoTensor;
  const Tensor& bias = kNoTensor;
};

// A fold by ids that are not yet checked, so that a device may check them as it reduces.
struct FoldByIdsStep {
  const Tensor& ids;
  int64_t segments;
  IndexPolicy policy;
  FoldStep fold;                  // It has no groups yet.
  const Indices* rows = nullptr;  // Those of `fold`, if it has any.
};

// Combines the entries into their slots of `table`, in place. Axis 0 of `table` is the slots and
// axis 0 of `updates` the entries, and their other axes match. Neither is empty.
struct ScatterStep {
  Op op;
  bool include_self;
  const Tensor& table;
  const Tensor& updates;
  Indices slots;
  Integers rows;         // Null: entry k is slice k of `updates`.
  const Groups* groups;  // Of `slots`, if a plan has them.
};

// Copies slice slots[k] of `table` to slice rows[k] of `out`, or zeros if entry k is dropped. The
// tensors are views as in Addressed.
struct GatherStep {
  const Tensor& table;
  const LinearIndex& slots;
  const Tensor& out;
  const LinearIndex& rows;  // It has no coordinates.
  // Within a gradient's call, the stack has no room left for a copy between layouts.
  bool may_copy = false;
};

// Gives out[k, h] the dot product of a[a_rows[k], h] and b[b_rows[k], h], or 0 if either index
// drops entry k. The tables are [rows, heads, width]. `out` is [entries, heads], and is not empty.
struct DotStep {
  const Tensor& a;
  const Tensor& b;
  Indices a_rows;
  Indices b_rows;
  const Tensor& out;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_STEPS_H_
