// The pointwise family: describes its arguments to halide_pipelines/pointwise.cc.
#ifndef SKATTER_TEMPLATES_CPU_POINTWISE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_POINTWISE_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/halide/matrix.h"
#include "templates/cpu/pointwise/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {

namespace {

template <Pipeline kPipeline, typename From, typename To, int kParts>
void Pointwise(const std::byte* from, std::byte* to, int64_t elements) {
  constexpr int64_t kMostValues = 1 << 30;  // Halide's extents are 32 bits wide.
  for (int64_t done = 0; done < elements * kParts; done += kMostValues) {
    const int64_t values = HWY_MIN(kMostValues, elements * kParts - done);
    HalideMatrix<From> input(from + done * sizeof(From), values, 1, 0);
    HalideMatrix<To> output(to + done * sizeof(To), values, 1, 0);
    kPipeline(&input.buffer, &output.buffer);
  }
}

template <Pipeline kPipeline, typename T>
constexpr PointwiseKernel MakePointwise() {
  if constexpr (IsComplex<T>) {
    return {Pointwise<kPipeline, typename T::Part, typename T::Part, 2>};
  } else {
    return {Pointwise<kPipeline, float, T, 1>};
  }
}

}  // namespace

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_POINTWISE_KERNELS_H_
