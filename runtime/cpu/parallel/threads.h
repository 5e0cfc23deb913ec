// Splits work between the threads of a call, whoever provides them.
#ifndef SKATTER_RUNTIME_CPU_PARALLEL_THREADS_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_THREADS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/core/status.h"
#include "runtime/core/trace.h"
#include "runtime/cpu/tuning.h"
#include "skatter.h"

namespace skatter::internal::cpu {

inline void AtomicMin(std::atomic<int64_t>& least, int64_t value) {
  for (int64_t seen = least; value < seen && !least.compare_exchange_weak(seen, value);) {
  }
}

inline void AtomicMax(std::atomic<int64_t>& greatest, int64_t value) {
  for (int64_t seen = greatest; value > seen && !greatest.compare_exchange_weak(seen, value);) {
  }
}

constexpr int64_t ChunksFor(int workers) {
  return workers == 1 ? 1 : workers * kTuning.parallel.chunks_per_worker;
}

// Numbers the chunks of a job, for workers to take as they come free.
//
// Each worker starts on its own share, and only then steals from other workers' shares. So it meets
// the same data in each pass of a call, and in each call of a loop, and finds that in its own
// caches.
class ChunkQueue {
 public:
  // With one share, all workers take the chunks in order.
  ChunkQueue(int workers, int64_t chunks, int shares = kMaxShares)
      : workers_(workers), count_(std::min({workers, shares, kMaxShares})) {
    for (int i = 0; i < count_; ++i) {
      const Range share = Part(chunks, count_, i);
      shares_[i].next = share.begin;
      shares_[i].end = share.end;
    }
  }

  template <typename F>
  void Drain(int worker, F f) {
    if (workers_ == 1) {
      while (shares_[0].next < shares_[0].end) f(shares_[0].next++);
      return;
    }
    int i = worker * count_ / workers_;
    for (int left = count_; left > 0; --left, i = i + 1 < count_ ? i + 1 : 0) {
      const std::atomic_ref<int64_t> next(shares_[i].next);
      const int64_t end = shares_[i].end;
      for (int64_t chunk = 0; next.load(std::memory_order_relaxed) < end &&
                              (chunk = next.fetch_add(1, std::memory_order_relaxed)) < end;) {
        f(chunk);
      }
    }
  }

 private:
  // Each takes a cache line of the caller's stack.
  static constexpr int kMaxShares = 32;

  struct alignas(kLineBytes) Share {
    int64_t next;
    int64_t end;
  };

  int workers_;
  int count_;
  Share shares_[kMaxShares];
};

// The same for ranges that cover [0, count), none of them empty.
class RangeQueue {
 public:
  RangeQueue(int workers, int64_t count)
      : count_(count), chunks_(std::min(count, ChunksFor(workers))), queue_(workers, chunks_) {}

  template <typename F>
  void Drain(int worker, F f) {
    queue_.Drain(worker, [&](int64_t chunk) { f(Part(count_, chunks_, chunk)); });
  }

 private:
  int64_t count_;
  int64_t chunks_;
  ChunkQueue queue_;
};

class Threads {
 public:
  Threads() = default;
  // A null hook means the built-in pool.
  Threads(int count, skatter_parallel_for hook, void* pool);

  void ReportTo(Trace* trace) { trace_ = trace; }

  // How many workers a job that moves this many bytes can keep busy.
  int WorkersFor(int64_t bytes) const {
    return static_cast<int>(
        std::clamp<int64_t>(bytes / kTuning.parallel.bytes_per_worker, 1, count_));
  }

  // What to count for bytes that are only copied, in runs of this length. Within the caches, long
  // runs move several times as fast as other work does.
  static constexpr int64_t CostOfCopy(int64_t bytes, int64_t run) {
    return run >= 4 * kLineBytes ? bytes / 4 : bytes;
  }

  // Calls f(worker) for each worker, in IEEE's default floating-point mode. Elsewhere the caller's
  // mode holds, which may trap, so the runtime reckons in integers.
  template <typename F>
  void Run(int workers, F f) const {
    Run(workers, [](void* closure, int32_t worker) { (*static_cast<F*>(closure))(worker); }, &f);
  }

  // Calls f(chunk) for each chunk.
  template <typename F>
  void ForChunks(int workers, int64_t chunks, F f) const {
    ChunkQueue queue(workers, chunks);
    Run(workers, [&](int worker) { queue.Drain(worker, f); });
  }

  // Calls f(begin, end) on ranges that cover [0, count), where each item moves `item_bytes`.
  template <typename F>
  void ForRanges(int64_t count, int64_t item_bytes, F f) const {
    if (count == 0) return;
    const int workers = WorkersFor(SaturatingMul(count, item_bytes));
    if (workers == 1) return f(int64_t{0}, count);
    const auto call = [](void* closure, Range range) {
      (*static_cast<F*>(closure))(range.begin, range.end);
    };
    ShareRanges(workers, count, call, &f);
  }

 private:
  // It is out of line, so that all jobs share its code, and one for a single worker has no queue on
  // its stack.
  void ShareRanges(int workers, int64_t count, void (*f)(void* closure, Range),
                   void* closure) const;
  void Run(int workers, skatter_task task, void* closure) const;

  int count_ = 1;
  skatter_parallel_for hook_ = nullptr;
  void* pool_ = nullptr;
  Trace* trace_ = nullptr;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_THREADS_H_
