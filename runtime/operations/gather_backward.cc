// The gradient of gather in its three forms: a scatter that sums into zeros.
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "runtime/operations/backward.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/gather.h"
#include "runtime/operations/scatter.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class GatherBackwardCall {
 public:
  struct Given {
    IndexForm form;
    const DLTensor* grad;
    const DLTensor* data;
    skatter_index index;
    const skatter_gather_options* options;
    const DLTensor* grad_data;
  };

  Status Read(const Given& given, Purpose purpose) {
    Addressing::Given index;
    SKATTER_TRY(ReadGatherOptions(given.form, given.index, given.options, &index));
    SKATTER_TRY(ReadTensor("data", given.data, PurposeFor(given.data, false, purpose), &data_));
    SKATTER_TRY(CheckDifferentiable(data_));
    SKATTER_TRY(addressing_.Read(index, data_, purpose));
    SKATTER_TRY(ReadGrad(given.grad, data_, addressing_.shape(), purpose, &grad_));
    return ReadGradient("grad_data", given.grad_data, data_, purpose, &grad_data_);
  }

  Request request() const { return {Operation::kGatherBackward, data_.dtype}; }

  Operands operands() const {
    return {{grad_data_.footprint}, {grad_.footprint, data_.footprint, addressing_.footprint()}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    if (grad_data_.size == 0) return CheckIndex(executor, addressing_, data_);
    // The zero is the first term of each sum, with a plan too: it decides where the blocks begin.
    const Tensor zeros = executor.ZerosLike(grad_data_);
    return ScatterSteps(executor, addressing_, Op::kSum, true, &zeros, grad_, grad_data_);
  }

 private:
  Tensor grad_;
  Tensor data_;
  Addressing addressing_;
  Tensor grad_data_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_gather_backward(const skatter_context* context, const DLTensor* grad,
                                       const DLTensor* data, skatter_index index,
                                       const skatter_gather_options* options,
                                       const DLTensor* grad_data) {
  return RunCall<GatherBackwardCall>(context,
                                     {IndexForm::kSlices, grad, data, index, options, grad_data});
}

skatter_status skatter_gather_backward_workspace(const skatter_context* context,
                                                 const DLTensor* grad, const DLTensor* data,
                                                 skatter_index index,
                                                 const skatter_gather_options* options,
                                                 const DLTensor* grad_data, size_t* bytes) {
  return MeasureCall<GatherBackwardCall>(
      context, {IndexForm::kSlices, grad, data, index, options, grad_data}, bytes);
}

skatter_status skatter_gather_elements_backward(const skatter_context* context,
                                                const DLTensor* grad, const DLTensor* data,
                                                const DLTensor* index,
                                                const skatter_gather_options* options,
                                                const DLTensor* grad_data) {
  return RunCall<GatherBackwardCall>(
      context, {IndexForm::kElements, grad, data, {index, nullptr}, options, grad_data});
}

skatter_status skatter_gather_elements_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const DLTensor* index, const skatter_gather_options* options, const DLTensor* grad_data,
    size_t* bytes) {
  return MeasureCall<GatherBackwardCall>(
      context, {IndexForm::kElements, grad, data, {index, nullptr}, options, grad_data}, bytes);
}

skatter_status skatter_gather_nd_backward(const skatter_context* context, const DLTensor* grad,
                                          const DLTensor* data, const DLTensor* index,
                                          const skatter_gather_options* options,
                                          const DLTensor* grad_data) {
  return RunCall<GatherBackwardCall>(
      context, {IndexForm::kNd, grad, data, {index, nullptr}, options, grad_data});
}

skatter_status skatter_gather_nd_backward_workspace(const skatter_context* context,
                                                    const DLTensor* grad, const DLTensor* data,
                                                    const DLTensor* index,
                                                    const skatter_gather_options* options,
                                                    const DLTensor* grad_data, size_t* bytes) {
  return MeasureCall<GatherBackwardCall>(
      context, {IndexForm::kNd, grad, data, {index, nullptr}, options, grad_data}, bytes);
}
