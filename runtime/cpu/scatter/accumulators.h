// The three methods with accumulators, as one candidate for a scatter.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATORS_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATORS_H_

#include <optional>

#include "runtime/core/scatter_steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulation.h"
#include "runtime/cpu/scatter/choice.h"

namespace skatter::internal::cpu {

// For a dry run: makes room for whichever of them declares the most.
void ReserveAccumulators(const Env& env, const IndexedUpdates& step);

// Sets `plan`, unless accumulators do not suit the step or could not win. `others_sort` tells that
// the only other method is a sort.
void PlanAccumulators(const Env& env, const IndexedUpdates& step, bool others_sort,
                      std::optional<Accumulation>& plan);

AccumulatorFacts FactsOf(const Accumulation& plan);

constexpr bool HasAccumulators(MethodSet methods) {
  return methods.Has(Method::kScatterAccumulate) || methods.Has(Method::kScatterPrivatize) ||
         methods.Has(Method::kScatterRadixPartition);
}

// Checks the index, and does the whole step.
Status RunAccumulators(const Env& env, Method method, Accumulation& plan);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATORS_H_
