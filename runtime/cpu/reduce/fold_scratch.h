// The memory of a fold: each worker's lists, and the partials that they share.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_FOLD_SCRATCH_H_
#define SKATTER_RUNTIME_CPU_REDUCE_FOLD_SCRATCH_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/layout/strips.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {

enum FoldOperand : uint8_t { kData, kOut, kArg, kWeights };

inline FoldRows Advance(FoldRows rows, int64_t count) {
  rows.values += count * rows.stride;
  rows.args += count * rows.arg_stride;
  return rows;
}

Residence ResidenceOf(const Tensor& data);

inline Finishing FinishingOf(const FoldStep& step) {
  return {step.correction, step.op == Op::kStd, step.empty_value.bytes};
}

// For terms whose slices of the data are first + rows[t].
Quantization QuantizationOf(const FoldStep& step, int64_t first, const int64_t* rows);

// A matrix of partials.
class Partials {
 public:
  Partials() = default;
  Partials(Arena& arena, int64_t elements, int64_t width, int64_t partial_bytes, bool with_args);

  // The part of it that starts at this row and column.
  FoldRows At(int64_t row, int64_t column = 0) const;

 private:
  FoldRows rows_ = {};
  int64_t partial_bytes_ = 0;
};

// Its size follows from shapes alone, and is the same for every layout.
struct FoldScratch {
  // A batch's lists stay in L1 or L2, and it has a block for each lane of the widest vector.
  static constexpr int64_t kBatchTerms = 16 * kFoldBlock;
  static constexpr int64_t kBatchRuns = 1024;
  static constexpr int64_t kPackedElements = Strips::kPackedPanel * kFoldBlock;
  // Partials of 256^1 to 256^7 terms, which covers any tensor.
  static constexpr int kLevels = 7;

  FoldScratch(Arena& arena, const FoldStep& step, const FoldKernel& kernel, int64_t max_panel);

  int32_t* bounds;
  int64_t* runs;  // A batch's empty runs, or in a scatter the destinations of the others.
  int64_t* iota;
  int64_t* entries;
  int64_t* rows;
  std::byte* weights;
  std::byte* kernel_scratch;
  int64_t* column_offsets;
  std::byte* packed[kWeights];  // For data, out and arg.
  Partials levels[kLevels];

  // Where runs have a seed: a term that goes before their entries.
  int32_t* seeded_bounds;
  int64_t* seeded_rows;
  std::byte* negative_zeros;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_FOLD_SCRATCH_H_
