// The dot family multiplies rows of two tables, head by head. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CUDA_DOT_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_DOT_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

struct DotTable {
  const std::byte* data;
  int64_t row_stride;
  int64_t head_stride;
  int64_t pack_stride;
  int64_t num_rows;
  Numbers rows;  // One for each entry. `num_rows` drops the entry, which then gives 0.
};

struct DotArgs {
  int64_t entries;
  Divisor heads;
  int64_t packs;  // In one head. There may be none.
  int pack;  // The elements in each: 1, or PackOf() their size if they are adjacent and aligned.
  DotTable a;
  DotTable b;
  std::byte* out;
  int64_t out_entry_stride;
  int64_t out_head_stride;
};

struct DotKernel {
  void (*run)(Queue&, const DotArgs&);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_DOT_INTERFACE_H_
