#include "python/native/status_records.h"

#include <unistd.h>

#include <atomic>
#include <map>
#include <utility>
#include <vector>

namespace skatter::python {
namespace {

constexpr char kDoc[] =
    R"(Waits for each GPU that has had a call with `check="deferred"`, and raises any fault of those calls.

The exception is the one that the call would have raised with `check=True`. Of several faults on a
GPU since its last report, only the first is raised. Without such calls it does nothing.)";

struct Records {
  std::vector<skatter_status_record*> spare;
  std::map<int, skatter_status_record*> deferred;  // By GPU.
  std::map<int, skatter_status_record*> unread;
  pid_t process = getpid();
};

// Never destroyed, since work may outlive the program's destructors.
Records& records() {
  static auto* const instance = new Records;
  return *instance;
}

skatter_status_record* TakeRecord(const Gpu& gpu) {
  std::vector<skatter_status_record*>& spare = records().spare;
  if (spare.empty()) {
    constexpr size_t kPerPage = 16;
    void* page = nullptr;
    gpu.Check(gpu.api().allocate_mapped(kPerPage * sizeof(skatter_status_record), &page));
    for (size_t i = 0; i < kPerPage; ++i)
      spare.push_back(static_cast<skatter_status_record*>(page) + i);
  }
  skatter_status_record* record = spare.back();
  spare.pop_back();
  return record;
}

skatter_status_record* Lasting(std::map<int, skatter_status_record*>& by_gpu, const Gpu& gpu) {
  const auto found = by_gpu.find(gpu.id());
  if (found != by_gpu.end()) return found->second;
  return by_gpu.emplace(gpu.id(), TakeRecord(gpu)).first->second;
}

void Synchronize() {
  // A forked child has neither CUDA nor the records' memory.
  if (records().process != getpid()) return;
  for (const auto& [id, record] : records().deferred) {
    const Gpu gpu("a deferred check", id);
    gpu.Check(WithoutGil(gpu.api().drain));
    RaiseDeferredFault(gpu);
  }
}

void PrintFaultsAtExit() {
  for (size_t turns = records().deferred.size(); turns > 0; --turns) {
    try {
      return Synchronize();
    } catch (const nb::python_error& error) {
      PySys_FormatStderr("skatter: %S\n", error.value().ptr());
    }
  }
}

}  // namespace

OwnRecord::OwnRecord(const Gpu& gpu) : record_(TakeRecord(gpu)) {}

OwnRecord::~OwnRecord() {
  *record_ = {};
  records().spare.push_back(record_);
}

skatter_status_record* DeferredRecord(const Gpu& gpu) {
  const bool is_first = records().deferred.empty();
  skatter_status_record* record = Lasting(records().deferred, gpu);
  if (is_first) {
    nb::module_::import_("atexit").attr(Text("register"))(nb::cpp_function(PrintFaultsAtExit));
  }
  return record;
}

skatter_status_record* UnreadRecord(const Gpu& gpu) { return Lasting(records().unread, gpu); }

void RaiseDeferredFault(const Gpu& gpu) {
  const auto found = records().deferred.find(gpu.id());
  if (found == records().deferred.end()) return;
  skatter_status_record& record = *found->second;
  if (std::atomic_ref(record.code).load(std::memory_order_relaxed) == SKATTER_OK) return;

  // The kernel claims the record before it fills it in, and its stream is not known.
  gpu.Check(WithoutGil(gpu.api().drain));
  const skatter_status_record fault = std::exchange(record, {});
  const skatter_status status = skatter_format_status_record(&fault);
  if (status.code == SKATTER_OK) return;  // Another thread has raised it meanwhile.
  const nb::handle type = ExceptionType(status.code);
  const nb::object error = type(
      Own(PyUnicode_FromFormat("an earlier call on cuda:%d failed: %s", gpu.id(), status.message)));
  // Code that falls back to another library on skatter's errors must let this one pass.
  error.attr(Text("is_deferred")) = true;
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

void DefineSynchronize(nb::module_& module) { module.def("synchronize", Synchronize, kDoc); }

}  // namespace skatter::python
