#include "runtime/operations/gather.h"

#include <span>

#include "runtime/core/sized_struct.h"
#include "runtime/operations/context.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

struct GatherInputs {
  IndexForm form;
  const DLTensor* data;
  skatter_index index;
  const skatter_gather_options* options;
};

class GatherCall {
 public:
  Status Read(const GatherInputs& given, Purpose purpose) {
    Addressing::Given index;
    SKATTER_TRY(ReadGatherOptions(given.form, given.index, given.options, &index));
    SKATTER_TRY(ReadMoved("data", given.data, purpose, &data_));
    return addressing_.Read(index, data_, purpose);
  }

  Status ReadOutputs(const DLTensor* out) { return ReadOutput("out", out, data_, shape(), &out_); }

  Request request() const { return {Operation::kGather, data_.dtype}; }

  Operands operands() const {
    return {{out_.footprint}, {data_.footprint, addressing_.footprint()}};
  }

  bool ShortCut(const cpu::Executor& executor) const {
    const Tensor* index = addressing_.AlongFirstAxis();
    FewRows rows;
    return index != nullptr && rows.Read(data_, *index, out_) && executor.GatherFew(rows);
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    return GatherSteps(executor, addressing_, data_, out_);
  }

  std::span<const int64_t> shape() const { return addressing_.shape(); }

 private:
  Tensor data_;
  Addressing addressing_;
  Tensor out_;
};

Status QueryShape(const GatherInputs& inputs, skatter_shape* shape) {
  SKATTER_TRY(CheckNotNull("shape", shape));
  GatherCall call;
  SKATTER_TRY(call.Read(inputs, Purpose::kQuery));
  ExportShape(call.shape(), shape);
  return {};
}

Status QueryWorkspace(const skatter_context* context, const GatherInputs& inputs, size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  GatherCall call;
  SKATTER_TRY(call.Read(inputs, Purpose::kQuery));
  return runner.Measure(call, bytes);
}

Status RunGather(const skatter_context* context, const GatherInputs& inputs, const DLTensor* out) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  GatherCall call;
  SKATTER_TRY(call.Read(inputs, Purpose::kCall));
  SKATTER_TRY(call.ReadOutputs(out));
  return runner.Run(call);
}

}  // namespace

Status ReadGatherOptions(IndexForm form, skatter_index index, const skatter_gather_options* given,
                         Addressing::Given* read) {
  constexpr size_t kFirstSize = 24;
  skatter_gather_options options;
  SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options));
  *read = {
      form, index, options.axis, options.batch_dims, options.wrap_negative, options.out_of_range};
  return {};
}

}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_gather(const skatter_context* context, const DLTensor* data,
                              skatter_index index, const skatter_gather_options* options,
                              const DLTensor* out) {
  return RunGather(context, {IndexForm::kSlices, data, index, options}, out);
}

skatter_status skatter_gather_shape(const DLTensor* data, skatter_index index,
                                    const skatter_gather_options* options, skatter_shape* shape) {
  return QueryShape({IndexForm::kSlices, data, index, options}, shape);
}

skatter_status skatter_gather_workspace(const skatter_context* context, const DLTensor* data,
                                        skatter_index index, const skatter_gather_options* options,
                                        size_t* bytes) {
  return QueryWorkspace(context, {IndexForm::kSlices, data, index, options}, bytes);
}

skatter_status skatter_gather_elements(const skatter_context* context, const DLTensor* data,
                                       const DLTensor* index, const skatter_gather_options* options,
                                       const DLTensor* out) {
  return RunGather(context, {IndexForm::kElements, data, {index, nullptr}, options}, out);
}

skatter_status skatter_gather_elements_shape(const DLTensor* data, const DLTensor* index,
                                             const skatter_gather_options* options,
                                             skatter_shape* shape) {
  return QueryShape({IndexForm::kElements, data, {index, nullptr}, options}, shape);
}

skatter_status skatter_gather_elements_workspace(const skatter_context* context,
                                                 const DLTensor* data, const DLTensor* index,
                                                 const skatter_gather_options* options,
                                                 size_t* bytes) {
  return QueryWorkspace(context, {IndexForm::kElements, data, {index, nullptr}, options}, bytes);
}

skatter_status skatter_gather_nd(const skatter_context* context, const DLTensor* data,
                                 const DLTensor* index, const skatter_gather_options* options,
                                 const DLTensor* out) {
  return RunGather(context, {IndexForm::kNd, data, {index, nullptr}, options}, out);
}

skatter_status skatter_gather_nd_shape(const DLTensor* data, const DLTensor* index,
                                       const skatter_gather_options* options,
                                       skatter_shape* shape) {
  return QueryShape({IndexForm::kNd, data, {index, nullptr}, options}, shape);
}

skatter_status skatter_gather_nd_workspace(const skatter_context* context, const DLTensor* data,
                                           const DLTensor* index,
                                           const skatter_gather_options* options, size_t* bytes) {
  return QueryWorkspace(context, {IndexForm::kNd, data, {index, nullptr}, options}, bytes);
}
