#include "runtime/cpu/fold_worker.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/sizes.h"

namespace skatter::internal::cpu {
namespace {

FoldRows Advance(FoldRows rows, int64_t count) {
  rows.values += count * rows.stride;
  rows.args += count * rows.arg_stride;
  return rows;
}

// The smallest unit, from `unit` up by powers of 256, of which 256 cover `terms`.
int64_t TopUnit(int64_t terms, int64_t unit) {
  while (CeilDiv(terms, unit) > kFoldBlock) unit *= kFoldBlock;
  return unit;
}

int LevelOf(int64_t unit) { return std::countr_zero(static_cast<uint64_t>(unit)) / 8 - 1; }

}  // namespace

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
  const int64_t runs = std::clamp(step.groups.segments, kBatchTerms / kFoldBlock, kBatchRuns);
  const int64_t panel = std::min(SliceSize(step.data, step.axis), max_panel);
  const int64_t element = SizeOf(step.data.dtype);
  const bool with_args = HasArg(step.op);

  bounds = arena.Take<int32_t>(runs + 1 + kFoldLookahead);
  empties = arena.Take<int64_t>(runs + 1);
  iota = arena.Take<int64_t>(terms + kFoldLookahead);
  entries = arena.Take<int64_t>(terms + kFoldLookahead);
  rows = arena.Take<int64_t>(terms + kFoldLookahead);
  weights = arena.Take(step.weights.given() ? terms * SizeOf(step.weights.dtype) : 0);
  kernel_scratch = arena.Take(FoldScratchBytes(terms));
  column_offsets = arena.Take<int64_t>(Strips::kPackedPanel);
  packed[kData] = arena.Take(std::min(terms * panel, kPackedElements) * element);
  packed[kOut] = arena.Take(std::min(runs * panel, kPackedElements) * element);
  packed[kArg] = arena.Take(with_args ? std::min(runs * panel, kPackedElements) * 8 : 0);

  int64_t units = step.groups.entries;
  for (int level = 0; units > kFoldBlock; ++level) {
    units = CeilDiv(units, kFoldBlock);
    levels[level] = Partials(arena, std::min(units, kFoldBlock) * panel, panel,
                             kernel.partial_bytes, with_args);
  }
}

FoldWorker::FoldWorker(const FoldStep& step, const FoldKernels& kernels, const Strips& layout,
                       const FoldScratch& scratch)
    : step_(step),
      kernels_(kernels),
      layout_(layout),
      scratch_(scratch),
      element_bytes_(SizeOf(step.data.dtype)),
      last_position_(step.groups.offsets[step.groups.segments]) {
  if (layout.any_packed()) {
    max_terms_ = std::min(max_terms_, FoldScratch::kPackedElements / layout.panel());
    max_runs_ = std::min(max_runs_, max_terms_);
  }
}

// ---- Whole and shared segments ------------------------------------------------------------------

void FoldWorker::FoldSegments(Range segments, Range strips) {
  while (segments.size() > 0) {
    const int64_t first = segments.begin;
    Batch batch = TakeShortSegments(segments);
    const bool is_long = batch.runs == 0;
    segments.begin += is_long ? 1 : batch.runs;
    if (!is_long) FindTerms(batch);

    for (int64_t index = strips.begin; index < strips.end; ++index) {
      const Strip strip = layout_[index];
      WriteResults({first, segments.begin}, strip, [&](const FoldRows& out) {
        if (is_long)
          return FoldLong({batch.positions.begin, step_.groups.offsets[first + 1]}, strip, out);
        if (batch.empties < batch.runs) FoldBatch(batch, strip, out);
      });
      if (batch.empties > 0) FillEmpty(batch, first, strip);
    }
  }
}

void FoldWorker::FoldShare(Range positions, int64_t unit, Range strips, const Partials& partials,
                           int64_t first_row) {
  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout_[index];
    FoldUnits(positions, unit, strip, partials.At(first_row, strip.first_element));
  }
}

void FoldWorker::FinishShared(int64_t segment, int64_t unit, Range strips, const Partials& partials,
                              int64_t first_row) {
  const int64_t terms = step_.groups.offsets[segment + 1] - step_.groups.offsets[segment];
  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout_[index];
    WriteResults({segment, segment + 1}, strip, [&](const FoldRows& out) {
      MergeUnits(partials.At(first_row, strip.first_element), terms, unit, strip.width, out);
    });
  }
}

// ---- Batches ------------------------------------------------------------------------------------

// Takes segments from the front until the batch is full, or one is longer than a block.
FoldWorker::Batch FoldWorker::TakeShortSegments(Range segments) {
  return step_.groups.offsets.Visit([&](const auto* all_offsets) {
    const auto* offsets = all_offsets + segments.begin;
    const int64_t begin = offsets[0];
    const int64_t most_runs = std::min(segments.size(), max_runs_);
    const int64_t most_terms = max_terms_;
    int32_t* bounds = scratch_.bounds;
    int64_t* empties = scratch_.empties;
    int64_t runs = 0;
    int64_t num_empty = 0;
    int64_t terms = 0;
    for (; runs < most_runs; ++runs) {
      const int64_t next = offsets[runs + 1] - begin;
      if (next - terms > kFoldBlock || next > most_terms) break;
      bounds[runs] = static_cast<int32_t>(terms);
      empties[num_empty] = runs;
      num_empty += next == terms;
      terms = next;
    }
    return Batch{{begin, begin + terms}, runs, num_empty};
  });
}

// Completes the batch's tables, given the start of each run.
void FoldWorker::FindTerms(Batch& batch) {
  const int64_t begin = batch.positions.begin;
  const int64_t terms = batch.positions.size();
  std::fill_n(scratch_.bounds + batch.runs, 1 + kFoldLookahead, static_cast<int32_t>(terms));

  // The lookahead has the next batch's rows, so that prefetching runs on into it.
  const int64_t wanted = terms + kFoldLookahead;
  const int64_t known = std::min(wanted, last_position_ - begin);
  if (iota_size_ < wanted) {
    std::iota(scratch_.iota + iota_size_, scratch_.iota + wanted, iota_size_);
    iota_size_ = wanted;
  }
  const auto tabulate = [&](int64_t* table, auto value_at) {
    for (int64_t t = 0; t < known; ++t) table[t] = value_at(begin + t);
    std::fill(table + known, table + wanted, 0);
    return table;
  };

  const int32_t* order = step_.groups.order;
  if (order != nullptr) {
    batch.rows = batch.entries = tabulate(scratch_.entries, [=](int64_t p) { return order[p]; });
  }
  if (step_.rows.data == nullptr) return;
  if (order == nullptr && step_.rows.wide && known == wanted) {
    batch.rows = static_cast<const int64_t*>(step_.rows.data) + begin;
    return;
  }
  batch.rows = step_.rows.Visit([&](const auto* rows) {
    return order != nullptr ? tabulate(scratch_.rows, [=](int64_t p) { return rows[order[p]]; })
                            : tabulate(scratch_.rows, [=](int64_t p) { return rows[p]; });
  });
}

void FoldWorker::FoldBatch(const Batch& batch, const Strip& strip, const FoldRows& out) {
  const int64_t begin = batch.positions.begin;
  const int64_t terms = batch.positions.size();
  const int64_t stride = layout_.row_stride(kData);
  const bool dense = batch.rows == nullptr;
  std::byte* data = strip.origin[kData] + (dense ? begin * stride : 0);
  FoldArgs args = {
      .bounds = scratch_.bounds,
      .runs = batch.runs,
      .data = data,
      .rows = dense ? scratch_.iota : batch.rows,
      .stride = stride,
      .width = strip.width,
      .dense_rows = dense ? step_.groups.entries - begin : 0,
      .weights = WeightsOf(batch, strip),
      .weights_are_16_bit = step_.weights.given() && SizeOf(step_.weights.dtype) == 2,
      .entries = batch.entries != nullptr ? batch.entries : scratch_.iota,
      .first_entry = batch.entries != nullptr ? 0 : begin,
      .out = out,
      .scratch = scratch_.kernel_scratch,
  };
  if (layout_.packed(kData)) {
    std::byte* panel = scratch_.packed[kData];
    kernels_.pack.run({data, {terms, stride, batch.rows}, Columns(strip, kData), panel});
    args.data = panel;
    args.rows = scratch_.iota;
    args.stride = strip.width * element_bytes_;
    args.dense_rows = terms;
  }
  kernels_.fold.run(args);
}

const void* FoldWorker::WeightsOf(const Batch& batch, const Strip& strip) {
  if (!step_.weights.given()) return nullptr;
  const int64_t stride = layout_.row_stride(kWeights);
  std::byte* weights = strip.origin[kWeights];
  if (batch.entries == nullptr) {
    weights += batch.positions.begin * stride;
    if (stride == SizeOf(step_.weights.dtype)) return weights;
  }
  kernels_.pack_weights.run(
      {weights, {batch.positions.size(), stride, batch.entries}, {1, 0}, scratch_.weights});
  return scratch_.weights;
}

// ---- Segments longer than a block ---------------------------------------------------------------

// The definition of the fold: at most 256 units, each folded likewise, and then their partials.
void FoldWorker::FoldLong(Range positions, const Strip& strip, const FoldRows& out) {
  const int64_t unit = TopUnit(positions.size(), kFoldBlock);
  const FoldRows partials = scratch_.levels[LevelOf(unit)].At(0);
  FoldUnits(positions, unit, strip, partials);
  MergeUnits(partials, positions.size(), unit, strip.width, out);
}

void FoldWorker::FoldUnits(Range positions, int64_t unit, const Strip& strip, FoldRows out) {
  if (unit == kFoldBlock) return FoldBlocks(positions, strip, out);
  for (int64_t begin = positions.begin; begin < positions.end; begin += unit) {
    FoldLong({begin, std::min(begin + unit, positions.end)}, strip, out);
    out = Advance(out, 1);
  }
}

void FoldWorker::FoldBlocks(Range positions, const Strip& strip, FoldRows out) {
  const bool dense = step_.groups.order == nullptr && step_.rows.data == nullptr &&
                     !step_.weights.given() && !layout_.packed(kData);
  if (dense && kernels_.blocks != nullptr) {
    const int64_t stride = layout_.row_stride(kData);
    const int64_t blocks = positions.size() / kFoldBlock;
    if (kernels_.blocks->run({strip.origin[kData] + positions.begin * stride, stride, strip.width,
                              blocks, out.values, out.stride})) {
      positions.begin += blocks * kFoldBlock;
      out = Advance(out, blocks);
    }
  }
  while (positions.size() > 0) {
    const int64_t terms = std::min(positions.size(), max_terms_ / kFoldBlock * kFoldBlock);
    Batch batch = {{positions.begin, positions.begin + terms}, CeilDiv(terms, kFoldBlock)};
    for (int run = 0; run < batch.runs; ++run) scratch_.bounds[run] = run * int32_t{kFoldBlock};
    FindTerms(batch);
    FoldBatch(batch, strip, out);
    positions.begin += terms;
    out = Advance(out, batch.runs);
  }
}

// Folds the partials of `terms` terms, one for each unit, as FoldLong() would have gone on from
// them.
void FoldWorker::MergeUnits(FoldRows partials, int64_t terms, int64_t unit, int64_t width,
                            const FoldRows& out) {
  const int64_t top = TopUnit(terms, unit);
  if (top > unit) {
    const Partials& merged = scratch_.levels[LevelOf(top)];
    for (int64_t i = 0; i * top < terms; ++i) {
      MergeUnits(Advance(partials, i * top / unit), std::min(top, terms - i * top), unit, width,
                 merged.At(i));
    }
    partials = merged.At(0);
  }
  kernels_.fold.merge({partials, CeilDiv(terms, top), terms, width, out});
}

// ---- Results ------------------------------------------------------------------------------------

// Calls fold_into(rows for the segments' results), and sees that those reach the outputs.
template <typename F>
void FoldWorker::WriteResults(Range segments, const Strip& strip, F fold_into) {
  const auto first_row = [&](FoldOperand operand) {
    return strip.origin[operand] + segments.begin * layout_.row_stride(operand);
  };
  const auto rows = [&](FoldOperand operand) {
    return layout_.packed(operand) ? scratch_.packed[operand] : first_row(operand);
  };
  const auto stride = [&](FoldOperand operand, int64_t element_bytes) {
    return layout_.packed(operand) ? strip.width * element_bytes : layout_.row_stride(operand);
  };
  fold_into({rows(kOut), stride(kOut, element_bytes_), rows(kArg), stride(kArg, 8), false});

  for (const FoldOperand operand : {kOut, kArg}) {
    if (!layout_.packed(operand)) continue;
    (operand == kOut ? kernels_.unpack : kernels_.unpack_args)
        .run({first_row(operand),
              {segments.size(), layout_.row_stride(operand)},
              Columns(strip, operand),
              scratch_.packed[operand]});
  }
}

void FoldWorker::FillEmpty(const Batch& batch, int64_t first_segment, const Strip& strip) {
  const auto fill = [&](const PackKernel& unpack, FoldOperand operand, auto value) {
    const int64_t stride = layout_.row_stride(operand);
    unpack.run({.strided = strip.origin[operand] + first_segment * stride,
                .rows = {batch.empties, stride, scratch_.empties},
                .columns = Columns(strip, operand),
                .packed = reinterpret_cast<std::byte*>(&value),
                .broadcast = true});
  };
  fill(kernels_.unpack, kOut, step_.empty_value);
  if (HasArg(step_.op)) fill(kernels_.unpack_args, kArg, int64_t{-1});
}

// Valid until the next call.
PackAxis FoldWorker::Columns(const Strip& strip, FoldOperand operand) {
  return layout_.Columns(strip, operand, scratch_.column_offsets);
}

}  // namespace skatter::internal::cpu
