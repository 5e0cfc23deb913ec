// skatter.gather_dot and its gradient.

#include <string>

#include "python/native/array.h"
#include "python/native/backward.h"
#include "python/native/dtypes.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] =
    R"(Takes the dot products of pairs of rows, such as the two ends of each edge.

The result is `(a[a_index] * b[b_index]).sum(-1)`, also known as SDDMM, but no row is copied. It has
the same bits on every run, thread count, instruction set and device.

Args:
    a: A NumPy or DLPack array of a real float type with any strides, or a list. Its shape is
        [n, d], or [n, ..., d] with heads in between.
    b: The same, with the dtype of `a`. Only its first extent may differ.
    a_index: The row of `a` for each entry, as integers or a `Plan`.
    b_index: The row of `b` for each entry, as integers or a `Plan`.
    wrap_negative: Whether negative indices count from the end.
    out_of_range: What an index that is still out of range does: "error", "drop" its entry, which
        then gives 0, or "clamp".
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    out: The array to write to.

Returns:
    `out`, or else a new array of the library and dtype of `a`, with the shape [entries, ...].

Raises:
    IndexError: An index is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.gather_dot([[1.0, 2.0], [3.0, 4.0]], [[10.0, 1.0]], [1, 0], [0, 0])
    array([34., 12.]))";

constexpr char kBackwardDoc[] = R"(The gradients of `gather_dot`'s two tables.

The arguments that are not listed here are the forward call's. An index that is a `Plan` spares the
sort for its table's gradient.

Args:
    grad: The gradient of the forward result, with its shape and dtype.
    needs: Whether each of the two gradients is wanted.
    out: A tuple of the two arrays to write to, with None for a gradient that is not computed.

Returns:
    The tuple (grad_a, grad_b), with the shapes and dtype of `a` and `b`. A gradient that is not
    wanted is None.

Raises:
    IndexError, TypeError, MemoryError, ValueError: As `gather_dot` does.

Example:
    >>> skatter.gather_dot_backward([2.0], [[1.0, 2.0]], [[10.0, 1.0]], [0], [0])
    (array([[20.,  2.]]), array([[2., 4.]])))";

// The forward call's arguments, in the order of its signature.
struct Given {
  nb::handle a, b, a_index, b_index, wrap_negative, out_of_range, check;
};

// The same for the C ABI.
struct Inputs {
  // `grad` is null in the forward call.
  Inputs(const Given& given, nb::handle grad, nb::handle out)
      : place({{"a", given.a},
               {"b", given.b},
               {"grad", grad},
               {"a_index", given.a_index},
               {"b_index", given.b_index}},
              out, given.check),
        a(ImportValues(place, given.a, "a")),
        b(ImportValuesAs(place, given.b, "b", dtype())),
        a_index(place, given.a_index, "a_index"),
        b_index(place, given.b_index, "b_index") {
    ParseIndexOptions(given.wrap_negative, given.out_of_range, options);
  }

  // What a list becomes. Beside other tables, the fault to report is that `a` is no real float.
  DLDataType dtype() const { return IsRealFloat(a.dtype()) ? a.dtype() : kFloat64; }

  const Placement place;
  const Array a;
  const Array b;
  const IndexOrPlan a_index;
  const IndexOrPlan b_index;
  skatter_gather_dot_options options = {.struct_size = sizeof(options)};
};

nb::object GatherDot(nb::handle a, nb::handle b, nb::handle a_index, nb::handle b_index,
                     nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                     nb::handle out) {
  const Inputs in({a, b, a_index, b_index, wrap_negative, out_of_range, check}, /*grad=*/{}, out);
  skatter_shape shape;
  if (out.is_none()) {
    Check(skatter_gather_dot_shape(in.a.tensor(), in.b.tensor(), in.a_index.get(), in.b_index.get(),
                                   &in.options, &shape));
  }
  Results results(in.place, out, 1, a, in.a);
  in.place.Run(skatter_gather_dot_workspace, skatter_gather_dot, in.a.tensor(), in.b.tensor(),
               in.a_index.get(), in.b_index.get(), &in.options, results.Add(shape, in.a.dtype()));
  return results.Finish();
}

nb::object GatherDotBackward(nb::handle grad, nb::handle a, nb::handle b, nb::handle a_index,
                             nb::handle b_index, nb::handle needs, nb::handle wrap_negative,
                             nb::handle out_of_range, nb::handle check, nb::handle out) {
  const Inputs in({a, b, a_index, b_index, wrap_negative, out_of_range, check}, grad, out);
  const Array upstream = ImportValuesAs(in.place, grad, "grad", in.dtype());
  const Gradients gradients(in.place, out, needs, a, in.a, in.b);
  in.place.Run(skatter_gather_dot_backward_workspace, skatter_gather_dot_backward,
               upstream.tensor(), in.a.tensor(), in.b.tensor(), in.a_index.get(), in.b_index.get(),
               &in.options, gradients[0], gradients[1]);
  return gradients.Finish();
}

}  // namespace

void DefineGatherDot(nb::module_& module) {
  const std::string keywords = "wrap_negative=False, out_of_range='error', check=True, out=None";
  Define<GatherDot>(module, "gather_dot", "a, b, a_index, b_index, *, " + keywords, kDoc);
  Define<GatherDotBackward>(module, "gather_dot_backward",
                            "grad, a, b, a_index, b_index, *, needs=(True, True), " + keywords,
                            kBackwardDoc);
}

}  // namespace skatter::python
