#ifndef SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

constexpr int kPerThread = Tuning::kIndicesPerThread;

struct Pair {
  static void Run(Queue& queue, Numbers ids, const Pairs& pairs) {
    ForEach<kPerThread>(queue, pairs.count, Pair{ids, pairs});
  }

  SKATTER_DEVICE int64_t Fetch(int64_t entry) const { return ids[entry]; }
  SKATTER_DEVICE void operator()(int64_t entry, int64_t id) const {
    StoreNumber(pairs.keys, pairs.wide, entry, id);
    pairs.values[entry] = static_cast<int32_t>(entry);
  }

  Numbers ids;
  Pairs pairs;
};

struct CopyOrder {
  static void Run(Queue& queue, const int32_t* from, int64_t count, int32_t* to) {
    ForEach<kPerThread>(queue, count, CopyOrder{{from, false}, to});
  }

  SKATTER_DEVICE int64_t Fetch(int64_t position) const { return from.Map(position); }
  SKATTER_DEVICE void operator()(int64_t position, int64_t entry) const {
    to[position] = static_cast<int32_t>(entry);
  }

  Numbers from;
  int32_t* to;
};

// A search for each id takes the same time however the ids are spread, where a thread that filled
// the gap before its position could be left with millions. Neighbours share most of their path.
struct FindOffsets {
  static void Run(Queue& queue, const SortedIds& ids, int32_t* offsets) {
    ForEach(queue, ids.bound + 1, FindOffsets{ids, offsets});
  }

  SKATTER_DEVICE void operator()(int64_t id) const {
    uint32_t first = 0;
    for (auto left = static_cast<uint32_t>(ids.count); left > 0;) {
      const uint32_t half = left / 2;
      const bool past = ids[first + half] < id;
      first += past ? half + 1 : 0;
      left = past ? left - half - 1 : half;
    }
    offsets[id] = static_cast<int32_t>(first);
  }

  SortedIds ids;
  int32_t* offsets;
};

struct MarkHeads {
  static void Run(Queue& queue, const SortedIds& ids, int32_t* heads, int32_t* kept) {
    ForEach<kPerThread>(queue, ids.count, MarkHeads{ids, heads, kept});
  }

  SKATTER_DEVICE int64_t Fetch(int64_t position) const { return ids[position]; }
  SKATTER_DEVICE void operator()(int64_t position, int64_t id) const {
    const bool is_head = position == 0 || ids[position - 1] != id;
    heads[position] = is_head;
    if (id == ids.bound ? is_head : position == ids.count - 1) {
      *kept = static_cast<int32_t>(id == ids.bound ? position : ids.count);
    }
  }

  SortedIds ids;
  int32_t* heads;
  int32_t* kept;
};

struct FindRuns {
  static void Run(Queue& queue, const int32_t* heads, int64_t count, int32_t* offsets) {
    ForEach<kPerThread>(queue, count + 1, FindRuns{heads, count, offsets});
  }

  SKATTER_DEVICE int32_t RunsBefore(int64_t position) const {
    return position > 0 ? heads[position - 1] : 0;
  }

  SKATTER_DEVICE int32_t Fetch(int64_t i) const { return RunsBefore(i); }
  SKATTER_DEVICE void operator()(int64_t i, int32_t run) const {
    if (i < count && heads[i] != run) offsets[run] = static_cast<int32_t>(i);
    if (i >= RunsBefore(count)) offsets[i] = static_cast<int32_t>(count);
  }

  const int32_t* heads;
  int64_t count;
  int32_t* offsets;
};

// The run of dropped ids becomes one of the empty ones.
struct NameRuns {
  static void Run(Queue& queue, const SortedIds& ids, const int32_t* kept, int32_t* offsets,
                  int64_t* names) {
    ForEach<kPerThread>(queue, ids.count + 1, NameRuns{ids, kept, offsets, names});
  }

  SKATTER_DEVICE int32_t Fetch(int64_t run) const { return offsets[run]; }
  SKATTER_DEVICE void operator()(int64_t run, int32_t begin) const {
    if (begin < *kept) {
      names[run] = ids[begin];
    } else if (begin > *kept) {
      offsets[run] = *kept;
    }
  }

  SortedIds ids;
  const int32_t* kept;
  int32_t* offsets;
  int64_t* names;
};

struct MarkKept : RemovalArgs {
  static void Run(Queue& queue, const RemovalArgs& args) {
    ForEach<kPerThread>(queue, args.groups.entries + 1, MarkKept{args});
  }

  SKATTER_DEVICE int64_t Fetch(int64_t i) const {
    return i > 0 ? rows[groups.EntryAt(i - 1)] : bound;
  }
  SKATTER_DEVICE void operator()(int64_t i, int64_t row) const { kept_before[i] = row != bound; }
};

// The dropped entries go last, so that `order` still has every entry.
struct RemoveDropped : RemovalArgs {
  static void Run(Queue& queue, const RemovalArgs& args) {
    ForEach(queue, std::max(args.groups.entries, args.groups.segments + 1), RemoveDropped{args});
  }

  SKATTER_DEVICE void operator()(int64_t i) const {
    if (i <= groups.segments) offsets[i] = kept_before[groups.offsets[i]];
    if (i >= groups.entries) return;
    const int32_t before = kept_before[i];
    const bool kept = kept_before[i + 1] != before;
    order[kept ? before : kept_before[groups.entries] + i - before] =
        static_cast<int32_t>(groups.EntryAt(i));
  }
};

struct FindOwners {
  static void Run(Queue& queue, const Grouping& groups, int shift, int64_t count, int64_t* owners) {
    ForEach(queue, count, FindOwners{groups, shift, owners});
  }

  SKATTER_DEVICE void operator()(int64_t i) const { owners[i] = groups.SegmentAt(i << shift); }

  Grouping groups;
  int shift;
  int64_t* owners;
};

// The owners on either side of a position leave its search only a few steps.
struct Ungroup : UngroupArgs {
  static void Run(Queue& queue, const UngroupArgs& args) {
    ForEach(queue, args.groups.entries, Ungroup{args});
  }

  SKATTER_DEVICE void operator()(int64_t position) const {
    const int64_t cut = position >> cuts.shift;
    const int64_t lowest = 2 * cut < cuts.slots ? cuts.owners[cut] : -1;
    const int64_t highest = 2 * cut + 2 < cuts.slots ? cuts.owners[cut + 1] : groups.segments;
    const int64_t segment = groups.SegmentAt(position, lowest, highest);
    const bool counts = segment >= 0 && segment < groups.segments &&
                        (!only_last || position + 1 == groups.offsets[segment + 1]);
    StoreNumber(ids, wide, groups.EntryAt(position), counts ? segment : groups.segments);
  }
};

struct OneGroup {
  static void Run(Queue& queue, int64_t entries, int64_t* offsets) {
    ForEach(queue, 2, OneGroup{entries, offsets});
  }

  SKATTER_DEVICE void operator()(int64_t i) const { offsets[i] = i * entries; }

  int64_t entries;
  int64_t* offsets;
};

template <Op, typename>
constexpr GroupKernel MakeGroup() {
  return {.pair = Pair::Run,
          .copy_order = CopyOrder::Run,
          .find_offsets = FindOffsets::Run,
          .mark_heads = MarkHeads::Run,
          .find_runs = FindRuns::Run,
          .name_runs = NameRuns::Run,
          .mark_kept = MarkKept::Run,
          .remove_dropped = RemoveDropped::Run,
          .find_owners = FindOwners::Run,
          .ungroup = Ungroup::Run,
          .one_group = OneGroup::Run};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_
