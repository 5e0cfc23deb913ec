// Two stable sorts of ids that have a group for every value.
//
// The method group.counting_sort counts and places the entries on one thread, and wins while the
// ids and the counts stay in L2. Beyond that, group.bucket_sort first partitions the entries by the
// top bits of their ids, on all threads, and then sorts each bucket within the cache.
#ifndef SKATTER_RUNTIME_CPU_SORT_COUNTING_SORT_H_
#define SKATTER_RUNTIME_CPU_SORT_COUNTING_SORT_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// Each writes ids.bound + 1 offsets and the order. It takes its workspace from the arena, and gives
// it back: 4 bytes an entry for the first, and 8 for the second.
void CountingSortIds(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order);
void BucketSortIds(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order);

// The method group.histogram finds only the offsets. `scratch` has room for an order.
void CountIds(const Threads& threads, const Indices& ids, int32_t* offsets, int32_t* scratch);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_COUNTING_SORT_H_
