#include "runtime/cpu/parallel/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <initializer_list>
#include <new>

#include "runtime/cpu/parallel/thread_count.h"
#include "runtime/cpu/platform/process_cpus.h"
#include "runtime/cpu/platform/processor.h"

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
      Pause();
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
    if (threads_ < std::min(count - 1, most_threads_)) StartThreads(count - 1);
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

  // Ends the threads, and leaves the pool busy for good, so that later calls run on their own
  // threads. A pool that is serving a call is left alone: the process is then exiting.
  void Close() {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    // A child in which no fork handler has run, as after _Fork or clone, has none of the threads.
    if (owner_ != getpid()) return;
    unclaimed_.value = kClosed;
    unclaimed_.Wake(threads_);
    for (int32_t i = 0; i < threads_; ++i) pthread_join(handles_[i], nullptr);
  }

 private:
  static constexpr int32_t kClosed = -1;

  // A thread reads the job only while it holds a claim, and the job cannot end before that claim.
  void RunTasks() {
    for (int32_t left = 0; (left = unclaimed_.value) > 0;) {
      if (!unclaimed_.value.compare_exchange_weak(left, left - 1)) continue;
      task_(closure_, left - 1);
      if (--unfinished_.value == 0) unfinished_.Wake(1);
    }
  }

  static void* Serve(void* self) {
    auto& pool = *static_cast<Pool*>(self);
    for (; pool.unclaimed_.value != kClosed; pool.unclaimed_.Wait(0)) pool.RunTasks();
    return nullptr;
  }

  void StartThreads(int32_t wanted);

  // A cache line takes up to 300 ns between cores, so the job comes in the one that threads watch.
  alignas(64) Counter unclaimed_;
  skatter_task task_ = nullptr;
  void* closure_ = nullptr;
  alignas(64) Counter unfinished_;
  alignas(64) std::atomic<bool> busy_ = false;
  int32_t threads_ = 0;
  int32_t most_threads_ = kMaxThreads;
  pid_t owner_ = 0;
  pthread_t handles_[kMaxThreads] = {};
};

constinit Pool the_pool;

// When a shared library that holds skatter is unloaded, no thread may be left in its code. glibc
// removes the fork handler by itself. With this priority the library's own destructors come first.
[[gnu::destructor(101)]] void ClosePool() { the_pool.Close(); }

[[gnu::cold]] void Pool::StartThreads(int32_t wanted) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { new (&the_pool) Pool; }); });
  owner_ = getpid();

  // The threads inherit this mask, which keeps the host program's signal handlers off them. But a
  // fault whose signal is blocked ends the process without the host's crash handler.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
    sigdelset(&blocked, fault);
  const cpu_set_t cpus = ProcessCpus();
  // More threads than CPUs would only take turns, and spin meanwhile. These run all the tasks.
  if (CPU_COUNT(&cpus) > 0) most_threads_ = CPU_COUNT(&cpus) - 1;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  for (; threads_ < std::min(wanted, most_threads_); ++threads_) {
    if (pthread_create(&handles_[threads_], nullptr, Serve, this) != 0) break;
    pthread_setname_np(handles_[threads_], "skatter");
    // A thread inherits its creator's CPUs too, and its creator may be pinned to one.
    pthread_setaffinity_np(handles_[threads_], sizeof(cpus), &cpus);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void PoolParallelFor(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  if (the_pool.TryRun(count, task, closure)) return;
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

}  // namespace skatter::internal::cpu
