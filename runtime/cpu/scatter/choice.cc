#include "runtime/cpu/scatter/choice.h"

#include <algorithm>

#include "runtime/core/sizes.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

using enum Method;

// Each method's estimated time for one entry, in 1/1024 of a cost, once all its threads have done.
class CostModel {
 public:
  CostModel(const ScatterFacts& facts, const Tuning& tuning)
      : facts_(facts),
        costs_(tuning.scatter),
        narrow_row_bytes_(tuning.accumulate.narrow_row_bytes) {}

  int64_t SortAndFold() const {
    const int64_t sort = facts_.sorted || facts_.has_plan ? 0 : costs_.sort_cost;
    const int64_t read = Miss(SaturatingMul(facts_.entries, facts_.row_bytes));
    // The table's row is read and written once for each slot, and not for each entry.
    const int64_t table =
        SaturatingMul(TableRow(), std::min(facts_.slots, facts_.entries)) / facts_.entries;
    // Sorting narrow rows is several times the work of applying them, which more threads would
    // hide.
    const int workers =
        sort > 0 && IsNarrow() ? std::min(facts_.workers, costs_.most_work) : facts_.workers;
    return Shared(sort + Row(costs_.fold_cost + read) + table, workers);
  }

  int64_t OwnerComputes(SlotSharing owners) const {
    const int64_t filter = facts_.sorted ? 0 : costs_.filter_cost * facts_.strips;
    return InRanges(filter, Row(costs_.apply_cost) + TableRow(), owners) / facts_.strip_groups;
  }

  int64_t Accumulate(const AccumulatorFacts& own) const {
    const int64_t add = costs_.accumulate_cost + WideRow(own) +
                        Miss(own.slots / own.sharing.ranges * own.slot_bytes);
    const int64_t times = own.shares_index ? own.batches : 1;
    return SaturatingMul(InRanges(costs_.filter_cost, add, own.sharing), times) /
           std::min<int64_t>(own.jobs, own.workers);
  }

  int64_t Privatize(const AccumulatorFacts& own) const {
    const int64_t merge = costs_.merge_cost * own.copies * own.slots / own.entries;
    return Shared(costs_.accumulate_cost + WideRow(own) + Miss(own.slots * own.slot_bytes) + merge,
                  own.copies);
  }

  // Whether the work of all its threads stays within the limit, beside that of one that
  // accumulates.
  bool AffordsPartition(const AccumulatorFacts& own) const {
    const int64_t alone = costs_.filter_cost + costs_.accumulate_cost + own.slot_bytes +
                          Miss(own.slots * own.slot_bytes);
    return costs_.partition_cost + costs_.accumulate_cost <= costs_.most_work * alone;
  }

  // Only a hot slot keeps ranges from being equal, and it would hold up its bucket too.
  int64_t RadixPartition(const AccumulatorFacts& own) const {
    const int64_t hot = own.sharing.busiest - SlotSharing::kAll / own.sharing.ranges;
    return Shared(costs_.partition_cost + costs_.accumulate_cost, own.workers) +
           hot * costs_.accumulate_cost;
  }

  // Rows move once for each slot, whichever method runs, so only the work on the index is weighed.
  bool LastWriterWins() const {
    if (facts_.accumulators.has_value()) return true;
    const int64_t rival = costs_.fold_cost + (facts_.has_plan ? 0 : costs_.sort_cost);
    return Shared(costs_.accumulate_cost, facts_.recording_threads) < Shared(rival, facts_.workers);
  }

 private:
  static int64_t Shared(int64_t cost, int64_t threads) {
    return SaturatingMul(cost, SlotSharing::kAll) / threads;
  }

  // Every range's thread filters all the entries, and the busiest one ends last.
  static int64_t InRanges(int64_t filter, int64_t apply, SlotSharing sharing) {
    return SaturatingMul(filter, SlotSharing::kAll) + SaturatingMul(apply, sharing.busiest);
  }

  int64_t Row(int64_t per_strip) const {
    return facts_.row_bytes + SaturatingMul(per_strip, facts_.strips);
  }

  // The cost of an accumulator allows for a narrow row.
  int64_t WideRow(const AccumulatorFacts& own) const {
    return own.has_rows && own.slot_bytes > narrow_row_bytes_ ? own.slot_bytes : 0;
  }

  // Reading and writing a row of the table, which is free while the table is cached.
  int64_t TableRow() const {
    const bool is_cached =
        SaturatingMul(facts_.slots, facts_.row_bytes) <= costs_.cached_table_bytes;
    return is_cached || facts_.op == Op::kAssign ? 0 : 2 * facts_.row_bytes;
  }

  bool IsNarrow() const { return facts_.panel * facts_.element_bytes < kLineBytes; }

  // Reading at random from this many bytes. Prefetching hides that for rows of whole cache lines.
  int64_t Miss(int64_t bytes) const {
    const bool is_scattered = !facts_.sorted && !facts_.looks_local;
    return IsNarrow() && is_scattered && bytes > facts_.near_bytes ? costs_.miss_cost : 0;
  }

  const ScatterFacts& facts_;
  const Tuning::Scatter& costs_;
  const int64_t narrow_row_bytes_;
};

// Whether the index is sorted, with about this many entries or more for each slot.
bool HasRuns(const ScatterFacts& facts, int64_t shortest) {
  return facts.sorted && facts.entries / shortest > facts.sorted_span;
}

// Through memory, each update of a narrow row would wait for the one before. And of a group, an
// assignment moves only the last.
bool HasRunsToFold(const ScatterFacts& facts, const Tuning::Scatter& tuning) {
  const int64_t shortest = facts.panel > 1           ? tuning.shortest_run_of_rows
                           : facts.op == Op::kAssign ? tuning.shortest_run_of_assigned
                                                     : tuning.shortest_run_of_scalars;
  return HasRuns(facts, shortest) && facts.panel * facts.element_bytes < kLineBytes &&
         facts.op != Op::kDiv;
}

bool PrefersLastWriter(const ScatterFacts& facts, const Tuning& tuning) {
  const bool is_scalar = facts.row_bytes == facts.element_bytes;
  // A scalar is stored as quickly as its record is, so it gains only by threads with cached
  // records.
  const bool pays =
      is_scalar
          ? !facts.sorted && facts.recording_threads > 1 && facts.slots * 4 <= kL2Bytes
          : !HasRuns(facts, tuning.scatter.shortest_run_of_assigned) && facts.recording_threads > 0;
  return facts.can_record_last && pays && facts.entries >= kFoldBlock &&
         (!facts.accumulators.has_value() || facts.accumulators->shares_index) &&
         CostModel(facts, tuning).LastWriterWins();
}

// The cases that the costs miss, in which groups come cheaper than accumulators do.
bool GroupsAreCheap(const ScatterFacts& facts, const AccumulatorFacts& own, const Tuning& tuning) {
  const int64_t shortest = facts.mode == FoldStep::Mode::kSegments
                               ? tuning.accumulate.shortest_segment
                               : tuning.accumulate.shortest_group_with_target;
  const bool are_long = own.entries >= shortest * own.slots;
  // Sorted entries are groups as they are, which threads share however long they are.
  if (own.jobs == 1 && own.has_rows && facts.sorted) {
    const bool are_mostly_empty =
        facts.mode == FoldStep::Mode::kSegments && own.slots > own.entries;
    return are_long || (own.columns > 1 && !are_mostly_empty) || own.could_use_table;
  }
  // One sort serves all the batches that share an index, and short ones are then folded from L1.
  return own.shares_index &&
         own.batches >= tuning.scatter.sort_cost / tuning.scatter.accumulate_cost &&
         (are_long || (own.could_use_table && own.slots <= own.entries)) &&
         own.entries * facts.element_bytes <= tuning.accumulate.l1_bytes / 2;
}

// The scatters whose slots are so many that the other methods gain by leaving most of them alone.
bool HasTooFewUpdates(const ScatterFacts& facts, const AccumulatorFacts& own) {
  const bool table_will_do = facts.owners.has_value();
  if (!own.is_sparse) return table_will_do && own.shares_index && own.slots > 2 * own.entries;
  // Sparse accumulators take three passes, an element at a time. That beats a sort only for single
  // elements that stay in a cache.
  return table_will_do || (own.has_rows && own.columns > 1) ||
         own.slots * own.slot_bytes > facts.near_bytes;
}

// Accumulators weigh their terms and find args an element at a time, and do not prefetch through
// `rows`. A fold does all three by vectors, which for all but the narrowest rows pays for its sort.
bool OptionsNeedAFold(const AccumulatorFacts& own, const Tuning::Accumulate& tuning) {
  const bool has_long_segments_of_scalars =
      own.columns == 1 && own.batches == 1 &&
      own.entries / own.workers >= tuning.fewest_entries_per_arg * own.slots;
  return (own.finds_args && !has_long_segments_of_scalars) ||
         (own.has_weights && own.columns > tuning.most_weighted_columns) ||
         (own.reads_through_rows && own.slot_bytes > tuning.narrow_row_bytes);
}

// The cases in which updating the table itself spares work that accumulators would need.
bool TableBeatsAccumulators(Op op, const AccumulatorFacts& own, const Tuning& tuning) {
  if (!own.could_use_table) return false;
  // It has less to set up, and counts a shared index only once. But one long sum is faster in the
  // accumulators' loop, which needs no pass before it to check the index.
  const bool is_long_sum = op == Op::kSum && own.batches == 1 &&
                           own.entries >= 2 * std::max(tuning.accumulate.fewest_updates, own.slots);
  const bool is_small = own.entries < tuning.accumulate.many_entries && own.shares_index &&
                        own.columns == 1 && !is_long_sum;
  // It works out the slots on all threads, and once rather than for each range.
  const bool computes_slots =
      (own.sharing.ranges > 1 || own.jobs == 1) && own.has_rows && !own.index_has_slots;
  // It copies no tile of the table.
  const bool has_sparse_tiles = own.tile < own.columns && own.slots > 2 * own.entries;
  return is_small || computes_slots || has_sparse_tiles;
}

// The fastest of the methods with accumulators, unless a method without them is faster still.
std::optional<Method> ChooseAccumulators(const ScatterFacts& facts, const Tuning& tuning) {
  if (!facts.accumulators.has_value()) return std::nullopt;
  const AccumulatorFacts& own = *facts.accumulators;
  // The groups of a reduction include the empty ones, which take far longer to fold than to fill.
  if (own.is_sparse && facts.mode == FoldStep::Mode::kSegments &&
      own.applicable.Has(kScatterAccumulate)) {
    return kScatterAccumulate;
  }
  if (HasTooFewUpdates(facts, own)) return std::nullopt;
  if (GroupsAreCheap(facts, own, tuning) || OptionsNeedAFold(own, tuning.accumulate))
    return std::nullopt;
  const CostModel model(facts, tuning);
  std::optional<Method> fastest;
  int64_t least = model.SortAndFold();
  const auto weigh = [&](Method method, int64_t cost) {
    if (!own.applicable.Has(method) || cost >= least) return;
    fastest = method;
    least = cost;
  };
  weigh(kScatterAccumulate, model.Accumulate(own));
  if (own.entries >= tuning.accumulate.many_entries) {
    if (model.AffordsPartition(own)) weigh(kScatterRadixPartition, model.RadixPartition(own));
    if (own.copies > 1) weigh(kScatterPrivatize, model.Privatize(own));
  }
  if (fastest == kScatterAccumulate && TableBeatsAccumulators(facts.op, own, tuning))
    return std::nullopt;
  return fastest;
}

Method Fastest(const ScatterFacts& facts, const Tuning& tuning) {
  if (PrefersLastWriter(facts, tuning)) return kScatterLastWriter;
  if (const std::optional<Method> method = ChooseAccumulators(facts, tuning)) return *method;
  if (CanAssignThenFold(facts.op, facts.mode) && facts.row_bytes < kLineBytes)
    return kScatterAssignThenFold;
  if (!facts.owners.has_value()) return kScatterSortAndFold;
  if (facts.entries < kFoldBlock) return kScatterOwnerComputes;
  const CostModel model(facts, tuning);
  return HasRunsToFold(facts, tuning.scatter) ||
                 model.SortAndFold() < model.OwnerComputes(*facts.owners)
             ? kScatterSortAndFold
             : kScatterOwnerComputes;
}

}  // namespace

Choice ChooseScatter(const ScatterFacts& facts, const Tuning& tuning) {
  MethodSet applicable = facts.accumulators ? facts.accumulators->applicable : MethodSet();
  return {Fastest(facts, tuning),
          applicable.Add(kScatterLastWriter, facts.can_record_last)
              .Add(kScatterAssignThenFold, CanAssignThenFold(facts.op, facts.mode))
              .Add(kScatterOwnerComputes, facts.owners.has_value())
              .Add(kScatterSortAndFold)};
}

}  // namespace skatter::internal::cpu
