#include "runtime/cpu/threads.h"

#include <sched.h>
#include <xmmintrin.h>

#include <charconv>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "runtime/cpu/thread_pool.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kMaxThreads = 1024;

constinit std::atomic<int64_t> default_count = 0;  // 0 until it is first needed or set.

Status InitialThreadCount(int64_t* count) {
  const char* text = std::getenv("SKATTER_NUM_THREADS");
  if (text == nullptr || *text == '\0') {
    // This fails only on a machine with more CPUs than the set has room for.
    cpu_set_t cpus;
    *count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : kMaxThreads;
    return {};
  }
  const char* end = text + std::strlen(text);
  *count = 0;
  if (std::from_chars(text, end, *count).ptr == end && CheckThreadCount(*count).ok()) return {};
  return Error(SKATTER_INVALID_ARGUMENT,
               "SKATTER_NUM_THREADS is \"%.40s\", but must be a number from 1 to %" PRId64, text,
               kMaxThreads);
}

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

Status CheckThreadCount(int64_t count) {
  if (count >= 1 && count <= kMaxThreads) return {};
  return Error(SKATTER_INVALID_ARGUMENT,
               "num_threads is %" PRId64 ", but must be from 1 to %" PRId64, count, kMaxThreads);
}

Status DefaultThreadCount(int64_t* count) {
  int64_t current = default_count.load(std::memory_order_relaxed);
  if (current == 0) {
    int64_t initial = 0;
    SKATTER_TRY(InitialThreadCount(&initial));
    if (default_count.compare_exchange_strong(current, initial)) current = initial;
  }
  *count = current;
  return {};
}

Status SetDefaultThreadCount(int64_t count) {
  SKATTER_TRY(CheckThreadCount(count));
  default_count = count;
  return {};
}

Threads::Threads(int count, skatter_parallel_for hook, void* pool)
    : count_(count), hook_(hook != nullptr ? hook : PoolParallelFor), pool_(pool) {}

void Threads::Run(int workers, skatter_task task, void* closure) const {
  Job job = {task, closure};
  if (workers == 1) return Job::Run(&job, 0);
  hook_(pool_, workers, Job::Run, &job);
}

}  // namespace skatter::internal::cpu
