#include "python/native/status_records.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "python/native/lasting_records.h"

namespace skatter::python {
namespace {

constexpr char kDoc[] =
    R"(Waits for each GPU that has had a call with `check="deferred"`, and raises any fault of those calls.

The exception is the one that the call would have raised with `check=True`. Of several faults on a
GPU since its last report, only the first is raised. Without such calls it does nothing.)";

struct Records {
  std::vector<skatter_status_record*> spare;
  bool prints_at_exit = false;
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

skatter_status_record* RecordOf(const Gpu& gpu, Lasting kind) {
  skatter_status_record* record = nullptr;
  Check(LastingRecord(gpu.scope(), gpu.id(), kind, &record));
  return record;
}

void Synchronize() {
  // A forked child has neither CUDA nor the records' memory.
  if (records().process != getpid()) return;
  for (int id = 0; id < kMaxGpus; ++id) {
    if (!HasDeferredRecord(id)) continue;
    const Gpu gpu("a deferred check", id);
    gpu.Check(WithoutGil(gpu.api().drain));
    RaiseDeferredFault(gpu);
  }
}

void PrintFaultsAtExit() {
  for (int id = 0; id < kMaxGpus; ++id) {
    if (!HasDeferredRecord(id)) continue;  // Each turn prints the fault of one GPU.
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

void PrintDeferredFaultsAtExit() {
  if (std::exchange(records().prints_at_exit, true)) return;
  nb::module_::import_("atexit").attr(Text("register"))(nb::cpp_function(PrintFaultsAtExit));
}

skatter_status_record* DeferredRecord(const Gpu& gpu) {
  PrintDeferredFaultsAtExit();
  return RecordOf(gpu, Lasting::kDeferred);
}

skatter_status_record* UnreadRecord(const Gpu& gpu) { return RecordOf(gpu, Lasting::kUnread); }

void RaiseDeferredFault(const Gpu& gpu) {
  if (!HasDeferredFault(gpu.id())) return;
  const skatter_status status =
      WithoutGil([&] { return TakeDeferredFault(gpu.scope(), gpu.id()); });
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
