// Shows that no slot has enough updates to fill a block of the fold, without a count for each slot.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_BLOCK_BOUND_H_
#define SKATTER_RUNTIME_CPU_SCATTER_BLOCK_BOUND_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {

// Each of this many counters gets 16 to 32 entries, if those are spread evenly. Part of them still
// fill a cache line.
constexpr int64_t CountersFor(int64_t entries) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(entries / 32, 64)));
}

// Slots that hash alike are counted as one, and the greatest counts of the parts are added, which
// both err on the safe side. The table's own term counts too. `size` is a power of two.
inline bool MayFillABlock(const Threads& threads, const Indices& slots, uint32_t* counters,
                          int64_t size) {
  if (slots.size < kFoldBlock) return false;
  if (!slots.may_drop && slots.size / kFoldBlock >= slots.bound) return true;
  // With more parts, the sum of their greatest counts would come near a block by chance.
  const int parts = std::min(threads.WorkersFor(slots.size * 8), 2);
  const int64_t share = size / parts;
  const int shift = 64 - std::countr_zero<uint64_t>(share);
  std::atomic<int64_t> bound = 0;
  threads.Run(parts, [&](int part) {
    uint32_t* counts = counters + part * share;
    std::fill_n(counts, share, 0);
    const Range own = Part(slots.size, parts, part);
    slots.values.Visit([=, dropped = slots.bound](const auto* values) {
      const auto count_of = [=](int64_t slot) -> uint32_t& {
        return counts[static_cast<uint64_t>(slot) * 0x9e3779b97f4a7c15 >> shift];
      };
      for (int64_t first = own.begin; first < own.end; first += kFoldBlock) {
        // Counting a hot slot is slow, but a look at any entry's count soon finds that slot.
        if (count_of(values[first]) >= kFoldBlock) break;
        ForEachAhead(values, {first, std::min(first + kFoldBlock, own.end)}, [=](int64_t k) {
          const int64_t slot = values[k];
          count_of(slot) += slot != dropped;
        });
      }
    });
    bound += *std::max_element(counts, counts + share);
  });
  return bound >= kFoldBlock;
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_BLOCK_BOUND_H_
