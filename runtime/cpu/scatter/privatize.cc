#include "runtime/cpu/scatter/privatize.h"

#include <algorithm>
#include <atomic>

namespace skatter::internal::cpu {

Privatization::Privatization(const Accumulation& plan, const Threads& threads, int copies,
                             Arena& arena)
    : plan_(plan), threads_(threads), copies_(copies) {
  plan_.longest_range = plan.step.slots.extents[0];
  plan_.checks = plan.step.slots.policy.out_of_range == SKATTER_OUT_OF_RANGE_ERROR;
  Arena one_copy;
  AccumulateScratch{one_copy, plan_};
  scratch_bytes_ = one_copy.peak();
  scratch_ = arena.Take(SaturatingMul(copies, scratch_bytes_));
  tables_ = arena.Take<Accumulators>(copies);
}

Status Privatization::Run(const Executor& executor) {
  const AccumulateStep& step = plan_.step;
  if (!plan_.checks) SKATTER_TRY(executor.Check(step.slots));
  if (!Fill()) {
    SKATTER_TRY(executor.Check(step.slots));
    return ChangedDuringCall(step.slots.index->name);
  }
  if (step.source != nullptr) executor.Copy(*step.source, step.table);

  const int64_t bytes = step.table.size * plan_.kernel.accumulator_bytes;
  const int workers = threads_.WorkersFor(bytes * (copies_ + 1));
  RangeQueue queue(workers, plan_.shape.slots());
  threads_.Run(workers,
               [&](int worker) { queue.Drain(worker, [&](Range slots) { Merge(slots); }); });
  return {};
}

bool Privatization::Fill() {
  std::atomic<bool> faulty = false;
  RangeQueue queue(copies_, plan_.shape.entries().extent);
  threads_.Run(copies_, [&](int copy) {
    Arena own(scratch_ + copy * scratch_bytes_);
    AccumulateWorker worker(plan_, AccumulateScratch(own, plan_));
    Accumulators table = worker.BeginCopy();
    queue.Drain(copy, [&](Range entries) {
      if (!worker.AddToCopy(entries, table)) faulty = true;
    });
    tables_[copy] = table;
  });
  return !faulty;
}

void Privatization::Merge(Range slots) const {
  constexpr int64_t kBytes = 4096;
  alignas(kLineBytes) std::byte accumulators[kBytes];
  alignas(kLineBytes) uint8_t counts[kBytes];
  const AccumulateKernel& kernel = plan_.kernel;
  const Tensor& results = plan_.step.table;
  Accumulators table = plan_.BlankTable();
  table.width = plan_.shape.columns().extent;
  table.counts = plan_.needs_counts ? counts : nullptr;
  const int64_t batch = kBytes / (table.width * kernel.accumulator_bytes);
  for (int64_t first = slots.begin; first < slots.end; first += batch) {
    table.slots = std::min(batch, slots.end - first);
    table.results = results.data + first * table.width * SizeOf(results.dtype);
    table.accumulators = plan_.could_use_table ? table.results : accumulators;
    kernel.begin(table);
    for (int copy = 0; copy < copies_; ++copy) kernel.merge(table, tables_[copy], first);
    kernel.finish(table);
  }
}

}  // namespace skatter::internal::cpu
