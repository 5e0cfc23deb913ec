// The heads family serves attention: sums of rows that have a weight for each head, which is an
// equal part of the row. The other families would make a pass over the entries for each. Strides
// are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_HEADS_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_HEADS_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/fold/interface.h"

namespace skatter::internal {

inline constexpr int64_t kMaxHeads = 64;
inline constexpr int64_t kMaxHeadsWidth = 512;  // Of all heads together.

// The bytes past a batch's weights that their scratch needs.
inline constexpr int64_t kHeadsOverread = 64;

// A row for each term: that of term t is at data + rows[t] * stride.
struct HeadRows {
  std::byte* data;
  int64_t stride;
  const int64_t* rows;
};

// Sums runs as FoldArgs describes them, with the bits that the fold family gives.
struct HeadSumArgs {
  const int32_t* bounds;
  int64_t runs;
  int64_t heads;
  int64_t width;
  HeadRows values;   // Its rows have the lookahead.
  HeadRows weights;  // So do these.
  bool weights_are_narrow;
  bool divides;  // By the number of terms, unless `out` is partial.
  FoldRows out;
  std::byte* scratch;  // For each weight in the accumulator type.
};

struct HeadsKernel {
  void (*sum)(const HeadSumArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_HEADS_INTERFACE_H_
