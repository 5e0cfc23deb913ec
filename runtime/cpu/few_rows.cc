// Small steps on plain rows, each with one call of a kernel.
#include "runtime/operations/few_rows.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/core/items.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/platform/caches.h"
#include "runtime/cpu/reduce/fold_scratch.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/gather/interface.h"
#include "templates/cpu/pack/interface.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// With more entries, the ways that take longer to set up gain it back.
constexpr int64_t kMostScattered = 2048;
constexpr int64_t kMostFolded = 2 * kFoldBlock;

constexpr auto kIota = [] {
  std::array<int64_t, kMostFolded + std::max(kFoldLookahead, kScatterLookahead)> values = {};
  for (int64_t next = 0; int64_t& value : values) value = next++;
  return values;
}();

// It counts several slots as one, and so errs on the safe side. The table's own term counts too.
bool MayFillABlock(const FewRows& rows) {
  if (rows.count < kFoldBlock) return false;
  uint8_t counts[256] = {};
  return rows.index.Visit([&](const auto* slots) {
    for (int64_t k = 0; k < rows.count; ++k) {
      if (++counts[slots[k] % std::size(counts)] == 0) return true;
    }
    return false;
  });
}

}  // namespace

bool Executor::IsInRange(const FewRows& rows) const {
  if (rows.is_checked) return true;
  const IndexRange seen = RangeKernelOf(rows.index)
                              .run(static_cast<const std::byte*>(rows.index.data),
                                   SizeOf(rows.index.dtype()), rows.count);
  return seen.min >= 0 && seen.max < rows.slots;
}

bool Executor::GatherFew(const FewRows& rows) const {
  if (!IsInRange(rows)) return false;
  const bool is_element = rows.width == 1;
  const auto* kernel = is_element ? Find<GatherKernel>(Op::kGather, MoveType(rows.dtype))
                                  : Find<GatherKernel>(Op::kGatherRows, DType::kUint8);
  kernel->run({.table = rows.table.data,
               .out = rows.entries.data,
               .slots = rows.index.data,
               .slots_per_repeat = 0,
               .wide = rows.index.wide,
               .last = rows.slots - 1,
               .last_is_dropped = false,
               .repeats = kOneStep,
               .entries = {rows.count, rows.table.stride, rows.entries.stride},
               .cell = {is_element ? 1 : rows.row_bytes(), 1, 1},
               .prefetch = rows.slots * rows.row_bytes() > kUnfetchedTableBytes,
               .stream = false});
  return true;
}

const ScatterFoldKernel* Executor::KernelForFew(Op op, const FewRows& rows) const {
  // A division would first have its divisors checked.
  if (rows.count >= kMostScattered || rows.count * rows.row_bytes() > FewRows::kMostBytes ||
      op == Op::kDiv)
    return nullptr;
  const auto* kernel =
      Find<ScatterFoldKernel>(op, op == Op::kAssign ? MoveType(rows.dtype) : rows.dtype);
  if (kernel == nullptr || !IsInRange(rows)) return nullptr;
  return RoundsInBlocks(op, rows.dtype) && MayFillABlock(rows) ? nullptr : kernel;
}

void Executor::ScatterFew(const ScatterFoldKernel& kernel, const FewRows& rows) const {
  const FewRows::Rows table = rows.table;
  const FewRows::Rows updates = rows.entries;
  const int64_t count = rows.count;
  threads_.Run(1, [&](int /*worker*/) {
    if (rows.width == 1) {
      kernel.run_scalars({table.data, table.stride, 0, rows.slots, updates.data, updates.stride,
                          rows.index.data, rows.index.wide, 0, count, nullptr});
      return;
    }
    const IndexRangeKernel& reader = RangeKernelOf(rows.index);
    for (int64_t first = 0; first < count; first += kFoldBlock) {
      const int64_t length = std::min(count - first, kFoldBlock);
      int64_t to[kFoldBlock + kScatterLookahead];
      reader.copy64(rows.index.At(first), length, rows.slots - 1, to);
      std::fill_n(to + length, kScatterLookahead, 0);
      kernel.run({{table.data, table.stride, to, nullptr},
                  {updates.data + first * updates.stride, updates.stride, kIota.data(), nullptr},
                  length,
                  rows.width});
    }
  });
}

bool Executor::FoldFew(const FoldStep& step, const FoldKernel& kernel) const {
  const Tensor& data = step.data;
  const Tensor& out = step.out;
  const Groups& groups = step.groups;
  const int64_t element = SizeOf(data.dtype);
  const int64_t width = SliceSize(data, step.axis);
  if (groups.entries > kMostFolded || groups.segments > kMostFolded || step.axis != 0 ||
      step.mode != FoldStep::Mode::kSegments || step.weights.given() || HasArg(step.op) ||
      SaturatingMul(groups.entries + groups.segments, width * element) > FewRows::kMostBytes ||
      FlatStride(data, 1) != element || FlatStride(out, 1) != element) {
    return false;
  }
  const int64_t begin = groups.offsets[0];
  int32_t bounds[BoundsFor(kMostFolded)];
  int64_t empties[kMostFolded];
  const bool kernel_fills = width == 1 && kernel.has_plain_column;
  const Runs runs = RangeKernelOf(groups.offsets)
                        .take_runs({groups.offsets.data, groups.segments, kMostFolded, kFoldBlock,
                                    bounds, kernel_fills ? nullptr : empties});
  if (runs.count < groups.segments) return false;
  const int64_t terms = runs.terms;

  const bool is_dense = groups.order == nullptr && step.rows.data == nullptr;
  int64_t rows[kMostFolded + kFoldLookahead];
  if (!is_dense) {
    if (groups.order != nullptr) {
      std::copy_n(groups.order + begin, terms, rows);
    } else {
      std::copy_n(kIota.data() + begin, terms, rows);
    }
    if (step.rows.data != nullptr)
      Bounded(step.rows, data.extents[0] - 1).LookUp(rows, terms, rows);
    std::fill_n(rows + terms, kFoldLookahead, 0);
  }
  Arena arena = arena_;
  const FoldArgs args = {.bounds = bounds,
                         .runs = groups.segments,
                         .data = data.data + (is_dense ? begin * data.strides[0] : 0),
                         .rows = is_dense ? kIota.data() : rows,
                         .stride = data.strides[0],
                         .width = width,
                         .dense_rows = is_dense ? groups.entries - begin : 0,
                         .residence = ResidenceOf(data),
                         .weights = nullptr,
                         .weights_are_16_bit = false,
                         .entries = nullptr,
                         .first_entry = 0,
                         .out = {out.data, out.strides[0], nullptr, 0, /*partial=*/false},
                         .empty_value = step.empty_value.bytes,
                         .scratch = arena.Take(FoldScratchBytes(terms))};
  if (runs.empties < runs.count) threads_.Run(1, [&](int /*worker*/) { kernel.run(args); });

  if (runs.empties == 0) return true;
  Scalar value = step.empty_value;
  Find<PackKernel>(Op::kUnpack, MoveType(data.dtype))
      ->run({.strided = out.data,
             .rows = {runs.empties, out.strides[0], empties},
             .columns = {width, element},
             .packed = value.bytes,
             .broadcast = true});
  return true;
}

}  // namespace skatter::internal::cpu
