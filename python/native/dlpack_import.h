// The consumer's side of the Python DLPack protocol.
#ifndef SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_
#define SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_

#include <cstdint>
#include <optional>

#include "python/native/calls.h"

namespace skatter::python {

class CudaCall;

struct DLPackView {
  // Most often a capsule. It is left unconsumed, so that its own destructor releases the tensor.
  nb::object owner;
  DLTensor tensor;
};

// Calls a __dlpack__ method of an array on a GPU, for a consumer with that stream.
nb::object RequestCapsule(nb::handle method, intptr_t stream);

// In these, `array` has a __dlpack__ method, `name` is the argument's, and `cuda` is null on the
// CPU.
std::optional<int> CudaDeviceOf(nb::handle array, const char* name);
DLPackView ViewForReading(nb::handle array, const char* name, CudaCall* cuda);
DLPackView ViewForWriting(nb::handle array, const char* name, CudaCall* cuda);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_DLPACK_IMPORT_H_
