#include "runtime/cpu/scatter/facts.h"

#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/platform/caches.h"
#include "runtime/cpu/scatter/accumulators.h"

namespace skatter::internal::cpu {

ScatterFacts FactsOf(const Env& env, Op op, FoldStep::Mode mode, const Indices& slots,
                     const Tensor& updates, int axis, const Accumulation* plan) {
  const int64_t width = SliceSize(updates, axis);
  const int64_t row_bytes = width * SizeOf(updates.dtype);
  ScatterFacts facts = {.op = op,
                        .mode = mode,
                        .entries = slots.size,
                        .slots = slots.bound,
                        .element_bytes = SizeOf(updates.dtype),
                        .row_bytes = row_bytes,
                        .panel = width,
                        .sorted = slots.sorted,
                        .workers = env.threads.WorkersFor(
                            SaturatingMul(slots.size, row_bytes + kTuning.scatter.apply_cost)),
                        .near_bytes = NearBytes()};
  if (slots.sorted) facts.sorted_span = Bounded(slots)[slots.size - 1] - Bounded(slots)[0];
  if (plan != nullptr) {
    facts.accumulators = FactsOf(*plan);
    facts.looks_local = plan->LooksLocal();
    facts.strips = plan->shape.shares_index() ? plan->shape.all_batches() : 1;
    facts.panel = width / facts.strips;
  }
  return facts;
}

}  // namespace skatter::internal::cpu
