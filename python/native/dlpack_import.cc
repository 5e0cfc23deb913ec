#include "python/native/dlpack_import.h"

#include <cstdint>
#include <optional>
#include <utility>

namespace skatter::python {
namespace {

bool IsTorchTensor(nb::handle array) { return nb::hasattr(array, "resolve_neg"); }

nb::object RequestCapsule(nb::handle array) {
  const nb::object method = array.attr("__dlpack__");
  try {
    return method(nb::arg("max_version") =
                      nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    // The protocol's way to meet an exporter from before DLPack 1.0.
    if (!error.matches(PyExc_TypeError)) throw;
    return method();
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

Export Import(nb::handle array, const char* name) {
  Export result = {};
  try {
    result.view.capsule = RequestCapsule(array);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    Raise(PyExc_ValueError, "%s cannot be shared through DLPack: %S", name, error.value().ptr());
  }

  const nb::handle capsule = result.view.capsule;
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
  return result;
}

}  // namespace

nb::object ResolveLazyBits(nb::handle array) {
  if (!IsTorchTensor(array)) return nb::borrow(array);
  return array.attr("resolve_conj")().attr("resolve_neg")();
}

DLPackView ViewForReading(nb::handle array, const char* name) {
  return Import(ResolveLazyBits(array), name).view;
}

DLPackView ViewForWriting(nb::handle array, const char* name) {
  const bool is_torch = IsTorchTensor(array);
  if (is_torch && (nb::bool_(array.attr("is_neg")()) || nb::bool_(array.attr("is_conj")()))) {
    Raise(PyExc_ValueError, "%s is a negated or conjugated view; pass a plain tensor", name);
  }
  Export result = Import(array, name);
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
  // Autograd may have saved the old values, and has to learn that they are gone.
  if (is_torch) nb::module_::import_("torch.autograd.graph").attr("increment_version")(array);
  return std::move(result.view);
}

}  // namespace skatter::python
