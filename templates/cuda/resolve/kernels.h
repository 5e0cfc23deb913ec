#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/check.h"
#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

template <typename T>
SKATTER_DEVICE T IndexAt(const std::byte* data, int64_t offset) {
  return *reinterpret_cast<const T*>(data + offset);
}

// A flaw is entry * kMaxRank + coordinate. A descent counts only if every value is in range.
//
// A number comes from the very loads that were checked. The test for a descent loads the entry
// before again, so ids that change meanwhile may pass for sorted. That is safe: a binary search of
// any array gives offsets that never decrease.
template <typename T>
struct Linearization : LinearizeArgs {
  static constexpr uint64_t kDescent = uint64_t{1} << 62;

  SKATTER_DEVICE T Coordinate(int64_t entry, int c) const {
    return IndexAt<T>(index, positions.At(entry)[0] + c * coordinate_stride);
  }

  SKATTER_DEVICE T Fetch(int64_t entry) const { return coordinates > 0 ? Coordinate(entry, 0) : 0; }

  SKATTER_DEVICE uint64_t Inspect(int64_t entry, int64_t first) const {
    int64_t number = origin + bases.At(entry)[0];
    bool outside = false;
#pragma unroll 1
    for (int c = 0; c < coordinates; ++c) {
      const int64_t extent = extents[c];
      int64_t value = c == 0 ? first : Coordinate(entry, c);
      if (wrap && value < 0) value += extent;
      if (clamp && extent > 0) value = std::clamp<int64_t>(value, 0, extent - 1);
      if (value >= 0 && value < extent) {
        number += value * weights[c];
      } else if (drop) {
        outside = true;
      } else {
        return entry * kMaxRank + c;
      }
    }
    if (outside) number = dropped;
    if (numbers != nullptr) StoreNumber(numbers, wide_numbers, entry, number);
    const bool descends = promised_sorted && entry > 0 && first < Coordinate(entry - 1, 0);
    return descends ? kDescent + entry * kMaxRank : Gate::kClean;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Fault& fault) const {
    const auto entry = static_cast<int64_t>(flaw % kDescent / kMaxRank);
    const auto c = static_cast<int>(flaw % kMaxRank);
    fault.position = entry * coordinates + c;
    fault.value = Coordinate(entry, c);
    fault.detail = extents[c];
    if (flaw < kDescent) return;
    fault.code = SKATTER_INVALID_ARGUMENT;
    fault.kind = FaultKind::kNotSorted;
    fault.detail = Coordinate(entry - 1, 0);
  }
};

SKATTER_DEVICE void OpenGate(Gate* gate) { *gate = {Gate::kClean, 0}; }

template <typename T>
struct CopyValue {
  SKATTER_DEVICE T Fetch(int64_t i) const { return IndexAt<T>(from.data, i * from.stride); }
  SKATTER_DEVICE void operator()(int64_t i, T value) const {
    to[i] = value;
    if (i == 0 && gate != nullptr) OpenGate(gate);
  }

  Values from;
  T* to;
  Gate* gate;
};

// A flaw is a position.
template <typename T>
struct OffsetsInspection {
  SKATTER_DEVICE bool Outside(int64_t value) const { return value < 0 || value > entries; }

  SKATTER_DEVICE T Fetch(int64_t i) const { return offsets[i]; }

  SKATTER_DEVICE uint64_t Inspect(int64_t i, int64_t value) const {
    return Outside(value) || (i > 0 && value < Fetch(i - 1)) ? i : Gate::kClean;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Fault& fault) const {
    fault.position = static_cast<int64_t>(flaw);
    fault.value = Fetch(fault.position);
    fault.detail = entries;
    if (Outside(fault.value)) return;
    fault.code = SKATTER_INVALID_ARGUMENT;
    fault.kind = FaultKind::kOffsetsDecrease;
    fault.detail = Fetch(fault.position - 1);
  }

  const T* offsets;
  int64_t entries;
};

template <typename T>
struct FindLargest {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kPerThread = 4 * Tuning::kIndicesPerThread;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const int64_t first = thread.block * (kThreads * kPerThread) + thread.index;
    int64_t best = -1;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const int64_t item = std::min(first + i * kThreads, values.count - 1);
      best = std::max<int64_t>(best, IndexAt<T>(values.data, item * values.stride));
    }
    best = SubWarp(thread, kWarp).Reduce(best, [](int64_t a, int64_t b) { return a > b ? a : b; });
    if (thread.lane() == 0) atomicMax(reinterpret_cast<long long*>(largest), 1LL * best);
  }

  Values values;
  int64_t* largest;
};

template <typename T>
struct Write {
  static constexpr int kThreads = 1;

  SKATTER_DEVICE void operator()(Thread /*thread*/) const { *to = value; }

  T* to;
  T value;
};

struct RaiseIf {
  static constexpr int kThreads = 1;

  SKATTER_DEVICE void operator()(Thread /*thread*/) const {
    if (opens_gate) OpenGate(guard.gate);
    if (*condition != 0) Raise(guard, guard.fault);
  }

  Guard guard;
  const uint32_t* condition;
  bool opens_gate;
};

template <typename T>
void Linearize(Queue& queue, const Guard& guard, const LinearizeArgs& args) {
  Check(queue, guard, args.count, Linearization<T>{args});
}

template <typename T>
void CopyValues(Queue& queue, const Values& from, void* to, Gate* gate) {
  ForEach<Tuning::kIndicesPerThread>(queue, from.count,
                                     CopyValue<T>{from, static_cast<T*>(to), gate});
}

template <typename T>
void CheckOffsets(Queue& queue, const Guard& guard, const void* offsets, int64_t count,
                  int64_t entries) {
  Check(queue, guard, count, OffsetsInspection<T>{static_cast<const T*>(offsets), entries});
}

template <typename T>
void Largest(Queue& queue, const Values& values, int64_t* largest) {
  using Kernel = FindLargest<T>;
  Launch(queue, 1, Write<int64_t>{largest, -1});
  Launch(queue, BlocksFor(values.count, Kernel::kThreads * Kernel::kPerThread),
         Kernel{values, largest});
}

void Open(Queue& queue, Gate* gate) { Launch(queue, 1, Write<Gate>{gate, {Gate::kClean, 0}}); }

void LaunchRaiseIf(Queue& queue, const Guard& guard, const uint32_t* condition, bool opens_gate) {
  Launch(queue, 1, RaiseIf{guard, condition, opens_gate});
}

// Only the second write has to pass the gate.
void WriteFailed(Queue& queue, uint32_t* failed) {
  Queue ungated = {queue.stream, nullptr, queue.error};
  Launch(ungated, 1, Write<uint32_t>{failed, 1});
  queue.Note(ungated.error);
  Launch(queue, 1, Write<uint32_t>{failed, 0});
}

template <Op, typename T>
constexpr ResolveKernel MakeResolve() {
  return {Linearize<T>, CopyValues<T>, CheckOffsets<T>, Largest<T>,
          Open,         LaunchRaiseIf, WriteFailed};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_KERNELS_H_
