// skatter.segment_reduce.

#include "python/native/array.h"
#include "python/native/dtypes.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/plan.h"
#include "python/native/results.h"
#include "python/native/scalars.h"

namespace skatter::python {
namespace {

using namespace nb::literals;

constexpr char kDoc[] = R"(Reduces the entries of each segment.

Entry k of n is slice k of `data` along `axis`, or slice `rows[k]`, times `weights[k]`. Exactly
one of `ids` and `offsets` groups the entries. The result has the same bits on every run, thread
count and instruction set (logsumexp: on one instruction set).

Args:
    data: A NumPy or DLPack array with any strides, or a list.
    ids: The segment of each entry, as n integers in any order (sorted ones are faster), or a
        `Plan`.
    offsets: Segment s is the entries from `offsets[s]` up to `offsets[s + 1]`, as in CSR.
    reduce: "sum", "prod", "min", "max", "mean" or "logsumexp". "add", "mul", "amin" and "amax"
        are other names for the first four.
    num_segments: By default the largest id + 1, or what `offsets` or the plan imply. Ids that
        wrap or clamp need it.
    axis: The axis of `data` to reduce.
    rows: The slice that each entry reads, as n integers or a `Plan`. No copy is gathered.
    weights: Shape [n], or with axis 0 [n, h] for slices of shape [h, ...]. It has the dtype of
        `data`, which must be a real float, or float32 beside 16-bit data. A mean still divides
        by the count.
    empty_value: What a segment with no entries gets: by default 0, but 1 for prod and -inf for
        logsumexp.
    return_arg: For min and max, also return the first entry that holds each result, as int64,
        or -1 for an empty segment.
    wrap_negative: Whether negative `ids` and `rows` count from the end.
    out_of_range: What an id or row that is still out of range does: "error", "drop" its entry,
        or "clamp".
    check: Has no effect on the CPU, which always checks.
    ids_sorted: A promise, which is checked, that `ids` never decrease.
    out: The array to write to, or with `return_arg` a tuple of two.

Returns:
    `out`, or else a new array of the library and dtype of `data`, with the segments along
    `axis`. With `return_arg`, the tuple (result, arg).

Raises:
    IndexError: An index is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.segment_reduce([1, 5, 2, 4], offsets=[0, 3, 3, 4], reduce="max")
    array([5, 0, 4]))";

constexpr Choice kReductions[] = {
    {"sum", SKATTER_REDUCE_SUM},   {"prod", SKATTER_REDUCE_PROD},
    {"min", SKATTER_REDUCE_MIN},   {"max", SKATTER_REDUCE_MAX},
    {"mean", SKATTER_REDUCE_MEAN}, {"logsumexp", SKATTER_REDUCE_LOGSUMEXP},
    {"add", SKATTER_REDUCE_SUM},   {"mul", SKATTER_REDUCE_PROD},
    {"amin", SKATTER_REDUCE_MIN},  {"amax", SKATTER_REDUCE_MAX},
};

// The value for the C ABI, where 0 beside offsets or a plan means the number that they imply.
int64_t ParseNumSegments(nb::handle num_segments, const skatter_segment_reduce_options& options) {
  if (!num_segments.is_none()) return ParseInt64(num_segments, "num_segments");
  if (options.ids.tensor == nullptr || options.offsets != nullptr) return 0;
  if (options.wrap_negative || options.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP) {
    Raise(PyExc_ValueError, "num_segments is needed with wrap_negative or out_of_range='clamp'");
  }
  int64_t inferred = 0;
  Run(skatter_infer_num_segments, options.ids.tensor, &inferred);
  return inferred;
}

nb::object SegmentReduce(nb::handle data, nb::handle ids, nb::handle offsets, nb::handle reduce,
                         nb::handle num_segments, nb::handle axis, nb::handle rows,
                         nb::handle weights, nb::handle empty_value, nb::handle return_arg,
                         nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                         nb::handle ids_sorted, nb::handle out) {
  const Array values = ImportValues(data, "data");
  const IndexOrPlan id_index(ids, "ids");
  const Array offset_array = offsets.is_none() ? Array() : ImportIndex(offsets, "offsets");
  const IndexOrPlan row_index(rows, "rows");
  // Beside other data, the fault to report is the runtime's: only real floats take weights.
  const DLDataType weight_dtype = IsRealFloat(values.dtype()) ? values.dtype() : kFloat64;
  const Array weight_array =
      weights.is_none() ? Array() : ImportValuesAs(weights, "weights", weight_dtype);
  const Element empty =
      empty_value.is_none() ? Element() : ToElement(empty_value, "empty_value", values.dtype());

  skatter_segment_reduce_options options = {
      .struct_size = sizeof(options),
      .ids = id_index.get(),
      .offsets = offset_array.tensor(),
      .rows = row_index.get(),
      .weights = weight_array.tensor(),
      .empty_value = empty_value.is_none() ? nullptr : &empty,
      .reduce = ParseChoice(reduce, "reduce", kReductions),
      .axis = ParseInt32(axis, "axis"),
      .return_arg = ParseFlag(return_arg, "return_arg"),
      .ids_sorted = ParseFlag(ids_sorted, "ids_sorted"),
  };
  ParseIndexOptions(wrap_negative, out_of_range, check, options);
  options.num_segments = ParseNumSegments(num_segments, options);

  skatter_shape shape;
  Check(skatter_segment_reduce_shape(values.tensor(), &options, &shape));
  // The C ABI cannot tell an explicit 0 from none.
  const int64_t implied = shape.extents[options.axis + (options.axis < 0 ? shape.ndim : 0)];
  if (!num_segments.is_none() && options.num_segments != implied) {
    Raise(PyExc_ValueError, "num_segments is %ld, but there are %ld segments in %s",
          options.num_segments, implied, offsets.is_none() ? "the plan" : "offsets");
  }

  Results results(out, options.return_arg ? 2 : 1, data, values);
  const DLTensor* reduced = results.Add(shape, values.dtype());
  const DLTensor* arg = options.return_arg ? results.Add(shape, kInt64) : nullptr;
  Run(skatter_segment_reduce, values.tensor(), &options, reduced, arg);
  return results.Finish();
}

}  // namespace

void DefineSegmentReduce(nb::module_& module) {
  module.def("segment_reduce", SegmentReduce, "data"_a, "ids"_a = nb::none(), nb::kw_only(),
             "offsets"_a = nb::none(), "reduce"_a = "sum", "num_segments"_a = nb::none(),
             "axis"_a = 0, "rows"_a = nb::none(), "weights"_a = nb::none(),
             "empty_value"_a = nb::none(), "return_arg"_a = false, "wrap_negative"_a = false,
             "out_of_range"_a = "error", "check"_a = true, "ids_sorted"_a = false,
             "out"_a = nb::none(), kDoc);
}

}  // namespace skatter::python
