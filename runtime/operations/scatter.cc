// scatter, scatter_elements and scatter_nd, which differ only in the form of their index.
#include <algorithm>
#include <span>

#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/scatter.h"
#include "runtime/operations/scatter_arguments.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class ScatterCall {
 public:
  struct Given {
    IndexForm form;
    const DLTensor* target;
    skatter_index index;
    const DLTensor* updates;
    const skatter_scatter_options* options;
    const DLTensor* out = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    SKATTER_TRY(
        in_.Read(given.form, given.target, given.index, given.updates, given.options, purpose));
    if (purpose == Purpose::kQuery) return {};
    const Tensor& target = in_.target;
    SKATTER_TRY(ReadOutput("out", given.out, target, target.shape(), &out_));
    in_place_ = out_.data == target.data &&
                std::equal(out_.strides, out_.strides + out_.rank, target.strides);
    return {};
  }

  Request request() const { return {ScatterOperation(in_.op), in_.target.dtype}; }

  Operands operands() const {
    Footprint target = in_.target.footprint;
    if (in_place_) target.end = target.begin;
    return {{out_.footprint}, {target, in_.addressing.footprint(), in_.updates.footprint}};
  }

  template <typename Executor>
  bool RunAsPlainRows(Executor executor) const {
    const Tensor* index = in_.addressing.AlongFirstAxis();
    PlainRows rows;
    return index != nullptr && in_.include_self && rows.Read(out_, *index, in_.updates) &&
           executor.ScatterIfFew(in_.op, rows, [&] {
             if (!in_place_) executor.Copy(in_.target, out_);
           });
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    const Tensor& out = out_.given() ? out_ : in_.target;
    return ScatterSteps(executor, in_.addressing, in_.op, in_.include_self,
                        in_place_ ? nullptr : &in_.target, in_.updates, out);
  }

  std::span<const int64_t> shape() const { return in_.target.shape(); }

 private:
  ScatterArguments in_;
  Tensor out_;
  bool in_place_ = false;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_scatter_shape(const DLTensor* target, skatter_index index,
                                     const DLTensor* updates,
                                     const skatter_scatter_options* options, skatter_shape* shape) {
  return ShapeOfCall<ScatterCall>({IndexForm::kSlices, target, index, updates, options}, shape);
}

skatter_status skatter_scatter_workspace(const skatter_context* context, const DLTensor* target,
                                         skatter_index index, const DLTensor* updates,
                                         const skatter_scatter_options* options, size_t* bytes) {
  return MeasureCall<ScatterCall>(context, {IndexForm::kSlices, target, index, updates, options},
                                  bytes);
}

skatter_status skatter_scatter(const skatter_context* context, const DLTensor* target,
                               skatter_index index, const DLTensor* updates,
                               const skatter_scatter_options* options, const DLTensor* out) {
  return RunCall<ScatterCall>(context, {IndexForm::kSlices, target, index, updates, options, out});
}

skatter_status skatter_scatter_elements_shape(const DLTensor* target, const DLTensor* index,
                                              const DLTensor* updates,
                                              const skatter_scatter_options* options,
                                              skatter_shape* shape) {
  return ShapeOfCall<ScatterCall>(
      {IndexForm::kElements, target, {index, nullptr}, updates, options}, shape);
}

skatter_status skatter_scatter_elements_workspace(const skatter_context* context,
                                                  const DLTensor* target, const DLTensor* index,
                                                  const DLTensor* updates,
                                                  const skatter_scatter_options* options,
                                                  size_t* bytes) {
  return MeasureCall<ScatterCall>(
      context, {IndexForm::kElements, target, {index, nullptr}, updates, options}, bytes);
}

skatter_status skatter_scatter_elements(const skatter_context* context, const DLTensor* target,
                                        const DLTensor* index, const DLTensor* updates,
                                        const skatter_scatter_options* options,
                                        const DLTensor* out) {
  return RunCall<ScatterCall>(
      context, {IndexForm::kElements, target, {index, nullptr}, updates, options, out});
}

skatter_status skatter_scatter_nd_shape(const DLTensor* target, const DLTensor* index,
                                        const DLTensor* updates,
                                        const skatter_scatter_options* options,
                                        skatter_shape* shape) {
  return ShapeOfCall<ScatterCall>({IndexForm::kNd, target, {index, nullptr}, updates, options},
                                  shape);
}

skatter_status skatter_scatter_nd_workspace(const skatter_context* context, const DLTensor* target,
                                            const DLTensor* index, const DLTensor* updates,
                                            const skatter_scatter_options* options, size_t* bytes) {
  return MeasureCall<ScatterCall>(
      context, {IndexForm::kNd, target, {index, nullptr}, updates, options}, bytes);
}

skatter_status skatter_scatter_nd(const skatter_context* context, const DLTensor* target,
                                  const DLTensor* index, const DLTensor* updates,
                                  const skatter_scatter_options* options, const DLTensor* out) {
  return RunCall<ScatterCall>(context,
                              {IndexForm::kNd, target, {index, nullptr}, updates, options, out});
}
