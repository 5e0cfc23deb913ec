// A stable radix sort of a few thousand keys by one block, least significant digit first.
//
// Keys and entries would not fit in shared memory, so they stay where they are. Each thread follows
// the positions of its own entries in registers, and only digits and ranks pass through the block.
#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_BLOCK_SORT_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_BLOCK_SORT_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// It lives in shared memory.
class BlockSort {
 public:
  static constexpr int kMaxThreads = 1024;

  struct Shape {
    // Each warp ranks 2^chunk_shift adjacent positions. `other_items` is further work for the
    // block, which more threads would finish sooner.
    static Shape For(int64_t count, int bits, int64_t other_items) {
      int chunk_shift = 7;
      while (count > int64_t{kMaxWarps} << chunk_shift) ++chunk_shift;
      const int64_t warps = BlocksFor(std::max(count, other_items), 4 * kWarp);
      const int64_t passes = BlocksFor(bits, Tuning::Group::kDigitBits);
      return {static_cast<int>(count), bits, static_cast<int>(BlocksFor(bits, passes)), chunk_shift,
              static_cast<int>(std::clamp<int64_t>(warps, 1, kMaxWarps)) * kWarp};
    }

    int count;
    int bits;  // At least 1.
    int digit_bits;
    int chunk_shift;
    int threads;
  };

  // All threads call it. Thread t has written the keys t, t + threads, and so on.
  SKATTER_DEVICE void Sort(Thread thread, const Shape& shape, Numbers keys) {
    const int held = (shape.count - thread.index + shape.threads - 1) / shape.threads;
    const auto for_each_entry = [&](auto f) {
      Unroll<kPerThread>([&](int i) {
        if (i < held) f(i, thread.index + i * shape.threads);
      });
    };
    Positions positions = {};
    for_each_entry([&](int i, int entry) { positions.Set(i, entry); });
#pragma unroll 1
    for (int shift = 0; shift < shape.bits;
         shift = std::min(shift + shape.digit_bits, (shift | 31) + 1)) {
      const uint32_t mask = (1U << shape.digit_bits) - 1;
      // A digit lies within one of a key's halves, since 64 bits for each would not fit in
      // registers.
      const int half = shift / 32;
      const uint32_t* own =
          static_cast<const uint32_t*>(keys.data) + (thread.index << keys.wide) + half;
      const int step = shape.threads << keys.wide;
      for_each_entry([&](int i, int /*entry*/) {
        cells_[positions[i]] = static_cast<uint16_t>(*own >> shift % 32 & mask);
        own += step;
      });
      __syncthreads();
      RankWithinChunk(thread, shape);
      __syncthreads();
      AddUpCounts(thread, shape);
      __syncthreads();
      for_each_entry([&](int i, int /*entry*/) {
        const uint32_t digit = cells_[positions[i]] % kDigits;
        const uint32_t rank = cells_[positions[i]] / kDigits;
        positions.Set(i, starts_[digit] + counts_[positions[i] >> shape.chunk_shift][digit] + rank);
      });
      __syncthreads();
    }
    for_each_entry([&](int i, int entry) { cells_[positions[i]] = static_cast<uint16_t>(entry); });
    __syncthreads();
  }

  // After Sort().
  SKATTER_DEVICE int32_t EntryAt(int64_t position) const { return cells_[position]; }

 private:
  static constexpr int kMaxWarps = kMaxThreads / kWarp;
  static constexpr int kPerThread = Tuning::Group::kBlockEntries / kMaxThreads;
  static constexpr int kDigits = 1 << Tuning::Group::kDigitBits;
  static_assert(kPerThread * kWarp * kDigits <= 1 << 16, "a cell holds a rank and a digit");

  // Two share a register, since each of 1024 threads has only 64.
  struct Positions {
    SKATTER_DEVICE uint32_t operator[](int i) const {
      return pairs[i / 2] >> i % 2 * 16 & UINT16_MAX;
    }
    SKATTER_DEVICE void Set(int i, uint32_t position) {
      pairs[i / 2] = __byte_perm(pairs[i / 2], position, i % 2 == 0 ? 0x3254 : 0x5410);
    }

    uint32_t pairs[kPerThread / 2];
  };

  // Gives each digit its rank, the number of equal ones before it in its chunk, and counts them.
  SKATTER_DEVICE void RankWithinChunk(Thread thread, const Shape& shape) {
    const int begin = thread.warp() << shape.chunk_shift;
    if (begin >= shape.count) return;
    const int end = std::min(begin + (1 << shape.chunk_shift), shape.count);
    auto& counts = counts_[thread.warp()];
    for (int digit = thread.lane(); digit < kDigits; digit += kWarp) counts[digit] = 0;
#pragma unroll 1
    for (int first = begin; first < end; first += kWarp) {
      const int position = first + thread.lane();
      const uint32_t digit = position < end ? cells_[position] : 0;
      uint32_t equals = __ballot_sync(~0U, position < end);
#pragma unroll 1
      for (int bit = 0; bit < shape.digit_bits; ++bit) {
        const bool is_set = (digit >> bit & 1) != 0;
        const uint32_t set = __ballot_sync(~0U, is_set);
        equals &= is_set ? set : ~set;
      }
      __syncwarp();
      const int rank = counts[digit] + __popc(equals & ((1U << thread.lane()) - 1));
      __syncwarp();
      if (position < end) cells_[position] = static_cast<uint16_t>(rank * kDigits + digit);
      const bool is_last_equal = position < end && equals >> thread.lane() == 1;
      if (is_last_equal) counts[digit] = static_cast<uint16_t>(rank + 1);
    }
  }

  // Turns each count into that of the chunks before, and finds where each digit starts.
  SKATTER_DEVICE void AddUpCounts(Thread thread, const Shape& shape) {
    const int chunks = (shape.count + (1 << shape.chunk_shift) - 1) >> shape.chunk_shift;
#pragma unroll 1
    for (int digit = thread.index; digit < kDigits; digit += shape.threads) {
      int sum = 0;
#pragma unroll 4
      for (int chunk = 0; chunk < chunks; ++chunk) {
        const int count = counts_[chunk][digit];
        counts_[chunk][digit] = static_cast<uint16_t>(sum);
        sum += count;
      }
      starts_[digit] = sum;
    }
    __syncthreads();
    if (thread.warp() != 0) return;
    constexpr int kPerLane = kDigits / kWarp;
    int* own = &starts_[thread.lane() * kPerLane];
    int total = 0;
    Unroll<kPerLane>([&](int i) { total += own[i]; });
    int start = SubWarp(thread, kWarp).InclusiveSum(total) - total;
    Unroll<kPerLane>([&](int i) { start += std::exchange(own[i], start); });
  }

  uint16_t cells_[Tuning::Group::kBlockEntries];  // By position: a digit and its rank, or an entry.
  uint16_t counts_[kMaxWarps][kDigits];
  int starts_[kDigits];
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_BLOCK_SORT_H_
