// The methods of unique. Each finds the distinct keys in an order of its own, and then ranks them.
//
// unique.direct indexes an array by the key itself, and wins where the keys' range is narrow.
// unique.hash first maps keys of a wide range to the slots of a hash table (see shared_hash.h), and
// wins where they repeat enough. Where that table would leave the cache, unique.partitioned_hash
// takes over (see partitioned_hash.h). unique.sort is a radix sort, for keys that are mostly
// distinct or already sorted. A hash method gives up on keys that collide too often, and the trace
// then shows the next method too.
#include "runtime/cpu/unique/factorize.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/compaction.h"
#include "runtime/cpu/sort/radix_sort.h"
#include "runtime/cpu/unique/choice.h"
#include "runtime/cpu/unique/partitioned_hash.h"
#include "runtime/cpu/unique/shared_hash.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

// How many accesses ahead a random one is prefetched.
constexpr int64_t kAhead = 32;

// The two sources of slots. Each yields blocks of values, and Of() gives the slot of a value.
struct KeySlots {
  // A key that has changed since the keys' range was found may be outside the table.
  int64_t Of(const int64_t& key) const {
    const uint64_t slot = UnsignedDifference(least, ReadOnce(&key));
    return ReadBounded(&slot, static_cast<int64_t>(span));
  }

  template <typename F>
  void ForBlocks(Range range, F f) const {
    keys.ForBlocks(range, f);
  }

  const Keys& keys;
  int64_t least;
  uint64_t span;
};

struct HashedSlots {
  static int64_t Of(int32_t slot) { return slot; }

  template <typename F>
  void ForBlocks(Range range, F f) const {
    for (int64_t first = range.begin; first < range.end; first += Keys::kBlock) {
      f(first, std::span(slots + first, std::min(Keys::kBlock, range.end - first)));
    }
  }

  int32_t* slots;
};

class Factorizer {
 public:
  Factorizer(const Env& env, const Keys& keys, int64_t patterns, bool by_value,
             const Factorization& outputs)
      : env_(env),
        threads_(env.threads),
        arena_(env.arena),
        keys_(keys),
        count_(keys.size()),
        patterns_(patterns),
        by_value_(by_value),
        out_(outputs) {}

  int64_t Run() {
    const IndexRange bounds = Bounds();
    const uint64_t span = UnsignedDifference(bounds.min, bounds.max);
    UniqueFacts facts = {count_, span, bounds.sorted, count_ < patterns_, count_};
    if (MayHash(facts)) facts.distinct = EstimateDistinct(threads_, arena_, keys_);
    Method method = env_.Decide(ChooseUnique(facts));
    if (method == Method::kUniqueDirect) {
      return ByTable(KeySlots{keys_, bounds.min, span}, static_cast<int64_t>(span) + 1, nullptr);
    }
    if (method == Method::kUniquePartitionedHash) {
      if (const std::optional<int64_t> uniques = ByPartitionedHash(facts.distinct)) return *uniques;
      method = env_.Note(Method::kUniqueHash);
    }
    if (method == Method::kUniqueHash) {
      // Each collision is a mispredicted branch, so a table that is cheap to clear is kept sparse.
      const int64_t roomy = std::min(16 * facts.distinct, kTuning.unique.cached_slots);
      const int64_t slots = std::max(HashSlotsFor(facts.distinct), roomy);
      if (const auto uniques = ByHash(std::min(slots, MostHashSlots(count_)))) return *uniques;
      env_.Note(Method::kUniqueSort);
    }
    return span <= UINT32_MAX ? BySort<uint32_t>(bounds) : BySort<uint64_t>(bounds);
  }

  // Takes from a dry arena what each method would at its worst.
  void Measure() {
    keys_.RangeOf(threads_, arena_);
    if (count_ >= patterns_) {
      // These keys go to a table, but the workspace must serve fewer too.
      ByTable(KeySlots{keys_, 0, 0}, patterns_, nullptr);
      const Keys fewer = keys_.First(patterns_ - 1);
      return Factorizer(env_, fewer, patterns_, by_value_, out_).Measure();
    }
    ByTable(KeySlots{keys_, 0, 0}, MostDirectSlots(count_), nullptr);
    EstimateDistinct(threads_, arena_, keys_);
    ByHash(MostHashSlots(count_));
    if (MostHashSlots(count_) > kTuning.unique.most_unpartitioned_slots ||
        ForcedMethods().Has(Method::kUniquePartitionedHash))
      ByPartitionedHash(count_);
    BySort<uint64_t>({.sorted = false});
  }

 private:
  // Keys that outnumber the values of their dtype go to a table anyway, and need no pass to find
  // their range.
  IndexRange Bounds() const {
    const DLDataType type = ToDLPack(keys_.dtype());
    if (type.bits > 16 || count_ < int64_t{1} << type.bits) return keys_.RangeOf(threads_, arena_);
    const int64_t values = int64_t{1} << type.bits;
    const int64_t least = type.code == kDLUInt || type.code == kDLBool ? 0 : -values / 2;
    return {least, least + values - 1, false};
  }

  // ---- The methods ------------------------------------------------------------------------------

  // `slot_keys` has the key of each slot, or is null if the slots are in the order of their keys.
  template <typename Slots>
  int64_t ByTable(const Slots& slots, int64_t size, const int64_t* slot_keys) {
    const Arena::Scope scope(arena_);
    auto* table = arena_.Take<int32_t>(size);  // First each slot's first position, then its unique.
    constexpr int32_t kUnused = INT32_MAX;
    ForRanges(size, 4,
              [=](int64_t begin, int64_t end) { std::fill(table + begin, table + end, kUnused); });
    FindFirstIndices(slots, table);

    int64_t uniques = std::min(size, count_);
    {
      const Arena::Scope ranking(arena_);
      auto* used = arena_.Take<int32_t>(uniques);
      const auto is_used = [=](int64_t slot) { return table[slot] != kUnused; };
      const int64_t found = Compact(threads_, arena_, table, {0, size}, is_used, used);
      if (!arena_.dry()) uniques = found;
      const int32_t* ranks = nullptr;
      if (!by_value_) {
        ranks = RankByPosition(uniques, [=](int64_t c) { return table[used[c]]; });
      } else if constexpr (std::is_same_v<Slots, HashedSlots>) {
        ranks = RankByKey(uniques, [=](int64_t c) { return slot_keys[used[c]]; });
      }
      ForEach(uniques, [=, first_index = out_.first_index](int64_t c) {
        const auto rank = static_cast<int32_t>(ranks != nullptr ? ranks[c] : c);
        first_index[rank] = std::exchange(table[used[c]], rank);
      });
    }
    InvertFromTable(slots, table, uniques);
    return uniques;
  }

  std::optional<int64_t> ByHash(int64_t size) {
    const Arena::Scope scope(arena_);
    auto* slot_keys = arena_.Take<int64_t>(size);
    auto* slots = arena_.Take<int32_t>(count_);
    if (!arena_.dry() && !HashToSlots(threads_, keys_, std::span(slot_keys, size), slots)) {
      return std::nullopt;
    }
    return ByTable(HashedSlots{slots}, size, slot_keys);
  }

  std::optional<int64_t> ByPartitionedHash(int64_t distinct) {
    const Arena::Scope scope(arena_);
    PartitionedHash buckets(threads_, arena_, keys_, distinct);
    if (!arena_.dry() && !buckets.FindUniques()) return std::nullopt;
    // Only an estimate that is far too low leads to more.
    const int64_t most = count_ / 2;
    const int64_t uniques = arena_.dry() ? most : buckets.uniques();
    if (uniques > most) return std::nullopt;
    auto* first_index = arena_.Take<int32_t>(uniques);
    auto* keys = arena_.Take<int64_t>(by_value_ ? uniques : 0);
    if (!arena_.dry()) buckets.List(first_index, by_value_ ? keys : nullptr);
    const int32_t* ranks = by_value_
                               ? RankByKey(uniques, [=](int64_t c) { return keys[c]; })
                               : RankByPosition(uniques, [=](int64_t c) { return first_index[c]; });
    ForEach(uniques, [=, to = out_.first_index](int64_t c) { to[ranks[c]] = first_index[c]; });
    if (!arena_.dry()) buckets.Invert(ranks, out_.inverse, out_.sizes);
    return uniques;
  }

  template <typename Key>
  int64_t BySort(const IndexRange& bounds) {
    const Arena::Scope scope(arena_);
    auto* sorted = arena_.Take<Key>(count_);
    if (!arena_.dry()) {
      keys_.ForEach(threads_, [sorted, least = bounds.min](int64_t i, int64_t key) {
        sorted[i] = static_cast<Key>(UnsignedDifference(least, key));
      });
    }
    int32_t* positions = nullptr;
    if (!bounds.sorted) {
      positions = arena_.Take<int32_t>(count_);
      RadixSort(threads_, arena_, sorted, nullptr, count_, sorted, positions);
    }
    auto* offsets = arena_.Take<int32_t>(count_ + 1);
    const int64_t runs = FindRuns(threads_, arena_, sorted, count_, offsets);

    const auto position = [=](int64_t i) {
      return positions != nullptr ? positions[i] : static_cast<int32_t>(i);
    };
    const auto first = [=](int64_t run) { return position(offsets[run]); };
    const int32_t* ranks =
        by_value_ || bounds.sorted ? nullptr : RankByPosition(arena_.dry() ? count_ : runs, first);
    const auto rank = [=](int64_t run) { return ranks != nullptr ? ranks[run] : run; };
    ForEach(runs, [=, out = out_](int64_t run) {
      out.first_index[rank(run)] = first(run);
      if (out.sizes) out.sizes[rank(run)] = offsets[run + 1] - offsets[run];
    });
    if (!out_.inverse) return runs;
    ForRanges(count_, 32, [=, inverse = out_.inverse](int64_t begin, int64_t end) {
      int64_t run = std::upper_bound(offsets, offsets + runs, begin) - offsets - 1;
      Key previous = sorted[begin];
      for (int64_t i = begin; i < end; ++i) {
        if (i + kAhead < end) __builtin_prefetch(&inverse[position(i + kAhead)], 1);
        run += std::exchange(previous, sorted[i]) != sorted[i] ? 1 : 0;
        inverse[position(i)] = rank(run);
      }
    });
    return runs;
  }

  // ---- Passes over a table ----------------------------------------------------------------------

  // Lowers each slot to the first position that has it. Ranges are handed out in order, so after
  // the start most slots are only read, and threads share their lines in peace.
  template <typename Slots>
  void FindFirstIndices(const Slots& slots, int32_t* table) const {
    if (arena_.dry()) return;
    const int workers = threads_.WorkersFor(count_ * 16);
    const int64_t chunks = int64_t{workers} * kTuning.parallel.chunks_per_worker;
    ChunkQueue in_order(workers, chunks, /*shares=*/1);
    const auto lower = [&](int64_t chunk) {
      slots.ForBlocks(Part(count_, chunks, chunk), [table, slots](int64_t first, auto block) {
        const int64_t length = std::ssize(block);
        for (int64_t i = 0; i < length; ++i) {
          if (i + kAhead < length) __builtin_prefetch(table + slots.Of(block[i + kAhead]));
          const std::atomic_ref<int32_t> slot(table[slots.Of(block[i])]);
          const auto position = static_cast<int32_t>(first + i);
          for (int32_t seen = slot.load(std::memory_order_relaxed);
               position < seen &&
               !slot.compare_exchange_weak(seen, position, std::memory_order_relaxed);) {
          }
        }
      });
    };
    threads_.Run(workers, [&](int worker) { in_order.Drain(worker, lower); });
  }

  // A key that has changed since the uniques were found may name a slot that has none, so this and
  // CountFromTable() bound what they find in the table.
  template <typename Slots>
  void InvertFromTable(const Slots& slots, const int32_t* table, int64_t uniques) {
    if (out_.sizes || arena_.dry()) CountFromTable(slots, table, uniques);
    if (!out_.inverse || arena_.dry()) return;
    ForRanges(count_, 16, [&](int64_t begin, int64_t end) {
      slots.ForBlocks({begin, end}, [=, inverse = out_.inverse](int64_t i, auto block) {
        for (const auto& value : block)
          inverse[i++] = ReadBounded(table + slots.Of(value), uniques - 1);
      });
    });
  }

  // Each part has counters of its own, since all threads would fight over those of a hot unique.
  template <typename Slots>
  void CountFromTable(const Slots& slots, const int32_t* table, int64_t uniques) {
    constexpr int64_t kLine = kLineBytes / sizeof(int32_t);
    const int64_t pitch = CeilDiv(uniques, kLine) * kLine;
    const int64_t capacity = std::min(threads_.WorkersFor(count_ * 16) * pitch, 4 * count_ + kLine);
    auto* counters = arena_.Take<int32_t>(capacity);
    if (arena_.dry()) return;
    const auto parts = static_cast<int>(capacity / pitch);
    threads_.ForChunks(parts, parts, [&](int64_t part) {
      int32_t* own = counters + part * pitch;
      std::fill_n(own, uniques, 0);
      slots.ForBlocks(Part(count_, parts, part), [=](int64_t /*first*/, auto block) {
        for (const auto& value : block) ++own[ReadBounded(table + slots.Of(value), uniques - 1)];
      });
    });
    ForEach(uniques, [=, sizes = out_.sizes](int64_t c) {
      int64_t size = 0;
      for (int part = 0; part < parts; ++part) size += counters[part * pitch + c];
      sizes[c] = size;
    });
  }

  // ---- Ranks: the number that each unique gets
  // ---------------------------------------------------

  // Marks the first positions and counts the marks before each, which takes a byte for each key.
  // Uniques that are few beside the keys are sorted instead.
  template <typename First>
  const int32_t* RankByPosition(int64_t uniques, First first) {
    if (arena_.dry()) {
      const Arena::Scope either(arena_);
      RankByKey(std::min(uniques, count_ / kTuning.unique.most_marks_per_unique), first);
    } else if (count_ > kTuning.unique.most_marks_per_unique * uniques) {
      return RankByKey(uniques, first);
    }
    auto* ranks = arena_.Take<int32_t>(uniques);
    const Arena::Scope scope(arena_);
    // Within a group this small the running count fits in the marks' own bytes.
    constexpr int64_t kGroup = 128;
    const int64_t groups =
        CeilDiv(std::min(count_, kTuning.unique.most_marks_per_unique * uniques), kGroup);
    auto* marks = arena_.Take<uint8_t>(groups * kGroup);
    auto* before = arena_.Take<int32_t>(groups);
    if (arena_.dry()) return ranks;

    ForRanges(groups * kGroup, 1,
              [=](int64_t begin, int64_t end) { std::fill(marks + begin, marks + end, 0); });
    ForEach(uniques, [=](int64_t c) { marks[ranks[c] = first(c)] = 1; });
    ForRanges(groups, kGroup, [=](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        uint64_t total = 0;
        for (int64_t at = group * kGroup; at < (group + 1) * kGroup; at += sizeof(uint64_t)) {
          uint64_t word = 0;
          std::memcpy(&word, marks + at, sizeof(word));
          word = (word + total) * 0x0101010101010101;  // Adds each byte to all that follow it.
          std::memcpy(marks + at, &word, sizeof(word));
          total = word >> 56;
        }
        before[group] = static_cast<int32_t>(total);
      }
    });
    for (int32_t group = 0, total = 0; group < groups; ++group) {
      total += std::exchange(before[group], total);
    }
    ForEach(uniques, [=](int64_t c) {
      const int64_t position = static_cast<uint32_t>(ranks[c]);
      ranks[c] = before[position / kGroup] + marks[position] - 1;
    });
    return ranks;
  }

  template <typename KeyOf>
  const int32_t* RankByKey(int64_t uniques, KeyOf key) {
    auto* sorted = arena_.Take<uint64_t>(uniques);
    auto* order = arena_.Take<int32_t>(uniques);
    ForEach(uniques, [=](int64_t c) { sorted[c] = UnsignedDifference(INT64_MIN, key(c)); });
    RadixSort(threads_, arena_, sorted, nullptr, uniques, sorted, order);
    auto* ranks = arena_.Take<int32_t>(uniques);
    ForEach(uniques, [=](int64_t rank) { ranks[order[rank]] = static_cast<int32_t>(rank); });
    return ranks;
  }

  // ---- Loops, which a dry run skips -------------------------------------------------------------

  template <typename F>
  void ForRanges(int64_t count, int64_t item_bytes, F f) const {
    if (!arena_.dry()) threads_.ForRanges(count, item_bytes, f);
  }

  template <typename F>
  void ForEach(int64_t count, F f) const {
    ForRanges(count, 16, [&](int64_t begin, int64_t end) {
      const F local = f;  // So that no store can alias what it captured.
      for (int64_t i = begin; i < end; ++i) local(i);
    });
  }

  const Env& env_;
  const Threads& threads_;
  Arena& arena_;
  const Keys& keys_;
  int64_t count_;
  int64_t patterns_;
  bool by_value_;
  Factorization out_;
};

}  // namespace

int64_t FactorizeKeys(const Env& env, const Keys& keys, int64_t patterns, bool by_value,
                      const Factorization& outputs) {
  const Threads alone;
  const Env own = {keys.size() < kTuning.unique.fewest_to_share ? alone : env.threads, env.kernels,
                   env.arena};
  Factorizer factorizer(own, keys, patterns, by_value, outputs);
  if (!env.dry()) return factorizer.Run();
  factorizer.Measure();
  return 0;
}

}  // namespace skatter::internal::cpu
