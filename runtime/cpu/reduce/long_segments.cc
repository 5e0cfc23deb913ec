// How a FoldWorker folds segments of more than one block: to partials, and then those.
#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/runs.h"
#include "runtime/cpu/reduce/fold_worker.h"

namespace skatter::internal::cpu {
namespace {

// The smallest unit, from `unit` up by powers of 256, of which 256 cover `terms`.
int64_t TopUnit(int64_t terms, int64_t unit) {
  while (CeilDiv(terms, unit) > kFoldBlock) unit *= kFoldBlock;
  return unit;
}

int64_t TermsOf(const Groups& groups, int64_t segment) {
  return groups.offsets[segment + 1] - groups.offsets[segment];
}

int LevelOf(int64_t unit) { return std::countr_zero(static_cast<uint64_t>(unit)) / 8 - 1; }

}  // namespace

// Takes the segment in hand, and returns the positions of its terms.
Range FoldWorker::BeginLong(int64_t segment) {
  long_slice_ = {step_.destinations.data != nullptr ? step_.destinations[segment] : segment, 1};
  const int64_t begin = step_.groups.offsets[segment] - step_.self_terms();
  if (step_.self_terms() > 0) self_position_ = begin;
  return {begin, step_.groups.offsets[segment + 1]};
}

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
  if (positions.begin == self_position_) {
    Batch first = {.positions = {positions.begin + 1, positions.begin + kFoldBlock},
                   .runs = 1,
                   .seed = Seed::kSelf,
                   .slices = long_slice_};
    scratch_.bounds[0] = 0;
    EndRuns(scratch_.bounds, 1, first.positions.size());
    FindTerms(first);
    FoldBatch(first, strip, out);
    positions.begin += kFoldBlock;
    out = Advance(out, 1);
  }
  // The last panel of a row may be narrower than the pipeline takes.
  if (kernels_.blocks && strip.width * element_bytes_ >= kShortestPipelinedRow &&
      positions.size() >= kFoldBlock) {
    const int64_t stride = layout_.row_stride(kData);
    const int64_t blocks = positions.size() / kFoldBlock;
    kernels_.blocks->run({strip.origin[kData] + positions.begin * stride, stride, strip.width,
                          blocks, out.values, out.stride});
    positions.begin += blocks * kFoldBlock;
    out = Advance(out, blocks);
  }
  Batch batch = {{positions.begin, positions.begin}, 0};
  AddBlocks(positions.end, batch, strip, out);
  FlushBlocks(batch, strip, out);
}

// Narrow rows need several runs to fill a vector, and a segment of a few blocks has too few. So
// this takes long segments from the front while the partials of all their blocks fit one level.
Range FoldWorker::TakeMediumSegments(Range& segments) const {
  if (step_.mode != FoldStep::Mode::kSegments ||
      layout_.panel() > kTuning.fold.widest_row_sharing_blocks)
    return {};
  const int64_t first = segments.begin;
  int64_t room = std::min(CeilDiv(step_.groups.entries, kFoldBlock), kFoldBlock);
  for (; segments.size() > 0; ++segments.begin) {
    const int64_t blocks = CeilDiv(TermsOf(step_.groups, segments.begin), kFoldBlock);
    if (blocks <= 1 || blocks > room) break;
    room -= blocks;
  }
  return {first, segments.begin};
}

void FoldWorker::FoldMediumSegments(Range segments, const Strip& strip, const FoldRows& out) {
  const Groups& groups = step_.groups;
  FoldRows partials = scratch_.levels[0].At(0);
  Batch batch = {{groups.offsets[segments.begin], groups.offsets[segments.begin]}, 0};
  for (int64_t segment = segments.begin; segment < segments.end; ++segment) {
    AddBlocks(groups.offsets[segment + 1], batch, strip, partials);
  }
  FlushBlocks(batch, strip, partials);

  for (int64_t i = 0, row = 0; i < segments.size(); ++i) {
    const int64_t terms = TermsOf(groups, segments.begin + i);
    MergeUnits(scratch_.levels[0].At(row), terms, kFoldBlock, strip.width, Advance(out, i));
    row += CeilDiv(terms, kFoldBlock);
  }
}

// Extends the batch by blocks up to the position `end`, and folds it whenever it is full.
void FoldWorker::AddBlocks(int64_t end, Batch& batch, const Strip& strip, FoldRows& out) {
  while (batch.positions.end < end) {
    scratch_.bounds[batch.runs++] = static_cast<int32_t>(batch.positions.size());
    batch.positions.end = std::min(batch.positions.end + kFoldBlock, end);
    if (batch.runs == max_terms_ / kFoldBlock) FlushBlocks(batch, strip, out);
  }
}

// Folds the batch into the next rows of `out`, and starts another behind it.
void FoldWorker::FlushBlocks(Batch& batch, const Strip& strip, FoldRows& out) {
  if (batch.runs == 0) return;
  if (step_.op == Op::kSub) batch.seed = Seed::kNegativeZero;
  EndRuns(scratch_.bounds, batch.runs, batch.positions.size());
  FindTerms(batch);
  FoldBatch(batch, strip, out);
  out = Advance(out, batch.runs);
  batch = {{batch.positions.end, batch.positions.end}, 0};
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
  kernels_.fold->merge({partials, CeilDiv(terms, top), terms, width, out, FinishingOf(step_)});
}

}  // namespace skatter::internal::cpu
