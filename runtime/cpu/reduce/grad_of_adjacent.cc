#include "runtime/cpu/reduce/grad_of_adjacent.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "runtime/cpu/reduce/grad_worker.h"

namespace skatter::internal::cpu {
namespace {

using enum GradWorker::Slot;

static_assert(GradWorker::kBatch <= kMostLinearScalars);

// The number of ties is defined as a float sum in blocks, which is their true count up to here.
constexpr int64_t kLongestRun = 1 << 24;

bool HasShortRuns(const Groups& groups) {
  if (groups.order != nullptr || groups.has_only_sizes) return false;
  for (int64_t s = 0; groups.entries > kLongestRun && s < groups.segments; ++s) {
    if (groups.offsets[s + 1] - groups.offsets[s] > kLongestRun) return false;
  }
  return true;
}

AdjacentEntries EntriesOf(const Strip& strip) {
  return {strip.origin[kData], strip.origin[kWeights], strip.origin[kGradData],
          strip.origin[kGradWeights]};
}

// Cuts the work into parts of the entries, and those into ranges of strips if they are too few.
struct Chunks {
  Chunks(const Threads& threads, const FoldGradStep& step, const Strips& layout, int64_t items)
      : strips(layout.size()) {
    const int64_t row_bytes = layout.panel() * SizeOf(step.grad.dtype);
    const int64_t cost = SaturatingMul(strips, row_bytes + kTuning.gather.index_cost);
    workers = threads.WorkersFor(SaturatingMul(items, cost));
    parts = std::clamp<int64_t>(items / GradWorker::kBatch, 1, ChunksFor(workers));
    strip_ranges = std::min(strips, CeilDiv(ChunksFor(workers), parts));
  }

  // Calls f(part, strips) for each chunk.
  template <typename F>
  void Run(const Threads& threads, F f) const {
    threads.ForChunks(workers, parts * strip_ranges, [&](int64_t chunk) {
      f(chunk / strip_ranges, Part(strips, strip_ranges, chunk % strip_ranges));
    });
  }

  int64_t strips;
  int workers;
  int64_t parts;
  int64_t strip_ranges;
};

}  // namespace

GradientFacts FactsOfGradient(const FoldGradStep& step, const Strips& layout) {
  const DType dtype = step.grad.dtype;
  const int64_t row_bytes = layout.panel() * SizeOf(dtype);
  const auto is_adjacent = [&](const Tensor& tensor, GradWorker::Slot slot) {
    return !tensor.given() || (tensor.dtype == dtype && layout.row_stride(slot) == row_bytes);
  };
  const Slices& slices = step.slices;
  const bool has_only_own_entries = step.rows == nullptr && !step.ids.may_drop &&
                                    !step.grad_target.given() && slices.grad.data == nullptr &&
                                    slices.data.data == nullptr && slices.grad_data.data == nullptr;
  const bool has_scalars = layout.panel() == 1;
  const bool applies =
      has_only_own_entries && !layout.any_packed() && is_adjacent(step.data, kData) &&
      is_adjacent(step.grad_data, kGradData) && is_adjacent(step.weights, kWeights) &&
      is_adjacent(step.grad_weights, kGradWeights) && (!step.weights.given() || has_scalars) &&
      (!step.grad_weights.given() || layout.size() == NumHeads(step.weights));
  if (!applies) return {};
  const bool is_extremum = step.op == Op::kMin || step.op == Op::kMax;
  return {.has_linear_scalars = has_scalars && (step.op == Op::kSum || step.op == Op::kMean),
          .has_runs_of_extrema = is_extremum && !step.include_target && HasShortRuns(step.groups),
          .row_bytes = row_bytes};
}

void GradOfScalars(const Env& env, const FoldGradStep& step, const Strips& layout) {
  const FoldGradKernel& kernel = env.Find<FoldGradKernel>(step.op, step.grad.dtype).Use();
  const auto read_ids = RangeKernelOf(env, step.ids.values);
  const Chunks chunks(env.threads, step, layout, step.ids.size);
  chunks.Run(env.threads, [&](int64_t part, Range strips) {
    ForEachBatch(Part(step.ids.size, chunks.parts, part), [&](Range batch) {
      int64_t segments[GradWorker::kBatch];
      int64_t counts[GradWorker::kBatch];
      read_ids->copy64(step.ids.values.At(batch.begin), batch.size(), step.ids.last(), segments);
      if (step.op == Op::kMean) CountTerms(step, segments, batch.size(), counts);
      for (int64_t index = strips.begin; index < strips.end; ++index) {
        const Strip strip = layout[index];
        const TermRows grad = {strip.origin[kGrad], layout.row_stride(kGrad), segments, false};
        kernel.linear_scalars({EntriesOf(strip), batch.begin, batch.size(), grad, counts});
      }
    });
  });
}

void GradOfRuns(const Env& env, const FoldGradStep& step, const Strips& layout) {
  const FoldGradKernel& kernel = env.Find<FoldGradKernel>(step.op, step.grad.dtype).Use();
  const Groups& groups = step.groups;
  const auto read_offsets = RangeKernelOf(env, groups.offsets);
  const Chunks chunks(env.threads, step, layout, groups.entries + groups.segments);
  const MergePath path(groups, chunks.parts, /*unit=*/kTooLarge);
  chunks.Run(env.threads, [&](int64_t part, Range strips) {
    const Range own = {path.CutBefore(part).segment, path.CutBefore(part + 1).segment};
    const int64_t limit = groups.offsets[own.end];
    const int64_t grad_stride = layout.row_stride(kGrad);
    ForEachBatch(own, [&](Range batch) {
      int64_t offsets[GradWorker::kBatch + 1];
      read_offsets->copy64(groups.offsets.At(batch.begin), batch.size() + 1, limit, offsets);
      for (int64_t index = strips.begin; index < strips.end; ++index) {
        const Strip strip = layout[index];
        kernel.runs({EntriesOf(strip), strip.width, offsets, batch.size(),
                     strip.origin[kGrad] + batch.begin * grad_stride, grad_stride, limit});
      }
    });
  });
}

}  // namespace skatter::internal::cpu
