#include "python/native/dlpack_export.h"

#include <cstdint>
#include <memory>
#include <type_traits>

#include "python/native/gpu.h"

namespace skatter::python {
namespace {

using namespace nb::literals;

// A row-major tensor with its own shape and strides, and the object that keeps its memory alive.
class Result {
 public:
  Result(const DLTensor& tensor, nb::handle owner) : tensor_(tensor), owner_(nb::borrow(owner)) {
    tensor_.shape = shape_;
    tensor_.strides = strides_;
    int64_t stride = 1;
    for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
      shape_[axis] = tensor.shape[axis];
      strides_[axis] = stride;
      stride *= shape_[axis];
    }
  }
  Result(const Result& other) : Result(other.tensor_, other.owner_) {}

  const DLTensor& tensor() const { return tensor_; }

  nb::object Device() const {
    return Build("(ii)", static_cast<int>(tensor_.device.device_type), tensor_.device.device_id);
  }

  nb::object Export(nb::handle stream, nb::handle max_version, nb::handle dl_device,
                    nb::handle copy) const;

 private:
  // Makes the consumer's stream wait for the work that writes the result.
  void Precede(Stream consumer) const {
    if (nb::isinstance<DeviceMemory>(owner_))
      nb::inst_ptr<DeviceMemory>(owner_)->ShareWithOtherStreams();
    if (StreamNumber(consumer) == kUnordered) return;
    const Gpu gpu("the result", tensor_.device.device_id);
    Event(gpu, nullptr).Precede(gpu, consumer);
  }

  DLTensor tensor_;
  int64_t shape_[SKATTER_MAX_RANK];
  int64_t strides_[SKATTER_MAX_RANK];
  nb::object owner_;
};

// What a capsule holds. nanobind's own exporter ignores streams, and aborts when memory runs out.
template <typename Managed>
struct Shared {
  static constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kName = kIsVersioned ? "dltensor_versioned" : "dltensor";

  static nb::object NewCapsule(const Result& result) {
    auto shared = std::make_unique<Shared>(result);
    Managed& managed = shared->managed;
    if constexpr (kIsVersioned) managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.dl_tensor = shared->result.tensor();
    managed.deleter = Delete;
    nb::object capsule = Own(PyCapsule_New(&managed, kName, DeleteIfUnused));
    managed.manager_ctx = shared.release();
    return capsule;
  }

  // A consumer may call it on any thread, and after Python has ended.
  static void Delete(Managed* managed) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    delete static_cast<Shared*>(managed->manager_ctx);
  }

  // A consumer that takes the tensor renames the capsule.
  static void DeleteIfUnused(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName) == 0) return;
    const nb::error_scope pending;
    Delete(static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName)));
  }

  Result result;
  Managed managed = {};
};

nb::object Result::Export(nb::handle stream, nb::handle max_version, nb::handle dl_device,
                          nb::handle copy) const {
  if (copy.is(Py_True) || !(dl_device.is_none() || dl_device.equal(Device()))) {
    Raise(PyExc_BufferError, "a result can be shared, but not copied");
  }
  if (tensor_.device.device_type == kDLCUDA && !stream.is_none()) {
    if (Stream consumer = StreamOf(stream)) Precede(consumer);
  }
  const bool takes_versioned = !max_version.is_none() && nb::cast<int>(max_version[0]) >= 1;
  return takes_versioned ? Shared<DLManagedTensorVersioned>::NewCapsule(*this)
                         : Shared<DLManagedTensor>::NewCapsule(*this);
}

}  // namespace

nb::object FindFromDLPack(nb::handle array) {
  if (HasAttr(array, Text("__array_namespace__"))) {
    return GetAttr(array.attr(Text("__array_namespace__"))(), Text("from_dlpack"), nb::handle());
  }
  // PyTorch names no namespace. Look in the packages that define the array's class and its bases.
  const nb::dict modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  for (const nb::handle type : array.type().attr(Text("__mro__"))) {
    const nb::object package = type.attr(Text("__module__")).attr(Text("partition"))(Text("."))[0];
    nb::object function =
        GetAttr(modules.get(package, nb::none()), Text("from_dlpack"), nb::handle());
    if (function.is_valid()) return function;
  }
  return {};
}

nb::object Exporter(const DLTensor& tensor, nb::handle owner) {
  nb::object exporter = nb::inst_alloc(nb::type<Result>());
  std::construct_at(nb::inst_ptr<Result>(exporter), tensor, owner);
  nb::inst_mark_ready(exporter);
  return exporter;
}

void DefineExporter(nb::module_& module) {
  nb::class_<DeviceMemory>(module, "_DeviceMemory", nb::is_final()).doc() = "Memory on a GPU.";
  nb::class_<Result>(module, "_Result", "A result, for any from_dlpack to adopt.", nb::is_final())
      .def("__dlpack_device__", &Result::Device)
      .def("__dlpack__", &Result::Export, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace skatter::python
