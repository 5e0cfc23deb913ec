// scatter, scatter_elements and scatter_nd, which differ only in the form of their index.
#include <algorithm>
#include <optional>
#include <span>

#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "runtime/operations/context.h"
#include "runtime/operations/scatter_arguments.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class ScatterCall {
 public:
  Status Read(IndexForm form, const DLTensor* target, skatter_index index, const DLTensor* updates,
              const skatter_scatter_options* options, Purpose purpose) {
    return in_.Read(form, target, index, updates, options, purpose);
  }

  Status ReadOut(const DLTensor* out) {
    const Tensor& target = in_.target;
    SKATTER_TRY(ReadOutput("out", out, target, target.shape(), &out_));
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

  bool ShortCut(const cpu::Executor& executor) const {
    const Tensor* index = in_.addressing.AlongFirstAxis();
    FewRows rows;
    if (index == nullptr || !in_.include_self || !rows.Read(out_, *index, in_.updates))
      return false;
    const ScatterFoldKernel* kernel = executor.KernelForFew(in_.op, rows);
    if (kernel == nullptr) return false;
    if (!in_place_) executor.Copy(in_.target, out_);
    executor.ScatterFew(*kernel, rows);
    return true;
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    const Tensor& out = out_.given() ? out_ : in_.target;
    const bool has_updates = in_.updates.size > 0 && out.size > 0;
    // The other steps sort the entries where the target cannot hold unfinished results.
    const bool sorts =
        in_.op != Op::kAssign && (in_.op == Op::kMean || !in_.include_self ||
                                  (IsRealFloat(out.dtype) && SizeOf(out.dtype) == 2));
    if (has_updates && executor.MayAccumulate(in_.updates.size, sorts ? in_.updates.size : 0)) {
      if (const std::optional<Status> status = Accumulate(executor)) return *status;
    }
    Addressed at;
    SKATTER_TRY(in_.addressing.Steps(executor, out, in_.updates, &at));
    const ScatterStep step = {in_.op,   in_.include_self, at.table, at.entries,
                              at.slots, at.rows,          at.groups};
    if (has_updates && in_.op == Op::kDiv && !IsRealFloat(out.dtype)) {
      SKATTER_TRY(executor.CheckDivisors(step));
    }
    if (!in_place_ && out.size > 0) executor.Copy(in_.target, out);
    if (has_updates) executor.Scatter(step);
    return {};
  }

  std::span<const int64_t> shape() const { return in_.target.shape(); }

 private:
  template <typename Executor>
  std::optional<Status> Accumulate(Executor& executor) const {
    Tensor view;
    const LinearIndex slots = in_.addressing.Slots(out_, &view);
    const auto mode = in_.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
    AccumulateStep step = in_.addressing.AsAccumulateStep(in_.op, mode, slots, in_.updates, out_);
    if (!in_place_) step.source = &in_.target;
    return executor.Accumulate(step);
  }

  ScatterArguments in_;
  Tensor out_;
  bool in_place_ = false;
};

Status Shape(IndexForm form, const DLTensor* target, skatter_index index, const DLTensor* updates,
             const skatter_scatter_options* options, skatter_shape* shape) {
  SKATTER_TRY(CheckNotNull("shape", shape));
  ScatterCall call;
  SKATTER_TRY(call.Read(form, target, index, updates, options, Purpose::kQuery));
  ExportShape(call.shape(), shape);
  return {};
}

Status Workspace(IndexForm form, const skatter_context* context, const DLTensor* target,
                 skatter_index index, const DLTensor* updates,
                 const skatter_scatter_options* options, size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  Context runner;
  SKATTER_TRY(runner.Read(context));
  ScatterCall call;
  SKATTER_TRY(call.Read(form, target, index, updates, options, Purpose::kQuery));
  return runner.Measure(call, bytes);
}

Status Scatter(IndexForm form, const skatter_context* context, const DLTensor* target,
               skatter_index index, const DLTensor* updates, const skatter_scatter_options* options,
               const DLTensor* out) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  ScatterCall call;
  SKATTER_TRY(call.Read(form, target, index, updates, options, Purpose::kCall));
  SKATTER_TRY(call.ReadOut(out));
  return runner.Run(call);
}

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_scatter_shape(const DLTensor* target, skatter_index index,
                                     const DLTensor* updates,
                                     const skatter_scatter_options* options, skatter_shape* shape) {
  return Shape(IndexForm::kSlices, target, index, updates, options, shape);
}

skatter_status skatter_scatter_workspace(const skatter_context* context, const DLTensor* target,
                                         skatter_index index, const DLTensor* updates,
                                         const skatter_scatter_options* options, size_t* bytes) {
  return Workspace(IndexForm::kSlices, context, target, index, updates, options, bytes);
}

skatter_status skatter_scatter(const skatter_context* context, const DLTensor* target,
                               skatter_index index, const DLTensor* updates,
                               const skatter_scatter_options* options, const DLTensor* out) {
  return Scatter(IndexForm::kSlices, context, target, index, updates, options, out);
}

skatter_status skatter_scatter_elements_shape(const DLTensor* target, const DLTensor* index,
                                              const DLTensor* updates,
                                              const skatter_scatter_options* options,
                                              skatter_shape* shape) {
  return Shape(IndexForm::kElements, target, {index, nullptr}, updates, options, shape);
}

skatter_status skatter_scatter_elements_workspace(const skatter_context* context,
                                                  const DLTensor* target, const DLTensor* index,
                                                  const DLTensor* updates,
                                                  const skatter_scatter_options* options,
                                                  size_t* bytes) {
  return Workspace(IndexForm::kElements, context, target, {index, nullptr}, updates, options,
                   bytes);
}

skatter_status skatter_scatter_elements(const skatter_context* context, const DLTensor* target,
                                        const DLTensor* index, const DLTensor* updates,
                                        const skatter_scatter_options* options,
                                        const DLTensor* out) {
  return Scatter(IndexForm::kElements, context, target, {index, nullptr}, updates, options, out);
}

skatter_status skatter_scatter_nd_shape(const DLTensor* target, const DLTensor* index,
                                        const DLTensor* updates,
                                        const skatter_scatter_options* options,
                                        skatter_shape* shape) {
  return Shape(IndexForm::kNd, target, {index, nullptr}, updates, options, shape);
}

skatter_status skatter_scatter_nd_workspace(const skatter_context* context, const DLTensor* target,
                                            const DLTensor* index, const DLTensor* updates,
                                            const skatter_scatter_options* options, size_t* bytes) {
  return Workspace(IndexForm::kNd, context, target, {index, nullptr}, updates, options, bytes);
}

skatter_status skatter_scatter_nd(const skatter_context* context, const DLTensor* target,
                                  const DLTensor* index, const DLTensor* updates,
                                  const skatter_scatter_options* options, const DLTensor* out) {
  return Scatter(IndexForm::kNd, context, target, {index, nullptr}, updates, options, out);
}
