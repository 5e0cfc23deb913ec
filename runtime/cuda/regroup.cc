// What later steps make of groups: fewer entries, the pieces of long segments, and ids again.
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/group/interface.h"

namespace skatter::internal::cuda {
namespace {

KernelRef<GroupKernel> KernelOf(const Executor& executor) {
  return executor.Find<GroupKernel>(Op::kGroup, DType::kInt32);
}

// Slots for every multiple, however short the segments are.
Cuts CutEverywhere(Executor& executor, const Groups& groups) {
  const int64_t multiples = Cuts::MultiplesIn(groups.entries);
  if (groups.owners != nullptr && !executor.dry()) return {groups.owners, 2 * multiples};
  auto* owners = executor.arena().Take<int64_t>(multiples);
  if (!executor.dry())
    KernelOf(executor)->find_owners(executor.queue(), GroupingOf(groups), owners);
  return {owners, 2 * multiples};
}

}  // namespace

void Executor::FindRuns(int32_t* heads, int64_t count, int32_t* offsets) {
  PrefixSums(heads, count);
  if (!dry()) KernelOf(*this)->find_runs(queue_, heads, count, offsets);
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
  return {{offsets, false}, order, groups.segments, groups.entries, groups.longest};
}

// A workspace also serves a plan with longer segments.
Cuts Executor::Cut(const Groups& groups) {
  return groups.longest >> kFoldShift == 0 && !dry() ? Cuts{} : CutEverywhere(*this, groups);
}

Indices Executor::Ungroup(const Groups& groups, bool only_last) {
  const int64_t bytes = ResolvedSize(groups.segments);
  void* ids = arena_.Take(SaturatingMul(groups.entries, bytes));
  const Arena::Scope scope(arena_);
  const Cuts cuts = CutEverywhere(*this, groups);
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
