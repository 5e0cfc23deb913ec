// The gradients of scatter in its three forms.
//
// grad_target starts as a copy of `grad`, and then changes only where there are updates.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/core/gradient_steps.h"
#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "runtime/operations/backward.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/gather.h"
#include "runtime/operations/scatter_arguments.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

// Numbers the slices that the entries go to, in several tables of one shape. Each layout has its
// own numbers, so entries are grouped by those of a row-major table, in which no two slices meet.
class Destinations {
 public:
  Destinations(const Addressing& addressing, const Tensor& like)
      : addressing_(addressing), row_major_(like) {
    row_major_.data = nullptr;
    MakeRowMajor(row_major_);
  }

  // Checks the index.
  template <typename Executor>
  Status Steps(Executor& executor) {
    SKATTER_TRY(addressing_.TableSteps(executor, row_major_, &common_));
    common_.slots.bound = common_.table.extents[0];  // The layout is known even to a dry run.
    return {};
  }

  template <typename Executor>
  SparseGroups Group(Executor& executor, std::optional<ForGradient> use) const {
    return executor.GroupSparsely(common_.slots, common_.groups, use);
  }

  // Whether a table numbers its slices as slots() does, or is not given.
  bool AreThoseOf(const Addressed& at) const {
    return at.slots.values.data == nullptr || at.slots.values.data == common_.slots.values.data;
  }

  const Indices& slots() const { return common_.slots; }

  // As Addressing::TableSteps(), but without reading the index again where it can.
  //
  // With `only_kept`, the slots are only for the entries that slots() keeps. An index that has
  // changed since then could drop one of those, so this reading clamps instead.
  template <typename Executor>
  Status In(Executor& executor, const Tensor& table, Addressed* at, bool only_kept = false) const {
    if (!table.given()) return {};
    LinearIndex slots = addressing_.Slots(table, &at->table);
    if (!slots.direct &&
        !std::equal(table.strides, table.strides + table.rank, row_major_.strides)) {
      if (only_kept && slots.policy.may_drop() && table.size > 0) {
        slots.policy.out_of_range = SKATTER_OUT_OF_RANGE_CLAMP;
      }
      return executor.Linearize(slots, &at->slots);
    }
    at->slots = common_.slots;
    at->groups = common_.groups;
    return {};
  }

 private:
  const Addressing& addressing_;
  Tensor row_major_;
  Addressed common_;
};

// Only sets the type. The caller sets the strides and the data.
Tensor WithDType(Tensor tensor, DType dtype) {
  tensor.dtype = dtype;
  tensor.element = ToDLPack(dtype);
  return tensor;
}

// The gradient of each entry, where `updates` was broadcast to them, and its sum. The axes that it
// was repeated along lie outermost, so that they are one axis to a fold.
class BroadcastGradient {
 public:
  // `broadcast` is grad_updates in the shape of the entries. Its strides are 0 only where repeated.
  // Entries whose gradients are inexact (`rounds`) are kept in the accumulator type, so that
  // only their sum is rounded to 16 bits.
  template <typename Executor>
  BroadcastGradient(Executor& executor, const Tensor& broadcast, bool rounds)
      : entries_(rounds ? WithDType(broadcast, AccumulatorOf(broadcast.dtype)) : broadcast),
        repeats_(entries_),
        sum_(broadcast) {
    const auto repeated = [&](int i) { return broadcast.strides[i] == 0; };
    int64_t stride = SizeOf(entries_.dtype);
    for (const bool outer : {false, true}) {
      if (outer) repeats_.strides[0] = stride;
      for (int i = broadcast.rank - 1; i >= 0; --i) {
        if (repeated(i) != outer) continue;
        entries_.strides[i] = stride;
        stride *= broadcast.extents[i];
      }
    }
    entries_.data = repeats_.data = executor.Allocate(stride);
    repeats_.extents[0] = stride / repeats_.strides[0];
    sum_.size /= repeats_.extents[0];
    sum_.extents[0] = sum_.rank = 1;
    sum_.strides[0] = 0;
    for (int i = 0; i < broadcast.rank; ++i) {
      if (repeated(i)) continue;
      repeats_.extents[sum_.rank] = sum_.extents[sum_.rank] = broadcast.extents[i];
      repeats_.strides[sum_.rank] = entries_.strides[i];
      sum_.strides[sum_.rank++] = broadcast.strides[i];
    }
    repeats_.rank = sum_.rank;
  }

  const Tensor& entries() const { return entries_; }

  template <typename Executor>
  [[gnu::noinline]] void Sum(Executor& executor) const {
    const Groups all = executor.OneGroup(repeats_.extents[0]);
    const auto fold_into = [&](const Tensor& out) {
      executor.Fold({Op::kSum, repeats_, 0, all, {}, kNoTensor, Scalar(), out, kNoTensor});
    };
    if (repeats_.dtype == sum_.dtype) return fold_into(sum_);
    Tensor unrounded = WithDType(sum_, repeats_.dtype);
    Tensor rounded = sum_;
    for (Tensor* staged : {&unrounded, &rounded})
      staged->data = executor.Allocate(MakeRowMajor(*staged));
    fold_into(unrounded);
    executor.Narrow(unrounded, rounded);
    executor.Copy(rounded, sum_);
  }

 private:
  Tensor entries_;
  Tensor repeats_;  // The same, as [repeats, the other axes].
  Tensor sum_;      // grad_updates, as [1, the other axes].
};

class ScatterBackwardCall {
 public:
  struct Given {
    IndexForm form;
    const DLTensor* grad;
    const DLTensor* target;
    skatter_index index;
    const DLTensor* updates;
    const skatter_scatter_options* options;
    int32_t rule;
    const DLTensor* grad_target;
    const DLTensor* grad_updates;
  };

  Status Read(const Given& given, Purpose purpose) {
    SKATTER_TRY(in_.Read(given.form, given.target, given.index, given.updates, given.options,
                         purpose, /*needs_values=*/false));
    SKATTER_TRY(ReadRule(given.rule));

    // Where the result is linear in the target, the target's own gradient does not depend on it.
    const bool for_updates = given.grad_updates != nullptr;
    const bool for_target = given.grad_target != nullptr && include_self_;
    uses_updates_ = !IsLinear(op_) && op_ != Op::kAssign && (for_updates || for_target);
    uses_target_ = uses_updates_ && include_self_ && (for_updates || !Scales(op_));
    Tensor target;
    Tensor updates;
    SKATTER_TRY(ReadMoved("target", given.target, PurposeFor(given.target, uses_target_, purpose),
                          &target));
    SKATTER_TRY(ReadMoved("updates", given.updates,
                          PurposeFor(given.updates, uses_updates_, purpose), &updates));

    SKATTER_TRY(ReadGrad(given.grad, target, target.shape(), purpose, &grad_));
    SKATTER_TRY(ReadGradient("grad_target", given.grad_target, target, purpose, &grad_target_));
    SKATTER_TRY(ReadGradient("grad_updates", given.grad_updates, updates, purpose, &grad_updates_));
    if (!SumsRepeats() || !updates.opaque()) return {};
    return Error(SKATTER_INVALID_DTYPE, "updates is broadcast, but its gradient has no sum in %s",
                 DTypeText(updates.element).c_str());
  }

  Request request() const { return {Backward(ScatterOperation(in_.op)), in_.target.dtype}; }

  Operands operands() const {
    return {
        {grad_target_.footprint, grad_updates_.footprint},
        {grad_.footprint, in_.target.footprint, in_.addressing.footprint(), in_.updates.footprint}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    if (in_.updates.size == 0) {
      SKATTER_TRY(CheckIndex(executor, in_.addressing, in_.target));
      executor.Copy(grad_, grad_target_);
      executor.Copy(executor.ZerosLike(grad_updates_), grad_updates_);
      return {};
    }
    Tensor entries;
    if (grad_updates_.given()) SKATTER_TRY(in_.addressing.Broadcast(grad_updates_, &entries));
    if (!SumsRepeats()) return Differentiate(executor, entries);
    const bool rounds = op_ == Op::kMean || op_ == Op::kMin || op_ == Op::kMax || Scales(op_);
    const BroadcastGradient broadcast(executor, entries, rounds);
    SKATTER_TRY(Differentiate(executor, broadcast.entries()));
    broadcast.Sum(executor);
    return {};
  }

 private:
  Status ReadRule(int32_t rule) {
    SKATTER_TRY(CheckRule(rule));
    if (rule == SKATTER_RULE_PASSTHROUGH) return {};  // It is the exact rule of a sum.
    op_ = ApplyRule(in_.op, rule);
    include_self_ = in_.include_self && op_ != Op::kAssign;
    return CheckDifferentiable(in_.target);
  }

  bool SumsRepeats() const {
    return grad_updates_.given() && grad_updates_.size < in_.updates.size;
  }

  // `grad_entries`, if given, has the shape of the entries, which are not empty.
  template <typename Executor>
  Status Differentiate(Executor& executor, const Tensor& grad_entries) const {
    const bool copies_target = include_self_ && (op_ == Op::kSum || op_ == Op::kSub);
    const bool changes_target = grad_target_.size > 0 && !copies_target;
    const bool scatters = changes_target && (!include_self_ || Scales(op_));
    const bool gathers = grad_entries.given() && op_ == Op::kSum;
    const Tensor& folded_entries = gathers ? kNoTensor : grad_entries;

    // Each of these checks the index before anything is written.
    Destinations destinations(in_.addressing, grad_);
    if (changes_target || folded_entries.given()) {
      SKATTER_TRY(destinations.Steps(executor));
    } else if (!gathers) {
      SKATTER_TRY(CheckIndex(executor, in_.addressing, grad_));
    }
    if (gathers) SKATTER_TRY(GatherSteps(executor, in_.addressing, grad_, grad_entries));

    executor.Copy(grad_, grad_target_);
    bool has_target = !changes_target;
    if (scatters) SKATTER_TRY(ScatterTarget(executor, destinations, &has_target));
    if (has_target && !folded_entries.given()) return {};
    return Fold(executor, destinations, has_target ? kNoTensor : grad_target_, folded_entries);
  }

  // The next two are out of line, so that their many tensors are off the stack while Copy() runs.

  // An overwritten target has no effect. One that is multiplied or divided has the same done to its
  // gradient, which is not `done` if a partial result left the range.
  template <typename Executor>
  [[gnu::noinline]] Status ScatterTarget(Executor& executor, const Destinations& destinations,
                                         bool* done) const {
    Addressed at;
    SKATTER_TRY(destinations.In(executor, grad_target_, &at));
    SKATTER_TRY(in_.addressing.EntrySteps(
        executor, include_self_ ? in_.updates : executor.ZerosLike(in_.updates), &at));
    const ScatterStep step = {include_self_ ? op_ : Op::kAssign,
                              true,
                              at.table,
                              at.entries,
                              at.slots,
                              at.rows,
                              at.groups};
    if (!include_self_) executor.Scatter(step);
    *done = !include_self_ || executor.ScatterInRange(step);
    return {};
  }

  template <typename Executor>
  [[gnu::noinline]] Status Fold(Executor& executor, const Destinations& destinations,
                                const Tensor& grad_target, const Tensor& grad_entries) const {
    Addressed grad;
    Addressed in;
    Addressed out;
    SKATTER_TRY(destinations.In(executor, grad_, &grad, /*only_kept=*/true));
    SKATTER_TRY(
        destinations.In(executor, uses_target_ ? in_.target : kNoTensor, &in, /*only_kept=*/true));
    SKATTER_TRY(destinations.In(executor, grad_target, &out, /*only_kept=*/true));
    if (uses_updates_) SKATTER_TRY(in_.addressing.EntrySteps(executor, in_.updates, &in));
    if (grad_entries.given()) SKATTER_TRY(in_.addressing.EntrySteps(executor, grad_entries, &out));

    // Under assign, the last writers are a sum's only terms.
    const bool assigns = op_ == Op::kAssign;
    Indices ids = destinations.slots();
    SparseGroups sparse;
    const bool lie_alike = destinations.AreThoseOf(grad) && destinations.AreThoseOf(in) &&
                           destinations.AreThoseOf(out);
    if (const auto last = assigns ? executor.KeepLastWriters(ids) : std::nullopt) {
      ids = *last;
    } else if (op_ != Op::kSub) {
      // Only through a group's entries could it find a slice that has another number.
      std::optional<ForGradient> use;
      if (lie_alike) use = GradientOf(op_, uses_updates_ ? in.entries : grad.table, 0);
      sparse = destinations.Group(executor, use);
      ids = assigns ? executor.Ungroup(sparse.groups, /*only_last=*/true)
                    : executor.Renumber(ids, sparse);
    }
    const bool ids_are_slices = lie_alike && sparse.destinations.data == nullptr;
    const auto slices = [&](const Addressed& at) {
      return ids_are_slices ? Integers() : at.slots.values;
    };
    const auto differentiate = [&](const Addressed& target, const Tensor& for_entries,
                                   const Tensor& for_target) {
      executor.FoldGrad({.op = assigns ? Op::kSum : op_,
                         .axis = 0,
                         .grad = grad.table,
                         .ids = ids,
                         .groups = sparse.groups,
                         .data = in.entries,
                         .grad_data = for_entries,
                         .include_target = include_self_,
                         .target = target.table,
                         .grad_target = for_target,
                         .slices = {.grad = slices(grad),
                                    .target = slices(target),
                                    .grad_target = slices(out),
                                    .data = in.rows,
                                    .grad_data = out.rows}});
    };
    if (!Scales(op_)) {
      differentiate(in, out.entries, out.table);
      return {};
    }
    if (grad_target.given()) differentiate(grad, kNoTensor, out.table);
    if (grad_entries.given()) differentiate(in, out.entries, kNoTensor);
    return {};
  }

  ScatterArguments in_;
  Op op_ = Op::kSum;
  bool include_self_ = true;
  bool uses_target_ = false;
  bool uses_updates_ = false;
  Tensor grad_;
  Tensor grad_target_;
  Tensor grad_updates_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_scatter_backward(const skatter_context* context, const DLTensor* grad,
                                        const DLTensor* target, skatter_index index,
                                        const DLTensor* updates,
                                        const skatter_scatter_options* options, int32_t rule,
                                        const DLTensor* grad_target, const DLTensor* grad_updates) {
  return RunCall<ScatterBackwardCall>(context, {IndexForm::kSlices, grad, target, index, updates,
                                                options, rule, grad_target, grad_updates});
}

skatter_status skatter_scatter_backward_workspace(const skatter_context* context,
                                                  const DLTensor* grad, const DLTensor* target,
                                                  skatter_index index, const DLTensor* updates,
                                                  const skatter_scatter_options* options,
                                                  int32_t rule, const DLTensor* grad_target,
                                                  const DLTensor* grad_updates, size_t* bytes) {
  return MeasureCall<ScatterBackwardCall>(
      context,
      {IndexForm::kSlices, grad, target, index, updates, options, rule, grad_target, grad_updates},
      bytes);
}

skatter_status skatter_scatter_elements_backward(const skatter_context* context,
                                                 const DLTensor* grad, const DLTensor* target,
                                                 const DLTensor* index, const DLTensor* updates,
                                                 const skatter_scatter_options* options,
                                                 int32_t rule, const DLTensor* grad_target,
                                                 const DLTensor* grad_updates) {
  return RunCall<ScatterBackwardCall>(context, {IndexForm::kElements,
                                                grad,
                                                target,
                                                {index, nullptr},
                                                updates,
                                                options,
                                                rule,
                                                grad_target,
                                                grad_updates});
}

skatter_status skatter_scatter_elements_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    const DLTensor* index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates, size_t* bytes) {
  return MeasureCall<ScatterBackwardCall>(context,
                                          {IndexForm::kElements,
                                           grad,
                                           target,
                                           {index, nullptr},
                                           updates,
                                           options,
                                           rule,
                                           grad_target,
                                           grad_updates},
                                          bytes);
}

skatter_status skatter_scatter_nd_backward(const skatter_context* context, const DLTensor* grad,
                                           const DLTensor* target, const DLTensor* index,
                                           const DLTensor* updates,
                                           const skatter_scatter_options* options, int32_t rule,
                                           const DLTensor* grad_target,
                                           const DLTensor* grad_updates) {
  return RunCall<ScatterBackwardCall>(context, {IndexForm::kNd,
                                                grad,
                                                target,
                                                {index, nullptr},
                                                updates,
                                                options,
                                                rule,
                                                grad_target,
                                                grad_updates});
}

skatter_status skatter_scatter_nd_backward_workspace(const skatter_context* context,
                                                     const DLTensor* grad, const DLTensor* target,
                                                     const DLTensor* index, const DLTensor* updates,
                                                     const skatter_scatter_options* options,
                                                     int32_t rule, const DLTensor* grad_target,
                                                     const DLTensor* grad_updates, size_t* bytes) {
  return MeasureCall<ScatterBackwardCall>(context,
                                          {IndexForm::kNd,
                                           grad,
                                           target,
                                           {index, nullptr},
                                           updates,
                                           options,
                                           rule,
                                           grad_target,
                                           grad_updates},
                                          bytes);
}
