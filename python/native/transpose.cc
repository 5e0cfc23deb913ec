// skatter.transpose.

#include <cstdint>

#include "python/native/array.h"
#include "python/native/function.h"
#include "python/native/operations.h"
#include "python/native/options.h"
#include "python/native/placement.h"
#include "python/native/results.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] = R"(Copies an array with its axes permuted.

Unlike NumPy's transpose, which gives a view, it moves the elements: a new result is contiguous.

Args:
    data: A NumPy or DLPack array with any strides, or a list. Its dtype may be any that is 1, 2,
        4, 8 or 16 bytes wide and holds no objects.
    perm: Axis i of the result is axis `perm[i]` of `data`. Negative axes count from the end. By
        default the axes are reversed.
    conjugate: Whether to conjugate complex elements. Real ones stay as they are.
    out: The array to write to, with any strides. It must not overlap `data`.

Returns:
    `out`, or else a new array of the library and dtype of `data`.

Raises:
    TypeError: A dtype is unsupported or does not match, or `perm` does not hold integers.
    MemoryError: The result is too large.
    ValueError: Any other bad argument. A call that raises has written nothing.

Example:
    >>> skatter.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]])";

// Returns its length.
int32_t ParsePerm(nb::handle perm, int32_t (&axes)[SKATTER_MAX_RANK]) {
  if (PySequence_Size(perm.ptr()) < 0) {
    PyErr_Clear();
    Raise(PyExc_TypeError, "perm must be a sequence of integers, not %.80R", perm.ptr());
  }
  int32_t length = 0;
  for (const nb::handle axis : perm) {
    if (length == SKATTER_MAX_RANK) {
      Raise(PyExc_ValueError, "perm has more than %d axes, which is the limit", SKATTER_MAX_RANK);
    }
    axes[length++] = ParseInt32(axis, "each axis in perm");
  }
  return length;
}

nb::object Transpose(nb::handle data, nb::handle perm, nb::handle conjugate, nb::handle out) {
  const Placement place({{"data", data}}, out);
  const Array values = ImportMoved(place, data, "data");
  int32_t axes[SKATTER_MAX_RANK];
  const skatter_transpose_options options = {
      .struct_size = sizeof(options),
      .perm = perm.is_none() ? nullptr : axes,
      .perm_length = perm.is_none() ? 0 : ParsePerm(perm, axes),
      .conjugate = ParseFlag(conjugate, "conjugate"),
  };
  skatter_shape shape;
  if (out.is_none()) Check(skatter_transpose_shape(values.tensor(), &options, &shape));
  Results results(place, out, 1, data, values);
  place.Run(skatter_transpose_workspace, skatter_transpose, values.tensor(), &options,
            results.Add(shape, values.dtype()));
  return results.Finish();
}

}  // namespace

void DefineTranspose(nb::module_& module) {
  Define<Transpose>(module, "transpose", "data, perm=None, *, conjugate=False, out=None", kDoc);
}

}  // namespace skatter::python
