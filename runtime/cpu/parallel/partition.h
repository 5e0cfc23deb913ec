// A stable counting partition on all threads: count, prefix sum and distribute.
//
// The items are cut into parts, and each part counts its items in each bin. A prefix sum turns the
// counts into cursors, so that within a bin the parts follow each other. The sorts, the partitioned
// hash and compaction are all built on it.
#ifndef SKATTER_RUNTIME_CPU_PARALLEL_PARTITION_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_PARTITION_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal::cpu {

struct Partition {
  // Calls count(a part's items, its counts) with counts of zero. The first bin then starts at
  // `first_place`, and the end of the last is returned.
  template <typename F>
  int32_t Count(int64_t first_place, F count) const {
    ForEachPart([&](Range own, int32_t* counts) {
      std::fill_n(counts, bins, 0);
      count(own, counts);
    });
    auto next = static_cast<int32_t>(first_place);
    const auto sum_up = [&, all = cursors, step = pitch, end = bins](int each) {
      for (int64_t bin = 0; bin < end; ++bin) {
        for (int part = 0; part < each; ++part) next += std::exchange(all[part * step + bin], next);
      }
    };
    parts == 1 ? sum_up(1) : sum_up(parts);
    return next;
  }

  // Calls f(a part's items, its cursors). After Count(), a cursor is the place of the part's first
  // item in that bin, so those of part 0 are where the bins start.
  template <typename F>
  void ForEachPart(F f) const {
    threads.ForChunks(parts, parts,
                      [&](int64_t part) { f(Part(items, parts, part), cursors + part * pitch); });
  }

  const Threads& threads;
  Range items;
  int parts;
  int64_t bins;
  int32_t* cursors;  // [parts][pitch]
  int64_t pitch;     // At least `bins`.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_PARTITION_H_
