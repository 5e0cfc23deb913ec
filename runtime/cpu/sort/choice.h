// Chooses how to sort ids into groups.
#ifndef SKATTER_RUNTIME_CPU_SORT_CHOICE_H_
#define SKATTER_RUNTIME_CPU_SORT_CHOICE_H_

#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct GroupFacts {
  int64_t entries;
  int64_t bound;
  bool sorted;
  bool may_skip_empty;  // Whether the caller can do without the groups that have no entry.
  bool needs_order = true;
};

// A mean's gradient needs only the sizes of the groups. That of an extremum can take its terms as
// they come, while a float32 can count their ties.
constexpr bool GradientNeedsOrder(const ForGradient& use, int64_t entries, int threads,
                                  const Tuning& tuning = kTuning) {
  const bool is_extremum = use.op == Op::kMin || use.op == Op::kMax || HasArg(use.op);
  return use.op != Op::kMean &&
         !(is_extremum && use.row_bytes <= tuning.group.widest_unsorted_row_bytes &&
           entries < 1 << 24 && threads <= tuning.group.most_threads_for_unsorted);
}

constexpr Choice ChooseGrouping(const GroupFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const bool is_sparse =
      facts.may_skip_empty && facts.bound > tuning.group.most_groups_per_entry * facts.entries;
  const bool is_small = facts.entries + facts.bound < tuning.group.counting_sort_items;
  return {is_sparse            ? kGroupRadixSort
          : facts.sorted       ? kGroupSearch
          : !facts.needs_order ? kGroupHistogram
          : is_small           ? kGroupCountingSort
                               : kGroupBucketSort,
          MethodSet()
              .Add(kGroupRadixSort, facts.may_skip_empty)
              .Add(kGroupSearch, !is_sparse && facts.sorted)
              .Add(kGroupHistogram, !is_sparse && !facts.sorted && !facts.needs_order)
              .Add(kGroupCountingSort, !is_sparse && !facts.sorted && facts.bound < INT32_MAX)
              .Add(kGroupBucketSort, !is_sparse && !facts.sorted)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_CHOICE_H_
