#include "python/native/torch_tensor.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "python/native/dtypes.h"
#include "python/native/options.h"
#include "runtime/core/sizes.h"

namespace skatter::python {
namespace {

using internal::SaturatingMul;

// Interned once, since naming an attribute takes as long as asking PyTorch for it.
struct Names {
  nb::handle data_ptr = Intern("data_ptr");
  nb::handle dtype = Intern("dtype");
  nb::handle element_size = Intern("element_size");
  nb::handle is_conj = Intern("is_conj");
  nb::handle is_neg = Intern("is_neg");
  nb::handle nbytes = Intern("nbytes");
  nb::handle requires_grad = Intern("requires_grad");
  nb::handle resolve_neg = Intern("resolve_neg");
  nb::handle shape = Intern("shape");
  nb::handle storage_offset = Intern("storage_offset");
  nb::handle stride = Intern("stride");
  nb::handle untyped_storage = Intern("untyped_storage");
};

const Names& names() {
  static const Names interned;
  return interned;
}

// Null if the program has not imported it. Importing it again would take as long as a small call.
nb::handle ImportedModule(nb::handle name) {
  return PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
}

bool Has(nb::handle tensor, nb::handle flag) {
  return GetAttr(tensor, flag, nb::none()).is(Py_True);
}

bool Says(nb::handle tensor, nb::handle method) { return tensor.attr(method)().is(Py_True); }

int64_t Integer(const nb::object& value) { return ParseInt64(value, "a tensor's layout"); }

uintptr_t AddressOf(const DLTensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

// Where a tensor's elements lie, and what its storage has for them.
class Extent {
 public:
  Extent(nb::handle tensor, uintptr_t address, int64_t element_bytes)
      : address_(address),
        element_bytes_(element_bytes),
        offset_bytes_(SaturatingMul(Integer(tensor.attr(names().storage_offset)()), element_bytes)),
        storage_bytes_(Integer(tensor.attr(names().untyped_storage)().attr(names().nbytes)())),
        needed_bytes_(offset_bytes_ + element_bytes) {}

  // PyTorch has no negative strides.
  void AddAxis(int64_t extent, int64_t stride) {
    is_empty_ |= extent == 0;
    if (extent <= 1) return;
    const int64_t reach = SaturatingMul(SaturatingMul(extent - 1, stride), element_bytes_);
    needed_bytes_ = std::min(needed_bytes_ + reach, internal::kTooLarge);
  }

  int64_t storage_bytes() const { return storage_bytes_; }
  int64_t needed_bytes() const { return is_empty_ ? 0 : needed_bytes_; }
  bool fits() const { return needed_bytes() <= storage_bytes_; }

  // A storage with no memory still has a size, and starts at the null pointer.
  bool has_memory() const { return is_empty_ || address_ > static_cast<uintptr_t>(offset_bytes_); }

 private:
  uintptr_t address_;
  int64_t element_bytes_;
  int64_t offset_bytes_;
  int64_t storage_bytes_;
  int64_t needed_bytes_;
  bool is_empty_ = false;
};

uintptr_t DataPointerOf(nb::handle tensor) { return Integer(tensor.attr(names().data_ptr)()); }

// Nothing for a tensor that has no storage or no strides at all, such as a sparse one.
std::optional<Extent> ExtentOf(nb::handle tensor) {
  try {
    Extent extent(tensor, DataPointerOf(tensor), Integer(tensor.attr(names().element_size)()));
    const nb::object shape = tensor.attr(names().shape);
    const nb::object strides = tensor.attr(names().stride)();
    for (size_t axis = 0, rank = nb::len(shape); axis < rank; ++axis) {
      const nb::object length = shape[axis];
      const nb::object stride = strides[axis];
      // A ragged or symbolic axis has no such numbers. torch.jit.trace gives lengths as tensors.
      if (!PyLong_Check(stride.ptr()) || (!PyLong_Check(length.ptr()) && !IsTorchTensor(length))) {
        return std::nullopt;
      }
      extent.AddAxis(Integer(length), Integer(stride));
    }
    return extent;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
    return std::nullopt;
  }
}

[[noreturn]] void RaiseNoMemory(nb::handle tensor, const char* name) {
  Raise(PyExc_ValueError,
        "%s cannot be shared through DLPack: this %S has no memory of its own in a strided layout. "
        "Make a sparse tensor dense, and a distributed one local. Meta and fake tensors, and those "
        "inside torch.func's transforms, go to skatter.torch",
        name, nb::object(tensor.type().attr(Text("__name__"))).ptr());
}

void CheckNeedsNoGradient(nb::handle tensor, const char* name) {
  if (!Has(tensor, names().requires_grad)) return;
  Raise(PyExc_ValueError,
        "%s cannot be shared through DLPack: tensors that require gradients go to skatter.torch, "
        "which has the same functions. If no gradient is wanted, pass x.detach()",
        name);
}

// False if it has none. Raises if it has too little.
bool HasMemory(nb::handle tensor, const char* name) {
  if (!HasAttr(tensor, names().untyped_storage)) return true;
  const std::optional<Extent> extent = ExtentOf(tensor);
  if (extent && !extent->fits()) {
    Raise(PyExc_ValueError,
          "%s needs %ld bytes of storage, but its storage has been resized to %ld bytes", name,
          extent->needed_bytes(), extent->storage_bytes());
  }
  return extent && extent->has_memory();
}

void CheckHasMemory(nb::handle tensor, const char* name) {
  if (!HasMemory(tensor, name)) RaiseNoMemory(tensor, name);
}

// Autograd makes these for gradients that it knows to be 0. PyTorch has no public test for them.
bool IsLazyZeros(nb::handle tensor) {
  const nb::object method = GetAttr(tensor, Text("_is_zerotensor"), nb::none());
  return !method.is_none() && method().is(Py_True);
}

// The parts of PyTorch that allocate a result. They last as long as the process.
class Allocator {
 public:
  Allocator() {
    const nb::module_ torch = nb::module_::import_("torch");
    const auto keep = [](nb::object object) { return object.release(); };
    torch_ = keep(torch);
    tensor_class_ = keep(torch.attr(Text("Tensor")));
    empty_ = keep(torch.attr(Text("empty")));
    cpu_ = keep(torch.attr(Text("device"))("cpu"));
    // PyTorch parses the size 0.3 microseconds sooner as a keyword than as a positional tuple.
    keywords_ = keep(Build("(OOO)", Text("size").ptr(), names().dtype.ptr(), Text("device").ptr()));
    is_tracing_ = keep(torch.attr(Text("jit")).attr(Text("is_tracing")));
    is_overridden_ = keep(torch.attr(Text("overrides")).attr(Text("has_torch_function_unary")));
  }

  // A tracer would record the allocation and not the kernel, and so replay uninitialised memory.
  bool IsTraced(nb::handle like) const {
    if (is_tracing_().is(Py_True)) return true;
    // make_fx always installs a torch function mode, which is much quicker to test for.
    if (!is_overridden_(like).is(Py_True)) return false;
    const nb::handle make_fx = ImportedModule(Text("torch.fx.experimental.proxy_tensor"));
    return make_fx.is_valid() && !make_fx.attr(Text("get_proxy_mode"))().is_none();
  }

  nb::object Dtype(DLDataType dtype) const { return torch_.attr(Text(DtypeName(dtype))); }

  // Null if a mode has put a tensor of another class in its place.
  nb::object Empty(const skatter_shape& shape, nb::handle dtype) const {
    const nb::object extents = Own(PyTuple_New(shape.ndim));
    for (int axis = 0; axis < shape.ndim; ++axis) {
      PyTuple_SetItem(extents.ptr(), axis,
                      Own(PyLong_FromLong(shape.extents[axis])).release().ptr());
    }
    PyObject* const arguments[] = {extents.ptr(), dtype.ptr(), cpu_.ptr()};
    nb::object tensor = Own(PyObject_Vectorcall(empty_.ptr(), arguments, 0, keywords_.ptr()));
    return tensor.type().is(tensor_class_) ? std::move(tensor) : nb::object();
  }

 private:
  nb::handle torch_;
  nb::handle tensor_class_;
  nb::handle empty_;
  nb::handle cpu_;
  nb::handle keywords_;
  nb::handle is_tracing_;
  nb::handle is_overridden_;
};

// Not a static of its own type, whose guard could deadlock if the import let go of the GIL.
const Allocator& TorchAllocator() {
  static constinit const Allocator* allocator = nullptr;  // Guarded by the GIL.
  if (allocator == nullptr) allocator = new Allocator();
  return *allocator;
}

}  // namespace

bool IsTorchTensor(nb::handle array) { return HasAttr(array, names().resolve_neg); }

bool IsPlainTensor(nb::handle tensor, const DLTensor& exported) {
  if (Has(tensor, names().requires_grad) || Says(tensor, names().is_neg) ||
      (exported.dtype.code == kDLComplex && Says(tensor, names().is_conj)) ||
      (exported.strides == nullptr && exported.ndim > 0)) {
    return false;
  }
  Extent extent(tensor, AddressOf(exported), BytesOf(exported.dtype));
  for (int axis = 0; axis < exported.ndim; ++axis) {
    extent.AddAxis(exported.shape[axis], exported.strides[axis]);
  }
  return extent.has_memory() && extent.fits();
}

nb::object ReadableTensor(nb::handle tensor, const char* name) {
  CheckNeedsNoGradient(tensor, name);
  nb::object copy;
  if (!HasMemory(tensor, name)) {
    if (!IsLazyZeros(tensor)) RaiseNoMemory(tensor, name);
    copy = tensor.attr(Text("new_zeros"))(Build("()")).attr(Text("expand_as"))(tensor);
  } else if (Says(tensor, names().is_neg) || Says(tensor, names().is_conj)) {
    copy = tensor.attr(Text("resolve_conj"))().attr(names().resolve_neg)();
  } else {
    return nb::borrow(tensor);
  }
  CheckHasMemory(copy, name);  // Under FakeTensorMode, the copy is fake.
  return copy;
}

void CheckWritableTensor(nb::handle tensor, const char* name) {
  CheckNeedsNoGradient(tensor, name);
  if (Says(tensor, names().is_neg) || Says(tensor, names().is_conj)) {
    Raise(PyExc_ValueError, "%s is a negated or conjugated view; pass a plain tensor", name);
  }
  if (HasMemory(tensor, name)) return;
  if (!IsLazyZeros(tensor)) RaiseNoMemory(tensor, name);
  Raise(PyExc_ValueError, "%s is an immutable tensor of zeros from autograd; pass a clone", name);
}

void CheckTensorExport(nb::handle tensor, const DLTensor& exported, const char* name) {
  // PyTorch 2.7 exports a view that it makes through the dispatcher, where a mode can replace it.
  const bool is_empty = std::count(exported.shape, exported.shape + exported.ndim, 0) > 0;
  if (is_empty || !HasAttr(tensor, names().untyped_storage)) return;
  if (AddressOf(exported) != DataPointerOf(tensor)) RaiseNoMemory(tensor, name);
}

void ExplainRefusedExport(nb::handle tensor, const nb::python_error& error, const char* name) {
  if (!error.matches(PyExc_RuntimeError)) return;
  const nb::str dtype(GetAttr(tensor, names().dtype, nb::none()));
  if (std::string_view(dtype.c_str()).starts_with("torch.float8")) {
    Raise(PyExc_TypeError,
          "%s has the dtype %S, which this version of PyTorch cannot share; convert it to float32, "
          "or view it as uint8 for a gather, transpose or assign",
          name, dtype.ptr());
  }
  Raise(PyExc_ValueError, "%s cannot be shared through DLPack: %S", name, error.value().ptr());
}

void RefuseFxProxy(nb::handle object, const char* name) {
  const nb::handle fx = ImportedModule(Text("torch.fx"));
  if (!fx.is_valid() || !nb::isinstance(object, fx.attr(Text("Proxy")))) return;
  Raise(PyExc_TypeError,
        "%s is a Proxy from torch.fx.symbolic_trace, which has no values. Use skatter.torch, whose "
        "calls the tracer records, or put this call in a function marked with torch.fx.wrap",
        name);
}

void IncrementVersion(nb::handle tensor) {
  static const nb::handle module = Intern("torch.autograd.graph");
  static const nb::handle function = Intern("increment_version");
  Own(PyObject_GetItem(PyImport_GetModuleDict(), module.ptr())).attr(function)(tensor);
}

std::optional<DLPackView> NewTorchTensor(nb::handle like, DLDataType like_dtype,
                                         const skatter_shape& shape, DLDataType dtype) {
  if (!HasAttr(like, names().untyped_storage)) return std::nullopt;
  const Allocator& allocator = TorchAllocator();
  if (allocator.IsTraced(like)) return std::nullopt;
  try {
    nb::object tensor = allocator.Empty(
        shape, SameDtype(dtype, like_dtype) ? like.attr(names().dtype) : allocator.Dtype(dtype));
    if (!tensor.is_valid()) return std::nullopt;
    void* data = PyLong_AsVoidPtr(tensor.attr(names().data_ptr)().ptr());
    // Inside torch.func.functionalize, a new tensor has no memory.
    if (data == nullptr && std::count(shape.extents, shape.extents + shape.ndim, 0) == 0) {
      return std::nullopt;
    }
    auto* extents = const_cast<int64_t*>(shape.extents);
    return DLPackView{std::move(tensor),
                      {data, {kDLCPU, 0}, shape.ndim, dtype, extents, nullptr, 0}};
  } catch (const nb::python_error& error) {
    // PyTorch has run out of memory, or a transform has wrapped the tensor.
    if (!error.matches(PyExc_RuntimeError)) throw;
    return std::nullopt;
  }
}

}  // namespace skatter::python
