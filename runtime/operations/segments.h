// The arguments that say which entries form each segment: ids, a plan or offsets.
#ifndef SKATTER_RUNTIME_OPERATIONS_SEGMENTS_H_
#define SKATTER_RUNTIME_OPERATIONS_SEGMENTS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/core/index.h"
#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

class Segments {
 public:
  struct Given {
    skatter_index ids;
    const DLTensor* offsets;
    int64_t num_segments;
    IndexPolicy policy;
    int64_t entries;
    const char* entries_from;  // The argument that sets their number, for messages.
  };

  Status Read(const Given& given, Purpose purpose);

  int64_t count() const { return count_; }
  Footprint footprint() const { return ids_.given() ? ids_.footprint() : offsets_.footprint; }

  // Whether the segments are ids that are not in a plan, as ByIds() needs.
  bool has_ids_tensor() const { return ids_.tensor.given(); }
  bool has_offsets() const { return offsets_.given(); }
  FoldByIdsStep ByIds(const FoldStep& fold, const Indices* rows) const {
    return {ids_.tensor, count_, policy_, fold, rows};
  }

  // Checks the values. With null `groups` it does only that, which costs nothing per segment.
  template <typename Executor>
  Status Steps(Executor& executor, Groups* groups) const {
    Groups found = ids_.plan.groups;
    if (offsets_.given()) {
      SKATTER_TRY(executor.ResolveOffsets(offsets_, entries_, &found));
    } else if (!ids_.is_plan) {
      Indices ids;
      return groups != nullptr
                 ? executor.ResolveAndGroup(ids_.tensor, count_, policy_, nullptr, groups)
                 : executor.Resolve(ids_.tensor, count_, policy_, &ids);
    }
    if (groups != nullptr) *groups = found;
    return {};
  }

  // The same, for work that also needs each entry's segment.
  template <typename Executor>
  Status IdSteps(Executor& executor, Indices* ids, Groups* groups,
                 std::optional<ForGradient> use = {}) const {
    Groups found = ids_.plan.groups;
    *ids = ids_.plan.ids;
    if (offsets_.given()) {
      SKATTER_TRY(executor.ResolveOffsets(offsets_, entries_, &found));
      *ids = executor.Ungroup(found);
    } else if (!ids_.is_plan) {
      return groups != nullptr
                 ? executor.ResolveAndGroup(ids_.tensor, count_, policy_, ids, groups, use)
                 : executor.Resolve(ids_.tensor, count_, policy_, ids);
    }
    if (groups != nullptr) *groups = found;
    return {};
  }

  // As Steps(), for work that has no use for empty segments. Where they far outnumber the entries,
  // they are left out of `groups`, so that the cost follows the entries. A tensor of ids is first
  // offered to is_done(ids), which may do the work without groups. Otherwise it calls work(groups).
  template <typename Executor, typename IsDone, typename Work>
  Status SparseSteps(Executor& executor, IsDone is_done, Work work) const {
    if (offsets_.given()) {
      Groups groups;
      SKATTER_TRY(Steps(executor, &groups));
      work(groups);
      return {};
    }
    Indices ids = ids_.plan.ids;
    if (!ids_.is_plan) SKATTER_TRY(executor.Resolve(ids_.tensor, count_, policy_, &ids));
    if (!ids_.is_plan && is_done(ids)) return {};
    const Groups* planned = ids_.is_plan ? &ids_.plan.groups : nullptr;

    constexpr int64_t kMaxSegmentsPerEntry = 4;
    const int64_t most_dense = kMaxSegmentsPerEntry * entries_;
    if (executor.arena().dry()) {
      // The workspace also serves smaller calls, so it allows for the largest of either kind.
      Indices fewer = ids;
      fewer.size = std::min(entries_, count_ / kMaxSegmentsPerEntry);
      if (fewer.size > 0) executor.GroupSparsely(fewer, planned);
      ids.bound = std::min(count_, most_dense);
    } else if (count_ > most_dense) {
      work(executor.GroupSparsely(ids, planned).groups);
      return {};
    }
    work(planned != nullptr ? *planned : executor.Group(ids));
    return {};
  }

 private:
  IndexArgument ids_;
  Tensor offsets_;
  IndexPolicy policy_;
  int64_t count_ = 0;
  int64_t entries_ = 0;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_SEGMENTS_H_
