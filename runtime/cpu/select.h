#ifndef SKATTER_RUNTIME_CPU_SELECT_H_
#define SKATTER_RUNTIME_CPU_SELECT_H_

#include <cstdint>
#include <numeric>

#include "runtime/arena.h"
#include "runtime/cpu/threads.h"
#include "runtime/sizes.h"

namespace skatter::internal::cpu {

// Writes each i in `range` for which wanted(i) holds, in order, and returns how many there are.
// With a dry arena that is 0.
template <typename Wanted>
int64_t Select(const Threads& threads, Arena& arena, Range range, Wanted wanted,
               int32_t* selected) {
  const Arena::Scope scope(arena);
  const int parts = threads.WorkersFor(range.size() * 8);
  auto* before = arena.Take<int32_t>(parts + 1);
  if (arena.dry()) return 0;

  const auto start = [&](int64_t part) {
    return range.begin + PartStart(range.size(), parts, part);
  };
  before[0] = 0;
  threads.ForChunks(parts, parts, [&](int64_t part) {
    int32_t count = 0;
    for (int64_t i = start(part), end = start(part + 1); i < end; ++i) count += wanted(i) ? 1 : 0;
    before[part + 1] = count;
  });
  std::partial_sum(before, before + parts + 1, before);
  threads.ForChunks(parts, parts, [&](int64_t part) {
    // With no branch to mispredict: every i is written, and stays only if it is wanted.
    for (int64_t i = start(part), next = before[part], end = before[part + 1]; next < end; ++i) {
      selected[next] = static_cast<int32_t>(i);
      next += wanted(i) ? 1 : 0;
    }
  });
  return before[parts];
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SELECT_H_
