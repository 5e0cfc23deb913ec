// Turns ids into offsets and an order. Dropped entries have the id one past the last segment, so
// there is one bin more than there are segments, and each bin has one offset.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "runtime/cpu/sort/radix_sort.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

// ---- Sorted ids ---------------------------------------------------------------------------------

// Sets the offsets of the bins in [first, last), whose entries are those in [begin, end). They lie
// in [begin, end] and never decrease, even if the ids are no longer sorted or in range.
template <typename Id>
void FindOffsets(const Id* ids, int64_t begin, int64_t end, int64_t first, int64_t last,
                 int32_t* offsets) {
  // A binary search takes about as long as walking this many ids.
  constexpr int64_t kSearchCost = 64;
  if (end - begin > kSearchCost * (last - first)) {
    offsets[first] = static_cast<int32_t>(begin);
    if (last - first == 1) return;
    const int64_t middle = std::midpoint(first, last);
    const int64_t split = std::lower_bound(ids + begin, ids + end, middle) - ids;
    FindOffsets(ids, begin, split, first, middle, offsets);
    FindOffsets(ids, split, end, middle, last, offsets);
    return;
  }
  // With no branch to mispredict: a bin's earliest entry writes last, and an empty bin then takes
  // the next one's offset.
  auto next = static_cast<int32_t>(end);
  std::fill(offsets + first, offsets + last, next);
  const auto bins = static_cast<uint64_t>(last - first);
  for (int64_t k = end - 1; k >= begin; --k) {
    const uint64_t bin = static_cast<uint64_t>(ReadOnce(ids + k)) - first;
    if (bin < bins) [[likely]]
      offsets[first + bin] = static_cast<int32_t>(k);
  }
  for (int64_t bin = last - 1; bin >= first; --bin)
    offsets[bin] = next = std::min(next, offsets[bin]);
}

template <typename Id>
void FindOffsets(const Threads& threads, const Id* ids, int64_t count, int64_t bins,
                 int32_t* offsets) {
  const int64_t bytes_per_bin = sizeof(int32_t) + std::min<int64_t>(count / bins, 64) * sizeof(Id);
  const int workers = threads.WorkersFor(SaturatingMul(bins, bytes_per_bin));
  const int64_t chunks = std::min(bins, ChunksFor(workers));
  threads.ForChunks(workers, chunks, [&](int64_t chunk) {
    const auto [first, last] = Part(bins, chunks, chunk);
    const int64_t begin = std::lower_bound(ids, ids + count, first) - ids;
    const int64_t end = std::lower_bound(ids + begin, ids + count, last) - ids;
    FindOffsets(ids, begin, end, first, last, offsets);
  });
  // Two chunks disagree about where they meet only if the ids changed between their searches.
  for (int64_t chunk = 1; chunk < chunks; ++chunk) {
    const int64_t first = PartStart(bins, chunks, chunk);
    if (offsets[first] < offsets[first - 1]) std::fill_n(offsets, bins, 0);
  }
}

// ---- Unsorted ids -------------------------------------------------------------------------------

struct Keyed {
  uint32_t bin;  // Counted from the first of its bucket.
  int32_t entry;
};

// Stably sorts item(i), for i in [begin, end), into the same range of `order`, and sets the offsets
// of their bins. The offsets serve as the histogram. `item` reads array[i].
template <typename T, typename Item>
void CountingSort(const T* array, Item item, int64_t begin, int64_t end, int64_t bins,
                  int32_t* offsets, int32_t* order) {
  std::fill_n(offsets, bins, 0);
  // In order now, rather than at random later.
  for (int64_t i = begin; i < end; i += kLineBytes / sizeof(*order))
    __builtin_prefetch(order + i, 1);
  ForEachAhead(array, {begin, end}, [=](int64_t i) { ++offsets[item(i).bin]; });
  offsets[0] += static_cast<int32_t>(begin);
  std::partial_sum(offsets, offsets + bins, offsets);
  for (int64_t i = end - 1; i >= begin; --i) {
    const Keyed keyed = item(i);
    order[--offsets[keyed.bin]] = keyed.entry;
  }
}

// Partitions the entries into buckets of adjacent bins, and then sorts each bucket within the
// cache.
class BucketSort {
 public:
  BucketSort(const Threads& threads, Arena& arena, int64_t count, int64_t bins)
      : threads_(threads),
        count_(count),
        bins_(bins),
        parts_(threads.WorkersFor(SaturatingMul(count + bins, sizeof(Keyed)))),
        distributed_(arena.Take<Keyed>(count)),
        cursors_(arena.Take<int32_t>(parts_ * kMaxBuckets)),
        starts_(arena.Take<int32_t>(kMaxBuckets + 1)) {
    // Buckets of about 2^14 entries and bins fit in L2. There are enough for all threads to share.
    const int wanted_bits = std::max(BitWidth(std::max(count, bins)) - 14, BitWidth(parts_) + 3);
    shift_ = std::max(BitWidth(bins - 1) - std::min(wanted_bits, kMaxBucketBits), 0);
    buckets_ = ((bins - 1) >> shift_) + 1;
  }

  template <typename Id>
  void Run(const Id* ids, int32_t* offsets, int32_t* order) {
    const int shift = shift_;
    Distribute(
        ids, {0, count_}, buckets_, starts_, [=](int64_t k) { return int64_t{ids[k]} >> shift; },
        [=, distributed = distributed_, mask = (int64_t{1} << shift) - 1](int64_t k,
                                                                          int32_t* cursors) {
          const int64_t id = ids[k];
          Keyed* to = distributed + cursors[id >> shift]++;
          __builtin_prefetch(to + 16, 1);  // The hardware cannot follow this many streams.
          *to = {static_cast<uint32_t>(id & mask), static_cast<int32_t>(k)};
        });
    starts_[buckets_] = static_cast<int32_t>(count_);

    const auto item = [distributed = distributed_](int64_t i) { return distributed[i]; };
    threads_.ForChunks(parts_, buckets_, [&](int64_t bucket) {
      if (IsHot(bucket)) return;
      CountingSort(distributed_, item, starts_[bucket], starts_[bucket + 1], BinsOf(bucket),
                   offsets + (bucket << shift), order);
    });
    for (int64_t bucket = 0; bucket < buckets_; ++bucket) {
      if (!IsHot(bucket)) continue;
      Distribute(
          distributed_, {starts_[bucket], starts_[bucket + 1]}, BinsOf(bucket),
          offsets + (bucket << shift), [=](int64_t i) { return item(i).bin; },
          [=](int64_t i, int32_t* cursors) {
            const Keyed keyed = item(i);
            order[cursors[keyed.bin]++] = keyed.entry;
          });
    }
  }

 private:
  // Partitioning writes to every bucket at once, and more streams than this thrash the TLB.
  static constexpr int kMaxBucketBits = 11;
  static constexpr int64_t kMaxBuckets = 1 << kMaxBucketBits;

  int64_t BinsOf(int64_t bucket) const {
    return std::min(bins_ - (bucket << shift_), int64_t{1} << shift_);
  }

  // How many parts have room for this many cursors each.
  int PartsFor(int64_t bins) const {
    return static_cast<int>(parts_ * kMaxBuckets / std::max(bins, kMaxBuckets));
  }

  // Whether it would hold up the other threads, and so is sorted by several.
  bool IsHot(int64_t bucket) const {
    return starts_[bucket + 1] - starts_[bucket] > std::max<int64_t>(count_ / parts_, 1 << 15) &&
           PartsFor(BinsOf(bucket)) > 1;
  }

  // Counts each bin_of(i), sets where the bins start, and calls place(i, cursors) in order. Within
  // a bin the parts follow each other, which keeps the sort stable. Both functions read array[i].
  template <typename T, typename BinOf, typename Place>
  void Distribute(const T* array, Range items, int64_t bins, int32_t* starts, BinOf bin_of,
                  Place place) {
    const int parts = PartsFor(bins);
    const int64_t stride = std::max(bins, kMaxBuckets);
    threads_.ForChunks(parts, parts, [&](int64_t part) {
      int32_t* counts = cursors_ + part * stride;
      std::fill_n(counts, bins, 0);
      ForEachAhead(array, Part(items, parts, part), [=](int64_t i) { ++counts[bin_of(i)]; });
    });
    auto next = static_cast<int32_t>(items.begin);
    for (int64_t bin = 0; bin < bins; ++bin) {
      starts[bin] = next;
      for (int part = 0; part < parts; ++part) {
        next += std::exchange(cursors_[part * stride + bin], next);
      }
    }
    threads_.ForChunks(parts, parts, [&](int64_t part) {
      int32_t* cursors = cursors_ + part * stride;
      ForEachAhead(array, Part(items, parts, part), [=](int64_t i) { place(i, cursors); });
    });
  }

  const Threads& threads_;
  int64_t count_;
  int64_t bins_;
  int parts_;
  Keyed* distributed_;
  int32_t* cursors_;  // [parts][kMaxBuckets]
  int32_t* starts_;   // Of each bucket.
  int shift_;
  int64_t buckets_;
};

}  // namespace

// For ids that are few beside their bound. Returns the number of groups. `sorted_order` is null, or
// is a plan's and already sorts the ids. Key is as wide as the ids are once they are owned.
template <typename Key>
int64_t Executor::SortIntoRuns(const Indices& ids, const int32_t* sorted_order, int32_t* offsets,
                               int32_t* order, int64_t* destinations) {
  const Arena::Scope scope(arena_);
  auto* sorted = arena_.Take<Key>(ids.size);
  const auto* keys = static_cast<const Key*>(Own(ids, sorted).values.data);
  RadixSort(threads_, arena_, keys, sorted_order, ids.size, sorted, order);
  const int64_t runs = FindRuns(threads_, arena_, sorted, ids.size, offsets);
  threads_.ForRanges(runs, 16, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      destinations[run] = static_cast<int64_t>(sorted[offsets[run]]);
    }
  });
  return runs > 0 && destinations[runs - 1] == ids.bound ? runs - 1 : runs;
}

SparseGroups Executor::GroupSparsely(const Indices& ids, const Groups* planned) {
  // Up to here, stepping over empty groups takes less time than a radix sort.
  constexpr int64_t kMaxGroupsPerEntry = 4;
  const int64_t most_groups = std::min(ids.bound, kMaxGroupsPerEntry * ids.size);
  const bool dense = ids.bound == most_groups;
  if (dense && planned != nullptr && !arena_.dry()) return {*planned, {}};

  auto* offsets = arena_.Take<int32_t>(std::max(most_groups, ids.size) + 1);
  auto* order = arena_.Take<int32_t>(ids.size);
  if (dense && !arena_.dry()) return {GroupInto(ids, offsets, order), {}};
  auto* destinations = arena_.Take<int64_t>(ids.size);
  const auto sort = [&](auto key) {
    return SortIntoRuns<decltype(key)>(ids, planned ? planned->order : nullptr, offsets, order,
                                       destinations);
  };
  if (arena_.dry()) {
    // A smaller call may go any of the ways.
    sort(uint32_t{});
    sort(uint64_t{});
    return {GroupInto({{}, ids.size, most_groups}, offsets, order), {destinations, true}};
  }
  const bool wide = ids.borrowed ? ResolvedSize(ids.last()) == sizeof(int64_t) : ids.values.wide;
  const int64_t groups = wide ? sort(uint64_t{}) : sort(uint32_t{});
  return {{{offsets, false}, ids.sorted ? nullptr : order, groups, ids.size}, {destinations, true}};
}

Groups Executor::Group(const Indices& ids) {
  auto* offsets = arena_.Take<int32_t>(ids.bound + 1);
  return GroupInto(ids, offsets, arena_.Take<int32_t>(ids.sorted ? 0 : ids.size));
}

Groups Executor::GroupInto(const Indices& ids, int32_t* offsets, int32_t* order) {
  const int64_t bins = ids.bound + 1;
  const Groups groups = {{offsets, false}, ids.sorted ? nullptr : order, ids.bound, ids.size};

  if (ids.sorted) {
    if (arena_.dry()) return groups;
    ids.values.Visit([&](const auto* id) { FindOffsets(threads_, id, ids.size, bins, offsets); });
    return groups;
  }

  // Both sorts count the ids in one pass and place them in another, so they need a copy.
  const Arena::Scope scope(arena_);
  // Up to here one pass stays in L2, and ends sooner than threads could share two.
  constexpr int64_t kOnePassLimit = 1 << 15;
  if (ids.size + bins > kOnePassLimit) {
    BucketSort sort(threads_, arena_, ids.size, bins);
    // The sort has read the ids for the last time before it writes the order.
    void* copy = order;
    if (ResolvedSize(ids.bound) > int64_t{sizeof(*order)}) copy = arena_.Take<int64_t>(ids.size);
    if (arena_.dry()) return groups;
    Own(ids, copy).values.Visit([&](const auto* id) { sort.Run(id, offsets, order); });
    return groups;
  }
  auto* copy = arena_.Take<int32_t>(ids.size);
  if (arena_.dry()) return groups;
  Own(ids, copy).values.Visit([&](const auto* id) {
    const auto item = [id](int64_t k) {
      return Keyed{static_cast<uint32_t>(id[k]), static_cast<int32_t>(k)};
    };
    CountingSort(id, item, 0, ids.size, bins, offsets, order);
  });
  return groups;
}

Groups Executor::RemoveDropped(const Groups& groups, const Indices& rows) {
  const int64_t count = groups.entries;
  auto* offsets = arena_.Take<int32_t>(groups.segments + 1);
  auto* order = arena_.Take<int32_t>(count);
  const Arena::Scope scope(arena_);
  const int parts = threads_.WorkersFor(count * 16);
  auto* kept_before = arena_.Take<int32_t>(count + 1);  // For each position.
  auto* part_starts = arena_.Take<int32_t>(parts + 1);
  const Groups kept = {{offsets, false}, order, groups.segments, count};
  if (arena_.dry()) return kept;

  const auto entry_at = [from = groups.order](int64_t position) {
    return from != nullptr ? from[position] : static_cast<int32_t>(position);
  };
  const auto for_each_part = [&](auto f) {
    threads_.ForChunks(parts, parts, [&](int64_t part) {
      f(part, PartStart(count, parts, part), PartStart(count, parts, part + 1));
    });
  };

  // kept_before first holds, for each position, whether its entry is kept.
  for_each_part([&](int64_t part, int64_t begin, int64_t end) {
    int32_t total = 0;
    for (int64_t p = begin; p < end; ++p) {
      total += kept_before[p] = rows.values[entry_at(p)] != rows.bound;
    }
    part_starts[part + 1] = total;
  });
  part_starts[0] = 0;
  std::partial_sum(part_starts, part_starts + parts + 1, part_starts);
  for_each_part([&](int64_t part, int64_t begin, int64_t end) {
    const int32_t limit = part_starts[part + 1];
    int32_t next = part_starts[part];
    for (int64_t p = begin; p < end; ++p) {
      // A dropped entry is written too, and then overwritten, to spare a branch on the data.
      if (next < limit) order[next] = entry_at(p);
      next += std::exchange(kept_before[p], next);
    }
  });
  kept_before[count] = part_starts[parts];

  threads_.ForRanges(groups.segments + 1, 16, [&](int64_t begin, int64_t end) {
    for (int64_t s = begin; s < end; ++s) offsets[s] = kept_before[groups.offsets[s]];
  });
  return kept;
}

void Executor::Iota(int32_t* values, int64_t count) {
  if (arena_.dry()) return;
  threads_.ForRanges(count, sizeof(int32_t), [&](int64_t begin, int64_t end) {
    std::iota(values + begin, values + end, static_cast<int32_t>(begin));
  });
}

}  // namespace skatter::internal::cpu
