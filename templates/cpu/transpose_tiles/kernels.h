// The transpose_tiles family: describes its arguments to halide_pipelines/transpose_tiles.cc.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_

#include <cstdint>

#include "templates/cpu/halide/matrix.h"
#include "templates/cpu/transpose_tiles/interface.h"

namespace skatter::internal {
namespace {

template <Pipeline kPipeline, typename T>
bool TransposeTiles(const TransposeArgs& args) {
  using Matrix = HalideMatrix<T>;
  // The pipeline is built without checks, and takes only whole blocks of aligned elements.
  constexpr int64_t kSide = kTransposeBlock / sizeof(T);
  if (args.rows % kSide != 0 || args.columns % kSide != 0) return false;
  if ((reinterpret_cast<uintptr_t>(args.from) | args.stride) % sizeof(T) != 0) return false;
  if (!Matrix::Allows(args.stride * args.rows)) return false;
  Matrix input(args.from, args.columns, args.rows, args.stride);
  Matrix output(args.to, args.rows, args.columns, args.rows * Matrix::kSize);
  return kPipeline(&input.buffer, &output.buffer) == halide_error_code_success;
}

template <Pipeline kPipeline, typename T>
constexpr TransposeTilesKernel MakeTransposeTiles() {
  return {TransposeTiles<kPipeline, T>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_KERNELS_H_
