// skatter.gather, gather_elements and gather_nd.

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

// The parts in which the forms' docstrings differ.
struct Doc {
  std::string Text() const {
    return std::string(summary) + R"(

Args:
    data: A NumPy or DLPack array with any strides, or a list. Its bits are copied, so any dtype
        of 1, 2, 4, 8 or 16 bytes will do.)" +
           arguments + R"(
    wrap_negative: Whether negative values of `index` count from the end.
    out_of_range: What a value that is still out of range does: "error", "drop" its entry, which
        then reads 0, or "clamp".
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    out: The array to write to.

Returns:
    `out`, or else a new array of the library and dtype of `data`.

Raises:
    IndexError: A value of `index` is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:)" +
           example;
  }

  const char* summary;
  const char* arguments;
  const char* example;
};

constexpr Doc kGatherDoc = {
    R"(Selects whole slices along an axis, as ONNX Gather and numpy.take do.

The result has the shape `data.shape[:axis] + index.shape[batch_dims:] + data.shape[axis + 1:]`.)",
    R"(
    index: Integers of any rank, or a `Plan`, which brings its own index options.
    axis: The axis of `data` that `index` selects along.
    batch_dims: How many leading axes of `index` pair with those of `data`, at most `axis`. One of
        extent 1 serves the whole batch.)",
    R"(
    >>> skatter.gather([[1, 2], [3, 4], [5, 6]], [2, 0])
    array([[5, 6],
           [1, 2]]))"};

constexpr Doc kElementsDoc = {
    R"(Selects one element for each value of `index`, as ONNX GatherElements and torch.gather do.

The result has the shape of `index`. With axis 1, `result[i, j] = data[i, index[i, j]]`.)",
    R"(
    index: Integers of the rank of `data`, and off `axis` of at most its extents.
    axis: The axis of `data` that `index` selects along.)",
    R"(
    >>> skatter.gather_elements([[1, 2], [3, 4]], [[1, 1], [1, 0]], axis=1)
    array([[2, 2],
           [4, 3]]))"};

constexpr Doc kNdDoc = {
    R"(Selects slices by their coordinates, as ONNX GatherND does.

With k coordinates, the result has the shape
`data.shape[:batch_dims] + index.shape[batch_dims:-1] + data.shape[batch_dims + k:]`.)",
    R"(
    index: Integers whose last axis holds the coordinates.
    batch_dims: How many leading axes of `index` pair with those of `data`. One of extent 1 serves
        the whole batch.)",
    R"(
    >>> skatter.gather_nd([[1, 2], [3, 4]], [[1, 0], [0, 1]])
    array([3, 2]))"};

skatter_gather_options ParseOptions(int32_t axis, int32_t batch_dims, nb::handle wrap_negative,
                                    nb::handle out_of_range) {
  skatter_gather_options options = {
      .struct_size = sizeof(options), .axis = axis, .batch_dims = batch_dims};
  ParseIndexOptions(wrap_negative, out_of_range, options);
  return options;
}

template <auto kShape, auto kQuery, auto kGather, typename Index>
nb::object RunGather(const Placement& place, nb::handle data, Index index,
                     const skatter_gather_options& options, nb::handle out) {
  const Array values = ImportMoved(place, data, "data");
  skatter_shape shape;
  if (out.is_none()) Check(kShape(values.tensor(), index, &options, &shape));
  Results results(place, out, 1, data, values);
  place.Run(kQuery, kGather, values.tensor(), index, &options, results.Add(shape, values.dtype()));
  return results.Finish();
}

nb::object Gather(nb::handle data, nb::handle index, nb::handle axis, nb::handle batch_dims,
                  nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                  nb::handle out) {
  const skatter_gather_options options = ParseOptions(
      ParseInt32(axis, "axis"), ParseInt32(batch_dims, "batch_dims"), wrap_negative, out_of_range);
  if (options.axis == 0 && options.batch_dims == 0) {
    ParseCheck(check);
    if (nb::object result = GatherFew(data, index, out)) return result;
  }
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_shape, skatter_gather_workspace, skatter_gather>(
      place, data, IndexOrPlan(place, index, "index").get(), options, out);
}

nb::object GatherElements(nb::handle data, nb::handle index, nb::handle axis,
                          nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                          nb::handle out) {
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_elements_shape, skatter_gather_elements_workspace,
                   skatter_gather_elements>(
      place, data, ImportIndex(place, index, "index").tensor(),
      ParseOptions(ParseInt32(axis, "axis"), 0, wrap_negative, out_of_range), out);
}

nb::object GatherNd(nb::handle data, nb::handle index, nb::handle batch_dims,
                    nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                    nb::handle out) {
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_nd_shape, skatter_gather_nd_workspace, skatter_gather_nd>(
      place, data, ImportIndex(place, index, "index").tensor(),
      ParseOptions(0, ParseInt32(batch_dims, "batch_dims"), wrap_negative, out_of_range), out);
}

}  // namespace

void DefineGather(nb::module_& module) {
  const auto with = [](const std::string& axes) {
    return "data, index, *, " + axes +
           ", wrap_negative=False, out_of_range='error', check=True, out=None";
  };
  Define<Gather>(module, "gather", with("axis=0, batch_dims=0"), kGatherDoc.Text());
  Define<GatherElements>(module, "gather_elements", with("axis=0"), kElementsDoc.Text());
  Define<GatherNd>(module, "gather_nd", with("batch_dims=0"), kNdDoc.Text());
}

}  // namespace skatter::python
