// Conversions between ids and groups that need no sort.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "runtime/core/items.h"
#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {
namespace {

// Calls f(the positions that are in a group, the first one's group) on all threads, and
// outside(positions) for the others.
template <typename F, typename Outside>
void ForEachPart(const Threads& threads, const Groups& groups, int64_t bytes, F f,
                 Outside outside) {
  const int64_t steps = 1 + groups.segments / std::max<int64_t>(groups.entries, 1);
  threads.ForRanges(groups.entries, steps * bytes, [&](int64_t begin, int64_t end) {
    const Range inside = {std::clamp(groups.offsets[0], begin, end),
                          std::clamp(groups.offsets[groups.segments], begin, end)};
    outside(Range{begin, inside.begin});
    groups.offsets.Visit([&](const auto* offsets) {
      const auto* after = std::upper_bound(offsets, offsets + groups.segments, inside.begin);
      f(offsets, inside, after - offsets - 1);
    });
    outside(Range{inside.end, end});
  });
}

// Writes value_of(its group) to each position, or `none`. A short group takes one step, whose
// excess the next one overwrites, which spares a branch on its length.
template <typename T, typename ValueOf>
void Repeat(const Threads& threads, const Groups& groups, ValueOf value_of, T none, T* out) {
  constexpr int64_t kStep = std::clamp<int64_t>(64 / sizeof(T), 2, sizeof(T) == 2 ? 16 : 8);
  const bool is_sparse = groups.segments > 8 * groups.entries;
  const auto repeat = [=](const auto* offsets, Range positions, int64_t segment) {
    for (int64_t p = positions.begin; p < positions.end; p = offsets[++segment]) {
      while (is_sparse && offsets[segment + 1] == p) ++segment;
      const int64_t end = std::min<int64_t>(offsets[segment + 1], positions.end);
      const T value = value_of(segment);
      const int64_t last_step = positions.end - kStep;
      for (bool is_first = true; p <= last_step && (is_first || p < end); is_first = false) {
#pragma GCC unroll 16
        for (int i = 0; i < kStep; ++i) out[p + i] = value;
        p += kStep;
      }
      for (; p < end; ++p) out[p] = value;
    }
  };
  ForEachPart(threads, groups, sizeof(T), repeat,
              [=](Range rest) { std::fill(out + rest.begin, out + rest.end, none); });
}

template <typename Id>
void WriteIds(const Threads& threads, const Groups& groups, bool only_last, Id* ids) {
  const auto none = static_cast<Id>(groups.segments);
  if (groups.order == nullptr && !only_last)
    return Repeat(
        threads, groups, [](int64_t segment) { return static_cast<Id>(segment); }, none, ids);
  const auto id_at = [=, order = groups.order](int64_t position) -> Id& {
    return ids[order != nullptr ? order[position] : position];
  };
  const auto write = [=](const auto* offsets, Range positions, int64_t segment) {
    for (int64_t p = positions.begin; p < positions.end; ++segment) {
      for (const int64_t end = offsets[segment + 1]; p < std::min(end, positions.end); ++p)
        id_at(p) = p == end - 1 || !only_last ? static_cast<Id>(segment) : none;
    }
  };
  ForEachPart(threads, groups, 2 * sizeof(Id), write, [=](Range rest) {
    for (int64_t p = rest.begin; p < rest.end; ++p) id_at(p) = none;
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

bool RepeatSlices(const Env& env, const Tensor& table, int axis, const Groups& groups,
                  const Tensor& out) {
  const int64_t element = SizeOf(out.dtype);
  const int64_t bytes = SliceSize(out, axis) * element;
  const auto has_plain_rows = [&](const Tensor& tensor) {
    return bytes == element || (axis == 0 && FlatStride(tensor, 1) == element);
  };
  if (env.dry() || groups.order != nullptr || groups.has_only_sizes || out.strides[axis] != bytes ||
      !has_plain_rows(table) || !has_plain_rows(out)) {
    return false;
  }
  const auto repeat = [&]<typename T>(T zero) {
    if (sizeof(T) != bytes || reinterpret_cast<uintptr_t>(out.data) % alignof(T) != 0) return false;
    const auto value_of = [data = table.data, stride = table.strides[axis]](int64_t segment) {
      T value;
      std::memcpy(&value, data + segment * stride, sizeof(T));
      return value;
    };
    Repeat(env.threads, groups, value_of, zero, reinterpret_cast<T*>(out.data));
    return true;
  };
  return repeat(uint16_t{}) || repeat(uint32_t{}) || repeat(uint64_t{}) ||
         repeat(std::array<uint32_t, 4>{}) || repeat(std::array<uint32_t, 8>{});
}

Groups OneGroup(const Env& env, int64_t entries) {
  auto* offsets = env.arena.Take<int64_t>(2);
  if (!env.dry()) std::ranges::copy(std::array{int64_t{0}, entries}, offsets);
  return {{offsets, true}, nullptr, 1, entries};
}

}  // namespace skatter::internal::cpu
