// Chooses how to scatter, or to reduce by ids. docs/methods.md has the same rules in words.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_CHOICE_H_
#define SKATTER_RUNTIME_CPU_SCATTER_CHOICE_H_

#include <cstdint>
#include <optional>

#include "runtime/core/methods.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

// How threads would share the slots of a table.
struct SlotSharing {
  static constexpr int64_t kAll = 1024;

  int64_t ranges = 1;
  int64_t busiest = kAll;  // The part of the entries that the busiest range has, out of kAll.
};

// Of a scatter whose updates fit accumulators. accumulate_shape.h explains jobs and batches.
struct AccumulatorFacts {
  int workers;
  int64_t jobs;
  int64_t batches;
  int64_t entries;  // Of one batch, as are the slots.
  int64_t slots;
  int64_t columns;
  int64_t tile;        // The columns of one job.
  int64_t slot_bytes;  // Of the accumulators that one job has for one slot.
  bool has_rows;       // Whether the columns share their index.
  bool shares_index;   // Whether the batches do too.
  bool index_has_slots;
  bool could_use_table;
  bool is_sparse;  // Whether only the slots that have updates are visited.
  bool reads_through_rows;
  bool has_weights;
  bool finds_args;
  SlotSharing sharing;
  int copies;  // How many threads have enough updates to pay for private accumulators.
  MethodSet applicable;
};

struct ScatterFacts {
  Op op;
  FoldStep::Mode mode;
  int64_t entries;
  int64_t slots;
  int64_t element_bytes;
  int64_t row_bytes;
  int64_t strips = 1;  // See layout/strips.h.
  int64_t panel = 1;
  bool has_plan = false;

  // From the index or its samples.
  bool sorted = false;
  int64_t sorted_span = 0;   // From the first slot of a sorted index to its last.
  bool looks_local = false;  // Whether most entries are near the one before.

  int workers;
  int64_t near_bytes;  // See platform/caches.h.

  std::optional<AccumulatorFacts> accumulators = {};
  // Set if the table can hold unfinished results. Threads then share groups of strips too.
  std::optional<SlotSharing> owners = {};
  int64_t strip_groups = 1;
  bool can_record_last = false;
  int recording_threads = 0;  // How many have enough entries to pay for their records.
};

// A scatter of plain rows is asked this first, before anything else is known of it.
constexpr bool PrefersSerialScatter(int64_t entries, int64_t slots, int64_t row_bytes,
                                    const Tuning& tuning = kTuning) {
  return (entries < tuning.scatter.serial_entries ||
          slots / tuning.scatter.serial_slots_per_entry > entries) &&
         SaturatingMul(entries, row_bytes) <= tuning.scatter.serial_bytes;
}

// Whether the facts on accumulators, which take some time to gather, could change the choice.
// `entries_to_sort` is 0 if some other method needs no sort.
constexpr bool MayAccumulate(int64_t updates, int64_t entries_to_sort,
                             const Tuning& tuning = kTuning) {
  return updates >= tuning.accumulate.fewest_updates ||
         entries_to_sort >= tuning.accumulate.fewest_entries_to_spare_a_sort;
}

constexpr bool CanAssignThenFold(Op op, FoldStep::Mode mode) {
  return mode == FoldStep::Mode::kReplace && (op == Op::kMin || op == Op::kMax);
}

Choice ChooseScatter(const ScatterFacts& facts, const Tuning& tuning = kTuning);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_CHOICE_H_
