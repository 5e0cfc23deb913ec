// Splits work between the threads of a call, whoever provides them.
#ifndef SKATTER_RUNTIME_CPU_THREADS_H_
#define SKATTER_RUNTIME_CPU_THREADS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/sizes.h"
#include "runtime/status.h"
#include "skatter.h"

namespace skatter::internal::cpu {

Status CheckThreadCount(int64_t count);
Status DefaultThreadCount(int64_t* count);
Status SetDefaultThreadCount(int64_t count);

// Numbers the chunks of a job, for workers to take as they come free.
class alignas(64) ChunkQueue {
 public:
  explicit ChunkQueue(int64_t chunks) : chunks_(chunks) {}

  template <typename F>
  void Drain(F f) {
    for (int64_t chunk = 0; (chunk = next_.fetch_add(1, std::memory_order_relaxed)) < chunks_;) {
      f(chunk);
    }
  }

 private:
  std::atomic<int64_t> next_ = 0;
  int64_t chunks_;
};

class Threads {
 public:
  // Enough that a worker which starts late, or draws a slow chunk, holds up the rest only briefly.
  static constexpr int kChunksPerWorker = 8;

  Threads() = default;
  // A null hook means the built-in pool.
  Threads(int count, skatter_parallel_for hook, void* pool);

  // How many workers a job that moves this many bytes can keep busy.
  int WorkersFor(int64_t bytes) const {
    // A few microseconds of work, which is what it costs to hand some to another thread.
    constexpr int64_t kBytesPerWorker = 64 << 10;
    return static_cast<int>(std::clamp<int64_t>(bytes / kBytesPerWorker, 1, count_));
  }

  // Calls f(worker) for each worker, in IEEE's default floating-point mode.
  template <typename F>
  void Run(int workers, F f) const {
    Run(workers, [](void* closure, int32_t worker) { (*static_cast<F*>(closure))(worker); }, &f);
  }

  // Calls f(chunk) for each chunk.
  template <typename F>
  void ForChunks(int workers, int64_t chunks, F f) const {
    ChunkQueue queue(chunks);
    Run(workers, [&](int /*worker*/) { queue.Drain(f); });
  }

  // Calls f(begin, end) on ranges that cover [0, count), where each item moves `item_bytes`.
  template <typename F>
  void ForRanges(int64_t count, int64_t item_bytes, F f) const {
    if (count == 0) return;
    const int workers = WorkersFor(SaturatingMul(count, item_bytes));
    if (workers == 1) return f(int64_t{0}, count);
    const int64_t chunks = std::min<int64_t>(count, workers * kChunksPerWorker);
    ForChunks(workers, chunks, [&](int64_t chunk) {
      f(PartStart(count, chunks, chunk), PartStart(count, chunks, chunk + 1));
    });
  }

 private:
  void Run(int workers, skatter_task task, void* closure) const;

  int count_ = 1;
  skatter_parallel_for hook_ = nullptr;
  void* pool_ = nullptr;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_THREADS_H_
