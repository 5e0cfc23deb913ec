#include "runtime/cpu/reduce/serial.h"

#include <algorithm>

#include "runtime/core/items.h"
#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/index/row_numbers.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/reduce/fold_scratch.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {

// The lists of a batch are on the stack.
constexpr int64_t kMostFolded = 2 * kFoldBlock;
static_assert(kRowNumbers.size() >= kMostFolded + kFoldLookahead);

bool IsOnePlainBatch(const FoldStep& step) {
  const Groups& groups = step.groups;
  const int64_t element = SizeOf(step.data.dtype);
  if (groups.entries > kMostFolded || groups.segments > kMostFolded || step.axis != 0 ||
      step.mode != FoldStep::Mode::kSegments || step.weights.given() || HasArg(step.op) ||
      FlatStride(step.data, 1) != element || FlatStride(step.out, 1) != SizeOf(step.out_dtype())) {
    return false;
  }
  // Any segment of more than a block holds the position kFoldBlock.
  return groups.entries <= kFoldBlock || groups.offsets.Visit([&](const auto* offsets) {
    const auto* end = std::upper_bound(offsets + 1, offsets + groups.segments, kFoldBlock);
    return end[0] - end[-1] <= kFoldBlock;
  });
}

int64_t SerialFoldWorkspace(const FoldStep& step) {
  return FoldScratchBytes(std::min(step.groups.entries, kMostFolded));
}

void FoldSerially(const Env& env, const FoldStep& step, KernelRef<FoldKernel> kernel) {
  const Tensor& data = step.data;
  const Tensor& out = step.out;
  const Groups& groups = step.groups;
  const int64_t width = SliceSize(data, step.axis);
  const int64_t begin = groups.offsets[0];
  int32_t bounds[BoundsFor(kMostFolded)];
  int64_t empties[kMostFolded];
  const bool kernel_fills = width == 1 && kernel.traits().has_plain_column;
  const Runs runs = RangeKernelOf(env, groups.offsets)
                        ->take_runs({groups.offsets.data, groups.segments, kMostFolded, kFoldBlock,
                                     bounds, kernel_fills ? nullptr : empties});
  const int64_t terms = runs.terms;

  const bool is_dense = groups.order == nullptr && step.rows.data == nullptr;
  int64_t rows[kMostFolded + kFoldLookahead];
  if (!is_dense) {
    if (groups.order != nullptr) {
      std::copy_n(groups.order + begin, terms, rows);
    } else {
      std::copy_n(kRowNumbers.data() + begin, terms, rows);
    }
    if (step.rows.data != nullptr)
      Bounded(step.rows, data.extents[0] - 1).LookUp(rows, terms, rows);
    std::fill_n(rows + terms, kFoldLookahead, 0);
  }
  const Arena::Scope scope(env.arena);
  const FoldArgs args = {.bounds = bounds,
                         .runs = groups.segments,
                         .data = data.data + (is_dense ? begin * data.strides[0] : 0),
                         .rows = is_dense ? kRowNumbers.data() : rows,
                         .stride = data.strides[0],
                         .width = width,
                         .dense_rows = is_dense ? groups.entries - begin : 0,
                         .residence = ResidenceOf(data),
                         .weights = nullptr,
                         .weights_are_narrow = false,
                         .entries = nullptr,
                         .first_entry = 0,
                         .out = {out.data, out.strides[0], nullptr, 0, /*partial=*/false},
                         .finishing = FinishingOf(step),
                         .quantization = QuantizationOf(step, is_dense ? begin : 0,
                                                        is_dense ? kRowNumbers.data() : rows),
                         .scratch = env.arena.Take(FoldScratchBytes(terms))};
  if (runs.empties < runs.count) env.threads.Run(1, [&](int /*worker*/) { kernel->run(args); });

  if (runs.empties == 0) return;
  Scalar value = step.empty_value;
  env.Find<PackKernel>(Op::kUnpack, MoveType(out.dtype))
      ->run({.strided = out.data,
             .rows = {runs.empties, out.strides[0], empties},
             .columns = {width, SizeOf(out.dtype)},
             .packed = value.bytes,
             .broadcast = true});
}

}  // namespace skatter::internal::cpu
