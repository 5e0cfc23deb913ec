// The method fold.pipeline is fold.batches, but it gives the whole blocks of long segments to the
// Halide pipeline fold_blocks. It takes sums, means and products of consecutive float32 or float64
// rows.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_PIPELINE_H_
#define SKATTER_RUNTIME_CPU_REDUCE_PIPELINE_H_

#include <cstdint>
#include <cstdlib>

#include "runtime/core/steps.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/reduce/fold_scratch.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold_blocks/interface.h"

namespace skatter::internal::cpu {

// The pipeline is built without checks, so this holds it to all that it assumes.
inline bool SuitsPipeline(const FoldStep& step, const Strips& layout) {
  const int64_t element = SizeOf(step.data.dtype);
  return step.groups.order == nullptr && step.rows.data == nullptr && !step.weights.given() &&
         step.groups.entries > kFoldBlock && !layout.packed(kData) &&
         std::abs(layout.row_stride(kData)) / element <= INT32_MAX &&
         SliceSize(step.data, step.axis) <= INT32_MAX &&
         layout.panel() * element >= kShortestPipelinedRow;
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_PIPELINE_H_
