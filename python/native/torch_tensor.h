// What skatter has to know of PyTorch's tensors, beyond what DLPack says of them.
//
// PyTorch exports a tensor's address without asking whether there is memory behind it. A tensor
// may have none (a fake tensor, a DTensor, a lazy tensor of zeros), or less than its shape needs (a
// view whose storage was resized, as FSDP does). Its offset then makes the address look valid.
#ifndef SKATTER_PYTHON_NATIVE_TORCH_TENSOR_H_
#define SKATTER_PYTHON_NATIVE_TORCH_TENSOR_H_

#include <optional>

#include "python/native/calls.h"
#include "python/native/dlpack_import.h"

namespace skatter::python {

bool IsTorchTensor(nb::handle array);

// Whether `exported` is the whole truth about the tensor, and lies within its storage. This is the
// quick test for small calls. The two functions after it find out what is wrong, and say so.
bool IsPlainTensor(nb::handle tensor, const DLTensor& exported);

// The tensor, or a copy with the values that it only stands for: PyTorch defers a negation, a
// conjugation or a filling with zeros by a bit that DLPack does not carry.
nb::object ReadableTensor(nb::handle tensor, const char* name);

void CheckWritableTensor(nb::handle tensor, const char* name);

// Raises unless `exported` is the memory that one of those two has checked.
void CheckTensorExport(nb::handle tensor, const DLTensor& exported, const char* name);

// PyTorch 2.7 refuses an export with a RuntimeError that names no argument. This raises a better
// error in its place, and returns for any other.
void ExplainRefusedExport(nb::handle tensor, const nb::python_error& error, const char* name);

// Raises for what torch.fx.symbolic_trace passes in a tensor's place, which has every attribute.
void RefuseFxProxy(nb::handle object, const char* name);

// Autograd may have saved the old values of a tensor, and has to learn that they are gone.
void IncrementVersion(nb::handle tensor);

// A row-major CPU tensor from PyTorch's own allocator, so that `resize_` can grow it. The view's
// owner is that tensor. `like` is an input, whose dtype is `like_dtype`. Returns nothing where
// `like` is of another library, or PyTorch gives no plain tensor, as while it traces.
std::optional<DLPackView> NewTorchTensor(nb::handle like, DLDataType like_dtype,
                                         const skatter_shape& shape, DLDataType dtype);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_TORCH_TENSOR_H_
