// The gradients of folds. templates/cuda/fold_grad/interface.h has the terms used here.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cpu/dot/interface.h"
#include "templates/cuda/fold_grad/interface.h"

namespace skatter::internal::cuda {
namespace {

using enum FoldGradArgs::Role;

static_assert(kDotSpan == internal::kDotSpan);

// The columns that lie closer together than an operand's slices, counted from the innermost.
int64_t InnerColumns(const FoldGradArgs& args, FoldGradArgs::Role role) {
  const auto& box = args.columns.box;
  const int64_t apart = std::abs(args.operands[role].stride);
  int64_t inner = 1;
  for (int i = box.rank - 1; i >= 0; --i) {
    if (apart != 0 && std::abs(box.strides[i][role]) > apart) break;
    inner *= box.extents[i].value();
  }
  return inner;
}

FoldGradArgs ArgsOf(const FoldGradStep& step, int pack, std::byte* notes) {
  // Threads follow the layout of the entries. `grad`, so often a broadcast, is the last resort.
  const auto leader = step.grad_data.given() ? kGradData : step.data.given() ? kData : kGrad;
  const Tensor weights = WeightsAlong(step.weights, step.grad, step.axis);
  const Tensor grad_weights = WeightsAlong(step.grad_weights, step.grad, step.axis);
  Tensor order;
  const Tensor* const tensors[kRoles] = {&order,       &step.data,       &step.grad_data,
                                         &weights,     &grad_weights,    &step.grad,
                                         &step.target, &step.grad_target};
  order = *tensors[leader];
  order.name = nullptr;
  if (step.grad_weights.given()) {
    // A sum along a row takes its columns in row-major order, which also puts the heads outermost.
    for (int i = 0; i < order.rank; ++i) order.strides[i] = order.rank - i;
  } else if (IsLinear(step.op) && step.weights.rank == 2) {
    order.strides[1] = kTooLarge;
  }
  const bool unrounded = step.grad_data.given() && step.grad_data.dtype != step.grad.dtype;

  FoldGradArgs args = {.operands = {},
                       .slices = {},
                       .columns = ColumnsOf(tensors, step.axis, unrounded ? 1 : pack,
                                            1U << kWeights | 1U << kGradWeights),
                       .inner = 1,
                       .heads = NumHeads(step.weights),
                       .weights_are_narrow = IsNarrow(step.weights.dtype),
                       .grad_data_is_float32 = unrounded,
                       .include_target = step.include_target,
                       .entries = step.ids.size,
                       .ids = NumbersOf(step.ids.values),
                       .no_segment = step.ids.bound,
                       .no_row = step.rows != nullptr ? step.rows->bound : -1,
                       .groups = GroupingOf(step.groups),
                       .notes = notes,
                       .correction = step.correction};
  for (int role = 0; role < kRoles; ++role)
    args.operands[role] = SlicedOf(*tensors[role], step.axis);
  args.slices[kData] = NumbersOf(step.rows != nullptr ? step.rows->values : step.slices.data);
  args.slices[kGradData] = NumbersOf(step.slices.grad_data);
  args.slices[kGrad] = NumbersOf(step.slices.grad);
  args.slices[kTarget] = NumbersOf(step.slices.target);
  args.slices[kGradTarget] = NumbersOf(step.slices.grad_target);
  args.inner = InnerColumns(args, leader);
  return args;
}

}  // namespace

void Executor::FoldGrad(const FoldGradStep& step) {
  const Arena::Scope scope(arena_);
  const auto kernel = Find<FoldGradKernel>(step.op, step.grad.dtype);
  const bool linear = IsLinear(step.op);
  const bool collects = step.grad_data.given() && step.rows != nullptr;
  const auto take = [&](int64_t accumulators) {
    return arena_.Take(SaturatingMul(accumulators, SizeOf(AccumulatorOf(step.grad.dtype))));
  };
  const auto take_slices = [&](int64_t count) {
    return take(SaturatingMul(count, SliceSize(step.grad, step.axis)));
  };

  const int note_size = kernel.traits().note_size;
  std::byte* notes = nullptr;
  if (step.op == Op::kProd) {
    if (!step.grad_target.given()) notes = take_slices(SaturatingMul(step.ids.size, note_size));
  } else if (!linear && (collects || step.grad_weights.given())) {
    notes = take_slices(SaturatingMul(step.groups.segments, note_size));
  }
  const FoldGradArgs args = dry() ? FoldGradArgs() : ArgsOf(step, kernel.traits().pack, notes);
  const auto walk = [&](auto run, const Groups& groups, int64_t accumulators) {
    const Arena::Scope pieces(arena_);
    const bool stays_whole = step.op == Op::kDiv || (Scales(step.op) && step.grad_target.given());
    const Cuts cuts = stays_whole ? Cuts{} : Cut(groups);
    std::byte* partials = take_slices(accumulators * cuts.slots);
    if (!dry()) run(queue_, args, {GroupingOf(groups), cuts, partials});
  };

  if (!linear) walk(kernel.traits().summarize, step.groups, kernel.traits().partial_size);
  if (collects) walk(kernel.traits().collect, step.readers, 1);
  // Rounding up less than doubles the spans of a head that has more than one.
  const int64_t most_spans = 2 * SliceSize(step.grad, step.axis) / kDotSpan;
  std::byte* part_sums =
      take(step.grad_weights.given() ? SaturatingMul(step.ids.size, most_spans) : 0);
  if (dry()) return;
  if (linear) {
    kernel->spread(queue_, args);
  } else if (step.grad_data.given() && !collects && step.ids.may_drop) {
    kernel->clear(queue_, args);
  }
  if (step.grad_weights.size > 0) kernel->dot(queue_, args, part_sums);
}

Tensor Executor::MeanWeights(DType dtype, const Tensor& weights, const Indices& ids,
                             const Groups& groups) {
  const Tensor shares = TakeMeanWeights(arena_, dtype, weights, ids.size);
  if (dry()) return shares;
  Find<FoldGradKernel>(Op::kMean, dtype)
      ->share(queue_, {.weights = SlicedOf(weights, 0),
                       .head_stride = weights.rank == 2 ? weights.strides[1] : 0,
                       .weights_are_narrow = IsNarrow(weights.dtype),
                       .entries = ids.size,
                       .heads = NumHeads(weights),
                       .ids = NumbersOf(ids.values),
                       .groups = GroupingOf(groups),
                       .shares = shares.data});
  return shares;
}

void Executor::Narrow(const Tensor& from, const Tensor& to) {
  if (!dry())
    Find<FoldGradKernel>(Op::kSum, to.dtype)->narrow(queue_, from.data, from.size, to.data);
}

}  // namespace skatter::internal::cuda
