// What the backward calls have in common.
#ifndef SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_
#define SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_

#include <cstdint>
#include <span>

#include "runtime/core/index.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "skatter.h"

namespace skatter::internal {

// How to read an input that may have null data where its values are not `used`.
inline Purpose PurposeFor(const DLTensor* input, bool used, Purpose purpose) {
  return used || (input != nullptr && input->data != nullptr) ? purpose : Purpose::kQuery;
}

Status CheckRule(int32_t rule);

// The op whose gradient that of `op` is under the rule: argmin and argmax stand for the first tie.
Op ApplyRule(Op op, int32_t rule);

// Checks that `input` has a dtype with derivatives.
Status CheckDifferentiable(const Tensor& input);

// Reads `grad`, which has the dtype of `input` and the shape of the forward call's result.
Status ReadGrad(const DLTensor* given, const Tensor& input, std::span<const int64_t> shape,
                Purpose purpose, Tensor* grad);

// Reads the output for the gradient of `input`, unless it is null. A query has only its layout.
Status ReadGradient(const char* name, const DLTensor* given, const Tensor& input, Purpose purpose,
                    Tensor* gradient);

// For a call that has no other reason to read its index.
template <typename Executor>
Status CheckIndex(Executor& executor, const Addressing& addressing, const Tensor& table) {
  Tensor view;
  return executor.Check(addressing.Slots(table, &view));
}

// For the groups of a fold of the slices of `terms`. Those along the innermost axis are read as so
// many scalars.
inline ForGradient GradientOf(Op op, const Tensor& terms, int axis) {
  const int64_t element = SizeOf(terms.dtype);
  return {op, terms.strides[axis] == element ? element : SliceSize(terms, axis) * element};
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_
