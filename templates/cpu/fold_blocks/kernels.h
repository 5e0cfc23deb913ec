// The fold_blocks family: describes its arguments to halide_pipelines/fold_blocks.cc.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "HalideRuntime.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold_blocks/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {

using Pipeline = int(halide_buffer_t* input, halide_buffer_t* output);

namespace {

template <typename T>
struct HalideMatrix {
  HalideMatrix(const std::byte* data, int64_t width, int64_t height, int64_t stride)
      : dimensions{{0, static_cast<int32_t>(width), 1},
                   {0, static_cast<int32_t>(height), static_cast<int32_t>(stride / kSize)}} {
    buffer.host = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(data));
    buffer.type = halide_type_of<T>();
    buffer.dimensions = 2;
    buffer.dim = dimensions;
  }

  // Halide's strides are 32 bits wide, even where its addresses have 64.
  static bool Allows(int64_t stride) {
    return stride / kSize == static_cast<int32_t>(stride / kSize);
  }

  static constexpr int64_t kSize = sizeof(T);
  halide_dimension_t dimensions[2];
  halide_buffer_t buffer = {};
};

template <Pipeline kPipeline, typename T>
bool FoldBlocks(const FoldBlocksArgs& args) {
  using Matrix = HalideMatrix<T>;
  // The pipeline is built without checks, and its narrowest schedule takes one vector of columns.
  if (args.width < kLanes<hn::ScalableTag<T>>) return false;
  if (!Matrix::Allows(args.stride) || !Matrix::Allows(args.partial_stride)) return false;
  Matrix input(args.data, args.width, args.blocks * kFoldBlock, args.stride);
  Matrix output(args.partials, args.width, args.blocks, args.partial_stride);
  return kPipeline(&input.buffer, &output.buffer) == halide_error_code_success;
}

template <Pipeline kPipeline, typename T>
constexpr FoldBlocksKernel MakeFoldBlocks() {
  return {FoldBlocks<kPipeline, T>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_BLOCKS_KERNELS_H_
