// Chooses how a softmax by ids reaches the terms of each segment.
#ifndef SKATTER_RUNTIME_CPU_SOFTMAX_CHOICE_H_
#define SKATTER_RUNTIME_CPU_SOFTMAX_CHOICE_H_

#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct SoftmaxFacts {
  int64_t entries;
  int64_t segments;
  bool has_scalars;  // Each tensor has one axis, whose elements are adjacent.
  bool sorted;
};

constexpr Choice ChooseSoftmax(const SoftmaxFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const bool can_partition = facts.has_scalars && !facts.sorted &&
                             facts.segments <= tuning.softmax.most_partitioned_segments;
  const bool pays =
      facts.entries >= (facts.entries / tuning.softmax.shortest_partitioned_run >= facts.segments
                            ? tuning.softmax.fewest_to_partition
                            : tuning.softmax.fewest_to_partition_in_short_segments);
  return {can_partition && pays ? kSoftmaxPartition : kSoftmaxGroups,
          MethodSet(kSoftmaxGroups).Add(kSoftmaxPartition, can_partition)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SOFTMAX_CHOICE_H_
