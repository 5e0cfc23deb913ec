// The unique family puts rows in lexicographic order, and numbers the runs of equal ones. Elements
// compare as their values do, except that all NaNs are one value, above infinity.
//
// A radix sort needs to be told how many bits it has, and only the device knows the range of the
// values. So there is always one radix sort, by a key of at most 64 bits. Where the dtype and the
// width allow rows more bits than that, the device surveys their leading columns, and fills the key
// with the bits that vary. Rows that still tie on it, and are not equal, go through a merge sort.
#ifndef SKATTER_TEMPLATES_CUDA_UNIQUE_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_UNIQUE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {

struct SortableRows {
  const std::byte* data;
  int64_t count;
  int64_t width;
  int64_t stride;  // In bytes.
  int64_t column_stride;
};

// What the device finds out about rows that may not fit in a key.
struct RowSurvey {
  static constexpr int kColumns = kWarp;

  struct Bounds {
    unsigned long long least;  // This is atomicMin's type.
    unsigned long long greatest;
  };

  Bounds bounds[kColumns];  // Of the keys of each leading column's elements.
  uint64_t run_mask;        // The bits of a row's key that come from its first `run_columns`.
  int32_t whole_columns;    // How many columns the key has all of.
  int32_t longest_tie;      // The most rows that share a key without all being equal, or 0.
};

struct SurveyedRows {
  SortableRows rows;
  int64_t run_columns;  // A run is the rows that agree in this many leading columns.
  RowSurvey* survey;
};

// After a sort the spare keys are free to hold the heads: 1 where a run starts, and else 0.
inline int32_t* HeadsOf(const Pairs& pairs) { return static_cast<int32_t*>(pairs.spare_keys); }

// The runs of sorted items, as Executor::FindRuns() leaves them.
struct ItemRuns {
  int64_t items;
  const int32_t* order;
  const int32_t* ordinals;  // Each position's run, plus one.
  const int32_t* offsets;
};

// Each run is a unique. The outputs are int64, and those with null data are not wanted.
struct UniqueArgs {
  ItemRuns runs;
  // Null to number the uniques by value. Else how many have been seen up to and at each item.
  const int32_t* seen;
  int32_t* first_index;
  int32_t* ranks;  // Room for each run's unique, if there is `seen` and the inverse is wanted.
  int64_t* count;
  int64_t* count_out;
  Sliced index;
  Sliced counts;
  bool pad;
};

struct TakeUniquesArgs {
  Sliced items;
  Sliced values;
  Columns<2> columns;  // Of the values, and of the items.
  int64_t slices;
  const int32_t* first_index;
  const int64_t* count;
  bool pad;
  std::byte fill[kPackBytes];  // The same element throughout.
};

struct UniqueKernel {
  int element_bits;  // In a key.

  // For rows that fit in a key: gives `pairs` each row's key and number, and after their sort
  // writes the heads. Runs ignore the lowest `ignored_bits`, which are fewer than 64.
  void (*make_keys)(Queue&, const SortableRows&, const Pairs& pairs);
  void (*mark_heads)(Queue&, const Pairs& pairs, int ignored_bits);

  // The same for other rows, with keys of 64 bits. The second also finishes the order, and needs
  // room for a copy of the rows.
  void (*make_leading_keys)(Queue&, const SurveyedRows&, const Pairs& pairs);
  void (*break_ties)(Queue&, const SurveyedRows&, const Pairs& pairs, std::byte* copy);

  // Sets a flag for each item: 1 if it is the first of its run, and else 0.
  void (*flag_first_items)(Queue&, const ItemRuns&, int32_t* flags);
  void (*number_uniques)(Queue&, const UniqueArgs&);
  void (*write_inverse)(Queue&, const UniqueArgs&, std::byte* inverse, const Box<1>& layout);
  void (*take_uniques)(Queue&, const TakeUniquesArgs&);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_UNIQUE_INTERFACE_H_
