// The copy family moves a grid of cells. A cell is a run of bytes that are adjacent where they go:
// one element, or a whole row. Offsets are in bytes, and nothing need be aligned.
//
// The op "fill" reads one element for each cell, and repeats it. The others read the whole cell.
#ifndef SKATTER_TEMPLATES_CPU_COPY_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_COPY_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// Position i is at offsets[i], or with no offsets at i * stride.
struct Spacing {
  int64_t stride = 0;
  const int64_t* offsets = nullptr;
};

struct CopyAxis {
  int64_t extent = 1;
  Spacing from = {};
  Spacing to = {};
};

// Rows that the caller will read next.
struct Upcoming {
  const std::byte* data = nullptr;
  Spacing spacing = {};
  int64_t rows = 0;
  int64_t bytes = 0;
};

struct CopyArgs {
  const std::byte* from;
  std::byte* to;
  int64_t bytes;  // Of a cell.
  CopyAxis inner = {};
  CopyAxis outer = {};
  // Lets long cells bypass the cache. `to` is then aligned to its elements, and the caller fences.
  bool stream = false;
  Upcoming upcoming = {};  // Fetched while streaming, a line for each line that is written.
};

struct CopyKernel {
  void (*run)(const CopyArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_COPY_INTERFACE_H_
