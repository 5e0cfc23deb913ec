#include "runtime/cpu/scatter/accumulators.h"

#include "runtime/cpu/scatter/accumulate.h"
#include "runtime/cpu/scatter/privatize.h"
#include "runtime/cpu/scatter/radix_partition.h"

namespace skatter::internal::cpu {
namespace {

template <typename Way>
bool Fits(const Accumulation& plan) {
  const int64_t declared = Way::Workspace(plan.sizes);
  if (declared == 0) return false;
  Arena dry;
  Way{plan, dry};
  return dry.peak() <= declared;
}

}  // namespace

void ReserveAccumulators(const Env& env, const IndexedUpdates& step) {
  if (!Accumulation::KernelFor(env, step)) return;
  const AccumulateSizes sizes(env.threads, step);
  env.arena.Reserve(DirectAccumulation::Workspace(sizes));
  env.arena.Reserve(Privatization::Workspace(sizes));
  env.arena.Reserve(RadixPartitioning::Workspace(sizes));
}

void PlanAccumulators(const Env& env, const IndexedUpdates& step, bool others_sort,
                      std::optional<Accumulation>& plan) {
  if (!HasAccumulators(ForcedMethods()) && !AccumulateSizes(env.threads, step).MayWin(others_sort))
    return;
  if (step.slots.coordinates == 0 || !Accumulation::KernelFor(env, step)) return;
  // While there is a plan, the other methods are weighed before the index is checked. Sparse lines
  // would then be sorted, for want of a bound on their counts.
  if (!plan.emplace(env, step).Prepare() ||
      (plan->has_sparse_lines && !Fits<DirectAccumulation>(*plan)))
    plan.reset();
}

AccumulatorFacts FactsOf(const Accumulation& plan) {
  const AccumulateShape& shape = plan.shape;
  const int64_t tile = shape[0].columns;
  return {.workers = plan.sizes.workers,
          .jobs = shape.jobs(),
          .batches = shape.all_batches(),
          .entries = shape.entries().extent,
          .slots = shape.slots(),
          .columns = shape.columns().extent,
          .tile = tile,
          .slot_bytes = tile * plan.kernel.traits().accumulator_bytes,
          .has_rows = shape.has_rows(),
          .shares_index = shape.shares_index(),
          .index_has_slots = plan.index_has_slots,
          .could_use_table = plan.could_use_table,
          .is_sparse = plan.is_sparse,
          .reads_through_rows = plan.step.rows != nullptr,
          .has_weights = plan.step.weights != nullptr,
          .finds_args = plan.step.arg != nullptr,
          .sharing = plan.ranges.sharing(),
          .copies = Privatization::CountCopies(plan),
          .applicable = MethodSet()
                            .Add(Method::kScatterAccumulate, Fits<DirectAccumulation>(plan))
                            .Add(Method::kScatterPrivatize,
                                 Privatization::Suits(plan) && Fits<Privatization>(plan))
                            .Add(Method::kScatterRadixPartition,
                                 RadixPartitioning::Suits(plan) && Fits<RadixPartitioning>(plan))};
}

Status RunAccumulators(const Env& env, Method method, Accumulation& plan) {
  const Arena::Scope scope(env.arena);
  if (method == Method::kScatterPrivatize) return Privatization(plan, env.arena).Run(env);
  if (method == Method::kScatterRadixPartition) return RadixPartitioning(plan, env.arena).Run(env);
  return DirectAccumulation(plan, env.arena).Run(env, plan);
}

}  // namespace skatter::internal::cpu
