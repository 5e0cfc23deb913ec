// Turns ids into offsets and an order. Dropped entries have the id one past the last segment, so
// there is one bin more than there are segments, and each bin has one offset.
#include "runtime/cpu/sort/group.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/sort/choice.h"
#include "runtime/cpu/sort/counting_sort.h"
#include "runtime/cpu/sort/radix_sort.h"
#include "runtime/cpu/sort/search.h"

namespace skatter::internal::cpu {
namespace {

// For ids that are few beside their bound. Returns the number of groups. `sorted_order` is null, or
// is a plan's and already sorts the ids. Key is as wide as the ids are once they are owned.
template <typename Key>
int64_t SortIntoRuns(const Env& env, const Indices& ids, const int32_t* sorted_order,
                     int32_t* offsets, int32_t* order, int64_t* destinations) {
  const Arena::Scope scope(env.arena);
  auto* sorted = env.arena.Take<Key>(ids.size);
  const auto* keys = static_cast<const Key*>(Own(env, ids, sorted).values.data);
  RadixSort(env.threads, env.arena, keys, sorted_order, ids.size, sorted, order);
  const int64_t runs = FindRuns(env.threads, env.arena, sorted, ids.size, offsets);
  env.threads.ForRanges(runs, 16, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      destinations[run] = static_cast<int64_t>(sorted[offsets[run]]);
    }
  });
  return runs > 0 && destinations[runs - 1] == ids.bound ? runs - 1 : runs;
}

// The method group.radix_sort sorts the ids as keys, and makes a group of each run. It wins where
// most groups would be empty, since its time and memory do not follow the bound.
SparseGroups RadixSortIds(const Env& env, const Indices& ids, const Groups* planned) {
  auto* offsets = env.arena.Take<int32_t>(ids.size + 1);
  auto* order = env.arena.Take<int32_t>(ids.size);
  auto* destinations = env.arena.Take<int64_t>(ids.size);
  const auto sort = [&](auto key) {
    return SortIntoRuns<decltype(key)>(env, ids, planned ? planned->order : nullptr, offsets, order,
                                       destinations);
  };
  if (env.dry()) sort(uint32_t{});
  const bool is_wide = env.dry() || OwnedSize(ids) == sizeof(uint64_t);
  const int64_t groups = is_wide ? sort(uint64_t{}) : sort(uint32_t{});
  return {{{offsets, false}, ids.sorted ? nullptr : order, groups, ids.size}, {destinations, true}};
}

}  // namespace

SparseGroups GroupSparsely(const Env& env, const Indices& ids, const Groups* planned,
                           std::optional<ForGradient> use) {
  const bool is_sparse =
      Pick(ChooseGrouping({ids.size, ids.bound, ids.sorted, /*may_skip_empty=*/true})) ==
      Method::kGroupRadixSort;
  if (env.dry()) {
    // A smaller call may go either way, so this takes the largest of each kind in turn.
    constexpr int64_t kGroupsPerEntry = kTuning.group.most_groups_per_entry;
    Indices sparse = ids;
    if (!is_sparse) sparse.size = std::min(ids.size, ids.bound / kGroupsPerEntry);
    Indices dense = ids;
    dense.bound = std::min(ids.bound, kGroupsPerEntry * ids.size);
    dense.sorted = false;
    Arena other = env.arena;
    RadixSortIds({env.threads, env.kernels, other}, sparse, planned);
    if (planned == nullptr) Group(env, dense);
    env.arena.Cover(other);
    return {{{}, nullptr, std::max(dense.bound, sparse.size), ids.size}, {}};
  }
  if (!is_sparse) return {planned != nullptr ? *planned : Group(env, ids, use), {}};
  env.Note(Method::kGroupRadixSort);
  return RadixSortIds(env, ids, planned);
}

Groups Group(const Env& env, const Indices& ids, std::optional<ForGradient> use) {
  auto* offsets = env.arena.Take<int32_t>(ids.bound + 1);
  return GroupInto(env, ids, offsets, env.arena.Take<int32_t>(ids.sorted ? 0 : ids.size), use);
}

Groups GroupInto(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order,
                 std::optional<ForGradient> use) {
  // The bucket sort takes the most, so a dry run need not allow for a smaller call's method.
  const bool needs_order = env.dry() || !use.has_value() ||
                           GradientNeedsOrder(*use, ids.size, env.threads.WorkersFor(kTooLarge));
  const Method method =
      env.Decide(ChooseGrouping({ids.size, ids.bound, ids.sorted, false, needs_order}));
  if (method == Method::kGroupHistogram) {
    CountIds(env.threads, ids, offsets, order);
    return {.offsets = {offsets, false},
            .segments = ids.bound,
            .entries = ids.size,
            .has_only_sizes = true};
  }
  if (method == Method::kGroupBucketSort) {
    BucketSortIds(env, ids, offsets, order);
  } else if (method == Method::kGroupCountingSort) {
    CountingSortIds(env, ids, offsets, order);
  } else if (!env.dry()) {
    SearchOffsets(env.threads, ids, offsets);
  }
  return {{offsets, false}, ids.sorted ? nullptr : order, ids.bound, ids.size};
}

Groups RemoveDropped(const Env& env, const Groups& groups, const Indices& rows) {
  const int64_t count = groups.entries;
  auto* offsets = env.arena.Take<int32_t>(groups.segments + 1);
  auto* order = env.arena.Take<int32_t>(count);
  const Arena::Scope scope(env.arena);
  const int parts = env.threads.WorkersFor(count * 16);
  auto* kept_before = env.arena.Take<int32_t>(count + 1);  // For each position.
  auto* part_starts = env.arena.Take<int32_t>(parts + 1);
  const Groups kept = {{offsets, false}, order, groups.segments, count};
  if (env.dry()) return kept;

  const auto entry_at = [from = groups.order](int64_t position) {
    return from != nullptr ? from[position] : static_cast<int32_t>(position);
  };
  const Partition partition = {env.threads, {0, count},  parts,
                               /*bins=*/1,  part_starts, /*pitch=*/1};

  // kept_before first holds, for each position, whether its entry is kept.
  kept_before[count] = part_starts[parts] = partition.Count(0, [&](Range own, int32_t* total) {
    int32_t found = 0;
    for (int64_t p = own.begin; p < own.end; ++p) {
      found += kept_before[p] = rows.values[entry_at(p)] != rows.bound;
    }
    *total = found;
  });
  partition.ForEachPart([&](Range own, const int32_t* start) {
    const int32_t limit = start[1];
    int32_t next = start[0];
    for (int64_t p = own.begin; p < own.end; ++p) {
      // A dropped entry is written too, and then overwritten, to spare a branch on the data.
      if (next < limit) order[next] = entry_at(p);
      next += std::exchange(kept_before[p], next);
    }
  });

  env.threads.ForRanges(groups.segments + 1, 16, [&](int64_t begin, int64_t end) {
    for (int64_t s = begin; s < end; ++s) offsets[s] = kept_before[groups.offsets[s]];
  });
  return kept;
}

void Iota(const Env& env, int32_t* values, int64_t count) {
  if (env.dry()) return;
  env.threads.ForRanges(count, sizeof(int32_t), [&](int64_t begin, int64_t end) {
    std::iota(values + begin, values + end, static_cast<int32_t>(begin));
  });
}

}  // namespace skatter::internal::cpu
