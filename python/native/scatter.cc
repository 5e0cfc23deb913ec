// skatter.scatter, scatter_elements and scatter_nd.

#include "python/native/scatter.h"

#include <algorithm>
#include <string>

#include "python/native/array.h"
#include "python/native/few_rows.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

constexpr char kScatterDoc[] = R"(Combines slices of `updates` into `target` along an axis.

An element's contributions are its value in `target`, and then its updates in row-major order. The
result has the same bits on every run, thread count, instruction set and device.

Args:
    target: A NumPy or DLPack array with any strides, or a list.
    index: Integers of any shape, each of which selects a slice along `axis`, or a `Plan`.
    updates: An array of the dtype of `target`, a list or a number. It broadcasts to
        `target.shape[:axis] + index.shape[batch_dims:] + target.shape[axis + 1:]`.
    reduce: "assign" (the last update wins), "sum", "sub", "prod", "div", "min", "max" or "mean".
        "add", "mul", "amin" and "amax" are other names for sum, prod, min and max.
    axis: The axis of `target` that `index` runs along.
    batch_dims: How many leading axes of `index` pair with those of `target`, at most `axis`. An
        extent of 1 in `index` is shared by the batch.
    include_self: If False, an element with updates is their reduction alone. That goes with sum,
        prod, min, max and mean.
    wrap_negative: Whether a negative index counts from the end.
    out_of_range: What an index that is still out of range does: "error", "drop" its update, or
        "clamp".
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    out: The array to write to. `out=target` scatters in place, at a cost that does not depend on
        the size of `target`.

Returns:
    `out`, or else a new array of the library, dtype and shape of `target`.

Raises:
    IndexError: An index is out of range.
    TypeError: A dtype is unsupported or does not match.
    ZeroDivisionError: Integers would be divided by zero.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.scatter([10, 20], [0, 1, 1], [1, 2, 3], reduce="sum")
    array([11, 25]))";

constexpr char kElementsDoc[] =
    R"(Combines one element of `updates` into `target` for each of `index`.

With `axis=0` and two axes, `updates[i, j]` goes to `target[index[i, j], j]`. `index` has the rank
of `target`, any extent along `axis`, and no larger one along the others. `updates` broadcasts to
its shape. All else is as for `scatter`, but that a `Plan` cannot be the index.

Example:
    >>> skatter.scatter_elements([[0, 0], [0, 0]], [[1, 0]], [[7, 8]])
    array([[0, 8],
           [7, 0]]))";

constexpr char kNdDoc[] = R"(Combines slices of `updates` into `target` at tuples of coordinates.

The last axis of `index` holds the coordinates along the first axes of `target` after the batch.
`updates` broadcasts to `index.shape[:-1]`, followed by the shape of the slice that they select. All
else is as for `scatter`, but that a `Plan` cannot be the index.

Example:
    >>> skatter.scatter_nd([[0, 0], [0, 0]], [[0, 1], [1, 1]], [7, 8])
    array([[0, 7],
           [0, 8]]))";

constexpr Choice kReductions[] = {
    {"assign", SKATTER_REDUCE_ASSIGN}, {"sum", SKATTER_REDUCE_SUM},   {"sub", SKATTER_REDUCE_SUB},
    {"prod", SKATTER_REDUCE_PROD},     {"div", SKATTER_REDUCE_DIV},   {"min", SKATTER_REDUCE_MIN},
    {"max", SKATTER_REDUCE_MAX},       {"mean", SKATTER_REDUCE_MEAN}, {"add", SKATTER_REDUCE_SUM},
    {"mul", SKATTER_REDUCE_PROD},      {"amin", SKATTER_REDUCE_MIN},  {"amax", SKATTER_REDUCE_MAX},
};

template <typename Query, typename Function, typename Index>
nb::object Call(const Placement& place, Query query, Function function, nb::handle target,
                Index index, nb::handle updates, const skatter_scatter_options& options,
                nb::handle out) {
  const Array table = options.reduce == SKATTER_REDUCE_ASSIGN
                          ? ImportMoved(place, target, "target")
                          : ImportValues(place, target, "target");
  const Array values = ImportMovedLike(place, updates, "updates", table);
  skatter_shape shape;
  shape.ndim = table.tensor()->ndim;
  std::copy_n(table.tensor()->shape, shape.ndim, shape.extents);
  Results results(place, out, 1, target, table);
  place.Run(query, function, table.tensor(), index, values.tensor(), &options,
            results.Add(shape, table.dtype()));
  return results.Finish();
}

nb::object Scatter(nb::handle target, nb::handle index, nb::handle updates, nb::handle reduce,
                   nb::handle axis, nb::handle batch_dims, nb::handle include_self,
                   nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                   nb::handle out) {
  const skatter_scatter_options options =
      ScatterKeywords{reduce, axis, batch_dims, include_self, wrap_negative, out_of_range}.Parse();
  if (options.axis == 0 && options.batch_dims == 0 && !options.exclude_self) {
    ParseCheck(check);
    if (nb::object result = ScatterFew(options.reduce, target, index, updates, out)) return result;
  }
  const Placement place({{"target", target}, {"index", index}, {"updates", updates}}, out, check);
  return Call(place, skatter_scatter_workspace, skatter_scatter, target,
              IndexOrPlan(place, index, "index").get(), updates, options, out);
}

nb::object ScatterElements(nb::handle target, nb::handle index, nb::handle updates,
                           nb::handle reduce, nb::handle axis, nb::handle include_self,
                           nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                           nb::handle out) {
  const Placement place({{"target", target}, {"index", index}, {"updates", updates}}, out, check);
  return Call(place, skatter_scatter_elements_workspace, skatter_scatter_elements, target,
              ImportIndex(place, index, "index").tensor(), updates,
              ScatterKeywords{reduce, axis, {}, include_self, wrap_negative, out_of_range}.Parse(),
              out);
}

nb::object ScatterNd(nb::handle target, nb::handle index, nb::handle updates, nb::handle reduce,
                     nb::handle batch_dims, nb::handle include_self, nb::handle wrap_negative,
                     nb::handle out_of_range, nb::handle check, nb::handle out) {
  const Placement place({{"target", target}, {"index", index}, {"updates", updates}}, out, check);
  return Call(
      place, skatter_scatter_nd_workspace, skatter_scatter_nd, target,
      ImportIndex(place, index, "index").tensor(), updates,
      ScatterKeywords{reduce, {}, batch_dims, include_self, wrap_negative, out_of_range}.Parse(),
      out);
}

}  // namespace

skatter_scatter_options ScatterKeywords::Parse() const {
  skatter_scatter_options options = {
      .struct_size = sizeof(options),
      .reduce = ParseChoice(reduce, "reduce", kReductions),
      .axis = axis.is_valid() ? ParseInt32(axis, "axis") : 0,
      .batch_dims = batch_dims.is_valid() ? ParseInt32(batch_dims, "batch_dims") : 0,
      .exclude_self = !ParseFlag(include_self, "include_self"),
  };
  ParseIndexOptions(wrap_negative, out_of_range, options);
  return options;
}

void DefineScatter(nb::module_& module) {
  const auto with = [](const std::string& axes) {
    return "target, index, updates, *, reduce='assign', " + axes +
           ", include_self=True, wrap_negative=False, out_of_range='error', check=True, out=None";
  };
  Define<Scatter>(module, "scatter", with("axis=0, batch_dims=0"), kScatterDoc);
  Define<ScatterElements>(module, "scatter_elements", with("axis=0"), kElementsDoc);
  Define<ScatterNd>(module, "scatter_nd", with("batch_dims=0"), kNdDoc);
}

}  // namespace skatter::python
