// The transpose_tiles family: describes its arguments to halide_pipelines/transpose_tiles.cc.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_

#include <cstdint>

#include "templates/cpu/halide/matrix.h"
#include "templates/cpu/transpose_tiles/interface.h"

namespace skatter::internal {
namespace {

// The pipeline takes whole blocks. A ragged edge is one more line of them, shifted inwards.
template <Pipeline kPipeline, typename T>
void TransposeTiles(const TransposeArgs& args) {
  constexpr int64_t kSide = kTransposeBlock / sizeof(T);
  const auto for_each_part = [](int64_t extent, auto f) __attribute__((always_inline)) {
    f(0, extent / kSide * kSide);
    if (extent % kSide != 0) f(extent - kSide, kSide);
  };
  for_each_part(args.rows, [&](int64_t row, int64_t rows) __attribute__((always_inline)) {
    for_each_part(args.columns,
                  [&](int64_t column, int64_t columns) __attribute__((always_inline)) {
                    HalideMatrix<T> input(args.from + row * args.stride + column * sizeof(T),
                                          columns, rows, args.stride);
                    HalideMatrix<T> output(args.to + (column * args.rows + row) * sizeof(T), rows,
                                           columns, args.rows * sizeof(T));
                    kPipeline(&input.buffer, &output.buffer);
                  });
  });
}

template <Pipeline kPipeline, typename T>
constexpr TransposeTilesKernel MakeTransposeTiles() {
  return {TransposeTiles<kPipeline, T>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_
