// Chooses how to sort ids into groups.
#ifndef SKATTER_RUNTIME_CPU_SORT_CHOICE_H_
#define SKATTER_RUNTIME_CPU_SORT_CHOICE_H_

#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct GroupFacts {
  int64_t entries;
  int64_t bound;
  bool sorted;
  bool may_skip_empty;  // Whether the caller can do without the groups that have no entry.
};

constexpr Choice ChooseGrouping(const GroupFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const bool is_sparse =
      facts.may_skip_empty && facts.bound > tuning.group.most_groups_per_entry * facts.entries;
  const bool is_small = facts.entries + facts.bound < tuning.group.counting_sort_items;
  return {is_sparse      ? kGroupRadixSort
          : facts.sorted ? kGroupSearch
          : is_small     ? kGroupCountingSort
                         : kGroupBucketSort,
          MethodSet()
              .Add(kGroupRadixSort, facts.may_skip_empty)
              .Add(kGroupSearch, !is_sparse && facts.sorted)
              .Add(kGroupCountingSort, !is_sparse && !facts.sorted && facts.bound < INT32_MAX)
              .Add(kGroupBucketSort, !is_sparse && !facts.sorted)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_CHOICE_H_
