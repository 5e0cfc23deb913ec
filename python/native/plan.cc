#include "python/native/plan.h"

#include <cstddef>
#include <memory>

#include "python/native/numpy_api.h"
#include "python/native/options.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

using namespace nb::literals;

constexpr char kDoc[] = R"(The grouping of one 1-D index, computed once.

Pass it for `ids` or `rows`, with data of any dtype and width, to spare each call the work of
checking and sorting the index. Results keep the same bits. A plan is immutable, keeps no
reference to `ids`, and may serve many threads at once.

Args:
    ids: A 1-D array of integers, in any order.
    num_segments: The valid ids are 0 to `num_segments` - 1. For a plan that stands in for
        `rows`, this is the extent of `data` along `axis`.
    wrap_negative, out_of_range, check, ids_sorted: As in `segment_reduce`. They apply wherever
        the plan is used, whatever the call's own are.

Example:
    >>> plan = skatter.Plan([2, 0, 2], 3)
    >>> skatter.segment_reduce([1, 2, 4], plan)
    array([2, 0, 5]))";

constexpr char kOffsetsDoc[] =
    "The CSR offsets (read-only int32): segment s is `order[offsets[s]:offsets[s + 1]]`.";

constexpr char kOrderDoc[] =
    "The entries (read-only int32), stably sorted by id, with the dropped ones last.";

class Plan {
 public:
  Plan(nb::handle ids, nb::handle num_segments, nb::handle wrap_negative, nb::handle out_of_range,
       nb::handle check, nb::handle ids_sorted) {
    const Array index = ImportIndex(ids, "ids");
    const int64_t segments = ParseInt64(num_segments, "num_segments");
    skatter_plan_options options = {.struct_size = sizeof(options)};
    ParseIndexOptions(wrap_negative, out_of_range, check, options);
    options.ids_sorted = ParseFlag(ids_sorted, "ids_sorted");

    size_t bytes = 0;
    size_t workspace_bytes = 0;
    Check(skatter_plan_workspace(/*context=*/nullptr, index.tensor(), segments, &options, &bytes,
                                 &workspace_bytes));
    CheckFitsInMemory(static_cast<double>(bytes), "the plan");
    storage_.reset(new Line[bytes / sizeof(Line) + 1]);
    Run(skatter_plan_build, index.tensor(), segments, &options, storage_.get(), bytes, &plan_);
  }

  const skatter_plan& get() const { return plan_; }

 private:
  struct alignas(SKATTER_WORKSPACE_ALIGNMENT) Line {
    std::byte bytes[SKATTER_WORKSPACE_ALIGNMENT];
  };

  std::unique_ptr<Line[]> storage_;
  skatter_plan plan_ = {};
};

// Kernels trust a plan's contents. NumPy lets nobody make this view writable, because its base
// exports no buffer.
nb::object ReadOnlyView(const Plan& plan, const int32_t* values, npy_intp size) {
  nb::object view = Own(PyArray_New(&PyArray_Type, 1, &size, NPY_INT32, nullptr,
                                    const_cast<int32_t*>(values), 0, NPY_ARRAY_CARRAY_RO, nullptr));
  if (PyArray_SetBaseObject(AsNumPy(view), nb::find(plan).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return view;
}

nb::object Offsets(const Plan& plan) {
  return ReadOnlyView(plan, plan.get().offsets, plan.get().num_segments + 1);
}

nb::object Order(const Plan& plan) {
  return ReadOnlyView(plan, plan.get().order, plan.get().num_entries);
}

nb::str Repr(const Plan& plan) {
  return nb::str("<skatter.Plan of {} entries in {} segments>")
      .format(plan.get().num_entries, plan.get().num_segments);
}

const skatter_plan* AsPlan(nb::handle object, const char* name) {
  if (object.is_none() || PyArray_Check(object.ptr()) || !nb::isinstance<Plan>(object)) {
    return nullptr;
  }
  if (!nb::inst_ready(object)) Raise(PyExc_ValueError, "%s is a Plan that was never built", name);
  return &nb::inst_ptr<Plan>(object)->get();
}

}  // namespace

IndexOrPlan::IndexOrPlan(nb::handle object, const char* name)
    : plan_(AsPlan(object, name)),
      array_(plan_ != nullptr || object.is_none() ? Array() : ImportIndex(object, name)) {}

void DefinePlan(nb::module_& module) {
  using nb::handle;
  nb::class_<Plan>(module, "Plan", kDoc, nb::is_final())
      .def(nb::init<handle, handle, handle, handle, handle, handle>(), "ids"_a, "num_segments"_a,
           nb::kw_only(), "wrap_negative"_a = false, "out_of_range"_a = "error", "check"_a = true,
           "ids_sorted"_a = false)
      .def_prop_ro("offsets", Offsets, kOffsetsDoc)
      .def_prop_ro("order", Order, kOrderDoc)
      .def("__repr__", Repr)
      .attr("__module__") = "skatter";
}

}  // namespace skatter::python
