// The softmax family normalises runs of rows, column by column, or takes the gradient of that.
// Strides are in bytes. Arithmetic is in the lane type: float64 for float64, and else float32.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The longest run whose sum stays within the promised accuracy. A single column has more room,
// since its sum is spread over the lanes.
constexpr int64_t SoftmaxMaxRun(int64_t width) { return width == 1 ? 4096 : 1024; }

// How far past its end the kernels read `bounds`, to fill a vector.
inline constexpr int64_t kSoftmaxLookahead = 16;

// A buffer in the scratch has room past its end, so that no access to it needs a mask.
constexpr int64_t SoftmaxBufferLanes(int64_t elements) { return (elements + 319) / 16 * 16; }

// The scratch, in lanes, for `elements` (terms x width) and `totals` (runs x width).
constexpr int64_t SoftmaxScratchLanes(int64_t elements, int64_t totals) {
  return 3 * (SoftmaxBufferLanes(elements) + SoftmaxBufferLanes(totals));
}

// Term t is the `width` adjacent elements at data + indices[t] * stride, or with no indices at
// data + t * stride.
struct SoftmaxRows {
  std::byte* data;
  int64_t stride;
  const int64_t* indices;
};

struct SoftmaxArgs {
  // Run r is the terms from bounds[r] to bounds[r + 1]. bounds[0] is 0, and the lookahead repeats
  // the last bound.
  const int32_t* bounds;
  int64_t runs;
  int64_t width;

  SoftmaxRows values;  // For a gradient, the forward call's output.
  SoftmaxRows grad;    // Only for a gradient.
  SoftmaxRows out;

  std::byte* scratch;  // Aligned to 64 bytes.
};

// A segment that is too long for one run is cut into several. A summary, 2 x width lanes, is all
// that the other runs need to know of one.
struct SoftmaxKernel {
  // Each run is a whole segment.
  void (*run)(const SoftmaxArgs&);

  // These take a single run. `summarize` leaves `out` alone, and `finish` takes the summary of the
  // whole segment, which `merge` leaves in place of the first of `count`.
  void (*summarize)(const SoftmaxArgs&, std::byte* summary);
  void (*merge)(std::byte* summaries, int64_t stride, int64_t count, int64_t width);
  void (*finish)(const SoftmaxArgs&, const std::byte* summary);

  int64_t lane_bytes;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_
