// What the backward calls have in common.
#ifndef SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_
#define SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "runtime/operations/context.h"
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

// A backward call and its query read the same arguments, outputs included.
template <typename Call>
Status RunBackward(const skatter_context* context, const typename Call::Given& given) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  Call call;
  SKATTER_TRY(call.Read(given, Purpose::kCall));
  return runner.Run(call);
}

template <typename Call>
Status MeasureBackward(const skatter_context* context, const typename Call::Given& given,
                       size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  Call call;
  SKATTER_TRY(call.Read(given, Purpose::kQuery));
  return runner.Measure(call, bytes);
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_BACKWARD_H_
