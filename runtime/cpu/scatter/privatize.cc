#include "runtime/cpu/scatter/privatize.h"

#include <algorithm>
#include <atomic>

#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/layout/copy.h"

namespace skatter::internal::cpu {

bool Privatization::Suits(const Accumulation& plan) {
  return plan.kernel.traits().merge != nullptr && plan.HasOneDenseTable() &&
         plan.step.arg == nullptr && !plan.is_sparse;
}

int64_t Privatization::Workspace(const AccumulateSizes& sizes) {
  // A copy has an accumulator and a count for each element.
  const int64_t copies = SaturatingMul(sizes.table, 9 * sizes.workers);
  return sizes.Declare(Method::kScatterPrivatize, sizes.entries >= kTuning.accumulate.many_entries,
                       std::min(sizes.Budget(), copies));
}

int Privatization::CountCopies(const Accumulation& plan) {
  return static_cast<int>(
      std::clamp<int64_t>(plan.shape.entries().extent / plan.shape.slots(), 1, plan.sizes.workers));
}

Privatization::Privatization(const Accumulation& plan, Arena& arena)
    : plan_(plan), count_(CountCopies(plan)) {
  plan_.longest_range = plan.step.slots.extents[0];
  plan_.checks = plan.step.slots.policy.out_of_range == SKATTER_OUT_OF_RANGE_ERROR;
  Arena one_copy;
  AccumulateScratch{one_copy, plan_};
  scratch_bytes_ = one_copy.peak();
  scratch_ = arena.Take(SaturatingMul(count_, scratch_bytes_));
  copies_ = arena.Take<Accumulators>(count_);
}

Status Privatization::Run(const Env& env) {
  const IndexedUpdates& step = plan_.step;
  if (!plan_.checks) SKATTER_TRY(Check(env, step.slots));
  if (!Fill(env.threads)) {
    SKATTER_TRY(Check(env, step.slots));
    return ChangedDuringCall(step.slots.index->name);
  }
  if (plan_.source != nullptr) Copy(env, *plan_.source, step.table);

  const int64_t bytes = step.table.size * plan_.kernel.traits().accumulator_bytes;
  const int workers = env.threads.WorkersFor(bytes * (count_ + 1));
  RangeQueue queue(workers, plan_.shape.slots());
  env.threads.Run(workers,
                  [&](int worker) { queue.Drain(worker, [&](Range slots) { Merge(slots); }); });
  return {};
}

bool Privatization::Fill(const Threads& threads) {
  std::atomic<bool> faulty = false;
  RangeQueue queue(count_, plan_.shape.entries().extent);
  threads.Run(count_, [&](int copy) {
    Arena own(scratch_ + copy * scratch_bytes_);
    AccumulateWorker worker(plan_, AccumulateScratch(own, plan_));
    Accumulators state = worker.BeginCopy();
    queue.Drain(copy, [&](Range entries) {
      if (!worker.AddToCopy(entries, state)) faulty = true;
    });
    copies_[copy] = state;
  });
  return !faulty;
}

void Privatization::Merge(Range slots) const {
  constexpr int64_t kBytes = 4096;
  alignas(kLineBytes) std::byte accumulators[kBytes];
  alignas(kLineBytes) uint8_t counts[kBytes];
  const auto kernel = plan_.kernel;
  const Tensor& results = plan_.step.table;
  Accumulators state = plan_.Blank();
  state.width = plan_.shape.columns().extent;
  state.counts = plan_.needs_counts ? counts : nullptr;
  const int64_t batch = kBytes / (state.width * kernel.traits().accumulator_bytes);
  for (int64_t first = slots.begin; first < slots.end; first += batch) {
    state.slots = std::min(batch, slots.end - first);
    state.results = results.data + first * state.width * SizeOf(results.dtype);
    state.accumulators = plan_.could_use_table ? state.results : accumulators;
    kernel->begin(state);
    for (int copy = 0; copy < count_; ++copy) kernel->merge(state, copies_[copy], first);
    kernel->finish(state);
  }
}

}  // namespace skatter::internal::cpu
