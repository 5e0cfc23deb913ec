// skatter.sparse_softmax and its gradient.

#include <cstdint>

#include <string>

#include "python/native/array.h"
#include "python/native/dtypes.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] = R"(Takes the softmax of a COO tensor over its last coordinate.

A group is the entries that differ in no other coordinate. Entries that are not stored take no
part, and repeated coordinates stay separate terms. A group of only -inf gives 0, and one with NaN
or +inf gives NaN. The cost never depends on `shape`.

Args:
    indices: The coordinates, as integers of shape [nnz, rank] with a rank of at least 2, in any
        order (sorted ones are faster). None may be negative.
    values: Shape [nnz, ...], of a real float type: a NumPy or DLPack array, or a list. Each column,
        such as an attention head, is normalised by itself.
    shape: The extents to check the coordinates against. An extent of 0 means "not known".
    order: The order of the result: "sorted" by coordinates, stably, or that of the "input".
    log: Give the logarithm of the softmax, with -inf in place of 0.
    return_permutation: Also return the input position of each output, as int64.
    check: On a GPU, True waits for the checks of the data, "deferred" leaves a fault to a later
        call or to `synchronize`, and False reports none. The CPU always raises at once.
    out: The array to write to, or with `return_permutation` a tuple of two.

Returns:
    `out`, or else a new array of the library, dtype and shape of `values`. With
    `return_permutation`, the tuple (result, permutation).

Raises:
    IndexError: A coordinate is out of range.
    TypeError: A dtype is unsupported or does not match.
    MemoryError: The result or the workspace is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.sparse_softmax([[1, 0], [0, 2], [0, 1]], [7.0, 3.0, 3.0], return_permutation=True)
    (array([0.5, 0.5, 1. ]), array([2, 1, 0])))";

constexpr char kBackwardDoc[] =
    R"(Returns the gradient of `sparse_softmax` for its `values`, in input order.

Groups of only -inf get 0.

Args:
    grad: The gradient for the result, with the dtype, shape and order of `output`.
    output: The softmax that `sparse_softmax` returned. The other arguments are those that it was
        given, of which `return_permutation` has no effect.
    out: The array to write to.

Example:
    >>> skatter.sparse_softmax_backward([1.0, 0.0, 1.0], [0.5, 0.5, 1.0], [[1, 0], [0, 2], [0, 1]])
    array([ 0.  , -0.25,  0.25]))";

constexpr Choice kOrders[] = {{"sorted", SKATTER_SPARSE_ORDER_SORTED},
                              {"input", SKATTER_SPARSE_ORDER_INPUT}};

// The keywords of both functions, as the C ABI's options.
class Options {
 public:
  Options(nb::handle shape, nb::handle order, nb::handle log, nb::handle return_permutation)
      : options_{.struct_size = sizeof(options_),
                 .order = ParseChoice(order, "order", kOrders),
                 .log = ParseFlag(log, "log"),
                 .return_permutation = ParseFlag(return_permutation, "return_permutation")} {
    if (!shape.is_none()) ParseShape(shape);
  }
  Options(const Options&) = delete;

  const skatter_sparse_softmax_options* get() const { return &options_; }

 private:
  void ParseShape(nb::handle shape) {
    if (!nb::isinstance<nb::iterable>(shape)) {
      Raise(PyExc_TypeError, "shape must be a sequence of integers, not %.80R", shape.ptr());
    }
    options_.shape = extents_;
    for (const nb::handle extent : shape) {
      if (options_.shape_size == SKATTER_MAX_RANK) {
        Raise(PyExc_ValueError, "shape has more than %d extents", SKATTER_MAX_RANK);
      }
      extents_[options_.shape_size++] = ParseInt64(extent, "an extent of shape");
    }
  }

  int64_t extents_[SKATTER_MAX_RANK];
  skatter_sparse_softmax_options options_;
};

nb::object SparseSoftmax(nb::handle indices, nb::handle values, nb::handle shape, nb::handle order,
                         nb::handle log, nb::handle return_permutation, nb::handle check,
                         nb::handle out) {
  const Placement place({{"values", values}, {"indices", indices}}, out, check);
  const Array coordinates = ImportCoordinates(place, indices, "indices");
  const Array logits = ImportValues(place, values, "values");
  const Options options(shape, order, log, return_permutation);
  skatter_shape result_shape;
  Check(skatter_sparse_softmax_shape(coordinates.tensor(), logits.tensor(), options.get(),
                                     &result_shape));

  const bool with_permutation = options.get()->return_permutation != 0;
  Results results(place, out, with_permutation ? 2 : 1, values, logits);
  const DLTensor* softmax = results.Add(result_shape, logits.dtype());
  const skatter_shape entries = {1, {result_shape.extents[0]}};
  const DLTensor* permutation = with_permutation ? results.Add(entries, kInt64) : nullptr;
  place.Run(skatter_sparse_softmax_workspace, skatter_sparse_softmax, coordinates.tensor(),
            logits.tensor(), options.get(), softmax, permutation);
  return results.Finish();
}

nb::object SparseSoftmaxBackward(nb::handle grad, nb::handle output, nb::handle indices,
                                 nb::handle shape, nb::handle order, nb::handle log,
                                 nb::handle return_permutation, nb::handle check, nb::handle out) {
  const Placement place({{"output", output}, {"grad", grad}, {"indices", indices}}, out, check);
  const Array softmax = ImportValues(place, output, "output");
  const Array gradient = ImportValuesAs(place, grad, "grad", softmax.dtype());
  const Array coordinates = ImportCoordinates(place, indices, "indices");
  const Options options(shape, order, log, return_permutation);
  // Without a result this only checks the arguments.
  Check(skatter_sparse_softmax_backward(nullptr, gradient.tensor(), softmax.tensor(),
                                        coordinates.tensor(), options.get(), nullptr));

  skatter_shape result_shape;
  Check(skatter_sparse_softmax_shape(coordinates.tensor(), softmax.tensor(), options.get(),
                                     &result_shape));
  Results results(place, out, 1, output, softmax);
  place.Run(skatter_sparse_softmax_backward_workspace, skatter_sparse_softmax_backward,
            gradient.tensor(), softmax.tensor(), coordinates.tensor(), options.get(),
            results.Add(result_shape, softmax.dtype()));
  return results.Finish();
}

}  // namespace

void DefineSparseSoftmax(nb::module_& module) {
  const std::string rest =
      "shape=None, *, order='sorted', log=False, return_permutation=False, check=True, out=None";
  Define<SparseSoftmax>(module, "sparse_softmax", "indices, values, " + rest, kDoc);
  Define<SparseSoftmaxBackward>(module, "sparse_softmax_backward", "grad, output, indices, " + rest,
                                kBackwardDoc);
}

}  // namespace skatter::python
