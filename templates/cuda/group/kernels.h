#ifndef SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/atomic_table.h"
#include "templates/cuda/check.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/group/offsets.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

constexpr int kPerThread = Tuning::kIndicesPerThread;

// A block more than the items need gives a pending verdict, which spares that its own launch.
struct OffsetsAndVerdict {
  static constexpr int kThreads = Tuning::kThreads;
  using Shared = Jury;

  static void Run(Queue& queue, const OffsetsArgs& args, const Guard* pending) {
    const int judges = pending != nullptr ? 1 : 0;
    Launch(queue, judges + BlocksFor(args.items(), kThreads),
           OffsetsAndVerdict{{args}, args.items(), judges, judges != 0 ? *pending : Guard{}});
    if (pending != nullptr) queue.failed = &pending->gate->failed;
  }

  SKATTER_DEVICE void operator()(Thread thread, Jury& jury) const {
    if (thread.block < judges) return jury.GiveVerdict(thread, kThreads, guard);
    thread.block -= judges;
    ForOwnItems<1>(thread, kThreads, items, find, find);
  }

  FindOffsets find;
  int64_t items;
  int judges;
  Guard guard;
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

struct LastWriters {
  using Cell = uint32_t;
  static constexpr bool kAdds = false;

  static void Run(Queue& queue, Numbers slots, int64_t entries, int64_t dropped, uint32_t* last) {
    UpdateAtomically(queue, last, entries, LastWriters{slots, dropped});
  }

  SKATTER_DEVICE Update<Cell> Fetch(int64_t entry) const {
    const int64_t slot = slots[entry];
    return {static_cast<uint32_t>(slot), slot != dropped ? static_cast<Cell>(entry + 1) : 0};
  }

  Numbers slots;
  int64_t dropped;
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
  static void Run(Queue& queue, const Grouping& groups, int64_t* owners) {
    ForEach(queue, Cuts::MultiplesIn(groups.entries), FindOwners{groups, owners});
  }

  SKATTER_DEVICE void operator()(int64_t i) const { owners[i] = groups.SegmentAt(i << kFoldShift); }

  Grouping groups;
  int64_t* owners;
};

// The owners on either side of a position leave its search only a few steps.
struct Ungroup : UngroupArgs {
  static void Run(Queue& queue, const UngroupArgs& args) {
    ForEach(queue, args.groups.entries, Ungroup{args});
  }

  SKATTER_DEVICE void operator()(int64_t position) const {
    const int64_t cut = position >> kFoldShift;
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
  return {.find_offsets = OffsetsAndVerdict::Run,
          .find_runs = FindRuns::Run,
          .find_last_writers = LastWriters::Run,
          .mark_kept = MarkKept::Run,
          .remove_dropped = RemoveDropped::Run,
          .find_owners = FindOwners::Run,
          .ungroup = Ungroup::Run,
          .one_group = OneGroup::Run};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GROUP_KERNELS_H_
