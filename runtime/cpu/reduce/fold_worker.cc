#include "runtime/cpu/reduce/fold_worker.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {

FoldWorker::FoldWorker(const FoldStep& step, const FoldKernels& kernels, const Strips& layout,
                       const FoldScratch& scratch)
    : step_(step),
      kernels_(kernels),
      layout_(layout),
      scratch_(scratch),
      element_bytes_(SizeOf(step.data.dtype)),
      last_position_(step.groups.offsets[step.groups.segments]),
      residence_(ResidenceOf(step.data)),
      is_plain_column_(layout.panel() == 1 && kernels.fold.traits().has_plain_column &&
                       !kernels.heads && step.mode == FoldStep::Mode::kSegments) {
  if (layout.any_packed()) {
    max_terms_ = std::min(max_terms_, FoldScratch::kPackedElements / layout.panel());
    max_runs_ = std::min(max_runs_, max_terms_);
  }
  if (kernels.heads) {
    static_assert(FoldScratch::kPackedElements / kMaxHeads >= kFoldBlock);
    max_terms_ = std::min(max_terms_, FoldScratch::kPackedElements / step.weights.extents[1]);
  }
  if (step.op == Op::kSub) {
    Scalar zero = NegativeZero(step.data.dtype);
    kernels.unpack->run({.strided = scratch.negative_zeros,
                         .rows = {1, 0},
                         .columns = {layout.panel(), element_bytes_},
                         .packed = zero.bytes,
                         .broadcast = true});
  }
}

// ---- Whole and shared segments ------------------------------------------------------------------

void FoldWorker::FoldSegments(Range segments, Range strips) {
  while (segments.size() > 0) {
    const int64_t first = segments.begin;
    Batch batch = step_.mode == FoldStep::Mode::kSegments ? TakeShortSegments(segments)
                                                          : TakeShortGroups(segments);
    const bool is_long = segments.begin == first;
    const Range medium = is_long ? TakeMediumSegments(segments) : Range();
    if (medium.size() > 0) {
      batch.slices = {first, medium.size()};
    } else if (is_long) {
      batch.positions = BeginLong(segments.begin++);
      batch.slices = long_slice_;
    } else {
      FindTerms(batch);
    }

    for (int64_t index = strips.begin; index < strips.end; ++index) {
      const Strip strip = layout_[index];
      WriteResults(batch.slices, strip, [&](const FoldRows& out) {
        if (medium.size() > 0) return FoldMediumSegments(medium, strip, out);
        if (is_long) return FoldLong(batch.positions, strip, out);
        if (batch.empties < batch.runs) FoldBatch(batch, strip, out);
      });
      if (batch.empties > 0) FillEmpty(batch, strip);
    }
  }
}

void FoldWorker::FoldShare(int64_t segment, Range positions, int64_t unit, Range strips,
                           const Partials& partials, int64_t first_row) {
  BeginLong(segment);
  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout_[index];
    FoldUnits(positions, unit, strip, partials.At(first_row, strip.first_element));
  }
}

void FoldWorker::FinishShared(int64_t segment, int64_t unit, Range strips, const Partials& partials,
                              int64_t first_row) {
  const int64_t terms = BeginLong(segment).size();
  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout_[index];
    WriteResults(long_slice_, strip, [&](const FoldRows& out) {
      MergeUnits(partials.At(first_row, strip.first_element), terms, unit, strip.width, out);
    });
  }
}

// ---- Batches ------------------------------------------------------------------------------------

// Takes segments from the front until the batch is full, or one is longer than a block.
FoldWorker::Batch FoldWorker::TakeShortSegments(Range& segments) {
  const int64_t first = segments.begin;
  const int64_t begin = step_.groups.offsets[first];
  const Runs runs =
      kernels_.offsets->take_runs({.offsets = step_.groups.offsets.At(first),
                                   .most_runs = std::min(segments.size(), max_runs_),
                                   .most_terms = max_terms_,
                                   .longest = kFoldBlock,
                                   .bounds = scratch_.bounds,
                                   .empties = is_plain_column_ ? nullptr : scratch_.runs});
  segments.begin += runs.count;
  return {.positions = {begin, begin + runs.terms},
          .runs = runs.count,
          .empties = runs.empties,
          .slices = {first, runs.count}};
}

// The same for a scatter, where an empty segment makes no run.
FoldWorker::Batch FoldWorker::TakeShortGroups(Range& segments) {
  Batch batch = step_.groups.offsets.Visit([&](const auto* offsets) {
    const auto [first, end] = segments;
    const int64_t begin = offsets[first];
    const int64_t longest = kFoldBlock - step_.self_terms();
    const int64_t most_runs = max_runs_;
    const int64_t most_terms = max_terms_;
    int32_t* bounds = scratch_.bounds;
    int64_t* taken = scratch_.runs;
    int64_t segment = first;
    int64_t runs = 0;
    int64_t terms = 0;
    for (; segment < end && runs < most_runs; ++segment) {
      const int64_t next = offsets[segment + 1] - begin;
      if (next - terms > longest || next > most_terms) break;
      bounds[runs] = static_cast<int32_t>(terms);
      taken[runs] = segment;
      runs += next != terms;
      terms = next;
    }
    segments.begin = segment;
    return Batch{.positions = {begin, begin + terms}, .runs = runs, .slices = {0, runs, taken}};
  });
  if (step_.destinations.data != nullptr) LookUp(step_.destinations, scratch_.runs, batch.runs);
  if (step_.self_terms() > 0) batch.seed = Seed::kSelf;
  EndRuns(scratch_.bounds, batch.runs, batch.positions.size());
  return batch;
}

// Makes the lists of the batch's entries and rows.
void FoldWorker::FindTerms(Batch& batch) {
  const int64_t begin = batch.positions.begin;
  const int64_t terms = batch.positions.size();

  // The lookahead has the next batch's rows, so that prefetching runs on into it.
  const int64_t wanted = terms + kFoldLookahead;
  const int64_t known = std::min(wanted, last_position_ - begin);
  const int32_t* order = step_.groups.order;
  const bool is_adjacent = is_plain_column_ && layout_.row_stride(kData) == element_bytes_;
  // Beside dense rows, it only names winners, and the rows of weights or of a packed panel.
  const bool needs_iota = (order == nullptr && step_.rows.data == nullptr && !is_adjacent) ||
                          HasArg(step_.op) || kernels_.heads || layout_.packed(kData);
  if (needs_iota && iota_size_ < wanted) {
    std::iota(scratch_.iota + iota_size_, scratch_.iota + wanted, iota_size_);
    iota_size_ = wanted;
  }
  const auto tabulate = [&](int64_t* table, Integers all, int64_t last) {
    kernels_.index->copy64(all.At(begin), known, last, table);
    std::fill(table + known, table + wanted, 0);
    return table;
  };

  if (order != nullptr) {
    batch.rows = batch.entries = tabulate(scratch_.entries, {order, false}, kMaxEntries);
  }
  if (step_.rows.data == nullptr) return;
  // The rows may be borrowed, so the kernels get a bounded copy of them.
  const int64_t last_row = step_.data.extents[step_.axis] - 1;
  if (order != nullptr) {
    step_.rows.Visit([=, given = order + begin, table = scratch_.rows](const auto* rows) {
      ForEachAhead(given, {0, known},
                   [=](int64_t t) { table[t] = ReadBounded(rows + given[t], last_row); });
    });
    std::fill(scratch_.rows + known, scratch_.rows + wanted, 0);
    batch.rows = scratch_.rows;
    return;
  }
  batch.rows = tabulate(scratch_.rows, step_.rows, last_row);
  // A shorter index is still in L2 from its check, and a prefetch would only crowd L1.
  if (step_.rows.wide && step_.groups.entries * int64_t{sizeof(int64_t)} > 2 * kL2Bytes) {
    batch.next_rows = static_cast<const int64_t*>(step_.rows.At(begin + known));
  }
}

void FoldWorker::FoldBatch(const Batch& batch, const Strip& strip, const FoldRows& out) {
  const int64_t begin = batch.positions.begin;
  const int64_t terms = batch.positions.size();
  const int64_t stride = layout_.row_stride(kData);
  const bool dense = batch.rows == nullptr;
  std::byte* data = strip.origin[kData] + (dense ? begin * stride : 0);
  if (kernels_.heads) {
    return SumHeads(batch, {data, stride, dense ? scratch_.iota : batch.rows}, out);
  }
  FoldArgs args = {
      .bounds = scratch_.bounds,
      .runs = batch.runs,
      .data = data,
      .rows = dense ? scratch_.iota : batch.rows,
      .stride = stride,
      .width = strip.width,
      .dense_rows = dense ? step_.groups.entries - begin : 0,
      .residence = residence_,
      .next_rows = batch.next_rows,
      .weights = WeightsOf(batch, strip),
      .weights_are_narrow = step_.weights.given() && IsNarrow(step_.weights.dtype),
      .entries = batch.entries != nullptr ? batch.entries : scratch_.iota,
      .first_entry = batch.entries != nullptr ? 0 : begin,
      .out = out,
      .finishing = FinishingOf(step_),
      .quantization = QuantizationOf(step_, dense ? begin : 0, dense ? scratch_.iota : batch.rows),
      .scratch = scratch_.kernel_scratch,
  };
  if (layout_.packed(kData)) {
    std::byte* panel = scratch_.packed[kData];
    kernels_.pack->run({data, {terms, stride, batch.rows}, Columns(strip, kData), panel});
    args.data = panel;
    args.rows = scratch_.iota;
    args.stride = strip.width * element_bytes_;
    args.dense_rows = terms;
  }
  if (batch.seed != Seed::kNone) AddSeeds(batch, strip, args);
  kernels_.fold->run(args);
}

void FoldWorker::SumHeads(const Batch& batch, const HeadRows& values, const FoldRows& out) {
  const Tensor& weights = step_.weights;
  const int64_t first = batch.entries != nullptr ? 0 : batch.positions.begin;
  kernels_.heads->sum({.bounds = scratch_.bounds,
                       .runs = batch.runs,
                       .heads = weights.extents[1],
                       .width = layout_.panel(),
                       .values = values,
                       .weights = {weights.data + first * weights.strides[0], weights.strides[0],
                                   batch.entries != nullptr ? batch.entries : scratch_.iota},
                       .weights_are_narrow = IsNarrow(weights.dtype),
                       .divides = step_.op == Op::kMean,
                       .out = out,
                       .scratch = scratch_.weights});
}

// With a stride of one byte a term can lie anywhere, so a seed is just another one to the kernel.
void FoldWorker::AddSeeds(const Batch& batch, const Strip& strip, FoldArgs& args) {
  const std::byte* seeds = scratch_.negative_zeros;
  PackAxis seed_rows = {batch.runs, 0};
  if (batch.seed == Seed::kSelf) {
    std::byte* out = strip.origin[kOut] + batch.slices.first * layout_.row_stride(kOut);
    seeds = out;
    seed_rows = {batch.runs, layout_.row_stride(kOut), batch.slices.indices};
    if (layout_.packed(kOut)) {
      kernels_.pack->run({out, seed_rows, Columns(strip, kOut), scratch_.packed[kOut]});
      seeds = scratch_.packed[kOut];
      seed_rows = {batch.runs, strip.width * element_bytes_};
    }
  }
  const int64_t distance =
      reinterpret_cast<intptr_t>(seeds) - reinterpret_cast<intptr_t>(args.data);

  // Most runs are copied in one step, whose excess the next run overwrites. That spares a branch.
  constexpr int kStep = 8;
  static_assert(kStep <= kFoldLookahead);
  const int64_t runs = batch.runs;
  const int32_t* bounds = args.bounds;
  const int64_t* rows = args.rows;
  const int64_t stride = args.stride;
  int64_t* seeded = scratch_.seeded_rows;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t begin = bounds[run];
    const int64_t row = seed_rows.indices != nullptr ? seed_rows.indices[run] : run;
    scratch_.seeded_bounds[run] = static_cast<int32_t>(begin + run);
    seeded[begin + run] = distance + row * seed_rows.stride;
    for (int64_t t = begin; t < bounds[run + 1]; t += kStep) {
#pragma GCC unroll kStep
      for (int i = 0; i < kStep; ++i) seeded[t + i + run + 1] = rows[t + i] * stride;
    }
  }
  const int64_t terms = bounds[runs];
  for (int64_t t = terms; t < terms + kFoldLookahead; ++t) seeded[t + runs] = rows[t] * stride;
  EndRuns(scratch_.seeded_bounds, runs, terms + runs);

  args.bounds = scratch_.seeded_bounds;
  args.rows = seeded;
  args.stride = 1;
  args.dense_rows = 0;
}

const void* FoldWorker::WeightsOf(const Batch& batch, const Strip& strip) {
  if (!step_.weights.given()) return nullptr;
  const int64_t stride = layout_.row_stride(kWeights);
  std::byte* weights = strip.origin[kWeights];
  if (batch.entries == nullptr) {
    weights += batch.positions.begin * stride;
    if (stride == SizeOf(step_.weights.dtype)) return weights;
  }
  kernels_.pack_weights->run(
      {weights, {batch.positions.size(), stride, batch.entries}, {1, 0}, scratch_.weights});
  return scratch_.weights;
}

// ---- Results ------------------------------------------------------------------------------------

// Calls fold_into(rows for the slices' results), and sees that those reach the outputs.
template <typename F>
void FoldWorker::WriteResults(Slices slices, const Strip& strip, F fold_into) {
  const auto first_row = [&](FoldOperand operand) {
    return strip.origin[operand] + slices.first * layout_.row_stride(operand);
  };
  const auto rows = [&](FoldOperand operand) {
    return layout_.packed(operand) ? scratch_.packed[operand] : first_row(operand);
  };
  const auto stride = [&](FoldOperand operand, int64_t element_bytes) {
    return layout_.packed(operand) ? strip.width * element_bytes : layout_.row_stride(operand);
  };
  const int64_t out_bytes = SizeOf(step_.out_dtype());
  const bool in_place = !layout_.packed(kOut);
  const bool whole_lines = (reinterpret_cast<intptr_t>(rows(kOut)) | layout_.row_stride(kOut) |
                            strip.width * out_bytes) %
                               kLineBytes ==
                           0;
  fold_into({.values = rows(kOut),
             .stride = stride(kOut, out_bytes),
             .args = rows(kArg),
             .arg_stride = stride(kArg, 8),
             .partial = false,
             .indices = in_place ? slices.indices : nullptr,
             .streaming = in_place && whole_lines && step_.mode == FoldStep::Mode::kSegments &&
                          step_.out.size * out_bytes >= kStreamBytes});

  for (const FoldOperand operand : {kOut, kArg}) {
    if (!layout_.packed(operand)) continue;
    (operand == kOut ? kernels_.unpack : kernels_.unpack_args)
        ->run({first_row(operand),
               {slices.count, layout_.row_stride(operand), slices.indices},
               Columns(strip, operand),
               scratch_.packed[operand]});
  }
}

void FoldWorker::FillEmpty(const Batch& batch, const Strip& strip) {
  const auto fill = [&](KernelRef<PackKernel> unpack, FoldOperand operand, auto value) {
    const int64_t stride = layout_.row_stride(operand);
    unpack->run({.strided = strip.origin[operand] + batch.slices.first * stride,
                 .rows = {batch.empties, stride, scratch_.runs},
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
