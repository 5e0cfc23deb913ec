#include "runtime/cpu/reduce/grad_by_gather.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/gather/gather.h"
#include "runtime/cpu/reduce/fold_grad.h"
#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {

bool GatherSlopes(const Env& env, const FoldGradStep& step) {
  if ((step.op != Op::kSum && step.op != Op::kMean) || step.weights.given() ||
      step.rows != nullptr || step.grad_data.size == 0 || step.grad_data.dtype != step.grad.dtype) {
    return false;
  }
  // A mean's slopes are worth a pass of their own if each has several readers.
  const int64_t most_segments = step.ids.size / kTuning.fold.fewest_entries_per_gathered_slope;
  const int64_t most_bytes = SaturatingMul(most_segments, kTuning.fold.most_gathered_slope_bytes);
  const int64_t row_bytes = SliceSize(step.grad, step.axis) * SizeOf(step.grad.dtype);
  const Arena::Scope scope(env.arena);
  Tensor slopes = step.grad;
  if (step.op == Op::kMean) {
    const int64_t segments = std::min(step.groups.segments, most_segments);
    const int64_t bytes = SaturatingMul(segments, row_bytes);
    slopes.data = env.arena.Take(std::min(bytes, most_bytes));
    if (!env.dry() && (segments < step.grad.extents[step.axis] || bytes > most_bytes)) return false;
  }
  if (step.slices.grad.data != nullptr || step.slices.grad_data.data != nullptr) return false;

  if (step.op == Op::kMean) {
    MakeRowMajor(slopes);
    // That is what a target's gradient would be, if it were one of the terms.
    FoldGrad(env, {.op = step.op,
                   .axis = step.axis,
                   .grad = step.grad,
                   .ids = step.ids,
                   .groups = step.groups,
                   .include_target = step.include_target,
                   .grad_target = slopes});
  }
  if (env.dry()) return false;
  if (step.op != Op::kMean || !RepeatSlices(env, slopes, step.axis, step.groups, step.grad_data))
    GatherSlices(env, slopes, step.axis, step.ids, step.grad_data);
  return true;
}

}  // namespace skatter::internal::cpu
