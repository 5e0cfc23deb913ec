// The arguments of the steps that the softmax operations are made of.
#ifndef SKATTER_RUNTIME_CORE_SOFTMAX_STEPS_H_
#define SKATTER_RUNTIME_CORE_SOFTMAX_STEPS_H_

#include <cstdint>
#include <span>

#include "runtime/core/dtype.h"
#include "runtime/core/index.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

constexpr Op SoftmaxOp(bool log, bool backward) {
  if (backward) return log ? Op::kLogSoftmaxGrad : Op::kSoftmaxGrad;
  return log ? Op::kLogSoftmax : Op::kSoftmax;
}

// Normalises the entries of each group, which are slices along `axis`, or takes the gradient of
// that. The tensors have one shape and dtype, and are not empty.
struct SoftmaxStep {
  Op op;
  const Tensor& values;  // For a gradient, the forward call's output.
  const Tensor& grad;    // Given for a gradient.
  int axis;
  Groups groups;
  const Tensor& out;  // A dry run has none.
  // Whether the slice for position p is slice p, rather than that of the entry groups.order[p].
  bool inputs_by_position = false;
  bool out_by_position = false;
};

// Checks the coordinates in `indices`, which is [entries, rank], and sorts the entries by them,
// stably. A group is the entries that differ in no coordinate but the last.
struct CoordinateStep {
  const Tensor& indices;
  std::span<const int64_t> shape;  // One extent for each coordinate. 0: not known.
};

// A fault in the data, worded the same whichever device finds it.
Status CoordinateOutOfRange(const char* name, int64_t entry, int axis, int64_t value,
                            int64_t extent);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_SOFTMAX_STEPS_H_
