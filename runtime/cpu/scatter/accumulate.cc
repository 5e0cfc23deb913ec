#include "runtime/cpu/scatter/accumulate.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/core/items.h"
#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {
namespace {

// Whether the table is dense, fits in `room`, and moves there and back faster than an index that
// no cache holds is read.
bool IsWorthCopying(const AccumulateStep& step, int64_t room) {
  constexpr int64_t kCachedIndexBytes = 8 << 20;
  const Tensor& index = *step.slots.index;
  const int64_t index_bytes = index.size * SizeOf(index.dtype);
  const int64_t bytes = step.table.size * SizeOf(step.table.dtype);
  return FlatStride(step.table) == SizeOf(step.table.dtype) && bytes + kLineBytes <= room &&
         index_bytes >= std::max(8 * bytes, kCachedIndexBytes);
}

}  // namespace

std::optional<Status> RunAccumulateJobs(const Executor& executor, const Threads& threads,
                                        Arena& arena, Accumulation& plan, const SlotRanges& ranges,
                                        int workers) {
  const AccumulateStep& step = plan.step;
  const AccumulateShape& shape = plan.shape;
  const LinearIndex& slots = step.slots;
  const int64_t tasks = shape.jobs() * ranges.size();
  const auto busy = static_cast<int>(std::min<int64_t>(workers, tasks));
  Arena one_worker;
  AccumulateScratch{one_worker, plan};
  if (SaturatingMul(busy, one_worker.peak()) > arena.room()) return std::nullopt;

  const Arena::Scope scope(arena);
  std::byte* scratch = arena.Take(busy * one_worker.peak());

  // A call that fails writes nothing, and to check first is to read the index twice. The workers of
  // a single job have each read all of it before they write. Several jobs can work on a copy.
  const bool refuses = slots.policy.out_of_range == SKATTER_OUT_OF_RANGE_ERROR;
  Tensor copy = step.table;
  const bool works_on_copy = refuses && shape.jobs() > 1 && IsWorthCopying(step, arena.room());
  if (works_on_copy) {
    plan.checks = true;
    plan.table_data = copy.data = arena.Take(copy.size * SizeOf(copy.dtype));
    if (step.mode != FoldStep::Mode::kSegments)
      executor.Copy(step.source != nullptr ? *step.source : step.table, copy);
  } else if (refuses && shape.jobs() == 1 && !plan.UsesTable() &&
             (step.source == nullptr || plan.HasOneDenseTable())) {
    plan.checks = true;
    if (step.source != nullptr) plan.source_data = step.source->data;
  } else {
    SKATTER_TRY(executor.Check(slots));
    if (step.source != nullptr) executor.Copy(*step.source, step.table);
  }
  std::atomic<bool> faulty = false;
  RangeQueue queue(busy, tasks);
  threads.Run(busy, [&](int index) {
    Arena own(scratch + index * one_worker.peak());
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
    SKATTER_TRY(executor.Check(slots));
    return ChangedDuringCall(slots.index->name);
  }
  if (works_on_copy) executor.Copy(copy, step.table);
  return Status();
}

}  // namespace skatter::internal::cpu
