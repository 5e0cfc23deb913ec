// skatter.Plan, and the arguments that it may stand in for.
#ifndef SKATTER_PYTHON_NATIVE_PLAN_H_
#define SKATTER_PYTHON_NATIVE_PLAN_H_

#include "python/native/array.h"
#include "python/native/calls.h"

namespace skatter::python {

// An argument that is an index, a Plan or None.
class IndexOrPlan {
 public:
  // `object` must outlive this.
  IndexOrPlan(nb::handle object, const char* name);

  skatter_index get() const { return {array_.tensor(), plan_}; }

 private:
  const skatter_plan* plan_;
  Array array_;
};

void DefinePlan(nb::module_& module);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_PLAN_H_
