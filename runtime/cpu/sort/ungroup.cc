// Conversions between ids and groups that need no sort.
#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {
namespace {

// Calls set(position, its group, whether it is that group's last) for positions that are in one.
template <typename Offset, typename F>
void Walk(const Offset* offsets, int64_t segments, Range positions, F set) {
  int64_t segment = std::upper_bound(offsets, offsets + segments, positions.begin) - offsets - 1;
  for (int64_t p = positions.begin; p < positions.end; ++segment) {
    const int64_t end = offsets[segment + 1];
    for (; p < std::min(end, positions.end); ++p) set(p, segment, p == end - 1);
  }
}

template <typename Id>
void WriteIds(const Threads& threads, const Groups& groups, bool only_last, Id* ids) {
  const int64_t none = groups.segments;
  const auto set = [=, order = groups.order](int64_t position, int64_t segment, bool is_last) {
    ids[order != nullptr ? order[position] : position] =
        static_cast<Id>(is_last || !only_last ? segment : none);
  };
  threads.ForRanges(groups.entries, 2 * sizeof(Id), [&](int64_t begin, int64_t end) {
    const Range inside = {std::clamp(groups.offsets[0], begin, end),
                          std::clamp(groups.offsets[none], begin, end)};
    for (int64_t p = begin; p < inside.begin; ++p) set(p, none, false);
    groups.offsets.Visit([&](const auto* offsets) { Walk(offsets, groups.segments, inside, set); });
    for (int64_t p = inside.end; p < end; ++p) set(p, none, false);
  });
}

}  // namespace

Indices Ungroup(const Env& env, const Groups& groups, bool only_last) {
  const int64_t bytes = ResolvedSize(groups.segments);
  void* storage = env.arena.Take(SaturatingMul(groups.entries, bytes));
  Indices ids = {{storage, bytes == 8}, groups.entries, groups.segments, /*may_drop=*/true};
  if (env.dry()) return ids;

  if (ids.values.wide) {
    WriteIds(env.threads, groups, only_last, static_cast<int64_t*>(storage));
  } else {
    WriteIds(env.threads, groups, only_last, static_cast<int32_t*>(storage));
  }
  const int64_t first = groups.offsets[0];
  ids.may_drop = only_last || groups.offsets[groups.segments] - first < groups.entries;
  ids.sorted = !only_last && groups.order == nullptr && first == 0;
  return ids;
}

Indices Renumber(const Env& env, const Indices& ids, const SparseGroups& sparse) {
  return sparse.destinations.data == nullptr && !env.dry() ? ids : Ungroup(env, sparse.groups);
}

Groups OneGroup(const Env& env, int64_t entries) {
  auto* offsets = env.arena.Take<int64_t>(2);
  if (!env.dry()) std::ranges::copy(std::array{int64_t{0}, entries}, offsets);
  return {{offsets, true}, nullptr, 1, entries};
}

}  // namespace skatter::internal::cpu
