// The arguments of the steps that only gradients need.
#ifndef SKATTER_RUNTIME_CORE_GRADIENT_STEPS_H_
#define SKATTER_RUNTIME_CORE_GRADIENT_STEPS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/dtype.h"
#include "runtime/core/index.h"
#include "runtime/core/sizes.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// The derivative of a linear fold does not depend on its terms.
constexpr bool IsLinear(Op op) { return op == Op::kSum || op == Op::kSub || op == Op::kMean; }

// Whether the result is the first term, multiplied or divided by the others.
constexpr bool Scales(Op op) { return op == Op::kProd || op == Op::kDiv; }

inline int64_t NumHeads(const Tensor& weights) {
  return weights.rank == 2 ? weights.extents[1] : 1;
}

// The slice of each tensor that an entry belongs to, where tensors number theirs differently.
struct Slices {
  Integers grad;  // Null for these three: its segment.
  Integers target;
  Integers grad_target;
  Integers data;  // Null for these two: its row.
  Integers grad_data;
};

// Writes the gradients that are given, of a fold of real floats whose slices are not empty. Under
// argmin and argmax the first tie takes all.
struct FoldGradStep {
  Op op;
  int axis;
  const Tensor& grad;
  // Each entry's segment. An entry that this or `rows` drops gets a gradient of 0.
  Indices ids;
  // The same, without the dropped entries. Sum and sub need none.
  Groups groups = {};

  const Tensor& data = kNoTensor;  // Given unless `op` is linear and there is no grad_weights.
  // Without rows it may have the accumulator type, for a caller that has yet to sum it.
  const Tensor& grad_data = kNoTensor;

  // As in FoldStep. A grad_data through rows needs the entries grouped by row, and an `op` that is
  // not linear: for a linear one it is a Fold.
  const Indices* rows = nullptr;
  Groups readers = {};
  const Tensor& weights = kNoTensor;
  const Tensor& grad_weights = kNoTensor;

  // For a scatter, which has no rows or weights.
  bool include_target = false;       // Whether a segment's slice of `target` is its first term.
  const Tensor& target = kNoTensor;  // Given if it is included, and `op` is not linear.
  // Only the terms' are written. For prod and div it is the fold itself, started from `grad`, so it
  // takes a step of its own, whose `target` is `grad` and which has no grad_data.
  const Tensor& grad_target = kNoTensor;
  Slices slices = {};

  double correction = 0;  // For var and std.
};

// Room for the result of the step MeanWeights, on data of `dtype`.
inline Tensor TakeMeanWeights(Arena& arena, DType dtype, const Tensor& weights, int64_t entries) {
  const int64_t heads = NumHeads(weights);
  const int64_t bytes = SizeOf(AccumulatorOf(dtype));
  return {.name = "weights",
          .data = arena.Take(SaturatingMul(entries, heads * bytes)),
          .dtype = AccumulatorOf(dtype),
          .rank = std::max(weights.rank, 1),
          .size = SaturatingMul(entries, heads),
          .footprint = {},
          .extents = {entries, heads},
          .strides = {heads * bytes, bytes}};
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_GRADIENT_STEPS_H_
