// The handlers of XLA's foreign function interface, one for each device.
//
// A custom call has these attributes. Each other one is an option, and is a list of int64.
//
//   function   The name that Call takes.
//   tensors    The names of the operands and then of the results, with a space between each two.
//   dtypes     For each of those, the code and the bits of its DLDataType.
//
// An operand whose name starts with '-' is not read. It has one more axis, of extent 0, before
// those of the tensor that it stands for, so XLA need not compute or keep that tensor. On the CPU,
// the last result is "workspace", and the option "num_threads" is the count that it was measured
// for.
#ifndef SKATTER_PYTHON_XLA_HANDLER_H_
#define SKATTER_PYTHON_XLA_HANDLER_H_

#include "xla/ffi/api/c_api.h"

namespace skatter::xla {

XLA_FFI_Error* RunOnCpu(XLA_FFI_CallFrame* frame);

// It only enqueues, so a fault in the data goes to the GPU's deferred record, and fails a later
// call. With the option "check" at 0, the fault is not reported.
XLA_FFI_Error* RunOnCuda(XLA_FFI_CallFrame* frame);

}  // namespace skatter::xla

#endif  // SKATTER_PYTHON_XLA_HANDLER_H_
