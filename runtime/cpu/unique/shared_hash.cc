#include "runtime/cpu/unique/shared_hash.h"

#include <algorithm>
#include <atomic>

#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {
namespace {

// An open table that all threads insert into at once. An empty slot holds 0, so the key 0 has the
// last two slots to itself, where it always finds what it is looking for.
class SharedTable {
 public:
  explicit SharedTable(std::span<int64_t> table)
      : table_(table.data()), open_(std::ssize(table) - 2) {}

  // Sets the slot of each key, unless that takes more extra probes than are left of `probes_left`.
  bool Insert(Keys::Block keys, int32_t* slots, int64_t& probes_left) const {
    // Far enough ahead to cover a trip to memory.
    constexpr size_t kAhead = 32;
    const SharedTable self = *this;
    const size_t lead = std::min(kAhead, keys.size());
    for (size_t i = 0; i < lead; ++i) slots[i] = self.PrefetchHome(keys[i]);
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i + kAhead < keys.size()) slots[i + kAhead] = self.PrefetchHome(keys[i + kAhead]);
      const int64_t key = keys[i];
      // Most keys that are not at home are next door, and looking there first takes no branch.
      int64_t slot = slots[i];
      slot += self.At(slot + 1).load(std::memory_order_relaxed) == key ? 1 : 0;
      while (!self.Claim(slot, key)) {
        if (--probes_left < 0) return false;
        // A key that changed since its home was found may start at the slots of the key 0.
        if (++slot >= self.open_) slot = 0;
      }
      slots[i] = static_cast<int32_t>(slot);
    }
    return true;
  }

 private:
  std::atomic_ref<int64_t> At(int64_t slot) const { return std::atomic_ref(table_[slot]); }

  int32_t PrefetchHome(int64_t key) const {
    const auto home = static_cast<int32_t>(key == 0 ? open_ : (Hash(key) >> 32) * open_ >> 32);
    __builtin_prefetch(table_ + home);
    return home;
  }

  // Whether the slot is the key's, or was free to become so.
  bool Claim(int64_t slot, int64_t key) const {
    const std::atomic_ref<int64_t> held = At(slot);
    int64_t seen = held.load(std::memory_order_relaxed);
    if (seen == key) [[likely]] {
      return true;
    }
    return seen == 0 &&
           (held.compare_exchange_strong(seen, key, std::memory_order_relaxed) || seen == key);
  }

  int64_t* table_;
  int64_t open_;
};

}  // namespace

// Hashes fall into bins, and each bin keeps its least. Among k uniform fractions, the least is
// 1 / (k + 1) on average, however often each is repeated.
int64_t EstimateDistinct(const Threads& threads, Arena& arena, const Keys& keys) {
  constexpr int kBinBits = 8;
  constexpr int64_t kBins = 1 << kBinBits;
  const Arena::Scope scope(arena);
  const int64_t count = keys.size();
  const int parts = threads.WorkersFor(count * 8);
  auto* minima = arena.Take<uint32_t>(parts * kBins);
  if (arena.dry()) return 0;

  threads.ForChunks(parts, parts, [&](int64_t part) {
    uint32_t* least = minima + part * kBins;
    std::fill_n(least, kBins, UINT32_MAX);
    keys.ForEach(Part(count, parts, part), [least](int64_t /*position*/, int64_t key) {
      const uint64_t bin = Hash(key) >> (64 - kBinBits);
      const auto fraction = static_cast<uint32_t>(Hash(key) >> (32 - kBinBits));
      if (fraction < least[bin]) least[bin] = fraction;
    });
  });
  int64_t sum = 1;
  for (int64_t bin = 0; bin < kBins; ++bin) {
    uint32_t least = UINT32_MAX;
    for (int part = 0; part < parts; ++part) least = std::min(least, minima[part * kBins + bin]);
    sum += least;
  }
  return (kBins * kBins << 32) / sum;
}

bool HashToSlots(const Threads& threads, const Keys& keys, std::span<int64_t> table,
                 int32_t* slots) {
  // Keys that were not chosen to collide need fewer than one each.
  constexpr int64_t kExtraProbesPerKey = 8;
  threads.ForRanges(std::ssize(table), sizeof(int64_t), [&](int64_t begin, int64_t end) {
    std::fill(table.data() + begin, table.data() + end, 0);
  });
  const SharedTable shared(table);
  std::atomic<bool> failed = false;
  threads.ForRanges(keys.size(), 16, [&](int64_t begin, int64_t end) {
    int64_t probes_left = kExtraProbesPerKey * (end - begin);
    keys.ForBlocks({begin, end}, [&](int64_t first, Keys::Block block) {
      if (!failed && !shared.Insert(block, slots + first, probes_left)) failed = true;
    });
  });
  return !failed;
}

}  // namespace skatter::internal::cpu
