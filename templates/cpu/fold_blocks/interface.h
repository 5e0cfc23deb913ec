// The fold_blocks family reduces whole blocks of evenly spaced rows to partials. Strides are in
// bytes.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The bytes of the widest vector, which a row must fill.
inline constexpr int64_t kShortestPipelinedRow = 64;

// Counted in elements, both strides fit 32 bits.
struct FoldBlocksArgs {
  const std::byte* data;
  int64_t stride;
  int64_t width;
  int64_t blocks;
  std::byte* partials;
  int64_t partial_stride;
};

struct FoldBlocksKernel {
  void (*run)(const FoldBlocksArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_INTERFACE_H_
