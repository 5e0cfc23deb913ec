// Reduces groups.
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
  const Cuts cuts = kernel.traits().partial_bytes > 0 ? Cut(step.groups) : Cuts{};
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

}  // namespace skatter::internal::cuda
