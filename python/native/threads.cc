#include "python/native/threads.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "python/native/numpy_api.h"
#include "python/native/options.h"
#include "runtime/cpu/parallel/thread_count.h"
#include "runtime/cpu/platform/cgroup.h"
#include "runtime/cpu/platform/process_cpus.h"

namespace skatter::python {
namespace {

using namespace nb::literals;
namespace cpu = internal::cpu;

constexpr char kSetNumThreadsDoc[] =
    R"(Sets the most threads that a call may use, from 1 to 1024, for the whole process.

Results never depend on it. Small calls stay on the calling thread.)";

constexpr char kGetNumThreadsDoc[] = R"(Returns the most threads that a call may use.

It is what set_num_threads or the environment's SKATTER_NUM_THREADS gave. Without either, it is the
least of the process's CPUs, its container's CPU quota and OMP_NUM_THREADS, and calls on PyTorch's
tensors follow torch.get_num_threads() instead.)";

constexpr char kGetTorchNumThreadsDoc[] =
    R"(Returns the most threads that a call on tensors may use.

It is what set_num_threads or the environment's SKATTER_NUM_THREADS gave. Without either, it is
torch.get_num_threads(), or the container's CPU quota if that is less.)";

// A function of a library that is already loaded, or null. The library then stays loaded.
template <typename Function>
void Find(const char* library, const char* name, Function*& function) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  function = handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
}

// ---- OpenMP
// ---------------------------------------------------------------------------------------

cpu::OpenMpPlaces FindOpenMp() {
  // Wheels bring their own copies, with names such as libgomp-a34b3233.so.1.
  const auto note_if_openmp = [](dl_phdr_info* library, size_t /*size*/, void* found) -> int {
    const std::string_view name = basename(library->dlpi_name);
    const auto is_it = [&](std::string_view stem) {
      return name.starts_with(stem) && name.find_first_of(".-") == stem.size();
    };
    if (!is_it("libgomp") && !is_it("libomp") && !is_it("libiomp5")) return 0;
    return std::snprintf(static_cast<char*>(found), PATH_MAX, "%s", library->dlpi_name);
  };
  char path[PATH_MAX];
  cpu::OpenMpPlaces places = {};
  if (dl_iterate_phdr(note_if_openmp, path) == 0) return places;
  Find(path, "omp_get_num_places", places.count);
  Find(path, "omp_get_place_num_procs", places.num_cpus);
  Find(path, "omp_get_place_proc_ids", places.cpus);
  return places;
}

// ---- PyTorch
// --------------------------------------------------------------------------------------

// What is known of PyTorch, once the program has imported it. The GIL guards it.
struct Torch {
  PyTypeObject* tensor = nullptr;
  PyObject* get_num_threads = nullptr;
  // Of its stable C interface, from version 2.10 on: torch/csrc/stable/c/shim.h.
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain,
                          void (*run)(int64_t begin, int64_t end, void* closure),
                          void* closure) = nullptr;
  int64_t cpu_quota = 0;  // PyTorch's own count ignores it.
};

constinit Torch torch;

// The child of a fork has none of OpenMP's threads, and GCC's OpenMP waits for them forever.
constinit bool is_forked = false;

bool FindTorch() {
  if (torch.tensor != nullptr) return true;
  static const nb::handle name = Intern("torch");
  const nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  if (!module.is_valid()) return false;
  // Another thread may be in the middle of the import.
  nb::object tensor = GetAttr(module, Text("Tensor"), nb::none());
  nb::object get_num_threads = GetAttr(module, Text("get_num_threads"), nb::none());
  if (!PyType_Check(tensor.ptr()) || get_num_threads.is_none()) return false;
  Find("libtorch_cpu.so", "torch_parallel_for", torch.parallel_for);
  torch.cpu_quota = cpu::CgroupCpuQuota();
  torch.get_num_threads = get_num_threads.release().ptr();
  torch.tensor = reinterpret_cast<PyTypeObject*>(tensor.release().ptr());
  return true;
}

// Inside one of PyTorch's parallel regions, this runs the tasks on the calling thread.
void TorchParallelFor(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  struct Job {
    skatter_task task;
    void* closure;
  } job = {task, closure};
  const auto run = [](int64_t begin, int64_t end, void* given) {
    const Job& own = *static_cast<Job*>(given);
    for (int64_t i = begin; i < end; ++i) own.task(own.closure, static_cast<int32_t>(i));
  };
  // It reports an exception. Tasks throw none, so PyTorch would have failed before it ran any.
  if (torch.parallel_for(0, count, /*grain=*/1, run, &job) != 0) run(0, count, &job);
}

skatter_context TorchContext() {
  const int64_t torch_count = PyLong_AsLong(Own(PyObject_CallNoArgs(torch.get_num_threads)).ptr());
  if (torch_count == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  int64_t count = 0;
  bool is_chosen = false;
  Check(cpu::DefaultThreadCount(&count, &is_chosen));
  if (!is_chosen) count = std::min({torch_count, torch.cpu_quota, cpu::kMaxThreads});
  // PyTorch's threads spin after each of its operators, and would compete with those of a second
  // pool. But it wakes all of them for every job, so its pool cannot serve another count.
  const bool shares_pool = count == torch_count && torch.parallel_for != nullptr && !is_forked;
  return {.struct_size = sizeof(skatter_context),
          .parallel_for = shares_pool ? TorchParallelFor : nullptr,
          .num_threads = count};
}

// ---- The module's functions
// -----------------------------------------------------------------------

// The count that followed the host, while a limit from threadpoolctl stands in for it. Else 0.
constinit int64_t count_before_limit = 0;

void SetNumThreads(nb::handle n) {
  Check(skatter_set_num_threads(ParseInt64(n, "n")));
  count_before_limit = 0;
}

int64_t GetNumThreads() {
  int64_t count = 0;
  Check(skatter_get_num_threads(&count));
  return count;
}

int64_t GetTorchNumThreads() { return FindTorch() ? TorchContext().num_threads : GetNumThreads(); }

// threadpoolctl ends a limit by setting the count that it saw before. That must not count as the
// user's choice, or calls would never follow PyTorch again.
void LimitThreads(nb::handle n) {
  const int64_t wanted = std::clamp<int64_t>(ParseInt64(n, "n"), 1, cpu::kMaxThreads);
  int64_t count = 0;
  bool is_chosen = false;
  Check(cpu::DefaultThreadCount(&count, &is_chosen));
  if (wanted == count) return;
  if (wanted == count_before_limit) {
    count_before_limit = 0;
    return cpu::ResetDefaultThreadCount();
  }
  if (!is_chosen) count_before_limit = count;
  Check(cpu::SetDefaultThreadCount(wanted));
}

}  // namespace

skatter_context CpuContext(nb::handle leader) {
  const bool is_tensor = leader.is_valid() && !PyArray_CheckExact(leader.ptr()) && FindTorch() &&
                         PyObject_TypeCheck(leader.ptr(), torch.tensor);
  return is_tensor ? TorchContext() : skatter_context{.struct_size = sizeof(skatter_context)};
}

void DefineThreads(nb::module_& module) {
  cpu::SetOpenMpFinder(FindOpenMp);
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  module.def("set_num_threads", SetNumThreads, "n"_a, kSetNumThreadsDoc);
  module.def("get_num_threads", GetNumThreads, kGetNumThreadsDoc);
  module.def("_get_torch_num_threads", GetTorchNumThreads, kGetTorchNumThreadsDoc);
  module.def("_limit_threads", LimitThreads, "n"_a);
}

}  // namespace skatter::python
