// skatter.unique.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#include "python/native/array.h"
#include "python/native/dtypes.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/results.h"
#include "python/native/scalars.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] = R"(Finds the distinct elements of an array, or its distinct slices.

All NaNs are one value, which sorts last, and -0 equals +0. Of equal values, the first occurrence
is the one returned.

Args:
    data: A NumPy or DLPack array with any strides, or a list, of bool, integers or real floats
        of 16 bits or more.
    order: "sorted", or "first" for the order in which the values are first seen.
    axis: Compare whole slices along this axis, element by element in row-major order. By default
        `data` is flattened.
    return_index: Also return where each value first occurs.
    return_inverse: Also return the place in the result of each element, in the shape of `data`,
        or with `axis` of each slice.
    return_counts: Also return how often each value occurs.
    padded: Give every result the length of the input, so that no shape depends on the data, and
        return the number of distinct values last. Past it, the index is -1 and the counts are 0.
        On a GPU, the call then does not wait, and a graph can capture it.
    fill_value: What pads the values: by default -1 for signed integers, and otherwise 0.

Returns:
    The values, as a new array of the library and dtype of `data`. If more is asked for, a tuple:
    the values, then those of index, inverse, counts and count that were asked for, all int64.

Raises:
    TypeError: The dtype is unsupported.
    MemoryError: A result or the workspace is too large.
    ValueError: Any other bad argument.

Example:
    >>> skatter.unique([7, 3, 7, 5], order="first", return_inverse=True)
    (array([7, 3, 5]), array([0, 1, 0, 2])))";

constexpr Choice kOrders[] = {
    {"sorted", SKATTER_UNIQUE_ORDER_SORTED},
    {"first", SKATTER_UNIQUE_ORDER_FIRST},
};

// A new array with room for the most results that there can be.
// Pages that the call does not reach are never touched.
class Output {
 public:
  Output(const Placement& place, nb::handle input, const Array& imported,
         const skatter_shape& shape, DLDataType dtype, bool is_upper_bound = false)
      : place_(place),
        input_(input),
        imported_(imported),
        shape_(shape),
        results_(place, nb::none(), 1, input, imported),
        tensor_(results_.Add(shape_, dtype, is_upper_bound)) {}

  const DLTensor* tensor() const { return tensor_; }
  nb::object Whole() const { return results_.Finish(); }

  // A copy, since a view would keep the whole alive.
  nb::object Trimmed(int axis, int64_t length) const {
    if (length == shape_.extents[axis]) return Whole();
    skatter_shape shape = shape_;
    shape.extents[axis] = length;
    const Output trimmed(place_, input_, imported_, shape, tensor_->dtype);
    CopyStart(*trimmed.tensor(), axis);
    return trimmed.Whole();
  }

 private:
  // `to` is shorter along `axis`.
  void CopyStart(const DLTensor& to, int axis) const {
    int64_t strides[SKATTER_MAX_RANK];
    for (int64_t at = to.ndim - 1, stride = 1; at >= 0; stride *= shape_.extents[at--]) {
      strides[at] = stride;
    }
    // The general copy would take a third of a small call's time.
    if (place_.cuda() == nullptr && axis == 0) {
      std::memcpy(to.data, tensor_->data, to.shape[0] * strides[0] * BytesOf(to.dtype));
      return;
    }
    place_.Copy({tensor_->data, to.device, to.ndim, to.dtype, to.shape, strides, 0}, to);
  }

  const Placement& place_;
  nb::handle input_;
  const Array& imported_;
  skatter_shape shape_;
  Results results_;
  const DLTensor* tensor_;
};

const DLTensor* TensorOf(const std::optional<Output>& output) {
  return output.has_value() ? output->tensor() : nullptr;
}

// Of the items along `axis`, no more can be distinct than an item has bit patterns.
int64_t MostDistinct(const skatter_shape& shape, int axis, DLDataType dtype) {
  constexpr int64_t kEnoughBits = 32;
  int64_t bits = dtype.bits;
  for (int i = 0; i < shape.ndim; ++i) {
    if (i != axis) bits = std::min(bits * std::min(shape.extents[i], kEnoughBits), kEnoughBits);
  }
  return std::min(shape.extents[axis], int64_t{1} << std::min(bits, kEnoughBits));
}

nb::object Unique(nb::handle data, nb::handle order, nb::handle axis, nb::handle return_index,
                  nb::handle return_inverse, nb::handle return_counts, nb::handle padded,
                  nb::handle fill_value) {
  const Placement place({{"data", data}});
  const Array input = ImportValues(place, data, "data");
  const bool pads = ParseFlag(padded, "padded");
  if (!pads && !fill_value.is_none()) Raise(PyExc_ValueError, "fill_value goes with padded=True");
  CudaCall* cuda = place.cuda();
  if (!pads && cuda != nullptr) cuda->RequireWaiting("trimming the results", "padded=True");
  const Element fill =
      fill_value.is_none() ? Element() : ToElement(fill_value, "fill_value", input.dtype());
  const skatter_unique_options options = {
      .struct_size = sizeof(options),
      .fill_value = fill_value.is_none() ? nullptr : &fill,
      .order = ParseChoice(order, "order", kOrders),
      .has_axis = !axis.is_none(),
      .axis = axis.is_none() ? 0 : ParseInt32(axis, "axis"),
      .return_index = ParseFlag(return_index, "return_index"),
      .return_inverse = ParseFlag(return_inverse, "return_inverse"),
      .return_counts = ParseFlag(return_counts, "return_counts"),
      .skip_padding = !pads,
  };
  skatter_shape values_shape;
  skatter_shape inverse_shape;
  Check(skatter_unique_shape(input.tensor(), &options, &values_shape, &inverse_shape));
  const int values_axis = options.axis + (options.axis < 0 ? values_shape.ndim : 0);
  int64_t& room = values_shape.extents[values_axis];
  if (!pads) room = MostDistinct(values_shape, values_axis, input.dtype());
  const skatter_shape one_per_value = {1, {room}};

  const auto output_if = [&](bool wanted, const skatter_shape& shape, bool is_upper_bound = false) {
    return wanted ? std::optional<Output>(std::in_place, place, data, input, shape, kInt64,
                                          is_upper_bound)
                  : std::optional<Output>();
  };
  const Output values(place, data, input, values_shape, input.dtype(), !pads);
  const std::optional<Output> index = output_if(options.return_index, one_per_value, !pads);
  const std::optional<Output> inverse = output_if(options.return_inverse, inverse_shape);
  const std::optional<Output> counts = output_if(options.return_counts, one_per_value, !pads);
  const std::optional<Output> count = output_if(pads, {});
  int64_t length = room;
  const bool fetches = !pads && cuda != nullptr;
  void* counted = fetches ? cuda->Scratch(sizeof(length), "the count") : &length;
  const DLTensor into_length = {counted, input.tensor()->device, 0, kInt64, nullptr, nullptr, 0};
  place.Run(skatter_unique_workspace, skatter_unique, input.tensor(), &options, values.tensor(),
            TensorOf(index), TensorOf(inverse), TensorOf(counts),
            pads ? TensorOf(count) : &into_length);
  if (fetches) cuda->Read(counted, sizeof(length), &length);

  nb::list results = NewList();
  results.append(values.Trimmed(values_axis, length));
  if (index.has_value()) results.append(index->Trimmed(0, length));
  if (inverse.has_value()) results.append(inverse->Whole());
  if (counts.has_value()) results.append(counts->Trimmed(0, length));
  if (count.has_value()) results.append(count->Whole());
  return results.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
}

}  // namespace

void DefineUnique(nb::module_& module) {
  Define<Unique>(module, "unique",
                 "data, *, order='sorted', axis=None, return_index=False, return_inverse=False, "
                 "return_counts=False, padded=False, fill_value=None",
                 kDoc);
}

}  // namespace skatter::python
