#include "runtime/cpu/parallel/threads.h"

#include "runtime/cpu/parallel/thread_pool.h"
#include "runtime/cpu/platform/float_mode.h"

namespace skatter::internal::cpu {
namespace {

struct Job {
  skatter_task task;
  void* closure;

  static void Run(void* self, int32_t worker) {
    const DefaultFloatMode mode;
    const Job& job = *static_cast<Job*>(self);
    job.task(job.closure, worker);
  }
};

}  // namespace

Threads::Threads(int count, skatter_parallel_for hook, void* pool)
    : count_(count), hook_(hook != nullptr ? hook : PoolParallelFor), pool_(pool) {}

void Threads::ShareRanges(int workers, int64_t count, void (*f)(void* closure, Range),
                          void* closure) const {
  RangeQueue queue(workers, count);
  Run(workers, [&](int worker) { queue.Drain(worker, [&](Range range) { f(closure, range); }); });
}

void Threads::Run(int workers, skatter_task task, void* closure) const {
  Job job = {task, closure};
  if (workers == 1) return Job::Run(&job, 0);
  if (trace_ != nullptr) trace_->NoteThreads(workers);
  hook_(pool_, workers, Job::Run, &job);
}

}  // namespace skatter::internal::cpu
