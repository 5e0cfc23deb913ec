// The dot family multiplies rows of two tables, head by head. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_DOT_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_DOT_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The product of column c goes to partial sum c % kDotSums. The upper half of the sums is then
// added to the lower half, until one is left. This order defines the result's bits on every device.
inline constexpr int kDotSums = 16;

// The gradient of a weight takes such a sum of each span of this many columns, and adds those in
// order. Otherwise a very long row would lose digits, and would keep only a few lanes of a GPU
// busy.
inline constexpr int64_t kDotSpan = 4096;

// How many rows must follow a batch's own in its lists. The kernel only prefetches those.
inline constexpr int64_t kDotLookahead = 16;

struct DotTable {
  const std::byte* data;
  int64_t row_stride;
  int64_t head_stride;
  int64_t column_stride;
  int64_t num_rows;
  const int64_t* rows;  // One for each entry. `num_rows` drops the entry, which then gives 0.
};

struct DotArgs {
  int64_t entries;
  int64_t heads;
  int64_t width;  // Of one head. It may be 0.
  DotTable a;
  DotTable b;
  std::byte* out;
  int64_t out_entry_stride;
  int64_t out_head_stride;
  bool out_in_lanes;        // Whether `out` has the accumulator type.
  const int64_t* divisors;  // Null, or one for each entry.
};

struct DotKernel {
  void (*run)(const DotArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_DOT_INTERFACE_H_
