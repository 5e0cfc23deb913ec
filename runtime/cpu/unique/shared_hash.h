// The hash table of the method unique.hash, with open addressing. All threads insert into it at
// once, and it is sized for the distinct keys.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_SHARED_HASH_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_SHARED_HASH_H_

#include <cstdint>
#include <span>

#include "runtime/core/arena.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/unique/keys.h"

namespace skatter::internal::cpu {

// Its high bits depend on all of the key's.
constexpr uint64_t Hash(int64_t key) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const uint64_t mixed = static_cast<uint64_t>(key) * kGoldenRatio;
  return (mixed ^ mixed >> 32) * kGoldenRatio;
}

// Within about a tenth for many distinct keys, and a few hundred for few. It reads every key, since
// no sample can tell how many rare ones there are.
int64_t EstimateDistinct(const Threads& threads, Arena& arena, const Keys& keys);

// Gives each distinct key a slot of its own, so that table[slots[i]] is key i. Which slot that is
// depends on how the threads race. Gives up, after time linear in the keys, if too many collide.
bool HashToSlots(const Threads& threads, const Keys& keys, std::span<int64_t> table,
                 int32_t* slots);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_SHARED_HASH_H_
