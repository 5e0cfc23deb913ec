// Chooses how to gather.
#ifndef SKATTER_RUNTIME_CPU_GATHER_CHOICE_H_
#define SKATTER_RUNTIME_CPU_GATHER_CHOICE_H_

#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct GatherFacts {
  bool has_lines = false;       // See Lines in gather.cc. The index can be read as it lies.
  bool has_plain_rows = false;  // Each entry is one run of bytes. The index can be read as it lies.

  // The result has such rows, and more than the table, but those of the table are strided.
  bool has_strided_rows = false;

  // These are for both kinds of rows, but for the last three.
  int64_t entries = 0;
  int64_t slots = 0;
  int64_t row_bytes = 0;
  bool streams = false;        // Whether the result is large, and in whole cache lines.
  bool looks_uniform = false;  // From samples, which are taken only where the result streams.
  int64_t near_bytes = 1;      // See platform/caches.h.
};

// A gather of plain rows is asked this first: whether it has no work for a second thread.
constexpr bool PrefersSerialGather(int64_t entries, int64_t row_bytes,
                                   const Tuning& tuning = kTuning) {
  return Threads::CostOfCopy(SaturatingMul(entries, row_bytes), row_bytes) +
             SaturatingMul(entries, tuning.gather.index_cost) <=
         2 * tuning.parallel.bytes_per_worker;
}

constexpr Choice ChooseGather(const GatherFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const int64_t table_bytes = SaturatingMul(facts.slots, facts.row_bytes);
  const bool prefers_bands =
      facts.has_plain_rows && facts.streams && facts.looks_uniform && table_bytes >= kStreamBytes &&
      facts.entries / tuning.gather.fewest_uses_of_banded_row >= facts.slots &&
      CeilDiv(table_bytes, facts.near_bytes) <= facts.row_bytes / tuning.gather.row_bytes_per_band;
  const bool prefers_staging =
      facts.has_strided_rows &&
      facts.entries / tuning.gather.fewest_uses_of_staged_row >= facts.slots &&
      SaturatingMul(facts.entries, facts.row_bytes) >= tuning.gather.tile_bytes;
  return {facts.has_lines   ? kGatherLines
          : prefers_staging ? kGatherStaged
          : prefers_bands   ? kGatherBands
                            : kGatherTiles,
          MethodSet(kGatherTiles)
              .Add(kGatherLines, facts.has_lines)
              .Add(kGatherStaged, facts.has_strided_rows)
              .Add(kGatherBands, facts.has_plain_rows)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_CHOICE_H_
