// The scatter_fold family combines rows of updates into rows of a table, one by one and in order.
// Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_SCATTER_FOLD_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SCATTER_FOLD_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// How far past `count` the kernels read `rows`, to prefetch.
inline constexpr int64_t kScatterLookahead = 32;

// Row i starts at data + rows[i] * stride.
struct ScatterRows {
  std::byte* data;
  int64_t stride;
  const int64_t* rows;
  // The byte offset of each element in a row. Null in both operands if those are adjacent in both.
  const int64_t* columns;
};

struct ScatterFoldArgs {
  ScatterRows table;
  ScatterRows updates;
  int64_t count;
  int64_t width;
  // For assign: whether rows may bypass the cache. Each must then be a whole number of cache lines.
  bool streaming = false;
};

// Rows of one element, straight from an index: entry k takes update k to row slots[k]. An entry is
// skipped unless its row is one of the `num_rows` from `first_row` on.
struct ScatterScalarsArgs {
  std::byte* table;
  int64_t table_stride;
  int64_t first_row;
  int64_t num_rows;
  const std::byte* updates;
  int64_t update_stride;
  const void* slots;
  bool slots_are_wide;
  int64_t begin;  // The entries.
  int64_t end;
  uint8_t* counts;  // Null, or for floats a count of each row's updates.
};

struct ScatterFoldKernel {
  void (*run)(const ScatterFoldArgs&);
  // Returns where it stopped: at the end, or at an entry that wrapped its count and is not applied.
  int64_t (*run_scalars)(const ScatterScalarsArgs&);
  // Set if the table's dtype cannot hold an unfinished result. All the updates of a row must then
  // come in one call, next to each other, and there is no run_scalars.
  bool needs_groups;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SCATTER_FOLD_INTERFACE_H_
