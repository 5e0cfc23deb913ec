// What a scatter and a reduction by ids both find out before they choose a method.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_FACTS_H_
#define SKATTER_RUNTIME_CPU_SCATTER_FACTS_H_

#include <optional>

#include "runtime/cpu/env.h"
#include "runtime/cpu/scatter/accumulation.h"
#include "runtime/cpu/scatter/choice.h"

namespace skatter::internal::cpu {

// Whether to check the index before the choice. Accumulators spare that pass, but only the check
// can tell that an index which looks sorted really is.
inline bool ChecksFirst(const std::optional<Accumulation>& plan) {
  return !plan.has_value() || (plan->shape.jobs() == 1 && plan->shape.has_rows() &&
                               !plan->is_sparse && plan->LooksSorted());
}

// `slots` may be unchecked, and then has no values.
ScatterFacts FactsOf(const Env& env, Op op, FoldStep::Mode mode, const Indices& slots,
                     const Tensor& updates, int axis, const Accumulation* plan);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_FACTS_H_
