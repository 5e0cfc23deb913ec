// Chooses how to factorize keys: to find the distinct ones, and the inverse.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_CHOICE_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_CHOICE_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct UniqueFacts {
  int64_t keys;
  uint64_t span;  // From the least key to the greatest.
  bool sorted;
  bool may_sort;     // False if the keys outnumber the bit patterns of their items.
  int64_t distinct;  // An estimate, which is needed only where MayHash() holds.
};

constexpr int64_t MostDirectSlots(int64_t keys, const Tuning& tuning = kTuning) {
  return std::min<int64_t>(tuning.unique.direct_slots_per_key * keys + 256, INT32_MAX);
}

constexpr int64_t MostHashSlots(int64_t keys, const Tuning& tuning = kTuning) {
  return keys * tuning.unique.hash_slots_per_four_keys / 4;
}

// With this many, the hash table stays at most two fifths full.
constexpr int64_t HashSlotsFor(int64_t distinct) { return distinct * 5 / 2; }

// Sorted keys need only their runs found, which beats a direct table that leaves L2.
constexpr bool PrefersDirect(const UniqueFacts& facts, const Tuning& tuning = kTuning) {
  const int64_t most = MostDirectSlots(facts.keys, tuning);
  const bool finds_runs = facts.sorted && facts.may_sort;
  return facts.span <
         static_cast<uint64_t>(finds_runs ? std::min(most, tuning.unique.cached_slots) : most);
}

// Whether the estimate of the distinct keys, which reads them all, could change the choice.
constexpr bool MayHash(const UniqueFacts& facts, const Tuning& tuning = kTuning) {
  return !PrefersDirect(facts, tuning) && !facts.sorted &&
         facts.keys >= tuning.unique.fewest_to_hash;
}

constexpr Choice ChooseUnique(const UniqueFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const int64_t slots = HashSlotsFor(facts.distinct);
  const bool hashes = MayHash(facts, tuning) && slots <= MostHashSlots(facts.keys, tuning);
  const bool can_hash = facts.may_sort && MostHashSlots(facts.keys, tuning) >= 4;
  return {PrefersDirect(facts, tuning)                     ? kUniqueDirect
          : !hashes                                        ? kUniqueSort
          : slots > tuning.unique.most_unpartitioned_slots ? kUniquePartitionedHash
                                                           : kUniqueHash,
          MethodSet()
              .Add(kUniqueDirect,
                   facts.span < static_cast<uint64_t>(MostDirectSlots(facts.keys, tuning)))
              .Add(kUniqueHash, can_hash)
              .Add(kUniquePartitionedHash, can_hash)
              .Add(kUniqueSort, facts.may_sort)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_CHOICE_H_
