// The index_range family reads an index in order: to validate it, and then to make the lists of
// each batch. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_INDEX_RANGE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_INDEX_RANGE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

struct IndexRange {
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;
  bool sorted = true;
};

// How many times the last bound is repeated, for kernels that read vectors of bounds.
inline constexpr int64_t kRunsLookahead = 64;

// Segments become runs, from the first on, until one would exceed a limit.
struct RunsArgs {
  const void* offsets;  // Adjacent and valid.
  int64_t most_runs;
  int64_t most_terms;
  int32_t longest;
  int32_t* bounds;   // Gets the offsets less the first, and the lookahead.
  int64_t* empties;  // Null, or gets the empty runs. It has room for all.
};

struct Runs {
  int64_t count;
  int64_t terms;
  int64_t empties;
};

struct IndexRangeKernel {
  IndexRange (*run)(const std::byte* values, int64_t stride, int64_t count);
  Runs (*take_runs)(const RunsArgs&);
  // These copy adjacent values, reading each just once. Unless all are in [0, last], they write
  // zeros instead and return false. The copy's type holds `last`.
  bool (*copy32)(const void* values, int64_t count, int64_t last, int32_t* to);
  bool (*copy64)(const void* values, int64_t count, int64_t last, int64_t* to);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_INDEX_RANGE_INTERFACE_H_
