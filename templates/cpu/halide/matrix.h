// What the families that call Halide pipelines share.
#ifndef SKATTER_TEMPLATES_CPU_HALIDE_MATRIX_H_
#define SKATTER_TEMPLATES_CPU_HALIDE_MATRIX_H_

#include <cstddef>
#include <cstdint>

#include "HalideRuntime.h"

namespace skatter::internal {

using Pipeline = int(halide_buffer_t* input, halide_buffer_t* output);

namespace {

// The pipelines are built without checks, so they never read a buffer's type.
template <typename T>
struct HalideMatrix {
  HalideMatrix(const std::byte* data, int64_t width, int64_t height, int64_t stride)
      : dimensions{{0, static_cast<int32_t>(width), 1},
                   {0, static_cast<int32_t>(height), static_cast<int32_t>(stride / kSize)}} {
    buffer.host = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(data));
    buffer.dimensions = 2;
    buffer.dim = dimensions;
  }

  static constexpr int64_t kSize = sizeof(T);
  halide_dimension_t dimensions[2];
  halide_buffer_t buffer = {};
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_HALIDE_MATRIX_H_
