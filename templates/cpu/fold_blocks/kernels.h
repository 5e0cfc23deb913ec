// The fold_blocks family: describes its arguments to halide_pipelines/fold_blocks.cc.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold_blocks/interface.h"
#include "templates/cpu/halide/matrix.h"

namespace skatter::internal {
namespace {

template <Pipeline kPipeline, typename T>
void FoldBlocks(const FoldBlocksArgs& args) {
  using Matrix = HalideMatrix<T>;
  Matrix input(args.data, args.width, args.blocks * kFoldBlock, args.stride);
  Matrix output(args.partials, args.width, args.blocks, args.partial_stride);
  kPipeline(&input.buffer, &output.buffer);
}

template <Pipeline kPipeline, typename T>
constexpr FoldBlocksKernel MakeFoldBlocks() {
  return {FoldBlocks<kPipeline, T>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_
