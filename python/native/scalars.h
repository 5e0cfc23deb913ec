// Python numbers as tensor elements.
#ifndef SKATTER_PYTHON_NATIVE_SCALARS_H_
#define SKATTER_PYTHON_NATIVE_SCALARS_H_

#include <cstddef>

#include "python/native/calls.h"

namespace skatter::python {

// Room for one element of any dtype.
struct alignas(16) Element {
  std::byte bytes[16];
};

// Integers keep every bit, and floats are rounded once, to nearest even. A value that `dtype`
// cannot hold is a ValueError: out of range, a fraction for an integer, complex for a real.
Element ToElement(nb::handle value, const char* name, DLDataType dtype);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_SCALARS_H_
