// The value tensors of a softmax or its gradient, which all have one shape and dtype.
#ifndef SKATTER_RUNTIME_OPERATIONS_SOFTMAX_OPERANDS_H_
#define SKATTER_RUNTIME_OPERATIONS_SOFTMAX_OPERANDS_H_

#include <algorithm>

#include "runtime/core/status.h"
#include "runtime/core/table.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

struct SoftmaxOperands {
  Status ReadForward(const char* name, const DLTensor* given, Purpose purpose) {
    SKATTER_TRY(ReadTensor(name, given, purpose, &values));
    if (IsRealFloat(values.dtype)) return {};
    return Error(SKATTER_INVALID_DTYPE, "%s is %s, but a softmax needs a real float type", name,
                 Name(values.dtype));
  }

  Status ReadBackward(const DLTensor* given_grad, const DLTensor* output, Purpose purpose) {
    SKATTER_TRY(ReadForward("output", output, purpose));
    SKATTER_TRY(ReadTensor("grad", given_grad, purpose, &grad));
    if (grad.dtype != values.dtype) {
      return Error(SKATTER_INVALID_DTYPE, "grad is %s, but must be %s, as output is",
                   Name(grad.dtype), Name(values.dtype));
    }
    if (std::ranges::equal(grad.shape(), values.shape())) return {};
    return Error(SKATTER_INVALID_ARGUMENT, "grad has shape %s, but output has shape %s",
                 ShapeText(grad.shape()).c_str(), ShapeText(values.shape()).c_str());
  }

  Status ReadResult(const char* name, const DLTensor* given) {
    return ReadOutput(name, given, values.dtype, values.shape(), &out);
  }

  Request RequestOf(Operation forward) const {
    return {backward() ? Backward(forward) : forward, values.dtype};
  }

  bool backward() const { return grad.given(); }
  bool empty() const { return values.size == 0; }

  Tensor values;  // For a gradient, the forward call's output.
  Tensor grad;
  Tensor out;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_SOFTMAX_OPERANDS_H_
