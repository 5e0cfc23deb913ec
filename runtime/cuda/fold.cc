// Reduces groups. A scatter is a sort and then the same fold, so no arithmetic is atomic.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cuda/fold/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {

static_assert(int64_t{1} << kFoldShift == kFoldBlock);

void Executor::Fold(const FoldStep& step) {
  const Tensor& data = step.data;
  const auto kernel = Find<FoldKernel>(step.op, data.dtype);
  const Arena::Scope scope(arena_);
  const Cuts cuts = kernel.traits().partial_bytes > 0 ? Cut(step.groups, kFoldShift) : Cuts{};
  const int64_t width = SliceSize(data, step.axis);
  const int64_t column_bytes = cuts.slots * kernel.traits().partial_bytes;
  const int64_t bytes = std::min(SaturatingMul(column_bytes, width),
                                 std::max(Tuning::Fold::kPartialsBytes,
                                          SaturatingMul(cuts.slots, Tuning::Fold::kMinPanelBytes)));
  std::byte* partials = arena_.Take(bytes);
  if (dry()) return;

  const Tensor weights = WeightsAlong(step.weights, data, step.axis);
  const auto columns =
      ColumnsOf({&data, &step.out, &step.arg, &weights}, step.axis, kernel.traits().pack,
                /*uniform=*/1U << FoldArgs::kWeights);
  const int64_t column_stride = columns.box.strides[columns.box.rank - 1][FoldArgs::kData];
  const int64_t panel = cuts.slots > 0 ? bytes / column_bytes : width;
  FoldArgs args = {.groups = GroupingOf(step.groups),
                   .rows = NumbersOf(step.rows),
                   .destinations = NumbersOf(step.destinations),
                   .data = SlicedOf(data, step.axis),
                   .out = SlicedOf(step.out, step.axis),
                   .arg = SlicedOf(step.arg, step.axis),
                   .weights = SlicedOf(weights, step.axis),
                   .weights_are_narrow = IsNarrow(weights.dtype),
                   .columns = columns,
                   .slices_interleave = std::abs(data.strides[step.axis]) < std::abs(column_stride),
                   .includes_self = step.mode == FoldStep::Mode::kIncludeSelf,
                   .fills_empty = step.mode == FoldStep::Mode::kSegments,
                   .empty_value = {},
                   .correction = step.correction,
                   .scale = SlicedOf(step.scale, 0),
                   .bias = SlicedOf(step.bias, 0),
                   .cuts = cuts,
                   .partials = partials,
                   .panel = panel - panel % columns.pack};
  std::ranges::copy(step.empty_value.bytes, args.empty_value);
  kernel->fold(queue_, args);
}

Status Executor::FoldByIds(const FoldByIdsStep& step) {
  Indices ids;
  SKATTER_TRY(Resolve(step.ids, step.segments, step.policy, &ids));
  FoldStep fold = step.fold;
  fold.groups = Group(ids);
  Fold(fold);
  return {};
}

Status Executor::ScatterByIndex(const ScatterByIndexStep& step) {
  ScatterStep numbered = step.Unnumbered();
  SKATTER_TRY(
      step.Number([&](const auto& linear, auto* to) { return Linearize(linear, to); }, &numbered));
  if (step.DividesIntegers()) SKATTER_TRY(CheckDivisors(numbered));
  if (step.given.source != nullptr) Copy(*step.given.source, step.given.table);
  Scatter(numbered);
  return {};
}

Status Executor::CheckDivisors(const ScatterStep& step) {
  const Tensor& updates = step.updates;
  const Guard guard = GuardOf(updates, FaultKind::kZeroDivisor);
  if (dry()) return {};
  Find<FoldKernel>(Op::kDiv, updates.dtype)
      ->check_divisors(queue_, guard,
                       {step.slots.size, NumbersOf(step.slots.values), step.slots.bound,
                        NumbersOf(step.rows), SlicedOf(updates, 0), ColumnsOf({&updates}, 0, 1)});
  return {};
}

void Executor::Scatter(const ScatterStep& step) {
  const Arena::Scope scope(arena_);
  const SparseGroups sparse = GroupSparsely(step.slots, step.groups);
  if (step.op == Op::kAssign) return Assign(step, sparse);
  const auto mode = step.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
  Fold({step.op, step.updates, 0, sparse.groups, step.rows, kNoTensor, Scalar(), step.table,
        kNoTensor, mode, sparse.destinations});
}

}  // namespace skatter::internal::cuda
