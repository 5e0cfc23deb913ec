// Sorts unsigned keys, and finds the runs of equal ones. As with a step, what these take from a dry
// arena never shrinks as `count` grows, and nothing is read or written. They give it all back.
#ifndef SKATTER_RUNTIME_CPU_SORT_RADIX_SORT_H_
#define SKATTER_RUNTIME_CPU_SORT_RADIX_SORT_H_

#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/cpu/parallel/compaction.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal::cpu {

// Sorts fewer than 2^31 keys stably, so that sorted[i] is keys[positions[i]]. Key is uint32_t or
// uint64_t. Bits that do not tell keys apart cost nothing, and keys in order are only copied. The
// keys are read several times, so they must not be in memory that the library's caller could
// change.
//
// Equal keys stay as they are in `order`, a permutation, or in input order if that is null. So keys
// of several words are sorted by a call for each, from the least significant up. `positions` may be
// `order`, and if there is no order `sorted` may be `keys`.
template <typename Key>
void RadixSort(const Threads& threads, Arena& arena, const Key* keys, const int32_t* order,
               int64_t count, Key* sorted, int32_t* positions);

// Cuts [0, count) into runs, and returns how many there are (0 if dry). differs(i), for i >= 1,
// tells whether item i starts a new one. Run r is [offsets[r], offsets[r + 1]), so `offsets` needs
// room for one more than the runs.
template <typename T, typename Differs>
int64_t FindRunsIf(const Threads& threads, Arena& arena, const T* items, int64_t count,
                   Differs differs, int32_t* offsets) {
  if (arena.dry()) return Compact(threads, arena, items, {0, count}, differs, nullptr);
  offsets[0] = 0;
  if (count == 0) return 0;
  const int64_t runs = 1 + Compact(threads, arena, items, {1, count}, differs, offsets + 1);
  offsets[runs] = static_cast<int32_t>(count);
  return runs;
}

// The runs of sorted keys that are equal but for their `low_bits`, which are fewer than a key's.
template <typename Key>
int64_t FindRuns(const Threads& threads, Arena& arena, const Key* sorted, int64_t count,
                 int32_t* offsets, int low_bits = 0) {
  const auto differs = [=](int64_t i) { return (sorted[i] ^ sorted[i - 1]) >> low_bits != 0; };
  return FindRunsIf(threads, arena, sorted, count, differs, offsets);
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_RADIX_SORT_H_
