// XLA can only schedule a function, with no promise of when it starts: every thread of its pool may
// be inside a call like this one. So the caller takes tasks too, and waits only for those that have
// started. A helper that starts late finds none left.
#include "python/xla/threads.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "runtime/cpu/platform/processor.h"
#include "xla/ffi/api/c_api.h"

namespace skatter::xla {
namespace {

// It may outlive the call, so the last of its owners deletes it.
struct Job {
  skatter_task task;
  void* closure;
  std::atomic<int32_t> unclaimed;
  std::atomic<int32_t> unfinished;
  std::atomic<int32_t> owners = 1;

  void RunTasks() {
    for (int32_t index = 0; (index = --unclaimed) >= 0;) {
      task(closure, index);
      if (--unfinished == 0) unfinished.notify_one();
    }
  }

  void Wait() const {
    // The helpers' tasks end at about the time of the caller's, and a sleep would cost more.
    constexpr int kSpins = 2000;
    for (int spin = 0; spin < kSpins && unfinished != 0; ++spin) internal::cpu::Pause();
    for (int32_t left = 0; (left = unfinished) != 0;) unfinished.wait(left);
  }

  void Release() {
    if (--owners == 0) delete this;
  }

  static void Help(void* self) {
    static_cast<Job*>(self)->RunTasks();
    static_cast<Job*>(self)->Release();
  }
};

// XLA gives an error where it runs a computation with no pool. The caller then does all the work.
bool Succeeds(const XLA_FFI_Api& api, XLA_FFI_Error* error) {
  if (error == nullptr) return true;
  XLA_FFI_Error_Destroy_Args arguments = {XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, error};
  api.XLA_FFI_Error_Destroy(&arguments);
  return false;
}

}  // namespace

void ParallelFor(void* frame, int32_t count, skatter_task task, void* closure) {
  const XLA_FFI_Api& api = *static_cast<XLA_FFI_CallFrame*>(frame)->api;
  XLA_FFI_ExecutionContext* context = static_cast<XLA_FFI_CallFrame*>(frame)->ctx;
  int64_t threads = 1;
  XLA_FFI_ThreadPool_NumThreads_Args size = {XLA_FFI_ThreadPool_NumThreads_Args_STRUCT_SIZE,
                                             nullptr, context, &threads};
  Job* job = Succeeds(api, api.XLA_FFI_ThreadPool_NumThreads(&size))
                 ? new (std::nothrow) Job{task, closure, count, count}
                 : nullptr;
  if (job == nullptr) {
    for (int32_t index = 0; index < count; ++index) task(closure, index);
    return;
  }
  XLA_FFI_ThreadPool_Schedule_Args helper = {XLA_FFI_ThreadPool_Schedule_Args_STRUCT_SIZE, nullptr,
                                             context, Job::Help, job};
  for (int64_t i = 1; i < std::min<int64_t>(count, threads); ++i) {
    ++job->owners;
    if (!Succeeds(api, api.XLA_FFI_ThreadPool_Schedule(&helper))) --job->owners;
  }
  job->RunTasks();
  job->Wait();
  job->Release();
}

}  // namespace skatter::xla
