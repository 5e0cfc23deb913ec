// The fold_grad family differentiates folds. Strides are in bytes.
//
// A term's *slope* is the derivative of its segment's result by that term, times the gradient of
// the result. It follows from the term and from the segment's *state*, a summary of all its terms.
// So once the states are known, terms may come in any order, and their slopes need never be stored.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/dot/interface.h"

namespace skatter::internal {

// A sum along a row, between the strips of that row. `done` is the sum of its whole spans.
template <typename Lane>
struct RowSum {
  Lane sums[kDotSums];
  Lane done;
};

// The entry number of a scatter's target, which comes before all updates.
inline constexpr int64_t kTargetEntry = -1;

// A row for each term: that of term t is at data + rows[t] * stride.
struct TermRows {
  std::byte* data;
  int64_t stride;
  const int64_t* rows;
  bool scattered;  // Whether the hardware would fail to prefetch them.
};

// A kernel reads only the fields that its formula names. "Lanes" are of the accumulator type.
struct FoldGradArgs {
  int64_t count;  // Of terms.
  int64_t width;

  TermRows values;
  TermRows weights;  // One element each. With null data they are 1.
  bool weights_are_narrow;
  const int64_t* entries;  // For argmin and argmax: each term's number, below 2^31 - 1.
  const int64_t* counts;   // For mean: the size of each term's segment. For prod: its place there.

  TermRows grad;
  TermRows states;  // `width` times FoldGradKernel::state_lanes.
  TermRows others;  // For prod, in lanes: `grad` times the product of the segment's other terms.
  TermRows out;
  bool out_in_lanes;  // Whether `spread` writes lanes rather than round them to 16 bits.

  // For `dot`: the place of column 0 in the part of the row that one weight has, and its length.
  int64_t first_column = 0;
  int64_t columns = 0;

  bool has_long_segments = false;  // A hint, for `observe`.

  // For var and std.
  double correction = 0;
  bool takes_root = false;
};

// Pieces of one segment: `first`, and then `count` rows from `rest` on, which are `step` rows
// apart.
struct PiecesArgs {
  std::byte* first;
  std::byte* rest;
  int64_t count;
  int64_t step;
  int64_t width;
};

// The most terms of a LinearScalarsArgs.
inline constexpr int64_t kMostLinearScalars = 256;

// Operands whose entries lie side by side, and which all have the kernel's dtype.
struct AdjacentEntries {
  const std::byte* values;
  const std::byte* weights;  // Null if they are 1.
  std::byte* grad_values;    // Either gradient may be null.
  std::byte* grad_weights;
};

// Consecutive entries of a sum or a mean, of one element each.
struct LinearScalarsArgs {
  AdjacentEntries entries;
  int64_t first;
  int64_t count;
  TermRows grad;
  const int64_t* counts;  // For mean: the size of each term's segment.
};

// Whole segments of a minimum or a maximum. Segment s is the run of entries from offsets[s] to
// offsets[s + 1]. Only entries of one element may have weights.
struct ExtremaOfRunsArgs {
  AdjacentEntries entries;
  int64_t width;
  const int64_t* offsets;
  int64_t segments;
  const std::byte* grad;  // The row of segment 0.
  int64_t grad_stride;
  // The kernel may read the entries up to here, and may spoil the gradients of those after its own.
  int64_t limit;
};

// An entry point is null where the reduction has no use for it.
struct FoldGradKernel {
  using Terms = void (*)(const FoldGradArgs&);

  // States are built in this order.
  void (*open)(std::byte* states, int64_t count, int64_t width);  // Adjacent, and of no terms.
  Terms start;                      // Makes each term the only one of its state.
  Terms observe;                    // Adds each term to its state.
  void (*join)(const PiecesArgs&);  // Makes the state of `first` that of all these pieces.
  Terms revisit;                    // Completes `others`, given a piece's terms from last to first.

  Terms spread;   // out = weight * slope
  Terms collect;  // out += weight * slope, in lanes.
  Terms dot;      // Adds each value * slope to the RowSum `out`, and finishes it at the row's end.

  Terms share;                        // For mean: out = weight / count, in one lane.
  Terms narrow;                       // out = others, from lanes to the dtype.
  void (*add_up)(const PiecesArgs&);  // Adds rows of lanes to `first`.

  // These do all the work for their entries, and have no states.
  void (*linear_scalars)(const LinearScalarsArgs&);
  void (*runs)(const ExtremaOfRunsArgs&);

  // For each column.
  int state_lanes = 2;
  int others_lanes = 1;

  // For prod and div: the same kernels in numbers of a wider range. They do the work again if these
  // overflow, underflow, or multiply zero by infinity.
  const FoldGradKernel* scaled;
  // For those two, in such numbers: kernels whose `spread` writes the result of the fold itself.
  const FoldGradKernel* of_target;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_INTERFACE_H_
