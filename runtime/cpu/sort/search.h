// The method group.search finds where each group starts in ids that are already sorted: by binary
// search where groups are long, and otherwise in one walk. Nothing is moved, so it beats any sort.
#ifndef SKATTER_RUNTIME_CPU_SORT_SEARCH_H_
#define SKATTER_RUNTIME_CPU_SORT_SEARCH_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal::cpu {

// Writes ids.bound + 1 offsets. It takes no workspace.
void SearchOffsets(const Threads& threads, const Indices& ids, int32_t* offsets);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_SEARCH_H_
