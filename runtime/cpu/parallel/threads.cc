#include "runtime/cpu/parallel/threads.h"

#include <xmmintrin.h>

#include "runtime/cpu/parallel/thread_pool.h"

namespace skatter::internal::cpu {
namespace {

// Host programs turn on flush-to-zero, other rounding or traps, and none may change our results.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs_) _mm_setcsr(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs_) _mm_setcsr(saved_);
  }

 private:
  static constexpr uint32_t kDefault = _MM_MASK_MASK;

  const uint32_t saved_ = _mm_getcsr();
  const bool differs_ = (saved_ & ~_MM_EXCEPT_MASK) != kDefault;
};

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
  hook_(pool_, workers, Job::Run, &job);
}

}  // namespace skatter::internal::cpu
