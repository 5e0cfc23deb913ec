// Shares the CPU with the process's other libraries: PyTorch, OpenMP and threadpoolctl.
#ifndef SKATTER_PYTHON_NATIVE_THREADS_H_
#define SKATTER_PYTHON_NATIVE_THREADS_H_

#include "python/native/calls.h"

namespace skatter::python {

// The context of a call on the CPU whose first array is `leader`, which may be null. A call on
// PyTorch's tensors uses PyTorch's threads, and any other call the defaults.
skatter_context CpuContext(nb::handle leader);

void DefineThreads(nb::module_& module);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_THREADS_H_
