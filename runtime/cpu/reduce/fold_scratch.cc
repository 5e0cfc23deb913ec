#include "runtime/cpu/reduce/fold_scratch.h"

#include <algorithm>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/platform/caches.h"
#include "runtime/cpu/tuning.h"
#include "templates/cpu/heads/interface.h"

namespace skatter::internal::cpu {

Residence ResidenceOf(const Tensor& data) {
  const int64_t bytes = SaturatingMul(data.size, SizeOf(data.dtype));
  return bytes <= kL2Bytes      ? Residence::kL2
         : bytes <= NearBytes() ? Residence::kNear
                                : Residence::kFar;
}

Quantization QuantizationOf(const FoldStep& step, int64_t first, const int64_t* rows) {
  static constexpr float kOne = 1;
  static constexpr float kZero = 0;
  Quantization all = {rows, reinterpret_cast<const std::byte*>(&kOne), 0,
                      reinterpret_cast<const std::byte*>(&kZero), 0};
  if (step.scale.given()) {
    all.scale_stride = step.scale.strides[0];
    all.scales = step.scale.data + first * all.scale_stride;
  }
  if (step.bias.given()) {
    all.bias_stride = step.bias.strides[0];
    all.biases = step.bias.data + first * all.bias_stride;
  }
  return all;
}

Partials::Partials(Arena& arena, int64_t elements, int64_t width, int64_t partial_bytes,
                   bool with_args)
    : partial_bytes_(partial_bytes) {
  rows_.stride = width * partial_bytes;
  rows_.values = arena.Take(elements * partial_bytes);
  rows_.arg_stride = with_args ? width * 8 : 0;
  rows_.args = arena.Take(with_args ? elements * 8 : 0);
  rows_.partial = true;
}

FoldRows Partials::At(int64_t row, int64_t column) const {
  FoldRows rows = Advance(rows_, row);
  rows.values += column * partial_bytes_;
  if (rows.arg_stride != 0) rows.args += column * sizeof(int64_t);
  return rows;
}

FoldScratch::FoldScratch(Arena& arena, const FoldStep& step, const FoldKernel& kernel,
                         int64_t max_panel) {
  const int64_t terms = std::min(step.groups.entries, kBatchTerms);
  const int64_t most_runs = std::clamp(step.groups.segments, kBatchTerms / kFoldBlock, kBatchRuns);
  const int64_t panel = std::min(SliceSize(step.data, step.axis), max_panel);
  const int64_t element = SizeOf(step.data.dtype);
  const bool with_args = HasArg(step.op);

  static_assert(kFoldLookahead <= kRunsLookahead);
  bounds = arena.Take<int32_t>(BoundsFor(most_runs));
  runs = arena.Take<int64_t>(most_runs + 1);
  iota = arena.Take<int64_t>(terms + kFoldLookahead);
  entries = arena.Take<int64_t>(terms + kFoldLookahead);
  rows = arena.Take<int64_t>(terms + kFoldLookahead);
  const int64_t heads = step.weights.rank == 2 ? std::min(step.weights.extents[1], kMaxHeads) : 1;
  const int64_t staged = std::min(terms * heads, kPackedElements) * kernel.partial_bytes;
  weights = arena.Take(step.weights.given() ? staged + kHeadsOverread : 0);
  kernel_scratch = arena.Take(FoldScratchBytes(terms + most_runs * step.self_terms()));
  column_offsets = arena.Take<int64_t>(Strips::kPackedPanel);
  packed[kData] = arena.Take(std::min(terms * panel, kPackedElements) * element);
  packed[kOut] =
      arena.Take(std::min(most_runs * panel, kPackedElements) * SizeOf(step.out_dtype()));
  packed[kArg] = arena.Take(with_args ? std::min(most_runs * panel, kPackedElements) * 8 : 0);

  const bool seeded = step.self_terms() > 0;
  seeded_bounds = arena.Take<int32_t>(seeded ? BoundsFor(most_runs) : 0);
  seeded_rows = arena.Take<int64_t>(seeded ? terms + most_runs + kFoldLookahead : 0);
  negative_zeros = arena.Take(step.op == Op::kSub ? panel * element : 0);

  int64_t units = step.groups.entries + step.self_terms();
  for (int level = 0; units > kFoldBlock; ++level) {
    units = CeilDiv(units, kFoldBlock);
    levels[level] = Partials(arena, std::min(units, kFoldBlock) * panel, panel,
                             kernel.partial_bytes, with_args);
  }
}

}  // namespace skatter::internal::cpu
