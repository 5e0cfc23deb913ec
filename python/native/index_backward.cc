// The gradients of gather and scatter, each in its three forms.

#include <string>

#include "python/native/array.h"
#include "python/native/backward.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"
#include "python/native/scatter.h"

namespace skatter::python {
namespace {

std::string GatherDoc(const std::string& forward, const char* example) {
  return "The gradient of `" + forward + R"(`'s data.

Each element gets the sum of `grad` over the places that read it. The arguments that are not listed
here are the forward call's.

Args:
    grad: The gradient of the forward result, with its shape and dtype.
    data: A real float array, of which only the shape and dtype count.
    out: The array to write to.

Returns:
    `out`, or else a new array of the library, dtype and shape of `data`.

Raises:
    IndexError, TypeError, MemoryError, ValueError: As the forward call does.

Example:
    >>> skatter.)" +
         forward + "_backward" + example;
}

std::string ScatterDoc(const std::string& forward, const char* example) {
  return "The gradients of `" + forward + R"(`'s target and updates.

The arguments that are not listed here are the forward call's.

Args:
    grad: The gradient of the forward result, with its shape and dtype.
    target: Its value before the forward call.
    rule: "exact" is the derivative, for real floats: ties in min and max share evenly, and under
        assign the last writer takes all. Under "first", the first tie takes all. Under
        "passthrough", for any dtype, the target gets `grad`, and so does every update.
    needs: Whether each of the two gradients is wanted.
    out: A tuple of the two arrays to write to, with None for a gradient that is not wanted.

Returns:
    The tuple (grad_target, grad_updates), with the shapes of `target` and `updates`. A gradient
    that is not wanted is None.

Raises:
    IndexError, TypeError, MemoryError, ValueError: As the forward call does.

Example:
    >>> skatter.)" +
         forward + "_backward" + example;
}

// The arguments that all three forms of gather have, beside the index.
struct GatherGiven {
  nb::handle grad, data, wrap_negative, out_of_range, out;
};

template <typename Query, typename Function, typename Index>
nb::object CallGather(const Placement& place, Query query, Function function,
                      const GatherGiven& given, Index index, skatter_gather_options options) {
  const Array data = ImportValues(place, given.data, "data");
  const Array grad = ImportValuesAs(place, given.grad, "grad", data.dtype());
  options.struct_size = sizeof(options);
  ParseIndexOptions(given.wrap_negative, given.out_of_range, options);
  const skatter_shape shape = ShapeOf(*data.tensor());
  Results results(place, given.out, 1, given.data, data);
  place.Run(query, function, grad.tensor(), data.tensor(), index, &options,
            results.Add(shape, data.dtype()));
  return results.Finish();
}

nb::object Gather(nb::handle grad, nb::handle data, nb::handle index, nb::handle axis,
                  nb::handle batch_dims, nb::handle wrap_negative, nb::handle out_of_range,
                  nb::handle check, nb::handle out) {
  const Placement place({{"data", data}, {"grad", grad}, {"index", index}}, out, check);
  return CallGather(
      place, skatter_gather_backward_workspace, skatter_gather_backward,
      {grad, data, wrap_negative, out_of_range, out}, IndexOrPlan(place, index, "index").get(),
      {.axis = ParseInt32(axis, "axis"), .batch_dims = ParseInt32(batch_dims, "batch_dims")});
}

nb::object GatherElements(nb::handle grad, nb::handle data, nb::handle index, nb::handle axis,
                          nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                          nb::handle out) {
  const Placement place({{"data", data}, {"grad", grad}, {"index", index}}, out, check);
  return CallGather(
      place, skatter_gather_elements_backward_workspace, skatter_gather_elements_backward,
      {grad, data, wrap_negative, out_of_range, out}, ImportIndex(place, index, "index").tensor(),
      {.axis = ParseInt32(axis, "axis")});
}

nb::object GatherNd(nb::handle grad, nb::handle data, nb::handle index, nb::handle batch_dims,
                    nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                    nb::handle out) {
  const Placement place({{"data", data}, {"grad", grad}, {"index", index}}, out, check);
  return CallGather(place, skatter_gather_nd_backward_workspace, skatter_gather_nd_backward,
                    {grad, data, wrap_negative, out_of_range, out},
                    ImportIndex(place, index, "index").tensor(),
                    {.batch_dims = ParseInt32(batch_dims, "batch_dims")});
}

// The same for scatter, beside the forward call's keywords.
struct ScatterGiven {
  nb::handle grad, target, updates, rule, needs, out;
};

template <typename Query, typename Function, typename Index>
nb::object CallScatter(const Placement& place, Query query, Function function,
                       const ScatterGiven& given, Index index, const ScatterKeywords& keywords) {
  const skatter_scatter_options options = keywords.Parse();
  const int32_t rule = ParseRule(given.rule);
  const Array target = rule == SKATTER_RULE_PASSTHROUGH
                           ? ImportMoved(place, given.target, "target")
                           : ImportValues(place, given.target, "target");
  const Array updates = ImportMovedLike(place, given.updates, "updates", target);
  const Array grad = ImportMovedLike(place, given.grad, "grad", target);
  const Gradients gradients(place, given.out, given.needs, given.target, target, updates);
  place.Run(query, function, grad.tensor(), target.tensor(), index, updates.tensor(), &options,
            rule, gradients[0], gradients[1]);
  return gradients.Finish();
}

nb::object Scatter(nb::handle grad, nb::handle target, nb::handle index, nb::handle updates,
                   nb::handle rule, nb::handle needs, nb::handle reduce, nb::handle axis,
                   nb::handle batch_dims, nb::handle include_self, nb::handle wrap_negative,
                   nb::handle out_of_range, nb::handle check, nb::handle out) {
  const Placement place(
      {{"target", target}, {"grad", grad}, {"index", index}, {"updates", updates}}, out, check);
  return CallScatter(place, skatter_scatter_backward_workspace, skatter_scatter_backward,
                     {grad, target, updates, rule, needs, out},
                     IndexOrPlan(place, index, "index").get(),
                     {reduce, axis, batch_dims, include_self, wrap_negative, out_of_range});
}

nb::object ScatterElements(nb::handle grad, nb::handle target, nb::handle index, nb::handle updates,
                           nb::handle rule, nb::handle needs, nb::handle reduce, nb::handle axis,
                           nb::handle include_self, nb::handle wrap_negative,
                           nb::handle out_of_range, nb::handle check, nb::handle out) {
  const Placement place(
      {{"target", target}, {"grad", grad}, {"index", index}, {"updates", updates}}, out, check);
  return CallScatter(place, skatter_scatter_elements_backward_workspace,
                     skatter_scatter_elements_backward, {grad, target, updates, rule, needs, out},
                     ImportIndex(place, index, "index").tensor(),
                     {reduce, axis, {}, include_self, wrap_negative, out_of_range});
}

nb::object ScatterNd(nb::handle grad, nb::handle target, nb::handle index, nb::handle updates,
                     nb::handle rule, nb::handle needs, nb::handle reduce, nb::handle batch_dims,
                     nb::handle include_self, nb::handle wrap_negative, nb::handle out_of_range,
                     nb::handle check, nb::handle out) {
  const Placement place(
      {{"target", target}, {"grad", grad}, {"index", index}, {"updates", updates}}, out, check);
  return CallScatter(place, skatter_scatter_nd_backward_workspace, skatter_scatter_nd_backward,
                     {grad, target, updates, rule, needs, out},
                     ImportIndex(place, index, "index").tensor(),
                     {reduce, {}, batch_dims, include_self, wrap_negative, out_of_range});
}

}  // namespace

void DefineIndexBackward(nb::module_& module) {
  const std::string rest = ", wrap_negative=False, out_of_range='error', check=True, out=None";
  const auto gather = [&](const char* axes) { return "grad, data, index, *, " + (axes + rest); };
  Define<Gather>(module, "gather_backward", gather("axis=0, batch_dims=0"),
                 GatherDoc("gather", R"(([1, 2, 4], [0.0, 0.0, 0.0], [2, 0, 2])
    array([2., 0., 5.]))"));
  Define<GatherElements>(module, "gather_elements_backward", gather("axis=0"),
                         GatherDoc("gather_elements", R"(([[1, 2]], [[0.0, 0.0]], [[1, 1]], axis=1)
    array([[0., 3.]]))"));
  Define<GatherNd>(module, "gather_nd_backward", gather("batch_dims=0"),
                   GatherDoc("gather_nd", R"(([7], [[0.0, 0.0]], [[0, 1]])
    array([[0., 7.]]))"));

  const auto scatter = [&](const std::string& axes) {
    return "grad, target, index, updates, *, rule='exact', needs=(True, True), reduce='assign', " +
           axes + ", include_self=True" + rest;
  };
  Define<Scatter>(module, "scatter_backward", scatter("axis=0, batch_dims=0"),
                  ScatterDoc("scatter", R"(([1, 2, 3], [0.0, 0.0, 0.0], [1, 1], [5, 6])
    (array([1., 0., 3.]), array([0., 2.])))"));
  Define<ScatterElements>(
      module, "scatter_elements_backward", scatter("axis=0"),
      ScatterDoc("scatter_elements", R"(([1, 2], [3.0, 4.0], [1], [5], reduce="prod")
    (array([ 1., 10.]), array([8.])))"));
  Define<ScatterNd>(module, "scatter_nd_backward", scatter("batch_dims=0"),
                    ScatterDoc("scatter_nd", R"(([[1, 2]], [[0.0, 0.0]], [[0, 1]], [7])
    (array([[1., 0.]]), array([2.])))"));
}

}  // namespace skatter::python
