// skatter.segment_softmax and its gradient.

#include <string>

#include "python/native/array.h"
#include "python/native/function.h"
#include "python/native/num_segments.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/plan.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] = R"(Takes the softmax of the entries of each segment, column by column.

Entry k of n is slice k of `data` along `axis`. Exactly one of `ids` and `offsets` groups the
entries. An entry in no segment gives 0, as does a group of only -inf; a group with NaN or +inf
gives NaN. The result has the same bits on every run, thread count and device.

Args:
    data: A NumPy or DLPack array of a real float type with any strides, or a list.
    ids: The segment of each entry, as n integers in any order (sorted ones are faster), or a
        `Plan`.
    offsets: Segment s is the entries from `offsets[s]` up to `offsets[s + 1]`, as in CSR.
    num_segments: By default the largest id + 1, or what `offsets` or the plan imply. Ids that
        wrap or clamp need it.
    axis: The axis of `data` that the entries lie along.
    log: Give the logarithm of the softmax, with -inf in place of 0.
    wrap_negative: Whether negative `ids` count from the end.
    out_of_range: What an id that is still out of range does: "error", "drop" its entry, or
        "clamp".
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    ids_sorted: A promise, which is checked, that `ids` never decrease.
    out: The array to write to.

Returns:
    `out`, or else a new array of the library, dtype and shape of `data`, in input order.

Raises:
    IndexError: An index is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.segment_softmax([3.0, 7.0, 3.0], [0, 1, 0])
    array([0.5, 1. , 0.5]))";

constexpr char kBackwardDoc[] = R"(Returns the gradient of `segment_softmax` for its `data`.

Entries in no segment, and groups of only -inf, get 0.

Args:
    grad: The gradient for the result, with the dtype and shape of `output`.
    output: What `segment_softmax` returned. The other arguments are those that it was given.
    out: The array to write to.

Example:
    >>> skatter.segment_softmax_backward([1.0, 1.0, 0.0], [0.5, 1.0, 0.5], [0, 1, 0])
    array([ 0.25,  0.  , -0.25]))";

// The keywords of both functions, as the C ABI's options.
class Options {
 public:
  // check_shapes(options) raises if they do not fit the call's arrays.
  template <typename CheckShapes>
  Options(const Placement& place, nb::handle ids, nb::handle offsets, nb::handle num_segments,
          nb::handle axis, nb::handle log, nb::handle wrap_negative, nb::handle out_of_range,
          nb::handle ids_sorted, CheckShapes check_shapes)
      : ids_(place, ids, "ids", IndexOrPlan::kOptional),
        offsets_(ImportOptionalIndex(place, offsets, "offsets")),
        options_{.struct_size = sizeof(options_),
                 .ids = ids_.get(),
                 .offsets = offsets_.tensor(),
                 .axis = ParseInt32(axis, "axis"),
                 .log = ParseFlag(log, "log"),
                 .ids_sorted = ParseFlag(ids_sorted, "ids_sorted")} {
    ParseIndexOptions(wrap_negative, out_of_range, options_);
    options_.num_segments =
        ParseNumSegments(place, num_segments, options_, [&] { check_shapes(get()); });
  }

  const skatter_segment_softmax_options* get() const { return &options_; }

 private:
  IndexOrPlan ids_;
  Array offsets_;
  skatter_segment_softmax_options options_;
};

nb::object SegmentSoftmax(nb::handle data, nb::handle ids, nb::handle offsets,
                          nb::handle num_segments, nb::handle axis, nb::handle log,
                          nb::handle wrap_negative, nb::handle out_of_range, nb::handle check,
                          nb::handle ids_sorted, nb::handle out) {
  const Placement place({{"data", data}, {"ids", ids}, {"offsets", offsets}}, out, check);
  const Array values = ImportValues(place, data, "data");
  skatter_shape shape;
  const auto find_shape = [&](const skatter_segment_softmax_options* options) {
    Check(skatter_segment_softmax_shape(values.tensor(), options, &shape));
  };
  const Options options(place, ids, offsets, num_segments, axis, log, wrap_negative, out_of_range,
                        ids_sorted, find_shape);
  if (out.is_none()) find_shape(options.get());
  Results results(place, out, 1, data, values);
  place.Run(skatter_segment_softmax_workspace, skatter_segment_softmax, values.tensor(),
            options.get(), results.Add(shape, values.dtype()));
  return results.Finish();
}

nb::object SegmentSoftmaxBackward(nb::handle grad, nb::handle output, nb::handle ids,
                                  nb::handle offsets, nb::handle num_segments, nb::handle axis,
                                  nb::handle log, nb::handle wrap_negative, nb::handle out_of_range,
                                  nb::handle check, nb::handle ids_sorted, nb::handle out) {
  const Placement place({{"output", output}, {"grad", grad}, {"ids", ids}, {"offsets", offsets}},
                        out, check);
  const Array values = ImportValues(place, output, "output");
  const Array gradient = ImportValuesAs(place, grad, "grad", values.dtype());
  // Without a result this only checks the arguments, and names them as this function does.
  const auto check_shapes = [&](const skatter_segment_softmax_options* options) {
    Check(skatter_segment_softmax_backward(nullptr, gradient.tensor(), values.tensor(), options,
                                           nullptr));
  };
  const Options options(place, ids, offsets, num_segments, axis, log, wrap_negative, out_of_range,
                        ids_sorted, check_shapes);
  check_shapes(options.get());
  skatter_shape shape;
  Check(skatter_segment_softmax_shape(values.tensor(), options.get(), &shape));
  Results results(place, out, 1, output, values);
  place.Run(skatter_segment_softmax_backward_workspace, skatter_segment_softmax_backward,
            gradient.tensor(), values.tensor(), options.get(), results.Add(shape, values.dtype()));
  return results.Finish();
}

}  // namespace

void DefineSegmentSoftmax(nb::module_& module) {
  const std::string rest =
      "ids=None, *, offsets=None, num_segments=None, axis=0, log=False, wrap_negative=False, "
      "out_of_range='error', check=True, ids_sorted=False, out=None";
  Define<SegmentSoftmax>(module, "segment_softmax", "data, " + rest, kDoc);
  Define<SegmentSoftmaxBackward>(module, "segment_softmax_backward", "grad, output, " + rest,
                                 kBackwardDoc);
}

}  // namespace skatter::python
