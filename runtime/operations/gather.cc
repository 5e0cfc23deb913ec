#include "runtime/operations/gather.h"

#include <span>

#include "runtime/core/sized_struct.h"
#include "runtime/operations/entry_points.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class GatherCall {
 public:
  struct Given {
    IndexForm form;
    const DLTensor* data;
    skatter_index index;
    const skatter_gather_options* options;
    const DLTensor* out = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    Addressing::Given index;
    SKATTER_TRY(ReadGatherOptions(given.form, given.index, given.options, &index));
    SKATTER_TRY(ReadMoved("data", given.data, purpose, &data_));
    SKATTER_TRY(addressing_.Read(index, data_, purpose));
    if (purpose == Purpose::kQuery) return {};
    return ReadOutput("out", given.out, data_, shape(), &out_);
  }

  Request request() const { return {Operation::kGather, data_.dtype}; }

  Operands operands() const {
    return {{out_.footprint}, {data_.footprint, addressing_.footprint()}};
  }

  template <typename Executor>
  bool RunAsPlainRows(Executor executor) const {
    const Tensor* index = addressing_.AlongFirstAxis();
    PlainRows rows;
    return index != nullptr && rows.Read(data_, *index, out_) && executor.GatherIfFew(rows);
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    return GatherSteps(executor, addressing_, data_, out_, /*may_copy=*/true);
  }

  std::span<const int64_t> shape() const { return addressing_.shape(); }

 private:
  Tensor data_;
  Addressing addressing_;
  Tensor out_;
};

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
  return RunCall<GatherCall>(context, {IndexForm::kSlices, data, index, options, out});
}

skatter_status skatter_gather_shape(const DLTensor* data, skatter_index index,
                                    const skatter_gather_options* options, skatter_shape* shape) {
  return ShapeOfCall<GatherCall>({IndexForm::kSlices, data, index, options}, shape);
}

skatter_status skatter_gather_workspace(const skatter_context* context, const DLTensor* data,
                                        skatter_index index, const skatter_gather_options* options,
                                        size_t* bytes) {
  return MeasureCall<GatherCall>(context, {IndexForm::kSlices, data, index, options}, bytes);
}

skatter_status skatter_gather_elements(const skatter_context* context, const DLTensor* data,
                                       const DLTensor* index, const skatter_gather_options* options,
                                       const DLTensor* out) {
  return RunCall<GatherCall>(context, {IndexForm::kElements, data, {index, nullptr}, options, out});
}

skatter_status skatter_gather_elements_shape(const DLTensor* data, const DLTensor* index,
                                             const skatter_gather_options* options,
                                             skatter_shape* shape) {
  return ShapeOfCall<GatherCall>({IndexForm::kElements, data, {index, nullptr}, options}, shape);
}

skatter_status skatter_gather_elements_workspace(const skatter_context* context,
                                                 const DLTensor* data, const DLTensor* index,
                                                 const skatter_gather_options* options,
                                                 size_t* bytes) {
  return MeasureCall<GatherCall>(context, {IndexForm::kElements, data, {index, nullptr}, options},
                                 bytes);
}

skatter_status skatter_gather_nd(const skatter_context* context, const DLTensor* data,
                                 const DLTensor* index, const skatter_gather_options* options,
                                 const DLTensor* out) {
  return RunCall<GatherCall>(context, {IndexForm::kNd, data, {index, nullptr}, options, out});
}

skatter_status skatter_gather_nd_shape(const DLTensor* data, const DLTensor* index,
                                       const skatter_gather_options* options,
                                       skatter_shape* shape) {
  return ShapeOfCall<GatherCall>({IndexForm::kNd, data, {index, nullptr}, options}, shape);
}

skatter_status skatter_gather_nd_workspace(const skatter_context* context, const DLTensor* data,
                                           const DLTensor* index,
                                           const skatter_gather_options* options, size_t* bytes) {
  return MeasureCall<GatherCall>(context, {IndexForm::kNd, data, {index, nullptr}, options}, bytes);
}
