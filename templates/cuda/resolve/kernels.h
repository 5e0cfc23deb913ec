#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/check.h"
#include "templates/cuda/group/offsets.h"
#include "templates/cuda/resolve/block_sort.h"
#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/resolve/linearization.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// Checks a small index, sorts it and finds its offsets. It goes on after a fault, since it writes
// only to the workspace or to a plan, and the numbers are within their bound whatever it finds.
template <typename T>
struct GroupInBlock {
  static constexpr int kThreads = BlockSort::kMaxThreads;
  static constexpr int kMinBlocks = 1;

  struct Shared {
    Jury jury;
    BlockSort sort;
  };

  static void Run(Queue& queue, const Guard& guard, const LinearizeArgs& args,
                  const BlockGroupArgs& group) {
    const int64_t items = group.offsets.offsets != nullptr ? group.offsets.items() : 0;
    const auto shape = BlockSort::Shape::For(args.count, group.bits, items);
    GroupInBlock kernel = {shape, guard, {args}, group.pairs, {group.offsets}, items};
    kernel.guard.blocks = 1;
    Launch(queue, 1, kernel, shape.threads);
    if (guard.gate != nullptr) queue.failed = &guard.gate->failed;
  }

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    const uint64_t flaw = InspectOwnItems(thread, shape.threads, 1, shape.count, linearization);
    if (guard.gate != nullptr) {
      shared.jury.Note(thread, guard, linearization, flaw);
      shared.jury.GiveVerdict(thread, shape.threads, guard);
    }
    const Numbers keys = {pairs.keys, pairs.wide};
    shared.sort.Sort(thread, shape, keys);
#pragma unroll 4
    for (int position = thread.index; position < shape.count; position += shape.threads) {
      const int32_t entry = shared.sort.EntryAt(position);
      pairs.spare_values[position] = entry;
      StoreNumber(pairs.spare_keys, pairs.wide, position, keys[entry]);
    }
    __syncthreads();
    ForOwnItemsInTurns<1>(thread, shape.threads, 1, items, find, find);
  }

  BlockSort::Shape shape;
  Guard guard;
  Linearization<T> linearization;
  Pairs pairs;
  FindOffsets find;
  int64_t items;
};

template <typename T>
struct CopyValue {
  SKATTER_DEVICE T Fetch(int64_t i) const { return IndexAt<T>(from.data, i * from.stride); }
  SKATTER_DEVICE void operator()(int64_t i, T value) const {
    to[i] = value;
    if (i == 0 && gate != nullptr) *gate = {};
  }

  Values from;
  T* to;
  Gate* gate;
};

// A flaw is a position.
template <typename T>
struct OffsetsInspection {
  SKATTER_DEVICE bool Outside(int64_t value) const { return value < 0 || value > groups.entries; }

  SKATTER_DEVICE T Fetch(int64_t i) const { return static_cast<const T*>(groups.offsets.data)[i]; }

  SKATTER_DEVICE uint64_t Inspect(int64_t i, int64_t value) const {
    return Outside(value) || (i > 0 && value < Fetch(i - 1)) ? i : Finding::kClean;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Finding& finding) const {
    finding.position = static_cast<int64_t>(flaw);
    finding.value = Fetch(finding.position);
    finding.detail = groups.entries;
    if (Outside(finding.value)) return;
    finding.kind = FaultKind::kOffsetsDecrease;
    finding.detail = Fetch(finding.position - 1);
  }

  // A binary search stays in bounds whatever the offsets hold.
  SKATTER_DEVICE void Accompany(int64_t first, int step) const {
    for (int64_t i = first; i < Cuts::MultiplesIn(groups.entries); i += step) {
      owners[i] = groups.SegmentAt(i << kFoldShift);
    }
  }

  Grouping groups;
  int64_t* owners;
};

struct PlanInspection {
  SKATTER_DEVICE uint64_t Inspect(int64_t /*item*/) const {
    return *failed != 0 ? 0 : Finding::kClean;
  }
  SKATTER_DEVICE void Describe(uint64_t /*flaw*/, Finding& /*finding*/) const {}

  const uint32_t* failed;
};

template <typename T>
struct FindLargest {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kPerThread = 4 * Tuning::kIndicesPerThread;

  SKATTER_DEVICE int64_t At(int64_t i) const { return IndexAt<T>(values.data, i * values.stride); }

  SKATTER_DEVICE void operator()(Thread thread) const {
    const int64_t first = thread.block * (kThreads * kPerThread) + thread.index;
    int64_t best = -1;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const int64_t item = std::min(first + i * kThreads, values.count - 1);
      const int64_t base = of_steps ? At(std::max<int64_t>(item - 1, 0)) : 0;
      best = std::max(best, At(item) - base);
    }
    best = SubWarp(thread, kWarp).Reduce(best, [](int64_t a, int64_t b) { return a > b ? a : b; });
    if (thread.lane() == 0) atomicMax(reinterpret_cast<long long*>(largest), 1LL * best);
  }

  Values values;
  bool of_steps;
  int64_t* largest;
};

void Fill(Queue& queue, Bytes bytes, int value) {
  if (queue.error != 0) return;
  queue.Note(
      cudaMemsetAsync(bytes.data, value, bytes.size, static_cast<cudaStream_t>(queue.stream)));
}

void Clear(Queue& queue, Bytes bytes) { Fill(queue, bytes, 0); }

template <typename T>
void Linearize(Queue& queue, const Guard& guard, const LinearizeArgs& args) {
  Check(queue, guard, args.count, Linearization<T>{args});
}

template <typename T>
bool StartLinearize(Queue& queue, const Guard& guard, const LinearizeArgs& args) {
  return StartCheck(queue, guard, args.count, Linearization<T>{args});
}

template <typename T>
void CopyValues(Queue& queue, const Values& from, void* to, Gate* gate) {
  ForEach<Tuning::kIndicesPerThread>(
      queue, from.count,
      CopyValue<T>{from, static_cast<T*>(to), queue.failed == nullptr ? gate : nullptr});
  queue.failed = &gate->failed;
}

template <typename T>
void CheckOffsets(Queue& queue, const Guard& guard, const Grouping& groups, int64_t* owners) {
  Check(queue, guard, groups.segments + 1, OffsetsInspection<T>{groups, owners});
}

template <typename T>
void Largest(Queue& queue, const Values& values, bool of_steps, const uint32_t* failed,
             int64_t* largest) {
  using Kernel = FindLargest<T>;
  Fill(queue, {reinterpret_cast<std::byte*>(largest), sizeof(*largest)}, 0xFF);
  queue.failed = failed;
  Launch(queue, BlocksFor(values.count, Kernel::kThreads * Kernel::kPerThread),
         Kernel{values, of_steps, largest});
}

void CheckPlan(Queue& queue, const Guard& guard, const uint32_t* failed) {
  Check(queue, guard, 1, PlanInspection{failed});
}

template <Op, typename T>
constexpr ResolveKernel MakeResolve() {
  return {.linearize = Linearize<T>,
          .start_linearize = StartLinearize<T>,
          .group_in_block = GroupInBlock<T>::Run,
          .copy = CopyValues<T>,
          .check_offsets = CheckOffsets<T>,
          .largest = Largest<T>,
          .check_plan = CheckPlan,
          .clear = Clear};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_
