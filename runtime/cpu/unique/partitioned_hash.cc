#include "runtime/cpu/unique/partitioned_hash.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "runtime/cpu/platform/read_ahead.h"
#include "runtime/cpu/unique/shared_hash.h"

namespace skatter::internal::cpu {
namespace {

// A bucket has up to 2^12 uniques, unless that would take too many buckets.
constexpr int kUniqueBits = 12;

// Each collision is a mispredicted branch, so a table has 8 to 16 slots for each unique.
constexpr int kSparseBits = 3;

// Keys that were not chosen to collide need a small fraction of one each.
constexpr int64_t kExtraProbesPerKey = 4;

constexpr int32_t kFree = -1;

}  // namespace

PartitionedHash::PartitionedHash(const Threads& threads, Arena& arena, const Keys& keys,
                                 int64_t distinct)
    : threads_(threads),
      keys_(keys),
      parts_(threads.WorkersFor(keys.size() * 8)),
      bits_(std::min(std::max(BitWidth(distinct) - kUniqueBits, BitWidth(parts_) + 2), kMaxBits)),
      buckets_(int64_t{1} << bits_),
      table_bits_(
          std::min(BitWidth(distinct >> bits_) + kSparseBits, BitWidth(keys.size() / parts_) - 1)),
      starts_(arena.Take<int32_t>(parts_ << kMaxBits)),
      uniques_before_(arena.Take<int32_t>((1 << kMaxBits) + 1)),
      tables_(arena.Take<int32_t>(keys.size())),
      bucket_of_(arena.Take<uint16_t>(keys.size())),
      items_(arena.Take<Item>(keys.size())),
      uniques_(arena.Take<int32_t>(keys.size())) {}

// Calls f(positions, cursors) for each part. Its places in each bucket count up from the cursor.
template <typename F>
void PartitionedHash::ForEachPart(F f) const {
  AsPartition().ForEachPart([&](Range positions, const int32_t* starts) {
    int32_t cursors[1 << kMaxBits];
    std::copy_n(starts, buckets_, cursors);
    f(positions, cursors);
  });
}

// Calls f(bucket, the worker's table).
template <typename F>
void PartitionedHash::ForEachBucket(F f) const {
  ChunkQueue queue(parts_, buckets_);
  threads_.Run(parts_, [&](int worker) {
    queue.Drain(worker, [&](int64_t b) { f(b, tables_ + (int64_t{worker} << table_bits_)); });
  });
}

bool PartitionedHash::FindUniques() {
  AsPartition().Count(0, [&](Range positions, int32_t* counts) {
    keys_.ForEach(positions, [counts, to = bucket_of_, shift = 64 - bits_](int64_t i, int64_t key) {
      ++counts[to[i] = Hash(key) >> shift];
    });
  });
  for (int64_t b = 0; b < buckets_; ++b) {
    if (Bucket(b).size() > keys_.size() / parts_) return false;
  }

  ForEachPart([&](Range positions, int32_t* cursors) {
    keys_.ForEach(
        positions, [cursors, items = items_, bucket_of = bucket_of_](int64_t i, int64_t key) {
          Item* to = items + cursors[bucket_of[i]]++;
          __builtin_prefetch(to + 10, 1);  // The hardware cannot follow this many streams.
          *to = {key, static_cast<int32_t>(i)};
        });
  });

  std::atomic<bool> failed = false;
  ForEachBucket([&](int64_t b, int32_t* table) {
    const int64_t uniques = failed ? -1 : Factorize(Bucket(b), table);
    if (uniques < 0) failed = true;
    uniques_before_[b + 1] = static_cast<int32_t>(uniques);
  });
  uniques_before_[0] = 0;
  std::partial_sum(uniques_before_, uniques_before_ + buckets_ + 1, uniques_before_);
  return !failed;
}

// Returns the number of uniques, or -1. A slot of the table holds a unique.
int64_t PartitionedHash::Factorize(Range bucket, int32_t* table) const {
  const uint64_t mask = (uint64_t{1} << table_bits_) - 1;
  const int shift = 64 - bits_ - table_bits_;
  std::fill_n(table, mask + 1, kFree);
  Item* items = items_ + bucket.begin;
  int32_t* uniques = uniques_ + bucket.begin;
  int32_t found = 0;
  int64_t probes_left = kExtraProbesPerKey * bucket.size();
  for (int64_t i = 0, count = bucket.size(); i < count; ++i) {
    ReadAhead(items + i);
    const Item item = items[i];
    uint64_t slot = Hash(item.key) >> shift & mask;
    while (table[slot] != kFree && items[table[slot]].key != item.key) [[unlikely]] {
      if (--probes_left < 0) return -1;
      slot = (slot + 1) & mask;
    }
    if (table[slot] == kFree) items[table[slot] = found++] = item;
    uniques[i] = table[slot];
  }
  return found;
}

void PartitionedHash::List(int32_t* first_index, int64_t* keys) const {
  ForEachBucket([&](int64_t b, int32_t* /*table*/) {
    const Item* item = items_ + starts_[b];
    for (int64_t c = uniques_before_[b], end = uniques_before_[b + 1]; c < end; ++c, ++item) {
      first_index[c] = item->position;
      if (keys != nullptr) keys[c] = item->key;
    }
  });
}

void PartitionedHash::Invert(const int32_t* ranks, Column inverse, Column sizes) {
  ForEachBucket([&, uniques = uniques_](int64_t b, int32_t* counts) {
    const Range bucket = Bucket(b);
    const int32_t* own = ranks + uniques_before_[b];
    if (sizes) {
      const int64_t count = uniques_before_[b + 1] - uniques_before_[b];
      std::fill_n(counts, count, 0);
      for (int64_t i = bucket.begin; i < bucket.end; ++i) ++counts[uniques[i]];
      for (int64_t c = 0; c < count; ++c) sizes[own[c]] = counts[c];
    }
    if (!inverse) return;
    for (int64_t i = bucket.begin; i < bucket.end; ++i) uniques[i] = own[uniques[i]];
  });
  if (!inverse) return;
  // Retracing the partition reads at random from a few lines, where the positions would write to
  // any.
  ForEachPart(
      [inverse, uniques = uniques_, bucket_of = bucket_of_](Range positions, int32_t* cursors) {
        const Column to = inverse;
        for (int64_t i = positions.begin; i < positions.end; ++i) {
          const int32_t* from = uniques + cursors[bucket_of[i]]++;
          __builtin_prefetch(from + 24);
          to[i] = *from;
        }
      });
}

}  // namespace skatter::internal::cpu
