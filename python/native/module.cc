// The extension's entry point, and the functions that concern the library as a whole.

#define SKATTER_DEFINE_NUMPY_API
#include "python/native/calls.h"
#include "python/native/dlpack_export.h"
#include "python/native/numpy_api.h"
#include "python/native/operations.h"
#include "python/native/plan.h"
#include "python/native/status_records.h"
#include "python/native/threads.h"
#include "runtime/cuda/device.h"

namespace skatter::python {
namespace {

constexpr char kIsaDoc[] =
    R"(Returns the instruction set in use: "baseline", "avx2", "avx512" or "neon".

It is the best that the CPU has, unless the environment's SKATTER_ISA names a lower one.)";

constexpr char kKernelsDoc[] = R"(Returns the rows of the dispatch table, for diagnostics.

Each is a dict of strings with the keys family, op, dtype, device, isa and name. The rows change
between releases.)";

const char* Isa() {
  const char* name = nullptr;
  Check(skatter_isa(&name));
  return name;
}

nb::list Kernels() {
  nb::list rows = NewList();
  for (size_t i = 0; i < skatter_num_kernels(); ++i) {
    skatter_kernel_info info;
    Check(skatter_kernel(i, &info));
    const nb::object row = Build("{}");
    row["family"] = info.family;
    row["op"] = info.op;
    row["dtype"] = info.dtype;
    row["device"] = info.device;
    row["isa"] = info.isa;
    row["name"] = info.name;
    rows.append(row);
  }
  return rows;
}

nb::str DescribeGpus() {
  const internal::cuda::DeviceKernel* api = internal::cuda::Api();
  if (api == nullptr) return nb::str("and no GPU: this build has no CUDA kernels");
  int count = 0;
  if (const int error = api->count(&count); error != 0) {
    return nb::str("and no GPU: this build has CUDA kernels, but CUDA says: {}")
        .format(api->describe(error));
  }
  nb::list names = NewList();
  for (int id = 0; id < count; ++id) names.append(nb::str("cuda:{}").format(id));
  return nb::str(nb::str(", ").attr(Text("join"))(names));
}

void DefineModule(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  // A plan that a daemon thread still holds at exit is no fault, and the library prints only its
  // trace.
  nb::set_leak_warnings(false);

  DefineExporter(module);
  DefinePlan(module);
  DefineGather(module);
  DefineGatherDot(module);
  DefineIndexBackward(module);
  DefineScatter(module);
  DefineSegmentReduce(module);
  DefineUnique(module);
  DefineTranspose(module);
  DefineSegmentSoftmax(module);
  DefineSparseSoftmax(module);
  DefineThreads(module);
  DefineSynchronize(module);
  DefineMethods(module);
  DefineXla(module);
  module.def("isa", Isa, kIsaDoc);
  module.def("kernels", Kernels, kKernelsDoc);
  module.def("_version", skatter_version);
  module.def("_describe_gpus", DescribeGpus);
}

}  // namespace
}  // namespace skatter::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) { skatter::python::DefineModule(module); }
