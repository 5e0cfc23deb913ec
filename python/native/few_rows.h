// A short cut for small gathers and scatters of whole rows of NumPy arrays.
//
// Such a call takes less time than it would to import its arrays, have the C ABI check what NumPy
// already guarantees, or let go of the GIL. Each function does the whole call along axis 0, or
// writes nothing and returns null. It does that for every fault, which the long way then reports.
#ifndef SKATTER_PYTHON_NATIVE_FEW_ROWS_H_
#define SKATTER_PYTHON_NATIVE_FEW_ROWS_H_

#include <cstdint>

#include "python/native/calls.h"

namespace skatter::python {

nb::object GatherFew(nb::handle data, nb::handle index, nb::handle out);

// The target is included in the reduction.
nb::object ScatterFew(int32_t reduce, nb::handle target, nb::handle index, nb::handle updates,
                      nb::handle out);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_FEW_ROWS_H_
