// Every threshold and cost that steers the CPU's methods. No result depends on any of them.
//
// A cost is a time, given as the bytes that one core could move meanwhile. Each comment ends with
// the processor that its values were measured on. //benchmarks:methods shows where they choose
// badly. Sizes that only fit a batch into its buffer stay beside that buffer.
#ifndef SKATTER_RUNTIME_CPU_TUNING_H_
#define SKATTER_RUNTIME_CPU_TUNING_H_

#include <cstdint>

#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {

// About what stays in the L2 cache of one core, beside the streams that pass through it. Zen 4.
inline constexpr int64_t kL2Bytes = 768 << 10;

// Work that touches this much would push its own result out of the last cache, so it may as well
// write around the cache, and spare reading the lines that it overwrites. Zen 3.
inline constexpr int64_t kStreamBytes = 16 << 20;

struct Tuning {
  struct Parallel {
    // A few microseconds of work, which is what it costs to hand some to another thread. Zen 5.
    int64_t bytes_per_worker = 64 << 10;
    // Enough that a worker which starts late, or draws a slow chunk, holds up the rest only
    // briefly. Zen 5.
    int chunks_per_worker = 8;
    // Each thread that owns a range of the slots filters the whole index. With more of them for
    // scalars, that would be most of the work.
    int most_filters_of_scalars = 3;
  } parallel;

  struct Scatter {
    // Below both of these, a scatter of plain rows takes less time than choosing how to run it.
    // With more bytes, a second thread may help. Zen 5.
    int64_t serial_entries = 2048;
    int64_t serial_bytes = 64 << 10;
    // With this many slots for each entry, no other method would do any better, up to those bytes.
    // Zen 3.
    int64_t serial_slots_per_entry = 8;

    // The one cost model of a scatter. Each is for one entry, beside the bytes of its row. Zen 4,
    // and checked on Zen 5.
    int64_t filter_cost = 4;       // Testing whether its slot is in a thread's range.
    int64_t accumulate_cost = 12;  // Adding it to an accumulator.
    int64_t apply_cost = 16;       // Adding it to the table itself.
    int64_t partition_cost = 40;   // Moving it into a bucket.
    int64_t fold_cost = 44;        // Folding it as a member of a sorted group.
    int64_t miss_cost = 64;        // Extra, for a read at random from beyond the near caches.
    int64_t sort_cost = 128;       // Sorting it into its group.
    int64_t merge_cost = 4;        // For a slot of a private copy: clearing and merging it.

    // Threads may outnumber the free cores, so all of them together should do at most this many
    // times the work of one. //benchmarks:work counts it.
    int most_work = 2;

    // A larger table is taken to be in memory whenever one of its rows is needed. Zen 3.
    int64_t cached_table_bytes = 8 << 20;

    // Sorted entries are worth folding in registers from this many for each slot. A row's vectors
    // may overlap, and its next update then waits for both to reach the cache, while plain stores
    // wait for nothing. Zen 5.
    int64_t shortest_run_of_rows = 4;
    int64_t shortest_run_of_scalars = 32;
    int64_t shortest_run_of_assigned = 128;
  } scatter;

  struct Accumulate {
    // Fewer updates do not pay for setting up accumulators. The second limit holds where the only
    // other method is a sort. Zen 5.
    int64_t fewest_updates = 2048;
    int64_t fewest_entries_to_spare_a_sort = 256;
    // With fewer entries, sampling them or sharing them between threads is much of the time. Zen 4.
    int64_t many_entries = 32 << 10;
    // With more slots for each entry, only those that have updates are set up and written back.
    // Those of 8 bytes have the second limit, past which they would not fit the workspace. Zen 3.
    int64_t most_swept_slots_per_entry = 4;
    int64_t most_swept_8_byte_slots_per_entry = 3;
    // The workspace has room for every slot, and that of a scatter must not follow its target's
    // size. The first limit is for a table that another method could update directly.
    int64_t most_slots_per_entry = 8;
    int64_t most_slots_per_entry_to_spare_a_sort = 64;
    // A line that is updated where it lies has only its counts to clear. Zen 5.
    int64_t most_counted_slots_per_entry = 64;
    // Groups of fewer scalars take longer to fold than to accumulate, above all where each starts
    // from the target's value. Zen 4.
    int64_t shortest_segment = 2;
    int64_t shortest_group_with_target = 16;
    // Slots that stay in L1 are updated about as fast as their entries could be filtered. Zen 4.
    int64_t l1_bytes = 32 << 10;
    // A tile's accumulators should stay in L2. A wider tile reads longer runs of each tensor.
    // Zen 4.
    int64_t tile_bytes = 512 << 10;
    // A wider row is fast enough in a table that can hold it, or once it is grouped, unless the
    // slots are few. Zen 3.
    int64_t narrow_row_bytes = 32;
    // With more, multiplying each element by its weight takes longer than a sort. Zen 5.
    int64_t most_weighted_columns = 2;
    // One thread finds all the args, so a segment must have this many entries for each of the
    // threads that could sort them instead. Zen 5.
    int64_t fewest_entries_per_arg = 1024;
    // With fewer columns, stepping from row to row takes longer than listing the slots. Zen 5.
    int64_t fewest_plain_columns = 8;
    // A smaller index is still in a cache when it is read again after its check. Zen 5.
    int64_t cached_index_bytes = 8 << 20;
    // Fewer updates are taken to be in a cache, and are not prefetched. Prefetching a stream costs
    // less than listing the cache lines of strided updates. Zen 5.
    int64_t fewest_streamed = 2 * kL2Bytes / 12;
    int64_t fewest_listed = 1 << 20;
  } accumulate;

  struct RadixPartition {
    // A bucket's accumulators leave most of L2 to the pages that pass through. Zen 4.
    int64_t bucket_bytes = 256 << 10;
    // Each bucket is written as two streams, and more would not stay in L1. Zen 4.
    int64_t most_buckets = 256;
    // Each round fetches all the accumulators again, so it has several updates for each, and a
    // worker's updates take far longer than the threads need to meet. Zen 4.
    int64_t round_updates_per_slot = 4;
    int64_t round_updates_per_worker = 128 << 10;
  } radix_partition;

  struct LastWriter {
    // Recording an entry as its slot's last, and moving a slot beside its row's bytes. Zen 5.
    int64_t record_cost = 8;
    int64_t move_cost = 32;
    // Each thread clears and merges a record for every slot. Zen 5.
    int64_t fewest_entries_per_slot = 2;
    // A gradient marks the slots that have been written, with a bit each, if they are no more than
    // this. Zen 3.
    int64_t most_marks_per_entry = 256;
  } last_writer;

  struct OwnerComputes {
    // Two ranges share a cache line where they meet, which must be a small part of either. Scalars
    // that stay in L2 are applied about as fast as they are filtered. Zen 3.
    int64_t smallest_range_bytes = 128 * kLineBytes;
    int64_t smallest_range_of_scalars_bytes = 256 << 10;
    int64_t fewest_scalars_to_share = 64 << 10;
    // Clearing this many marks takes about as long as applying one entry. Zen 3.
    int64_t marks_per_entry = 32;
    // With more, a pass over the index first tries to show that no count is needed. Zen 3.
    int64_t most_counted_slots_per_entry = 8;
  } owner_computes;

  struct Group {
    // Up to here, stepping over empty groups takes less time than a radix sort. Zen 3.
    int64_t most_groups_per_entry = 4;
    // Up to this many entries and groups, one pass stays in L2, and ends sooner than threads could
    // share two. Zen 3.
    int64_t counting_sort_items = 1 << 16;
    // A binary search takes about as long as walking this many sorted ids. Zen 3.
    int64_t ids_per_search = 64;
    // The gradient of an extremum reads rows up to this wide as they come, on a few threads.
    // Zen 3, but the number of threads from which a sort wins is an estimate.
    int64_t widest_unsorted_row_bytes = 32;
    int most_threads_for_unsorted = 16;
  } group;

  struct Gather {
    // What an entry costs beside its bytes. Zen 5.
    int64_t index_cost = 8;
    // Long enough that prefetch and streaming are up to speed for nearly all of it. Zen 3.
    int64_t tile_bytes = 256 << 10;
    // A table of this size stays in L2, and is not prefetched. Zen 5.
    int64_t unfetched_table_bytes = 256 << 10;
    // A range of the table with a read for every so many bytes has few unread cache lines. Zen 3.
    int64_t dense_bytes = 32;
    // Each band filters the whole index, and one entry takes as long as reading this many bytes
    // from memory. Each row is still read from memory once, so it must have several uses. Zen 5.
    int64_t row_bytes_per_band = 16;
    int64_t fewest_uses_of_banded_row = 4;
    // The entries whose rows make way for a staged table are gathered from the table itself. Zen 3.
    int64_t fewest_uses_of_staged_row = 3;
  } gather;

  struct Fold {
    // With more, a second thread may help. Zen 5.
    int64_t serial_bytes = 64 << 10;
    // What an entry or a segment costs beside its bytes, forwards and in a gradient. Zen 3.
    int64_t entry_cost = 16;
    int64_t gradient_entry_cost = 32;
    // Enough work to pay for the searches that find a chunk's ends (Zen 5), and enough to dwarf
    // them (Zen 3).
    int64_t least_chunk_bytes = 48 << 10;
    int64_t chunk_bytes = 2 << 20;
    // Halide's pipeline is as fast as the C++ kernel, but for narrower rows than this that end in
    // part of a vector. Those take up to half as long again in the cache. Zen 5.
    int64_t shortest_ragged_pipelined_row = 256;
    // Rows up to this wide need the blocks of several segments to fill a vector. Zen 5.
    int64_t widest_row_sharing_blocks = 8;
    // With more, most segments are empty, and are quicker to fill all at once. The second limit is
    // for rows of a cache line or more. Zen 5.
    int64_t most_visited_segments_per_entry = 4;
    int64_t most_visited_wide_segments_per_entry = 2;
    // The gradient of a mean is divided first and then gathered, for such segments. The limit on
    // bytes is for that many entries, and bounds the workspace. Zen 3.
    int64_t fewest_entries_per_gathered_slope = 3;
    int64_t most_gathered_slope_bytes = 128;
    // The gradient of an extremum walks down a run once for each vector of its rows. Zen 5.
    int64_t widest_row_in_runs_bytes = 128;
    // With fewer columns, a gradient is as quick one column at a time as it is packed. Zen 5.
    int64_t fewest_packed_columns = 8;
  } fold;

  struct Softmax {
    // What an element costs, and an entry or a segment. Zen 3.
    int64_t element_cost = 12;
    int64_t entry_cost = 16;
    // For fewer elements out of order, threads would mostly pass cache lines to and fro. Zen 5.
    int64_t fewest_shuffled_to_share = 24 << 10;
    // Fewer scalars can be read at random from L1, or from L2 if their segments are short. Zen 3.
    int64_t fewest_to_partition = 4 << 10;
    int64_t fewest_to_partition_in_short_segments = 64 << 10;
    // A thread's part of a segment should be several cache lines long. Zen 3.
    int64_t shortest_partitioned_run = 64;
    // Each is written as up to two streams, and more would not stay in L2. Zen 3.
    int64_t most_partitioned_segments = 4096;
  } softmax;

  struct Unique {
    // Past these, clearing and searching the slots takes longer than the next method. Zen 3.
    int64_t direct_slots_per_key = 2;
    int64_t hash_slots_per_four_keys = 3;
    // This many slots stay in L2. Zen 3.
    int64_t cached_slots = 1 << 15;
    // With a larger hash table, partitioning the keys costs less than the misses it spares. Zen 3.
    int64_t most_unpartitioned_slots = 1 << 18;
    // Fewer keys are sorted by the time a hash table would be sized and cleared. Zen 3.
    int64_t fewest_to_hash = 2048;
    // For fewer keys, threads would mostly pass cache lines to and fro. Zen 5.
    int64_t fewest_to_share = 64 << 10;
    // With more keys for each unique, sorting the uniques beats marking their first keys. Zen 5.
    int64_t most_marks_per_unique = 256;
  } unique;

  // All of these are from Zen 3, but for those that say otherwise.
  struct Copy {
    // A tile and its transpose fit L1 together.
    int64_t tile_bytes = 16 << 10;
    // Room beside a full tile for one panel of its packed rows. Zen 5.
    int64_t pack_bytes = 4 << 10;
    // How many offsets one side of a tile can list. It is the side of a square tile of bytes.
    int64_t table_size = 128;
    // A longer cell is cut up, so that threads can share it.
    int64_t piece_bytes = 64 << 10;
    // Fewer cells fit in that list, and moving them by it costs less than setting up a transpose.
    // Zen 5.
    int64_t fewest_transposed = table_size + 1;
    // A loop over fewer cells spends its time on starting and stopping.
    int64_t short_loop = 16;
    // A run of `to` can stream from the first length on. Memory takes it at full speed from the
    // second, and from the third few of its lines are shared with its neighbours.
    int64_t short_run = 2 * kLineBytes;
    int64_t full_run = 4 * kLineBytes;
    int64_t long_run = 8 * kLineBytes;
    // Rows whose stride is a multiple of this fall on so few sets of L2 that they evict each other,
    // unless a tile has few of them.
    int64_t conflict_rows = 64;
    int64_t conflict_stride = 16 << 10;
    // The same where L2 also has to hold the next tile, which is on its way from memory. Zen 5.
    int64_t stream_conflict_stride = 2 << 10;
  } copy;
};

inline constexpr Tuning kTuning;

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_TUNING_H_
