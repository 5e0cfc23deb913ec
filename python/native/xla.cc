// What skatter.jax asks of the extension: the handlers, and the checks of a call that is traced.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "python/native/operations.h"
#include "python/native/status_records.h"
#include "python/xla/call.h"
#include "python/xla/handler.h"

namespace skatter::python {
namespace {

using Integers = std::vector<int64_t>;

// Returns the CPU's handler, CUDA's, and the version of the interface that they were compiled for.
nb::object Handlers() {
  PrintDeferredFaultsAtExit();
  const auto capsule = [](XLA_FFI_Handler* handler) {
    return Own(PyCapsule_New(reinterpret_cast<void*>(handler), nullptr, nullptr));
  };
  return Build("OO(ii)", capsule(xla::RunOnCpu).ptr(), capsule(xla::RunOnCuda).ptr(),
               XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR);
}

// A tensor is its name, its shape, and the code and bits of its dtype.
size_t Measure(const std::string& function,
               std::vector<std::tuple<std::string, Integers, uint8_t, uint8_t>> tensors,
               const std::vector<std::pair<std::string, Integers>>& options, int64_t threads) {
  xla::Call call(function);
  for (auto& [name, shape, code, bits] : tensors) {
    const auto rank = static_cast<int32_t>(shape.size());
    call.AddTensor(name, {nullptr, {kDLCPU, 0}, rank, {code, bits, 1}, shape.data(), nullptr, 0});
  }
  for (const auto& [name, values] : options) call.AddOption(name, values);
  size_t bytes = 0;
  Check(call.Measure({.struct_size = sizeof(skatter_context), .num_threads = threads}, &bytes));
  return bytes;
}

}  // namespace

void DefineXla(nb::module_& module) {
  module.def("_xla_handlers", Handlers);
  module.def("_xla_measure", Measure);
}

}  // namespace skatter::python
