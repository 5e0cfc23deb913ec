#include "python/native/dlpack_exchange.h"

#include <utility>

#include "python/native/torch_tensor.h"

namespace skatter::python {
namespace {

// Guarded by the GIL. The reference keeps another class from taking its address.
constinit PyObject* known_class = nullptr;
constinit const DLPackExchangeAPI* known = nullptr;

void Release(void* pointer) noexcept {
  auto* managed = static_cast<DLManagedTensorVersioned*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

// The table of the array's own class, or null. A subclass may have other ideas of its memory.
const DLPackExchangeAPI* ExchangeOf(nb::handle array) {
  if (IsKnownToExchange(array)) return known;

  constexpr char kLabel[] = "dlpack_exchange_api";
  const nb::object capsule =
      array.type().attr(Text("__dict__")).attr(Text("get"))("__dlpack_c_exchange_api__");
  if (!PyCapsule_IsValid(capsule.ptr(), kLabel)) return nullptr;
  const auto* found =
      static_cast<const DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), kLabel));
  if (found->header.version.major != DLPACK_MAJOR_VERSION) return nullptr;
  known = found;
  Py_XDECREF(std::exchange(known_class, array.type().inc_ref().ptr()));
  return found;
}

}  // namespace

bool IsKnownToExchange(nb::handle object) { return object.type().is(known_class); }

std::optional<DLPackView> ViewByExchange(nb::handle array, DLDeviceType device) {
  const DLPackExchangeAPI* exchange = ExchangeOf(array);
  if (exchange == nullptr) return std::nullopt;
  DLManagedTensorVersioned* managed = nullptr;
  if (exchange->managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  DLPackView view = {NewCapsule<Release>(managed), managed->dl_tensor};
  // PyTorch's table skips the checks of its __dlpack__, for what a DLTensor cannot say.
  const bool is_plain = managed->flags == 0 && view.tensor.device.device_type == device &&
                        view.tensor.ndim <= SKATTER_MAX_RANK &&
                        (!IsTorchTensor(array) || IsPlainTensor(array, view.tensor));
  return is_plain ? std::optional(std::move(view)) : std::nullopt;
}

std::optional<DLDevice> DeviceByExchange(nb::handle array) {
  const DLPackExchangeAPI* exchange = ExchangeOf(array);
  if (exchange == nullptr || exchange->dltensor_from_py_object_no_sync == nullptr)
    return std::nullopt;
  DLTensor tensor = {};
  if (exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) == 0) return tensor.device;
  PyErr_Clear();
  return std::nullopt;
}

std::optional<void*> StreamByExchange(nb::handle array, int gpu) {
  const DLPackExchangeAPI* exchange = ExchangeOf(array);
  if (exchange == nullptr) return std::nullopt;
  void* stream = nullptr;
  if (exchange->current_work_stream(kDLCUDA, gpu, &stream) != 0) throw nb::python_error();
  return stream;
}

}  // namespace skatter::python
