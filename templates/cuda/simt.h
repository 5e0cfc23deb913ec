// Launches, and what threads do together.
//
// A kernel is a struct: its fields are the parameters, and its call operator is the body. Kernels
// use little of CUDA beyond this file, which lets the tests run the same source on an emulator.
#ifndef SKATTER_TEMPLATES_CUDA_SIMT_H_
#define SKATTER_TEMPLATES_CUDA_SIMT_H_

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/tuning.h"

#define SKATTER_DEVICE __device__ __forceinline__

extern __shared__ __align__(16) std::byte skatter_shared_memory[];

namespace skatter::internal::cuda {
namespace {

constexpr int64_t BlocksFor(int64_t items, int64_t per_block) {
  return (items + per_block - 1) / per_block;
}

// Calls f(0) to f(kCount - 1), each with a constant, so that its arrays stay in registers.
template <int kCount, typename F>
SKATTER_DEVICE void Unroll(F f) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) f(i);
}

struct Thread {
  SKATTER_DEVICE int lane() const { return index & (kWarp - 1); }
  SKATTER_DEVICE int warp() const { return index / kWarp; }

  int64_t block;
  int index;  // Within the block.
};

template <typename Kernel>
concept UsesSharedMemory = requires { typename Kernel::Shared; };

// The blocks whose registers must fit in a multiprocessor. With 0, ptxas chooses, and may spill a
// few registers to fit one more.
template <typename Kernel>
constexpr int MinBlocks() {
  if constexpr (requires { Kernel::kMinBlocks; }) return Kernel::kMinBlocks;
  return 0;
}

// As a grid constant, the kernel's arrays can be indexed where they lie, with no copy per thread.
template <typename Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, MinBlocks<Kernel>())
    Entry(const __grid_constant__ Kernel kernel, int64_t first_block, const uint32_t* failed) {
  if (failed != nullptr && *failed != 0) return;
  const Thread thread = {first_block + blockIdx.x, static_cast<int>(threadIdx.x)};
  if constexpr (UsesSharedMemory<Kernel>) {
    kernel(thread, *reinterpret_cast<typename Kernel::Shared*>(skatter_shared_memory));
  } else {
    kernel(thread);
  }
}

// Runs kernel(thread) on `blocks` blocks of at most Kernel::kThreads. If it has a type Shared, that
// is kernel(thread, the block's uninitialised Shared). A block must never wait for one that may not
// have started.
template <typename Kernel>
void Launch(Queue& queue, int64_t blocks, const Kernel& kernel, int threads = Kernel::kThreads) {
  cudaLaunchConfig_t config = {};
  config.blockDim.x = threads;
  config.blockDim.y = config.blockDim.z = config.gridDim.y = config.gridDim.z = 1;
  config.stream = static_cast<cudaStream_t>(queue.stream);
  if constexpr (UsesSharedMemory<Kernel>) {
    static_assert(sizeof(typename Kernel::Shared) <= 48 << 10, "more needs an opt-in");
    config.dynamicSmemBytes = sizeof(typename Kernel::Shared);
  }
  constexpr int64_t kLargestGrid = INT32_MAX;
  for (int64_t first = 0; first < blocks && queue.error == 0; first += kLargestGrid) {
    config.gridDim.x = static_cast<unsigned>(std::min(blocks - first, kLargestGrid));
    queue.Note(cudaLaunchKernelEx(&config, Entry<Kernel>, kernel, first, queue.failed));
  }
}

// Calls use(item) for each of a thread's items. If `source` has a Fetch(item), that is
// use(item, what it gave), and all are fetched before any is used, so that their loads overlap.
template <int kPerThread, typename Source, typename Use>
SKATTER_DEVICE void ForOwnItems(Thread thread, int threads, int64_t count, const Source& source,
                                const Use& use) {
  const int64_t first = thread.block * threads * kPerThread + thread.index;
  const auto item = [&](int i) { return first + int64_t{i} * threads; };
  if constexpr (requires { source.Fetch(first); }) {
    decltype(source.Fetch(first)) fetched[kPerThread] = {};
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      if (item(i) < count) fetched[i] = source.Fetch(item(i));
    }
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      if (item(i) < count) use(item(i), fetched[i]);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      if (item(i) < count) use(item(i));
    }
  }
}

// The same for a grid of `blocks` that is too small for the items, and so takes turns at them.
template <int kPerThread, typename Source, typename Use>
SKATTER_DEVICE void ForOwnItemsInTurns(Thread thread, int threads, int blocks, int64_t count,
                                       const Source& source, const Use& use) {
#pragma unroll 1
  for (; thread.block * threads * kPerThread < count; thread.block += blocks) {
    ForOwnItems<kPerThread>(thread, threads, count, source, use);
  }
}

// Counts a thread's arrival, and returns whether it is the last of `expected`. That one may then
// read what each of the others wrote before it arrived.
SKATTER_DEVICE bool ArrivesLast(uint32_t* arrivals, uint32_t expected) {
  __threadfence();
  const bool is_last = atomicAdd(arrivals, 1U) + 1 == expected;
  if (is_last) __threadfence();
  return is_last;
}

template <typename Body, int kPerThread>
struct EachItem {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kMinBlocks = MinBlocks<Body>();

  SKATTER_DEVICE void operator()(Thread thread) const {
    ForOwnItems<kPerThread>(thread, kThreads, count, body, body);
  }

  int64_t count;
  Body body;
};

// Runs body(item) for each item in [0, count), as ForOwnItems() does. Lanes have adjacent items.
template <int kPerThread = 1, typename Body>
void ForEach(Queue& queue, int64_t count, const Body& body) {
  Launch(queue, BlocksFor(count, Tuning::kThreads * kPerThread),
         EachItem<Body, kPerThread>{count, body});
}

// An aligned group of a warp's lanes, whose size is a power of two. All of them must make each
// call, while the rest of the warp may be elsewhere.
class SubWarp {
 public:
  SKATTER_DEVICE SubWarp(Thread thread, int size)
      : size_(size),
        lane_(thread.index & (size - 1)),
        mask_(~0U >> (kWarp - size) << (thread.lane() - lane_)) {}

  SKATTER_DEVICE int size() const { return size_; }
  SKATTER_DEVICE int lane() const { return lane_; }

  // Orders the group's accesses to memory.
  SKATTER_DEVICE void Sync() const { __syncwarp(mask_); }

  SKATTER_DEVICE bool Any(bool holds) const { return __any_sync(mask_, holds) != 0; }

  template <typename T>
  SKATTER_DEVICE T Shuffle(const T& value, int from_lane) const {
    return ByWords(value,
                   [&](uint32_t word) { return __shfl_sync(mask_, word, from_lane, size_); });
  }

  template <typename T>
  SKATTER_DEVICE T ShuffleXor(const T& value, int lane_bits) const {
    return ByWords(value,
                   [&](uint32_t word) { return __shfl_xor_sync(mask_, word, lane_bits, size_); });
  }

  // Combines the values of lanes that are a multiple of `step` apart, which is a power of two. With
  // a commutative `combine`, they all get the same bits.
  template <typename T, typename Combine>
  SKATTER_DEVICE T Reduce(T value, Combine combine, int step = 1) const {
    for (; step < size_; step *= 2) value = combine(value, ShuffleXor(value, step));
    return value;
  }

  // The sum of the values up to and including the lane's own.
  SKATTER_DEVICE int InclusiveSum(int value) const {
#pragma unroll
    for (int step = 1; step < size_; step *= 2) {
      const int below = __shfl_up_sync(mask_, value, step, size_);
      if (lane_ >= step) value += below;
    }
    return value;
  }

 private:
  template <typename T, typename F>
  static SKATTER_DEVICE T ByWords(T value, F f) {
    uint32_t words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (uint32_t& word : words) word = f(word);
    memcpy(&value, words, sizeof(T));
    return value;
  }

  int size_;
  int lane_;
  uint32_t mask_;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SIMT_H_
