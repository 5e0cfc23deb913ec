#include "python/native/dlpack_import.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "python/native/cuda_call.h"
#include "python/native/dlpack_exchange.h"
#include "python/native/options.h"
#include "python/native/torch_tensor.h"

namespace skatter::python {
namespace {

// Kernels read managed memory as they do a GPU's own.
bool IsCuda(int device_type) { return device_type == kDLCUDA || device_type == kDLCUDAManaged; }

// Reports an exporter's refusal under the argument's name.
template <typename Question>
nb::object Ask(const char* name, const Question& question) {
  try {
    return question();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    Raise(PyExc_ValueError, "%s cannot be shared through DLPack: %S", name, error.value().ptr());
  }
}

// `keywords` is a dict of those that every version of the protocol takes.
nb::object Request(nb::handle method, nb::handle keywords) {
  const nb::object versioned =
      Build("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  if (PyDict_Update(versioned.ptr(), keywords.ptr()) < 0) throw nb::python_error();
  try {
    return CallWithKeywords(method, Build("()"), versioned);
  } catch (const nb::python_error& error) {
    // The protocol's way to meet an exporter from before DLPack 1.0.
    if (!error.matches(PyExc_TypeError)) throw;
    return CallWithKeywords(method, Build("()"), keywords);
  }
}

template <typename Managed>
const Managed* Open(nb::handle capsule, const char* label) {
  if (!PyCapsule_IsValid(capsule.ptr(), label)) return nullptr;
  return static_cast<const Managed*>(PyCapsule_GetPointer(capsule.ptr(), label));
}

struct Export {
  DLPackView view;
  std::optional<uint64_t> flags;  // None before DLPack 1.0.
};

Export Import(nb::handle array, const char* name, CudaCall* cuda, bool for_writing) {
  Export result = {};
  result.view.owner = Ask(name, [&] {
    return cuda != nullptr ? cuda->Export(array, name, for_writing)
                           : Request(nb::object(array.attr(Text("__dlpack__"))), Build("{}"));
  });

  const nb::handle capsule = result.view.owner;
  if (const auto* managed = Open<DLManagedTensorVersioned>(capsule, "dltensor_versioned")) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      Raise(PyExc_ValueError, "%s uses DLPack %u, and skatter reads version %d", name,
            managed->version.major, DLPACK_MAJOR_VERSION);
    }
    result.view.tensor = managed->dl_tensor;
    result.flags = managed->flags;
  } else if (const auto* legacy = Open<DLManagedTensor>(capsule, "dltensor")) {
    result.view.tensor = legacy->dl_tensor;
  } else {
    Raise(PyExc_ValueError, "%s.__dlpack__() did not return an unused DLPack capsule", name);
  }
  DLTensor& tensor = result.view.tensor;
  CheckRank(tensor.ndim, name);
  if (IsCuda(tensor.device.device_type)) tensor.device.device_type = kDLCUDA;
  return result;
}

Export ImportTorchTensor(nb::handle tensor, const char* name, CudaCall* cuda, bool for_writing) {
  try {
    Export result = Import(tensor, name, cuda, for_writing);
    CheckTensorExport(tensor, result.view.tensor, name);
    return result;
  } catch (const nb::python_error& error) {
    ExplainRefusedExport(tensor, error, name);
    throw;
  }
}

std::optional<DLPackView> ViewQuickly(nb::handle array, CudaCall* cuda) {
  if (cuda == nullptr) return ViewByExchange(array, kDLCPU);
  return cuda->SharesStream(array) ? ViewByExchange(array, kDLCUDA) : std::nullopt;
}

}  // namespace

nb::object RequestCapsule(nb::handle method, intptr_t stream) {
  return Request(method, Build("{sn}", "stream", static_cast<Py_ssize_t>(stream)));
}

std::optional<int> CudaDeviceOf(nb::handle array, const char* name) {
  // PyTorch's __dlpack_device__ takes longer than a small call, and may ask the driver.
  static const nb::handle is_cuda = Intern("is_cuda");
  const nb::object answer = GetAttr(array, is_cuda, nb::none());
  if (answer.is(Py_False)) return std::nullopt;
  if (!answer.is(Py_True) && !answer.is_none()) RefuseFxProxy(array, name);
  if (const auto device = answer.is(Py_True) ? DeviceByExchange(array) : std::nullopt;
      device && device->device_type == kDLCUDA) {
    return device->device_id;
  }
  const nb::object method = GetAttr(array, Text("__dlpack_device__"), nb::none());
  if (method.is_none()) return std::nullopt;
  const nb::object device = Ask(name, method);
  if (!IsCuda(ParseInt32(nb::object(device[0]), "a DLPack device type"))) return std::nullopt;
  return ParseInt32(nb::object(device[1]), "a DLPack device");
}

DLPackView ViewForReading(nb::handle array, const char* name, CudaCall* cuda) {
  if (auto view = ViewQuickly(array, cuda)) return std::move(*view);
  if (!IsTorchTensor(array)) return Import(array, name, cuda, /*for_writing=*/false).view;
  return ImportTorchTensor(ReadableTensor(array, name), name, cuda, /*for_writing=*/false).view;
}

DLPackView ViewForWriting(nb::handle array, const char* name, CudaCall* cuda) {
  if (auto view = ViewQuickly(array, cuda)) return std::move(*view);
  const bool is_torch = IsTorchTensor(array);
  if (is_torch) CheckWritableTensor(array, name);
  Export result = (is_torch ? ImportTorchTensor : Import)(array, name, cuda, /*for_writing=*/true);
  // Without flags, JAX's immutable arrays look like any other. PyTorch's tensors are all mutable.
  if (!result.flags && !is_torch) {
    Raise(PyExc_ValueError,
          "%s may be immutable, as JAX arrays are: it does not export as writable with DLPack 1.0",
          name);
  }
  const uint64_t flags = result.flags.value_or(0);
  if (flags & DLPACK_FLAG_BITMASK_READ_ONLY) Raise(PyExc_ValueError, "%s is read-only", name);
  if (flags & DLPACK_FLAG_BITMASK_IS_COPIED) {
    Raise(PyExc_ValueError, "%s exports a copy of itself, so the result would be lost", name);
  }
  return std::move(result.view);
}

}  // namespace skatter::python
