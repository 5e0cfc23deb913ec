// Turns ids into groups, by a stable radix sort of the bits that their bound leaves, and back.
#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

KernelRef<GroupKernel> KernelOf(const Executor& executor) {
  return executor.Find<GroupKernel>(Op::kGroup, DType::kInt32);
}

// The ids by position, and the entry at each.
struct Sorted {
  SortedIds ids;
  const int32_t* order;
};

Sorted SortIds(Executor& executor, const Indices& ids) {
  if (ids.sorted) return {{NumbersOf(ids.values), nullptr, ids.size, ids.bound}, nullptr};
  const bool wide = ResolvedSize(ids.bound) == sizeof(uint64_t);
  Pairs pairs = executor.TakePairs(wide ? DType::kUint64 : DType::kUint32, ids.size);
  if (!executor.dry()) KernelOf(executor)->pair(executor.queue(), NumbersOf(ids.values), pairs);
  const int64_t largest = ids.may_drop ? ids.bound : ids.bound - 1;
  executor.Sort(pairs, 0, BitWidth(std::max<int64_t>(largest, 1)));
  return {{{pairs.keys, wide}, nullptr, ids.size, ids.bound}, pairs.values};
}

SparseGroups GroupRuns(Executor& executor, const Sorted& sorted) {
  Arena& arena = executor.arena();
  const int64_t count = sorted.ids.count;
  auto* offsets = arena.Take<int32_t>(count + 1);
  auto* names = arena.Take<int64_t>(count);
  const Arena::Scope scope(arena);
  auto* heads = arena.Take<int32_t>(count);
  auto* kept = arena.Take<int32_t>(1);
  if (!arena.dry()) KernelOf(executor)->mark_heads(executor.queue(), sorted.ids, heads, kept);
  executor.FindRuns(heads, count, offsets);
  if (!arena.dry())
    KernelOf(executor)->name_runs(executor.queue(), sorted.ids, kept, offsets, names);
  return {{{offsets, false}, sorted.order, count, count}, {names, true}};
}

// Calls run(scratch) to learn how much memory CUB wants, and then with that much.
template <typename F>
void WithScratch(Arena& arena, F run) {
  Scratch scratch = {};
  run(scratch);
  const Arena::Scope scope(arena);
  scratch.data = arena.Take(static_cast<int64_t>(scratch.bytes));
  if (!arena.dry()) run(scratch);
}

}  // namespace

Pairs Executor::TakePairs(DType key, int64_t count) {
  return {.keys = arena_.Take(count * SizeOf(key)),
          .values = arena_.Take<int32_t>(count),
          .spare_keys = arena_.Take(count * SizeOf(key)),
          .spare_values = arena_.Take<int32_t>(count),
          .count = count,
          .wide = key == DType::kUint64};
}

void Executor::Sort(Pairs& pairs, int begin_bit, int end_bit) {
  if (pairs.count < 2 || begin_bit == end_bit) return;
  const auto kernel = Find<SortKernel>(Op::kSort, pairs.wide ? DType::kUint64 : DType::kUint32);
  WithScratch(arena_,
              [&](Scratch& scratch) { kernel->sort(queue_, scratch, pairs, begin_bit, end_bit); });
}

void Executor::PrefixSums(int32_t* values, int64_t count) {
  if (count < 2) return;
  const auto kernel = Find<SortKernel>(Op::kScan, DType::kInt32);
  WithScratch(arena_, [&](Scratch& scratch) { kernel->scan(queue_, scratch, values, count); });
}

void Executor::FindRuns(int32_t* heads, int64_t count, int32_t* offsets) {
  PrefixSums(heads, count);
  if (!dry()) KernelOf(*this)->find_runs(queue_, heads, count, offsets);
}

Groups Executor::Group(const Indices& ids) {
  auto* offsets = arena_.Take<int32_t>(ids.bound + 1);
  const Sorted sorted = SortIds(*this, ids);
  if (!dry()) KernelOf(*this)->find_offsets(queue_, sorted.ids, offsets);
  return {{offsets, false}, sorted.order, ids.bound, ids.size};
}

// The sort cannot write to `order` itself, since a fault would not stop it.
Groups Executor::GroupInto(const Indices& ids, int32_t* offsets, int32_t* order) {
  const Arena::Scope scope(arena_);
  const Sorted sorted = SortIds(*this, ids);
  if (!dry()) KernelOf(*this)->find_offsets(queue_, sorted.ids, offsets);
  if (!dry() && !ids.sorted) KernelOf(*this)->copy_order(queue_, sorted.order, ids.size, order);
  return {{offsets, false}, ids.sorted ? nullptr : order, ids.bound, ids.size};
}

SparseGroups Executor::GroupSparsely(const Indices& ids, const Groups* planned) {
  const int64_t most_groups = std::min(ids.bound, Tuning::kMaxGroupsPerEntry * ids.size);
  if (ids.bound == most_groups && !dry()) return {planned != nullptr ? *planned : Group(ids), {}};

  if (dry() && planned == nullptr) {
    // A smaller call may go that way. What it would keep has the room of the runs and their names.
    static_assert(Tuning::kMaxGroupsPerEntry <= 3);
    const Arena::Scope scope(arena_);
    Group({{}, ids.size, most_groups, ids.may_drop});
  }
  const Sorted sorted =
      planned != nullptr
          ? Sorted{{NumbersOf(ids.values), planned->order, ids.size, ids.bound}, planned->order}
          : SortIds(*this, ids);
  SparseGroups sparse = GroupRuns(*this, sorted);
  if (dry()) sparse.groups.segments = std::max(most_groups, ids.size);
  return sparse;
}

Groups Executor::RemoveDropped(const Groups& groups, const Indices& rows) {
  auto* offsets = arena_.Take<int32_t>(groups.segments + 1);
  auto* order = arena_.Take<int32_t>(groups.entries);
  const Arena::Scope scope(arena_);
  auto* kept_before = arena_.Take<int32_t>(groups.entries + 1);
  const RemovalArgs args = {
      GroupingOf(groups), NumbersOf(rows.values), rows.bound, kept_before, offsets, order};
  if (!dry()) KernelOf(*this)->mark_kept(queue_, args);
  PrefixSums(kept_before, groups.entries + 1);
  if (!dry()) KernelOf(*this)->remove_dropped(queue_, args);
  return {{offsets, false}, order, groups.segments, groups.entries};
}

void Executor::Iota(int32_t* values, int64_t count) {
  if (!dry()) KernelOf(*this)->copy_order(queue_, nullptr, count, values);
}

Cuts Executor::Cut(const Groups& groups, int shift) {
  const int64_t length = int64_t{1} << shift;
  const int64_t multiples = groups.entries < length ? 0 : CeilDiv(groups.entries, length);
  auto* owners = arena_.Take<int64_t>(multiples);
  if (!dry()) KernelOf(*this)->find_owners(queue_, GroupingOf(groups), shift, multiples, owners);
  return {owners, 2 * multiples, shift};
}

Indices Executor::Ungroup(const Groups& groups, bool only_last) {
  const int64_t bytes = ResolvedSize(groups.segments);
  void* ids = arena_.Take(SaturatingMul(groups.entries, bytes));
  const Arena::Scope scope(arena_);
  const Cuts cuts = Cut(groups, Tuning::kUngroupShift);
  if (!dry())
    KernelOf(*this)->ungroup(queue_, {GroupingOf(groups), cuts, only_last, ids, bytes == 8});
  return {{ids, bytes == 8}, groups.entries, groups.segments, /*may_drop=*/true};
}

Indices Executor::Renumber(const Indices& ids, const SparseGroups& sparse) {
  return sparse.destinations.data == nullptr && !dry() ? ids : Ungroup(sparse.groups);
}

Groups Executor::OneGroup(int64_t entries) {
  auto* offsets = arena_.Take<int64_t>(2);
  if (!dry()) KernelOf(*this)->one_group(queue_, entries, offsets);
  return {{offsets, true}, nullptr, 1, entries};
}

}  // namespace skatter::internal::cuda
