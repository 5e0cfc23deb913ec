// The transpose family turns a tile of any shape, whose rows are evenly spaced, into a buffer.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// Kernels work in pieces of this many bytes. They may write so far past the end of `to`. Rows that
// are shorter must be adjacent, and kernels may read so far past the last.
inline constexpr int kTransposeBlock = 16;

struct TransposeArgs {
  const std::byte* from;  // [rows, columns]
  int64_t stride;         // In bytes.
  int64_t rows;
  int64_t columns;
  std::byte* to;  // [columns, rows], with no gaps.
};

struct TransposeKernel {
  void (*run)(const TransposeArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_INTERFACE_H_
