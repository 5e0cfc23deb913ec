#include "runtime/cpu/sort/search.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/sizes.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

// Sets the offsets of the bins in [first, last), whose entries are those in [begin, end). They lie
// in [begin, end] and never decrease, even if the ids are no longer sorted or in range.
template <typename Id>
void FindOffsets(const Id* ids, int64_t begin, int64_t end, int64_t first, int64_t last,
                 int32_t* offsets) {
  if (end - begin > kTuning.group.ids_per_search * (last - first)) {
    offsets[first] = static_cast<int32_t>(begin);
    if (last - first == 1) return;
    const int64_t middle = std::midpoint(first, last);
    const int64_t split = std::lower_bound(ids + begin, ids + end, middle) - ids;
    FindOffsets(ids, begin, split, first, middle, offsets);
    FindOffsets(ids, split, end, middle, last, offsets);
    return;
  }
  // With no branch to mispredict: a bin's earliest entry writes last, and an empty bin then takes
  // the next one's offset.
  auto next = static_cast<int32_t>(end);
  std::fill(offsets + first, offsets + last, next);
  const auto bins = static_cast<uint64_t>(last - first);
  for (int64_t k = end - 1; k >= begin; --k) {
    const uint64_t bin = static_cast<uint64_t>(ReadOnce(ids + k)) - first;
    if (bin < bins) [[likely]]
      offsets[first + bin] = static_cast<int32_t>(k);
  }
  for (int64_t bin = last - 1; bin >= first; --bin)
    offsets[bin] = next = std::min(next, offsets[bin]);
}

template <typename Id>
void FindOffsets(const Threads& threads, const Id* ids, int64_t count, int64_t bins,
                 int32_t* offsets) {
  const int64_t bytes_per_bin = sizeof(int32_t) + std::min<int64_t>(count / bins, 64) * sizeof(Id);
  const int workers = threads.WorkersFor(SaturatingMul(bins, bytes_per_bin));
  const int64_t chunks = std::min(bins, ChunksFor(workers));
  threads.ForChunks(workers, chunks, [&](int64_t chunk) {
    const auto [first, last] = Part(bins, chunks, chunk);
    const int64_t begin = std::lower_bound(ids, ids + count, first) - ids;
    const int64_t end = std::lower_bound(ids + begin, ids + count, last) - ids;
    FindOffsets(ids, begin, end, first, last, offsets);
  });
  // Two chunks disagree about where they meet only if the ids changed between their searches.
  for (int64_t chunk = 1; chunk < chunks; ++chunk) {
    const int64_t first = PartStart(bins, chunks, chunk);
    if (offsets[first] < offsets[first - 1]) std::fill_n(offsets, bins, 0);
  }
}

}  // namespace

void SearchOffsets(const Threads& threads, const Indices& ids, int32_t* offsets) {
  ids.values.Visit(
      [&](const auto* id) { FindOffsets(threads, id, ids.size, ids.bound + 1, offsets); });
}

}  // namespace skatter::internal::cpu
