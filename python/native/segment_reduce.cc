// skatter.segment_reduce and its gradient.

#include <string>

#include "python/native/array.h"
#include "python/native/backward.h"
#include "python/native/dtypes.h"
#include "python/native/function.h"
#include "python/native/num_segments.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"
#include "python/native/scalars.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] = R"(Reduces the entries of each segment.

Entry k of n is slice k of `data` along `axis`, or slice `rows[k]`, times `weights[k]`. Exactly
one of `ids` and `offsets` groups the entries. The result has the same bits on every run, thread
count, instruction set and device.

Args:
    data: A NumPy or DLPack array with any strides, or a list.
    ids: The segment of each entry, as n integers in any order (sorted ones are faster), or a
        `Plan`.
    offsets: Segment s is the entries from `offsets[s]` up to `offsets[s + 1]`, as in CSR.
    reduce: "sum", "prod", "min", "max", "mean", "logsumexp", "var" or "std". "add", "mul", "amin"
        and "amax" are other names for the first four.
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
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    ids_sorted: A promise, which is checked, that `ids` never decrease.
    correction: What var and std subtract from the count before they divide by it. A segment with
        no more entries than that gets `empty_value`.
    dtype: The result's type. A sum or mean of float16, bfloat16, int8 or uint8 may give float32,
        which `weights` may then be too.
    scale, bias: For such integers, a float32 for each slice, with any stride. Slice r stands for
        `data[r] * scale[r] + bias[r]`.
    out: The array to write to, or with `return_arg` a tuple of two.

Returns:
    `out`, or else a new array of the library of `data`, with the segments along `axis`. With
    `return_arg`, the tuple (result, arg).

Raises:
    IndexError: An index is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.segment_reduce([1, 5, 2, 4], offsets=[0, 3, 3, 4], reduce="max")
    array([5, 0, 4]))";

constexpr char kBackwardDoc[] = R"(The gradients of `segment_reduce`'s data and weights.

The arguments that are not listed here are the forward call's. The data is a real float, and
the result has its type.

Args:
    grad: The gradient of the forward result, with its shape and dtype.
    rule: Under "exact", ties in min and max share evenly. Under "first", the first takes all.
    needs: Whether each of the two gradients is wanted.
    out: A tuple of the two arrays to write to, with None for a gradient that is not computed.

Returns:
    The tuple (grad_data, grad_weights), with the shapes and dtypes of `data` and `weights`. A
    gradient that is not wanted is None, and so is grad_weights where there are no weights.

Raises:
    IndexError, TypeError, MemoryError, ValueError: As `segment_reduce` does.

Example:
    >>> skatter.segment_reduce_backward([6.0], [2.0, 8.0, 8.0], [0, 0, 0], reduce="max")
    (array([0., 3., 3.]), None))";

constexpr Choice kReductions[] = {
    {"sum", SKATTER_REDUCE_SUM},   {"prod", SKATTER_REDUCE_PROD},
    {"min", SKATTER_REDUCE_MIN},   {"max", SKATTER_REDUCE_MAX},
    {"mean", SKATTER_REDUCE_MEAN}, {"logsumexp", SKATTER_REDUCE_LOGSUMEXP},
    {"var", SKATTER_REDUCE_VAR},   {"std", SKATTER_REDUCE_STD},
    {"add", SKATTER_REDUCE_SUM},   {"mul", SKATTER_REDUCE_PROD},
    {"amin", SKATTER_REDUCE_MIN},  {"amax", SKATTER_REDUCE_MAX},
};

// The forward call's arguments, in the order of its signature.
struct Given {
  nb::handle data, ids, offsets, reduce, num_segments, axis, rows, weights, empty_value, return_arg,
      wrap_negative, out_of_range, check, ids_sorted, correction, dtype, scale, bias;
};

Array ImportOptionalFloats(const Placement& place, nb::handle object, const char* name) {
  return object.is_none() ? Array() : ImportValuesAs(place, object, name, kFloat32);
}

// The same for the C ABI.
struct Inputs {
  // `grad` is null in the forward call.
  Inputs(const Given& given, nb::handle grad, nb::handle out)
      : place({{"data", given.data},
               {"grad", grad},
               {"ids", given.ids},
               {"offsets", given.offsets},
               {"rows", given.rows},
               {"weights", given.weights},
               {"scale", given.scale},
               {"bias", given.bias}},
              out, given.check),
        data(ImportValues(place, given.data, "data")),
        dtype(given.dtype.is_none() ? data.dtype() : ParseDtype(given.dtype, "dtype")),
        ids(place, given.ids, "ids", IndexOrPlan::kOptional),
        offsets(ImportOptionalIndex(place, given.offsets, "offsets")),
        rows(place, given.rows, "rows", IndexOrPlan::kOptional),
        // Beside other data, the fault to report is the runtime's: only real floats take weights.
        weights(given.weights.is_none() ? Array()
                                        : ImportValuesAs(place, given.weights, "weights",
                                                         IsRealFloat(dtype) ? dtype : kFloat64)),
        scale(ImportOptionalFloats(place, given.scale, "scale")),
        bias(ImportOptionalFloats(place, given.bias, "bias")),
        empty(given.empty_value.is_none() ? Element()
                                          : ToElement(given.empty_value, "empty_value", dtype)),
        options{.struct_size = sizeof(options),
                .ids = ids.get(),
                .offsets = offsets.tensor(),
                .rows = rows.get(),
                .weights = weights.tensor(),
                .empty_value = given.empty_value.is_none() ? nullptr : &empty,
                .reduce = ParseChoice(given.reduce, "reduce", kReductions),
                .axis = ParseInt32(given.axis, "axis"),
                .return_arg = ParseFlag(given.return_arg, "return_arg"),
                .ids_sorted = ParseFlag(given.ids_sorted, "ids_sorted"),
                .correction = ParseReal(given.correction, "correction"),
                .scale = scale.tensor(),
                .bias = bias.tensor(),
                .dtype = dtype} {
    ParseIndexOptions(given.wrap_negative, given.out_of_range, options);
    options.num_segments = ParseNumSegments(place, given.num_segments, options, [&] {
      skatter_shape shape;
      Check(skatter_segment_reduce_shape(data.tensor(), &options, &shape));
    });
  }

  const Placement place;
  const Array data;
  const DLDataType dtype;  // Of the result.
  const IndexOrPlan ids;
  const Array offsets;
  const IndexOrPlan rows;
  const Array weights;
  const Array scale;
  const Array bias;
  const Element empty;
  skatter_segment_reduce_options options;
};

nb::object SegmentReduce(nb::handle data, nb::handle ids, nb::handle offsets, nb::handle reduce,
                         nb::handle num_segments, nb::handle axis, nb::handle rows,
                         nb::handle weights, nb::handle empty_value, nb::handle return_arg,
                         nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                         nb::handle ids_sorted, nb::handle correction, nb::handle dtype,
                         nb::handle scale, nb::handle bias, nb::handle out) {
  const Inputs in(
      {data, ids, offsets, reduce, num_segments, axis, rows, weights, empty_value, return_arg,
       wrap_negative, out_of_range, check, ids_sorted, correction, dtype, scale, bias},
      /*grad=*/{}, out);
  skatter_shape shape;
  if (out.is_none()) Check(skatter_segment_reduce_shape(in.data.tensor(), &in.options, &shape));
  Results results(in.place, out, in.options.return_arg ? 2 : 1, data, in.data);
  const DLTensor* reduced = results.Add(shape, in.dtype);
  const DLTensor* arg = in.options.return_arg ? results.Add(shape, kInt64) : nullptr;
  in.place.Run(skatter_segment_reduce_workspace, skatter_segment_reduce, in.data.tensor(),
               &in.options, reduced, arg);
  return results.Finish();
}

nb::object SegmentReduceBackward(nb::handle grad, nb::handle data, nb::handle ids, nb::handle rule,
                                 nb::handle needs, nb::handle offsets, nb::handle reduce,
                                 nb::handle num_segments, nb::handle axis, nb::handle rows,
                                 nb::handle weights, nb::handle empty_value, nb::handle return_arg,
                                 nb::handle wrap_negative, nb::handle out_of_range,
                                 nb::handle check, nb::handle ids_sorted, nb::handle correction,
                                 nb::handle dtype, nb::handle scale, nb::handle bias,
                                 nb::handle out) {
  const Inputs in(
      {data, ids, offsets, reduce, num_segments, axis, rows, weights, empty_value, return_arg,
       wrap_negative, out_of_range, check, ids_sorted, correction, dtype, scale, bias},
      grad, out);
  const Array upstream = ImportValuesAs(in.place, grad, "grad", in.data.dtype());
  const int32_t parsed_rule = ParseRule(rule);
  const Gradients gradients(in.place, out, needs, data, in.data, in.weights);
  in.place.Run(skatter_segment_reduce_backward_workspace, skatter_segment_reduce_backward,
               upstream.tensor(), in.data.tensor(), &in.options, parsed_rule, gradients[0],
               gradients[1]);
  return gradients.Finish();
}

}  // namespace

void DefineSegmentReduce(nb::module_& module) {
  const std::string keywords =
      "offsets=None, reduce='sum', num_segments=None, axis=0, rows=None, weights=None, "
      "empty_value=None, return_arg=False, wrap_negative=False, out_of_range='error', check=True, "
      "ids_sorted=False, correction=0, dtype=None, scale=None, bias=None, out=None";
  Define<SegmentReduce>(module, "segment_reduce", "data, ids=None, *, " + keywords, kDoc);
  Define<SegmentReduceBackward>(
      module, "segment_reduce_backward",
      "grad, data, ids=None, *, rule='exact', needs=(True, True), " + keywords, kBackwardDoc);
}

}  // namespace skatter::python
