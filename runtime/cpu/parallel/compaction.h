// Stream compaction, on all threads.
#ifndef SKATTER_RUNTIME_CPU_PARALLEL_COMPACTION_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_COMPACTION_H_

#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/platform/read_ahead.h"

namespace skatter::internal::cpu {

// Writes each i in `range` for which wanted(i) holds, in order, and returns how many there are.
// With a dry arena that is 0. `wanted` reads array[i], and must answer alike each time.
template <typename T, typename Wanted>
int64_t Compact(const Threads& threads, Arena& arena, const T* array, Range range, Wanted wanted,
                int32_t* selected) {
  const Arena::Scope scope(arena);
  const int parts = threads.WorkersFor(range.size() * 8);
  auto* before = arena.Take<int32_t>(parts + 1);
  if (arena.dry()) return 0;

  const Partition partition = {threads, range, parts, /*bins=*/1, before, /*pitch=*/1};
  before[parts] = partition.Count(0, [&](Range own, int32_t* total) {
    int32_t count = 0;
    ForEachAhead(array, own, [&](int64_t i) { count += wanted(i) ? 1 : 0; });
    *total = count;
  });
  partition.ForEachPart([&](Range own, const int32_t* start) {
    if (start[0] == start[1]) return;
    // With no branch to mispredict: each i up to the last wanted one is written, and stays only if
    // it is wanted.
    while (!wanted(own.end - 1)) --own.end;
    int32_t* next = selected + *start;
    ForEachAhead(array, own, [&next, wanted](int64_t i) {
      *next = static_cast<int32_t>(i);
      next += wanted(i) ? 1 : 0;
    });
  });
  return before[parts];
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_COMPACTION_H_
