#include "runtime/cpu/scatter/sort_and_fold.h"

#include <numeric>

#include "runtime/core/gradient_steps.h"
#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/parallel/merge_path.h"
#include "runtime/cpu/reduce/fold.h"
#include "runtime/cpu/scatter/slices.h"
#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {
namespace {

// For the reductions that have no partials, so that a group is never cut.
void ApplyToGroups(const Env& env, const ScatterStep& step, const Groups& groups,
                   KernelRef<ScatterFoldKernel> kernel) {
  const int workers = WorkersFor(env.threads, step);
  const int64_t stretches = ChunksFor(workers);
  auto* all_slots = env.arena.Take<int64_t>(groups.entries + stretches * kScatterLookahead);
  auto* all_rows = env.arena.Take<int64_t>(groups.entries + stretches * kScatterLookahead);
  if (env.dry()) return;

  const Strips layout = LayOut(step);
  const MergePath path(groups, stretches, /*unit=*/kMaxEntries + 1);
  env.threads.ForChunks(workers, stretches, [&](int64_t stretch) {
    const Range segments = {path.CutBefore(stretch).segment, path.CutBefore(stretch + 1).segment};
    const Range positions = {groups.offsets[segments.begin], groups.offsets[segments.end]};
    int64_t* slots = all_slots + positions.begin + stretch * kScatterLookahead;
    int64_t* rows = all_rows + positions.begin + stretch * kScatterLookahead;
    int64_t count = 0;
    if (step.op == Op::kAssign) {
      for (int64_t segment = segments.begin; segment < segments.end; ++segment) {
        rows[count] = groups.offsets[segment + 1] - 1;
        count += groups.offsets[segment] <= rows[count] ? 1 : 0;
      }
    } else {
      count = positions.size();
      std::iota(rows, rows + count, positions.begin);
    }
    if (groups.order != nullptr) LookUp({groups.order, false}, rows, count);
    Bounded(step.slots).LookUp(rows, count, slots);
    ApplyList(step, layout, {0, layout.size()}, kernel, {slots, rows, count});
  });
}

}  // namespace

void SortAndFold(const Env& env, const ScatterStep& step) {
  const Arena::Scope scope(env.arena);
  const SparseGroups sparse = GroupSparsely(env, step.slots, step.groups);
  if (step.op == Op::kAssign || step.op == Op::kDiv) {
    return ApplyToGroups(env, step, sparse.groups,
                         ScatterKernelFor(env, step.op, step.table.dtype));
  }
  const auto mode = step.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
  Fold(env, {step.op, step.updates, 0, sparse.groups, step.rows, kNoTensor, Scalar(), step.table,
             kNoTensor, mode, sparse.destinations});
}

}  // namespace skatter::internal::cpu
