// A tally in which threads share the jobs, and ranges of the slots of each.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_

#include <optional>

#include "runtime/core/arena.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/scatter/accumulate_worker.h"
#include "runtime/cpu/scatter/slot_ranges.h"

namespace skatter::internal::cpu {

// Runs each job on each range. Returns nothing, with nothing done, if the arena has no room.
std::optional<Status> RunAccumulateJobs(const Executor& executor, const Threads& threads,
                                        Arena& arena, Accumulation& plan, const SlotRanges& ranges,
                                        int workers);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_ACCUMULATE_H_
