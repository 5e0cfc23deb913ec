#include "runtime/cpu/thread_pool.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <new>

namespace skatter::internal::cpu {
namespace {

// A number that threads can wait on. It has no lock that a fork could leave held.
class Counter {
 public:
  std::atomic<int32_t> value = 0;

  // Returns, perhaps early, once the value is no longer `seen`.
  void Wait(int32_t seen) {
    // 50 to 100 microseconds: about what a sleep and a wake-up cost, and enough to bridge the steps
    // of one call, or the calls of a loop in Python.
    constexpr int kSpins = 2000;
    for (int spin = 0; spin < kSpins; ++spin) {
      if (value.load(std::memory_order_relaxed) != seen) return;
      _mm_pause();
    }
    ++sleepers_;
    syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr);
    --sleepers_;
  }

  void Wake(int32_t threads) {
    if (sleepers_ > 0) syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, threads);
  }

 private:
  std::atomic<int32_t> sleepers_ = 0;
};

class Pool {
 public:
  bool TryRun(int32_t count, skatter_task task, void* closure) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (threads_ < count - 1) StartThreads(count - 1);
    unfinished_.value.store(count, std::memory_order_relaxed);
    task_ = task;
    closure_ = closure;
    unclaimed_.value = count;
    unclaimed_.Wake(count - 1);
    RunTasks();
    for (int32_t left = 0; (left = unfinished_.value) != 0;) unfinished_.Wait(left);
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // A thread reads the job only while it holds a claim, and the job cannot end before that claim.
  void RunTasks() {
    for (int32_t left = 0; (left = unclaimed_.value) > 0;) {
      if (!unclaimed_.value.compare_exchange_weak(left, left - 1)) continue;
      task_(closure_, left - 1);
      if (--unfinished_.value == 0) unfinished_.Wake(1);
    }
  }

  static void* Serve(void* self) {
    pthread_setname_np(pthread_self(), "skatter");
    for (auto& pool = *static_cast<Pool*>(self);; pool.unclaimed_.Wait(0)) pool.RunTasks();
  }

  void StartThreads(int32_t wanted);

  // A cache line takes up to 300 ns between cores, so the job comes in the one that threads watch.
  alignas(64) Counter unclaimed_;
  skatter_task task_ = nullptr;
  void* closure_ = nullptr;
  alignas(64) Counter unfinished_;
  alignas(64) std::atomic<bool> busy_ = false;
  int32_t threads_ = 0;
};

constinit Pool the_pool;

void Pool::StartThreads(int32_t wanted) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { new (&the_pool) Pool; }); });

  // The threads inherit this mask, which keeps the host program's signal handlers off them.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t thread; threads_ < wanted; ++threads_) {
    if (pthread_create(&thread, nullptr, Serve, this) != 0) break;
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void PoolParallelFor(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  if (the_pool.TryRun(count, task, closure)) return;
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

}  // namespace skatter::internal::cpu
