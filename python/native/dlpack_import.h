// The consumer's side of the Python DLPack protocol.
#ifndef SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_
#define SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_

#include "python/native/calls.h"

namespace skatter::python {

struct DLPackView {
  // Left unconsumed, so that its own destructor releases the tensor.
  nb::object capsule;
  DLTensor tensor;
};

// PyTorch defers a negation or conjugation with a bit on the tensor, which DLPack does not carry.
// Returns a copy of such a tensor with the bit applied, and any other array as it is.
nb::object ResolveLazyBits(nb::handle array);

// `array` has a __dlpack__ method, and `name` is the argument's.
DLPackView ViewForReading(nb::handle array, const char* name);
DLPackView ViewForWriting(nb::handle array, const char* name);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_
