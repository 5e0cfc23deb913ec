#include "tests/emulator/test_kernels.h"

#include <cstddef>
#include <cstring>
#include <functional>

#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

constexpr int kGroup = 8;

struct BlockRotation {
  static constexpr int kThreads = kTestThreads;

  struct Shared {
    int32_t tile[kThreads];
    int32_t spare[kThreads];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    int32_t& element = data[thread.block * kThreads + thread.index];
    if (bug == Bug::kPastArray) shared.tile[thread.index + kThreads] = 0;
    if (bug == Bug::kPastShared) reinterpret_cast<int32_t*>(&shared + 1)[thread.index] = 0;
    if (bug == Bug::kUnwrittenShared) element = shared.spare[thread.index];
    // With this, a missing barrier gives a stale value rather than an unwritten one.
    shared.tile[thread.index] = 0;
    __syncthreads();
    for (int step = 0; step < 2; ++step) {
      shared.tile[thread.index] = element;
      if (bug != Bug::kNoBarrierAfterWrite) __syncthreads();
      element = shared.tile[(thread.index + 1) % kThreads];
      if (bug != Bug::kNoBarrierAfterRead) __syncthreads();
    }
  }

  int32_t* data;
  Bug bug;
};

struct GroupRotation {
  static constexpr int kThreads = kTestThreads;

  struct Shared {
    int32_t tile[kThreads / kGroup][kGroup];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    const SubWarp group(thread, kGroup);
    // A vote makes the lanes run in step, and yet orders no memory.
    const auto sync = [&](Bug omission) {
      if (bug != omission) SubWarp(thread, bug == Bug::kShortMask ? kGroup / 2 : kGroup).Sync();
      group.Any(true);
    };
    auto& row = shared.tile[thread.index / kGroup];
    for (int step = 0; step < 2; ++step) {
      row[group.lane()] = data[thread.index];
      sync(Bug::kNoBarrierAfterWrite);
      data[thread.index] = row[(group.lane() + 1) % kGroup];
      sync(Bug::kNoBarrierAfterRead);
    }
  }

  int32_t* data;
  Bug bug;
};

struct ZeroCount {
  static constexpr int kThreads = kTestThreads;

  struct Shared {
    int count;
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    if (thread.index == 0) shared.count = 0;
    __syncthreads();
    if (data[thread.index] == 0) atomicAdd(&shared.count, 1);
    if (bug != Bug::kNoBarrierAfterWrite) __syncthreads();
    data[thread.index] = shared.count;
  }

  int32_t* data;
  Bug bug;
};

struct GroupSums {
  static constexpr int kThreads = kTestThreads;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const SubWarp group(thread, kGroup);
    int32_t& element = data[thread.index];
    for (int turn = 0; turn <= thread.index / kGroup; ++turn) {
      if (bug == Bug::kShortMask) __syncwarp(1);
      if (bug == Bug::kLongMask) __syncwarp();
      element = group.Reduce(element, std::plus());
    }
    if (thread.index < kThreads - kGroup) __syncthreads();
  }

  int32_t* data;
  Bug bug;
};

struct WarpExchange {
  static constexpr int kThreads = kWarp;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const int lane = thread.lane();
    to[lane] = {__shfl_sync(~0U, lane, 10, width),
                __shfl_up_sync(~0U, lane, 2, width),
                __shfl_down_sync(~0U, lane, 2, width),
                __shfl_xor_sync(~0U, lane, 8, width),
                __ballot_sync(~0U, lane % 2),
                __any_sync(~0U, lane == 5),
                __all_sync(~0U, lane < 31)};
  }

  int width;
  Exchanged* to;
};

template <typename T, int kSize>
void CopyPack(Queue& queue, const void* from, void* to) {
  ForEach(queue, 1, [=](int64_t /*item*/) {
    Pack<T, kSize>::Load(static_cast<const std::byte*>(from)).Store(static_cast<std::byte*>(to));
  });
}

}  // namespace

void Increment(Queue& queue, int64_t count, const int32_t* from, int32_t* to) {
  ForEach(queue, count, [=](int64_t i) { to[i] = from[i] + 1; });
}

void CopyWord(Queue& queue, const void* from, void* to) { CopyPack<float, 4>(queue, from, to); }

void CopyComplex(Queue& queue, const void* from, void* to) {
  CopyPack<Complex<double>, 1>(queue, from, to);
}

void CopyBytes(Queue& queue, const void* from, void* to, int64_t bytes) {
  ForEach(queue, 1, [=](int64_t /*item*/) { memcpy(to, from, bytes); });
}

void StoreAll(Queue& queue, int64_t count, const int32_t* values, int32_t* to) {
  ForEach(queue, count, [=](int64_t i) { *to = values[i]; });
}

void TakeTurns(Queue& queue, int64_t count, int32_t* counter, int32_t* items) {
  ForEach(queue, count, [=](int64_t i) { items[atomicAdd(counter, 1)] = static_cast<int32_t>(i); });
}

void SumByLast(Queue& queue, int count, int32_t* terms, uint32_t* arrivals, int32_t* sum, Bug bug) {
  ForEach(queue, count, [=](int64_t i) {
    terms[i] = 1;
    if (bug != Bug::kNoFenceAfterWrite) __threadfence();
    if (atomicAdd(arrivals, 1U) + 1 != static_cast<uint32_t>(count)) return;
    if (bug != Bug::kNoFenceBeforeRead) __threadfence();
    *sum = 0;
    for (int term = 0; term < count; ++term) *sum += terms[term];
  });
}

void CountInOrder(Queue& queue, int32_t* counter) {
  ForEach(queue, kTestThreads, [=](int64_t i) {
    while (*static_cast<volatile int32_t*>(counter) != i) __nanosleep(1);
    atomicAdd(counter, 1);
  });
}

void Divide(Queue& queue, int64_t count, const int64_t* from, Divisor divisor, int64_t* to) {
  ForEach(queue, count, [=](int64_t i) { to[i] = divisor.Divide(from[i]).quotient; });
}

void RoundToHalves(Queue& queue, int64_t count, const float* from, float* to) {
  ForEach(queue, count, [=](int64_t i) {
    to[2 * i] = Widen(Narrow<Float16>(from[i]));
    to[2 * i + 1] = Widen(Narrow<BFloat16>(from[i]));
  });
}

void RotateBlocks(Queue& queue, int64_t blocks, int32_t* data, Bug bug) {
  Launch(queue, blocks, BlockRotation{data, bug});
}

void RotateGroups(Queue& queue, int32_t* data, Bug bug) {
  Launch(queue, 1, GroupRotation{data, bug});
}

void CountZeros(Queue& queue, int32_t* data, Bug bug) { Launch(queue, 1, ZeroCount{data, bug}); }

void SumGroups(Queue& queue, int32_t* data, Bug bug) { Launch(queue, 1, GroupSums{data, bug}); }

void Exchange(Queue& queue, int width, Exchanged* to) { Launch(queue, 1, WarpExchange{width, to}); }

}  // namespace skatter::internal::cuda
