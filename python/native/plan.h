// skatter.Plan, and the arguments that it may stand in for.
#ifndef SKATTER_PYTHON_NATIVE_PLAN_H_
#define SKATTER_PYTHON_NATIVE_PLAN_H_

#include <optional>

#include "python/native/array.h"
#include "python/native/calls.h"
#include "python/native/cuda_call.h"
#include "python/native/placement.h"

namespace skatter::python {

class Plan {
 public:
  Plan(nb::handle ids, nb::handle num_segments, nb::handle wrap_negative, nb::handle out_of_range,
       nb::handle check, nb::handle ids_sorted);
  Plan(const Plan&) = delete;

  const skatter_plan& get() const { return plan_; }

  // Null on the CPU.
  const PlanOrigin* origin() const { return origin_ ? &*origin_ : nullptr; }

 private:
  Block storage_ = {};
  std::optional<PlanOrigin> origin_;
  skatter_plan plan_ = {};
};

// Null if `object` is something else.
const Plan* AsPlan(nb::handle object, const char* name);

// The skatter.Plan that `object` is, or that it gives from a method `__skatter_plan__`, as a
// skatter.torch.Plan does. Null if it is neither.
nb::object FindPlan(nb::handle object, const char* name);

// An argument that is an index or a Plan.
class IndexOrPlan {
 public:
  enum Presence { kRequired, kOptional };

  IndexOrPlan(const Placement& place, nb::handle object, const char* name,
              Presence presence = kRequired);

  skatter_index get() const {
    return {array_.tensor(), plan_.is_valid() ? &nb::inst_ptr<Plan>(plan_)->get() : nullptr};
  }

 private:
  nb::object plan_;
  Array array_;
};

void DefinePlan(nb::module_& module);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_PLAN_H_
