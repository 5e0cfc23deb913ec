// The gather family copies one cell of a table for each entry. Strides are in bytes, and nothing
// need be aligned.
//
// For the op "gather" a cell is elements with any strides. For "gather_rows" it is adjacent bytes.
#ifndef SKATTER_TEMPLATES_CPU_GATHER_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_GATHER_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

struct GatherAxis {
  int64_t extent;
  int64_t table_stride;
  int64_t out_stride;
};

inline constexpr GatherAxis kOneStep = {1, 0, 0};

struct GatherArgs {
  struct Window {
    int64_t begin = 0;
    int64_t end = 0;
  };

  const std::byte* table;
  std::byte* out;
  const void* slots;         // Adjacent, one for each entry.
  int64_t slots_per_repeat;  // 0 where all repeats have the same slots.
  bool wide;                 // Whether they are int64 rather than int32.
  int64_t last;          // The greatest slot, which also stands in for any that is out of range.
  bool last_is_dropped;  // If so, its cell is all zeros, and is not read.

  // From the outermost loop in. Along `entries`, the table's stride is that of a slot.
  GatherAxis repeats;
  GatherAxis entries;
  GatherAxis cell;

  bool prefetch;  // The table is not expected in the cache.
  bool stream;    // Nor would the output stay there.
  // Bytes of each repeat's table that single elements will read most of. Fetching them in order
  // first is much faster than missing on them at random.
  Window window = {};
};

struct GatherKernel {
  void (*run)(const GatherArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_GATHER_INTERFACE_H_
