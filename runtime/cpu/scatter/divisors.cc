#include "runtime/cpu/scatter/divisors.h"

#include <algorithm>
#include <atomic>

#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/scatter/slices.h"

namespace skatter::internal::cpu {
namespace {

// The first entry of the range that is not dropped, and has a zero in the strip.
template <typename T>
int64_t FindZero(const ScatterStep& step, const ScatterRows& updates, int64_t width,
                 Range entries) {
  for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
    const int64_t row = step.rows.data != nullptr ? step.rows[entry] : entry;
    const std::byte* values = updates.data + row * updates.stride;
    bool found = false;
    for (int64_t column = 0; column < width; ++column) {
      const int64_t offset = updates.columns ? updates.columns[column] : column * sizeof(T);
      found |= *reinterpret_cast<const T*>(values + offset) == 0;
    }
    if (found && Bounded(step.slots)[entry] != step.slots.bound) return entry;
  }
  return INT64_MAX;
}

}  // namespace

Status CheckDivisors(const Env& env, const ScatterStep& step) {
  if (env.dry()) return {};
  const int64_t bytes = SizeOf(step.updates.dtype);
  const auto find_zero = bytes == 1   ? FindZero<uint8_t>
                         : bytes == 2 ? FindZero<uint16_t>
                         : bytes == 4 ? FindZero<uint32_t>
                                      : FindZero<uint64_t>;
  const Strips layout = LayOut(step);
  const int workers = WorkersFor(env.threads, step);
  const int64_t parts = std::min<int64_t>(workers, step.slots.size);
  const int64_t strip_groups = std::min(CeilDiv(workers, parts), layout.size());
  std::atomic<int64_t> first = INT64_MAX;
  env.threads.ForChunks(workers, parts * strip_groups, [&](int64_t chunk) {
    const Range entries = Part(step.slots.size, parts, chunk % parts);
    const Range strips = Part(layout.size(), strip_groups, chunk / parts);
    int64_t columns[Strips::kPackedPanel];
    for (int64_t index = strips.begin; index < strips.end; ++index) {
      const Strip strip = layout[index];
      const int64_t entry =
          find_zero(step, RowsOfStrip(layout, strip, kUpdates, columns), strip.width, entries);
      AtomicMin(first, entry);
    }
  });
  return first == INT64_MAX ? Status() : ZeroDivisor(step.updates.name, first);
}

}  // namespace skatter::internal::cpu
