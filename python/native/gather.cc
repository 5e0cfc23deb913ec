// skatter.gather, gather_elements and gather_nd.

#include <string>

#include "python/native/array.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

using namespace nb::literals;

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
    check: On a GPU, False neither waits for the checks nor reports them. The CPU always does.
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

// The arguments that all three forms have, beside the index.
struct Common {
  nb::handle data;
  nb::handle wrap_negative;
  nb::handle out_of_range;
  nb::handle out;
};

template <auto kShape, auto kQuery, auto kGather, typename Index>
nb::object RunGather(const Placement& place, const Common& given, Index index,
                     skatter_gather_options options) {
  const Array values = ImportMoved(place, given.data, "data");
  options.struct_size = sizeof(options);
  ParseIndexOptions(given.wrap_negative, given.out_of_range, options);
  skatter_shape shape;
  if (given.out.is_none()) Check(kShape(values.tensor(), index, &options, &shape));
  Results results(place, given.out, 1, given.data, values);
  place.Run(kQuery, kGather, values.tensor(), index, &options, results.Add(shape, values.dtype()));
  return results.Finish();
}

nb::object Gather(nb::handle data, nb::handle index, nb::handle axis, nb::handle batch_dims,
                  nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                  nb::handle out) {
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_shape, skatter_gather_workspace, skatter_gather>(
      place, {data, wrap_negative, out_of_range, out}, IndexOrPlan(place, index, "index").get(),
      {.axis = ParseInt32(axis, "axis"), .batch_dims = ParseInt32(batch_dims, "batch_dims")});
}

nb::object GatherElements(nb::handle data, nb::handle index, nb::handle axis,
                          nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                          nb::handle out) {
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_elements_shape, skatter_gather_elements_workspace,
                   skatter_gather_elements>(place, {data, wrap_negative, out_of_range, out},
                                            ImportIndex(place, index, "index").tensor(),
                                            {.axis = ParseInt32(axis, "axis")});
}

nb::object GatherNd(nb::handle data, nb::handle index, nb::handle batch_dims,
                    nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                    nb::handle out) {
  const Placement place({{"data", data}, {"index", index}}, out, check);
  return RunGather<skatter_gather_nd_shape, skatter_gather_nd_workspace, skatter_gather_nd>(
      place, {data, wrap_negative, out_of_range, out}, ImportIndex(place, index, "index").tensor(),
      {.batch_dims = ParseInt32(batch_dims, "batch_dims")});
}

}  // namespace

void DefineGather(nb::module_& module) {
  const auto define = [&](const char* name, auto function, const Doc& doc, const auto&... own) {
    module.def(name, function, "data"_a.none(), "index"_a.none(), nb::kw_only(), own...,
               "wrap_negative"_a = false, "out_of_range"_a = "error", "check"_a = true,
               "out"_a = nb::none(), doc.Text().c_str());
  };
  define("gather", Gather, kGatherDoc, "axis"_a = 0, "batch_dims"_a = 0);
  define("gather_elements", GatherElements, kElementsDoc, "axis"_a = 0);
  define("gather_nd", GatherNd, kNdDoc, "batch_dims"_a = 0);
}

}  // namespace skatter::python
