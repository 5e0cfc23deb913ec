#include "runtime/cpu/scatter/accumulate.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/core/items.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/scatter/accumulate_worker.h"
#include "runtime/cpu/scatter/block_bound.h"

namespace skatter::internal::cpu {
namespace {

// Whether the table is dense, fits in `room`, and moves there and back faster than an index that
// no cache holds is read.
bool IsWorthCopying(const IndexedUpdates& step, int64_t room) {
  const Tensor& index = *step.slots.index;
  const int64_t index_bytes = index.size * SizeOf(index.dtype);
  const int64_t bytes = step.table.size * SizeOf(step.table.dtype);
  return FlatStride(step.table) == SizeOf(step.table.dtype) && bytes + kLineBytes <= room &&
         index_bytes >= std::max(8 * bytes, kTuning.accumulate.cached_index_bytes);
}

}  // namespace

int64_t DirectAccumulation::Workspace(const AccumulateSizes& sizes) {
  // Each of up to four ranges may have an accumulator, a count and carries for nearly every
  // element.
  const int64_t swept = std::min(sizes.Budget(), SaturatingMul(sizes.table, 512));
  return sizes.Declare(Method::kScatterAccumulate, sizes.MayWin(/*others_sort=*/true),
                       std::max(swept, sizes.sparse_bytes));
}

DirectAccumulation::DirectAccumulation(const Accumulation& plan, Arena& arena)
    : tasks_(plan.shape.jobs() * plan.ranges.size()),
      workers_(static_cast<int>(std::min<int64_t>(plan.sizes.workers, tasks_))) {
  Arena one_worker;
  AccumulateScratch{one_worker, plan};
  scratch_bytes_ = one_worker.peak();
  scratch_ = arena.Take(SaturatingMul(workers_, scratch_bytes_));
}

Status DirectAccumulation::Run(const Env& env, Accumulation& plan) {
  const IndexedUpdates& step = plan.step;
  const AccumulateShape& shape = plan.shape;
  const SlotRanges& ranges = plan.ranges;
  const LinearIndex& slots = step.slots;

  // A call that fails writes nothing, and to check first is to read the index twice. The workers of
  // a single job have each read all of it before they write. Several jobs can work on a copy.
  const bool refuses = slots.policy.out_of_range == SKATTER_OUT_OF_RANGE_ERROR;
  Tensor copy = step.table;
  const bool works_on_copy =
      refuses && shape.jobs() > 1 && step.arg == nullptr &&
      IsWorthCopying(step, Workspace(plan.sizes) - workers_ * scratch_bytes_);
  if (works_on_copy) plan.table_data = copy.data = env.arena.Take(copy.size * SizeOf(copy.dtype));
  // One job that writes early would copy all of the source on one thread, as might the few workers
  // of sparse lines.
  const bool has_threads_to_copy =
      !plan.has_sparse_lines ||
      workers_ >= env.threads.WorkersFor(step.table.size * SizeOf(step.table.dtype));
  const bool jobs_read_source = plan.JobsCanReadSource() && !plan.is_sparse &&
                                has_threads_to_copy && (shape.jobs() > 1 || !plan.WritesEarly());
  const bool writes_last =
      shape.jobs() == 1 && !plan.WritesEarly() && (plan.source == nullptr || jobs_read_source);
  plan.checks = refuses && (works_on_copy || writes_last);
  if (!plan.checks) SKATTER_TRY(Check(env, slots));

  if (plan.is_sparse && plan.needs_counts && step.op != Op::kMean && plan.index_has_slots &&
      shape.shares_index()) {
    // A count for each slot would miss the cache as often as its accumulator does.
    const int64_t entries = shape.entries().extent;
    const Indices index = {
        {slots.index->data, slots.index->dtype == DType::kInt64}, entries, shape.slots()};
    plan.needs_counts = MayFillABlock(env.threads, index, reinterpret_cast<uint32_t*>(scratch_),
                                      CountersFor(entries));
  }

  if (jobs_read_source) {
    plan.source_data = plan.source->data;
  } else if (plan.fill != nullptr) {
    if (plan.is_sparse) Fill(env, plan.fill, copy);
  } else if (plan.source != nullptr || works_on_copy) {
    Copy(env, plan.source != nullptr ? *plan.source : step.table, copy);
  }
  static constexpr int64_t kNoArg = -1;
  if (step.arg != nullptr) Fill(env, &kNoArg, *step.arg);

  std::atomic<bool> faulty = false;
  RangeQueue queue(workers_, tasks_);
  env.threads.Run(workers_, [&](int index) {
    Arena own(scratch_ + index * scratch_bytes_);
    AccumulateWorker worker(plan, AccumulateScratch(own, plan));
    queue.Drain(index, [&](Range mine) {
      AccumulateJob next = shape[mine.begin / ranges.size()];
      for (int64_t task = mine.begin; task < mine.end; ++task) {
        const AccumulateJob job = next;
        const bool has_next = task + 1 < mine.end;
        if (has_next) next = shape[(task + 1) / ranges.size()];
        const Range range = ranges[task % ranges.size()];
        if (range.size() > 0 && !worker.Run(job, range, has_next ? &next : nullptr)) faulty = true;
      }
    });
  });
  if (faulty) {
    SKATTER_TRY(Check(env, slots));
    return ChangedDuringCall(slots.index->name);
  }
  if (works_on_copy) Copy(env, copy, step.table);
  return Status();
}

}  // namespace skatter::internal::cpu
