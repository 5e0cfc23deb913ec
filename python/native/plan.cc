#include "python/native/plan.h"

#include <cstddef>
#include <cstdlib>

#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"
#include "python/native/options.h"
#include "python/native/results.h"
#include "runtime/core/index.h"

namespace skatter::python {
namespace {

using namespace nb::literals;
using internal::Integers;

constexpr char kDoc[] = R"(The grouping of one 1-D index, computed once.

Pass it for `ids` or `rows`, with data of any dtype and width, to spare each call the work of
checking and sorting the index. Results keep the same bits. A plan is immutable, keeps no
reference to `ids`, and may serve many threads and streams at once, on the device of `ids`. It
can be pickled, which stores its ids and sorts them again on loading.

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
    R"(The CSR offsets, as int32: segment s is `order[offsets[s]:offsets[s + 1]]`.

It is a read-only NumPy view, or for a plan on a GPU a copy there, of the library of `ids`.)";

constexpr char kOrderDoc[] =
    "The entries, stably sorted by id, with the dropped ones last. It is an array like `offsets`.";

Block NewHostStorage(size_t bytes) {
  CheckFitsInMemory(static_cast<double>(bytes), "the plan");
  void* data = std::aligned_alloc(SKATTER_WORKSPACE_ALIGNMENT, bytes);
  if (data == nullptr) Raise(PyExc_MemoryError, "cannot allocate %zu bytes for the plan", bytes);
  return {NewCapsule<std::free>(data), data};
}

// Kernels trust a plan's contents. NumPy lets nobody make this view writable, because its base
// exports no buffer.
nb::object ReadOnlyView(const Plan& plan, Integers values, npy_intp size) {
  nb::object view =
      Own(PyArray_New(&PyArray_Type, 1, &size, values.wide ? NPY_INT64 : NPY_INT32, nullptr,
                      const_cast<void*>(values.data), 0, NPY_ARRAY_CARRAY_RO, nullptr));
  if (PyArray_SetBaseObject(AsNumPy(view), nb::find(plan).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return view;
}

// No library has arrays on a GPU that are read-only.
nb::object CopyOnGpu(const Plan& plan, Integers values, int64_t size) {
  const nb::object self = nb::find(plan);
  const Placement place({{"the plan", self}});
  place.cuda()->UsePlan(self, *plan.origin());
  skatter_shape shape = {1, {size}};
  const Array view(self, {const_cast<void*>(values.data), plan.get().device, 1,
                          values.wide ? kInt64 : kInt32, shape.extents, nullptr, 0});
  Results results(place, nb::none(), 1, self, view);
  place.Copy(*view.tensor(), *results.Add(shape, view.dtype()));
  return results.Finish();
}

nb::object Contents(const Plan& plan, Integers values, int64_t size) {
  return plan.origin() != nullptr ? CopyOnGpu(plan, values, size)
                                  : ReadOnlyView(plan, values, size);
}

nb::object Offsets(const Plan& plan) {
  return Contents(plan, {plan.get().offsets}, plan.get().num_segments + 1);
}

nb::object Order(const Plan& plan) {
  return Contents(plan, {plan.get().order}, plan.get().num_entries);
}

// A build on a GPU that nobody waited for may have failed.
void CheckBuiltOnGpu(const Plan& plan) {
  const nb::object self = nb::find(plan);
  const Placement place({{"the plan", self}});
  place.cuda()->UsePlan(self, *plan.origin());
  skatter_plan copy = plan.get();
  place.RunWith({SKATTER_WORKSPACE_ALIGNMENT}, skatter_plan_finish, &copy);
}

// A pickle is a call of the public constructor, which checks the ids again. So it depends on no
// private layout, and a damaged one cannot mislead a kernel. A dropped entry has the id
// num_segments, which that call drops again.
nb::object Reduce(const Plan& plan) {
  if (plan.origin() != nullptr) CheckBuiltOnGpu(plan);
  const nb::object ids = Contents(plan, internal::IdsOf(plan.get()).values, plan.get().num_entries);
  const nb::object rebuild =
      CallWithKeywords(nb::module_::import_("functools").attr(Text("partial")),
                       Build("(O)", nb::type<Plan>().ptr()), Build("{ss}", "out_of_range", "drop"));
  return Build("O(Ol)", rebuild.ptr(), ids.ptr(), plan.get().num_segments);
}

nb::str Repr(const Plan& plan) {
  return nb::str("<skatter.Plan of {} entries in {} segments>")
      .format(plan.get().num_entries, plan.get().num_segments);
}

}  // namespace

Plan::Plan(nb::handle ids, nb::handle num_segments, nb::handle wrap_negative,
           nb::handle out_of_range, nb::handle check, nb::handle ids_sorted) {
  const Placement place({{"ids", ids}}, /*out=*/{}, check);
  const Array index = ImportIndex(place, ids, "ids");
  const int64_t segments = ParseInt64(num_segments, "num_segments");
  skatter_plan_options options = {.struct_size = sizeof(options)};
  ParseIndexOptions(wrap_negative, out_of_range, options);
  options.ids_sorted = ParseFlag(ids_sorted, "ids_sorted");

  size_t bytes = 0;
  Needs needs;
  const skatter_context query = needs.Query();
  Check(skatter_plan_workspace(&query, index.tensor(), segments, &options, &bytes,
                               &needs.workspace_bytes));
  CudaCall* cuda = place.cuda();
  storage_ = cuda != nullptr ? cuda->Allocate(bytes, "the plan") : NewHostStorage(bytes);
  place.RunWith(needs, skatter_plan_build, index.tensor(), segments, &options, storage_.data, bytes,
                &plan_);
  if (cuda == nullptr) return;
  origin_ = cuda->Origin();
  if (cuda->has_waited()) place.RunWith({SKATTER_WORKSPACE_ALIGNMENT}, skatter_plan_finish, &plan_);
}

const Plan* AsPlan(nb::handle object, const char* name) {
  static const nb::handle type = nb::type<Plan>();  // It has no subclasses.
  if (!object.type().is(type)) return nullptr;
  if (!nb::inst_ready(object)) Raise(PyExc_ValueError, "%s is a Plan that was never built", name);
  return nb::inst_ptr<Plan>(object);
}

nb::object FindPlan(nb::handle object, const char* name) {
  static const nb::handle method = Intern("__skatter_plan__");
  if (AsPlan(object, name) != nullptr) return nb::borrow(object);
  // Looking for an attribute that is not there takes as long as a small call.
  if (object.is_none() || PyArray_Check(object.ptr()) || PyList_Check(object.ptr()) ||
      PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || IsForeignArray(object) ||
      !nb::hasattr(object.type(), method)) {
    return {};
  }
  nb::object plan = object.attr(method)();
  if (AsPlan(plan, name) == nullptr) {
    Raise(PyExc_TypeError, "%s.__skatter_plan__() did not return a skatter.Plan", name);
  }
  return plan;
}

IndexOrPlan::IndexOrPlan(const Placement& place, nb::handle object, const char* name,
                         Presence presence)
    : plan_(FindPlan(object, name)),
      array_(plan_.is_valid() || (presence == kOptional && object.is_none())
                 ? Array()
                 : ImportIndex(place, object, name)) {
  if (plan_.is_valid() && place.cuda() != nullptr) {
    place.cuda()->UsePlan(plan_, *nb::inst_ptr<Plan>(plan_)->origin());
  }
}

void DefinePlan(nb::module_& module) {
  using nb::handle;
  nb::class_<Plan>(module, "Plan", kDoc, nb::is_final())
      .def(nb::init<handle, handle, handle, handle, handle, handle>(), "ids"_a.none(),
           "num_segments"_a, nb::kw_only(), "wrap_negative"_a = false, "out_of_range"_a = "error",
           "check"_a = true, "ids_sorted"_a = false)
      .def_prop_ro("offsets", Offsets, kOffsetsDoc)
      .def_prop_ro("order", Order, kOrderDoc)
      .def("__repr__", Repr)
      .def("__reduce__", Reduce)
      // A plan never changes, so it is its own copy.
      .def("__copy__", [](handle self) { return nb::borrow(self); })
      .def("__deepcopy__", [](handle self, handle /*memo*/) { return nb::borrow(self); })
      .attr(Text("__module__")) = "skatter";
}

}  // namespace skatter::python
