// The method softmax.partition serves scalars in a few long segments, by unsorted ids. It sorts the
// terms themselves with a counting sort, and moves the results back. Both passes run along one
// stream for each segment, whereas softmax.groups would sweep the whole input for each.
#ifndef SKATTER_RUNTIME_CPU_SOFTMAX_PARTITION_H_
#define SKATTER_RUNTIME_CPU_SOFTMAX_PARTITION_H_

#include "runtime/core/index.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// Does the step, which has no groups yet, if this method is chosen. A dry run returns false.
bool SoftmaxByPartition(const Env& env, const Indices& ids, const SoftmaxStep& step);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SOFTMAX_PARTITION_H_
