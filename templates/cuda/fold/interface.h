// The fold family reduces each group's entries, in the order that defines every result.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/fault.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

struct FoldArgs {
  enum Operand : uint8_t { kData, kOut, kArg, kWeights, kOperands };

  Grouping groups;
  Numbers rows;          // If given, each entry's slice of `data`.
  Numbers destinations;  // If given, each group's slice of `out`. An empty group has none.

  Sliced data;
  Sliced out;
  Sliced arg;      // For argmin and argmax.
  Sliced weights;  // With null data they are 1.
  bool weights_are_narrow;
  Columns<kOperands> columns;
  bool slices_interleave;  // Whether neighbouring slices of `data` lie closer than its columns.

  bool includes_self;  // Whether a group's slice of `out` is its first term.
  bool fills_empty;
  alignas(8) std::byte empty_value[16];
  double correction;  // For var and std.
  // For a wide op on integers, a float for each slice of `data`. With null data they are 1 and 0.
  Sliced scale;
  Sliced bias;

  Cuts cuts;
  std::byte* partials;  // A row of `panel` for each slot.
  int64_t panel;        // The columns that are folded at a time, in elements.
};

// A fold whose order does not matter, by atomic updates of a table in the workspace.
struct AtomicFoldArgs {
  enum Operand : uint8_t { kData, kOut, kOperands };

  int64_t entries;
  Numbers slots;
  int64_t num_slots;  // It is also the slot of a dropped entry.
  Numbers rows;       // If given, each entry's slice of `data`.

  Sliced data;
  Sliced out;
  Columns<kOperands> columns;  // Of single elements.

  bool includes_self;
  bool fills_empty;
  alignas(8) std::byte empty_value[16];

  // Both are zero at first. A cell of 4 or 8 bytes for each column of each slot, and unless null, a
  // mark for each slot. The marks tell a slot without entries from one whose cells stay zero.
  std::byte* cells;
  uint8_t* marks;
};

// Finds the first entry that is not dropped and has a zero in its slice.
struct DivisorsArgs {
  int64_t entries;
  Numbers slots;
  int64_t dropped;
  Numbers rows;
  Sliced updates;
  Columns<1> columns;
};

struct FoldKernel {
  void (*fold)(Queue&, const FoldArgs&);
  void (*fold_atomically)(Queue&, const AtomicFoldArgs&);  // For min, max, bool and integer sums.
  void (*check_divisors)(Queue&, const Guard&, const DivisorsArgs&);  // For integer div.
  int pack;           // The elements in a pack that it can use.
  int partial_bytes;  // Of one element. 0 if the reduction has no partials, and so needs no cuts.
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_INTERFACE_H_
