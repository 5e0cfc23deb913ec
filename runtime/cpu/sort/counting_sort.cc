#include "runtime/cpu/sort/counting_sort.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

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

  // With so few bins, each is a bucket, and there is no second pass.
  bool IsOnePass() const { return bins_ <= kMaxBuckets; }

  // Memory that one pass has no use for.
  void* Spare() const { return distributed_; }

  template <typename Id>
  void Run(const Id* ids, int32_t* offsets, int32_t* order) {
    if (IsOnePass()) {
      return Distribute(
          ids, {0, count_}, bins_, offsets, [=](int64_t k) { return ids[k]; },
          [=](int64_t k, int32_t* cursors) {
            int32_t* to = order + cursors[ids[k]]++;
            __builtin_prefetch(to + 16, 1);
            *to = static_cast<int32_t>(k);
          });
    }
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

  // Counts each bin_of(i), sets where the bins start, and calls place(i, cursors) in order. Both
  // functions read array[i].
  template <typename T, typename BinOf, typename Place>
  void Distribute(const T* array, Range items, int64_t bins, int32_t* starts, BinOf bin_of,
                  Place place) {
    const Partition partition = {threads_, items,    PartsFor(bins),
                                 bins,     cursors_, std::max(bins, kMaxBuckets)};
    partition.Count(items.begin, [&](Range own, int32_t* counts) {
      ForEachAhead(array, own, [=](int64_t i) { ++counts[bin_of(i)]; });
    });
    std::copy_n(cursors_, bins, starts);
    partition.ForEachPart([&](Range own, int32_t* cursors) {
      ForEachAhead(array, own, [=](int64_t i) { place(i, cursors); });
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

// Both sorts count the ids in one pass and place them in another, so they need a copy.
void CountingSortIds(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order) {
  const Arena::Scope scope(env.arena);
  auto* copy = env.arena.Take<int32_t>(ids.size);
  if (env.dry()) return;
  Own(env, ids, copy).values.Visit([&](const auto* id) {
    const auto item = [id](int64_t k) {
      return Keyed{static_cast<uint32_t>(id[k]), static_cast<int32_t>(k)};
    };
    CountingSort(id, item, 0, ids.size, ids.bound + 1, offsets, order);
  });
}

void BucketSortIds(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order) {
  const Arena::Scope scope(env.arena);
  BucketSort sort(env.threads, env.arena, ids.size, ids.bound + 1);
  // A sort of two passes has read the ids for the last time before it writes the order.
  void* copy = sort.IsOnePass() ? sort.Spare() : order;
  if (ResolvedSize(ids.bound) > int64_t{sizeof(*order)}) copy = env.arena.Take<int64_t>(ids.size);
  if (env.dry()) return;
  Own(env, ids, copy).values.Visit([&](const auto* id) { sort.Run(id, offsets, order); });
}

void CountIds(const Threads& threads, const Indices& ids, int32_t* offsets, int32_t* scratch) {
  const int64_t bins = ids.bound + 1;
  // Parts share no cache line, and each has several entries for each of its counts.
  const int64_t pitch = bins + kLineBytes / int64_t{sizeof(*scratch)};
  const auto parts = static_cast<int>(
      std::clamp<int64_t>(ids.size / (4 * pitch), 1, threads.WorkersFor(8 * ids.size)));
  const Partition partition = {threads, {0, ids.size}, parts, bins, parts > 1 ? scratch : offsets,
                               pitch};
  partition.Count(0, [&](Range own, int32_t* counts) {
    ids.values.Visit([=, last = ids.bound](const auto* id) {
      ForEachAhead(id, own, [=](int64_t k) { ++counts[ReadBounded(id + k, last)]; });
    });
  });
  if (parts > 1) std::copy_n(scratch, bins, offsets);
}

}  // namespace skatter::internal::cpu
