// The softmax family normalises runs of rows, column by column, or takes the gradient of that.
// Strides are in bytes. Arithmetic is in the lane type: float64 for float64, and else float32.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The longest run.
inline constexpr int64_t kSoftmaxMaxRun = 4096;

// The lanes of a summary, for each column.
inline constexpr int64_t kSummaryLanes = 3;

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

// Row i is at data + i * stride.
struct SummaryRows {
  std::byte* data;
  int64_t stride;
  int64_t count;
  int64_t width;
};

// A segment that is too long for one run is cut into units, whose length is a power of two. Each is
// then a branch of the pairwise sum, so that length changes no result. A summary is all that the
// other units need to know of one.
struct SoftmaxKernel {
  // Each run is a whole segment.
  void (*run)(const SoftmaxArgs&);

  // The steps for a long segment, in order. Each takes one unit, or the summaries of them all, and
  // only the last writes `out`. `whole` is the first summary, where the merges leave theirs.
  void (*summarize)(const SoftmaxArgs&, std::byte* summary);
  void (*merge)(const SummaryRows&);
  // Whether the sums need the segment's maximum, and so the next two steps.
  bool (*needs_second_pass)(const std::byte* whole, int64_t width);
  void (*sum_again)(const SoftmaxArgs&, const std::byte* whole, std::byte* summary);
  void (*merge_sums)(const SummaryRows&);
  void (*finish)(const SoftmaxArgs&, const std::byte* whole);

  int64_t lane_bytes;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_INTERFACE_H_
