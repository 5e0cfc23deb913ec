#include "runtime/cpu/reduce/grad_worker.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {
namespace {

// Long enough to stream, and short enough that a segment's state stays in L1.
constexpr int64_t kMaxPanel = 1024;

// Whether the tensor, with the states that go with it, is worth prefetching.
bool IsFar(const Tensor& tensor) { return tensor.size > kL2Bytes / 8 / SizeOf(tensor.dtype); }

}  // namespace

void CountTerms(const FoldGradStep& step, const int64_t* segments, int64_t count, int64_t* terms) {
  step.groups.offsets.Visit([=, target = step.include_target ? 1 : 0](const auto* offsets) {
    for (int64_t t = 0; t < count; ++t)
      terms[t] = offsets[segments[t] + 1] - offsets[segments[t]] + target;
  });
}

GradWorker::Scratch::Scratch(Arena& arena, const FoldGradStep& step)
    : tables(arena.Take<Tables>(1)),
      row_sums(arena.Take(step.grad_weights.given()
                              ? std::min(step.ids.size, kBatch) * int64_t{sizeof(RowSum<double>)}
                              : 0)) {
  const int64_t rows = std::max({step.ids.size, step.ids.bound, step.readers.segments});
  const int64_t columns = std::min(SliceSize(step.grad, step.axis), Strips::kPackedPanel);
  const int64_t element = std::max(SizeOf(step.grad.dtype), SizeOf(step.grad_data.dtype));
  for (std::byte*& panel : panels) panel = arena.Take(std::min(rows, kBatch) * columns * element);
}

Strips GradWorker::LayOut(const FoldGradStep& step) {
  // The first operand orders the axes, for which `grad`, so often a broadcast, is the last resort.
  const Tensor& first = step.data.given()        ? step.data
                        : step.grad_data.given() ? step.grad_data
                                                 : step.grad;
  // Strips of one column would write a row-major gradient of Fortran-ordered data an element at a
  // time. Told of no rows to visit, the layout packs such columns instead.
  const bool packs = step.grad_data.given() &&
                     std::abs(step.grad_data.strides[step.axis]) >=
                         kTuning.fold.fewest_packed_columns * std::abs(first.strides[step.axis]);
  const bool weighted = step.weights.given();
  return Strips({{first},
                 {step.grad},
                 {step.grad_data},
                 {weighted ? step.weights : step.target, /*per_row=*/weighted},
                 {weighted ? step.grad_weights : step.grad_target, /*per_row=*/weighted}},
                step.axis, packs ? 0 : step.ids.size, kMaxPanel,
                step.grad_weights.given() ? Strips::Order::kRowMajor : Strips::Order::kOfMemory);
}

GradWorker::GradWorker(const FoldGradStep& step, const Strips& layout, const Moves& moves,
                       const Scratch& scratch)
    : step_(step), layout_(layout), moves_(moves), scratch_(scratch), tables_(*scratch.tables) {
  std::iota(tables_.iota, tables_.iota + kBatch, 0);
  std::ranges::fill(tables_.zeros, 0);
  std::ranges::fill(tables_.counts, 0);
  if (step.include_target) std::ranges::fill(tables_.target_entries, kTargetEntry);
}

void GradWorker::TakeEntries(Range positions, const int32_t* order, bool backwards) {
  ListEntries(positions, order, backwards);
  if (step_.ids.may_drop || (step_.rows != nullptr && step_.rows->may_drop))
    KeepOnly({0, step_.ids.bound});
  DescribeEntries(positions.begin, order);
}

void GradWorker::TakeEntriesOf(Range segments, Range entries) {
  ListEntries(entries, nullptr, false);
  if (step_.ids.may_drop || segments.size() < step_.ids.bound) KeepOnly(segments);
  DescribeEntries(entries.begin, nullptr);
}

void GradWorker::ListEntries(Range positions, const int32_t* order, bool backwards) {
  int64_t* entries = tables_.entries;
  count_ = positions.size();
  if (order != nullptr) {
    std::copy(order + positions.begin, order + positions.end, entries);
  } else {
    // A loop of a fixed count is the only kind that the compiler makes vectors of.
    for (int64_t first = 0; first < count_; first += 16) {
      for (int i = 0; i < 16; ++i) entries[first + i] = positions.begin + first + i;
    }
  }
  if (backwards) std::reverse(entries, entries + count_);
  if (order != nullptr || backwards) {
    Bounded(step_.ids).LookUp(entries, count_, tables_.segments);
  } else {
    moves_.read_ids->copy64(step_.ids.values.At(positions.begin), count_, step_.ids.last(),
                            tables_.segments);
  }
  rows_ = entries;
  if (step_.rows != nullptr) {
    Bounded(*step_.rows).LookUp(entries, count_, tables_.rows);
    rows_ = tables_.rows;
  }
  dropped_ = 0;
}

void GradWorker::DescribeEntries(int64_t first_position, const int32_t* order) {
  of_targets_ = false;
  entries_scattered_ = order != nullptr;
  segments_scattered_ =
      (order == nullptr ? !step_.ids.sorted : order != step_.groups.order) && IsFar(step_.grad);
  FindSlices(kData, step_.data, step_.slices.data, rows_);
  FindSlices(kGrad, step_.grad, step_.slices.grad, tables_.segments);
  FindSlices(kGradData, step_.grad_data, step_.slices.grad_data, rows_);
  slices_[kGradWeights] = tables_.entries;
  Count();
  if (step_.op == Op::kProd && step_.grad_target.given()) FindPlaces(first_position);
}

void GradWorker::TakeTargets(Range segments) {
  // Any of a segment's entries tells where its target is.
  const Groups& groups = step_.groups;
  count_ = groups.offsets.Visit([&](const auto* offsets) {
    int64_t count = 0;
    for (int64_t segment = segments.begin; segment < segments.end; ++segment) {
      // An empty segment is listed too, and then overwritten, to spare a branch on the data.
      tables_.entries[count] = offsets[segment];
      tables_.segments[count] = segment;
      count += offsets[segment] < offsets[segment + 1];
    }
    return count;
  });
  if (groups.order != nullptr) LookUp({groups.order, false}, tables_.entries, count_);
  of_targets_ = true;
  entries_scattered_ = segments_scattered_ = false;
  FindSlices(kTarget, step_.target, step_.slices.target, tables_.segments);
  FindSlices(kGrad, step_.grad, step_.slices.grad, tables_.segments);
  FindSlices(kGradTarget, step_.grad_target, step_.slices.grad_target, tables_.segments);
  Count();
}

void GradWorker::TakeRows(Range rows) {
  count_ = rows.size();
  std::iota(tables_.rows, tables_.rows + count_, rows.begin);
  slices_[kGradData] = rows_ = tables_.rows;
}

// The other entries, and those whose row is dropped, go to the list of the dropped ones.
void GradWorker::KeepOnly(Range segments) {
  const int64_t no_row = step_.rows != nullptr ? step_.rows->bound : -1;
  const int64_t count = count_;
  int64_t kept = 0;
  for (int64_t t = 0; t < count; ++t) {
    // Each goes to both lists, to spare a branch on the data.
    const int64_t entry = tables_.entries[t];
    const int64_t segment = tables_.segments[t];
    const int64_t row = rows_[t];
    tables_.dropped[t - kept] = tables_.entries[kept] = entry;
    tables_.segments[kept] = segment;
    tables_.rows[kept] = row;
    kept +=
        (static_cast<uint64_t>(segment - segments.begin) < static_cast<uint64_t>(segments.size())) &
        (row != no_row);
  }
  dropped_ = count - kept;
  count_ = kept;
  if (step_.slices.grad_data.data != nullptr) {
    LookUp(step_.slices.grad_data, tables_.dropped, dropped_);
  }
}

void GradWorker::FindSlices(Slot slot, const Tensor& tensor, Integers by_entry,
                            const int64_t* otherwise) {
  slices_[slot] = by_entry.data != nullptr ? tables_.slices[slot] : otherwise;
  if (by_entry.data == nullptr) return;
  Bounded(by_entry, tensor.extents[step_.axis] - 1)
      .LookUp(tables_.entries, count_, tables_.slices[slot]);
}

void GradWorker::Count() {
  if (step_.op == Op::kMean) CountTerms(step_, tables_.segments, count_, tables_.counts);
}

// The batch is a run of the groups' positions. The target has place 0.
void GradWorker::FindPlaces(int64_t first_position) {
  for (int64_t t = 0; t < count_; ++t) {
    // An id that has changed since it was grouped may name a segment that starts later.
    const int64_t before = first_position + t - step_.groups.offsets[tables_.segments[t]];
    tables_.counts[t] = std::max<int64_t>(before, 0) + 1;
  }
}

FoldGradArgs GradWorker::Args(const Strip& strip) const {
  const TermRows unused = {nullptr, 0, tables_.zeros, false};
  const TermRows weights = {strip.origin[kWeights], layout_.row_stride(kWeights), tables_.entries,
                            entries_scattered_};
  return {.count = count_,
          .width = strip.width,
          .values = unused,
          .weights = step_.weights.given() ? weights : unused,
          .weights_are_narrow = IsNarrow(step_.weights.dtype),
          .entries = of_targets_ ? tables_.target_entries : tables_.entries,
          .counts = tables_.counts,
          .grad = unused,
          .states = unused,
          .others = unused,
          .out = unused,
          .out_in_lanes = false,
          .has_long_segments = step_.ids.size / 32 > step_.groups.segments,
          .correction = step_.correction,
          .takes_root = step_.op == Op::kStd};
}

TermRows GradWorker::Values(const Strip& strip) {
  const bool scattered = of_targets_ || entries_scattered_ || step_.rows != nullptr;
  return Read(strip, of_targets_ ? kTarget : kData,
              scattered && IsFar(of_targets_ ? step_.target : step_.data), scratch_.panels[0]);
}

TermRows GradWorker::Grad(const Strip& strip) {
  const bool scattered = segments_scattered_ || step_.slices.grad.data != nullptr;
  return Read(strip, kGrad, scattered && IsFar(step_.grad), scratch_.panels[1]);
}

TermRows GradWorker::Read(const Strip& strip, Slot slot, bool scattered, std::byte* panel) {
  const int64_t* rows = slices_[slot];
  const int64_t stride = layout_.row_stride(slot);
  if (!layout_.packed(slot)) return {strip.origin[slot], stride, rows, scattered};
  moves_.pack->run({strip.origin[slot],
                    {count_, stride, rows},
                    layout_.Columns(strip, slot, tables_.column_offsets),
                    panel});
  return {panel, strip.width * SizeOf(step_.grad.dtype), tables_.iota, false};
}

void GradWorker::Write(FoldGradKernel::Terms kernel, FoldGradArgs args, const Strip& strip,
                       Slot slot) {
  const int64_t* rows = slices_[slot];
  const int64_t stride = layout_.row_stride(slot);
  const DType dtype = slot == kGradData ? step_.grad_data.dtype : step_.grad.dtype;
  args.out_in_lanes = dtype != step_.grad.dtype;
  if (!layout_.packed(slot)) {
    args.out = {strip.origin[slot], stride, rows, false};
    return kernel(args);
  }
  args.out = {scratch_.panels[2], strip.width * SizeOf(dtype), tables_.iota, false};
  kernel(args);
  (slot == kGradData ? moves_.unpack_data : moves_.unpack_other)
      ->run({strip.origin[slot],
             {count_, stride, rows},
             layout_.Columns(strip, slot, tables_.column_offsets),
             args.out.data});
}

void GradWorker::ZeroDropped(const Strip& strip, Slot slot) {
  if (dropped_ == 0) return;
  const bool of_weights = slot == kGradWeights;
  Scalar zero;
  (of_weights ? moves_.unpack_other : moves_.unpack_data)
      ->run({.strided = strip.origin[slot],
             .rows = {dropped_, layout_.row_stride(slot), tables_.dropped},
             .columns =
                 of_weights ? PackAxis{1, 0} : layout_.Columns(strip, slot, tables_.column_offsets),
             .packed = zero.bytes,
             .broadcast = true});
}

}  // namespace skatter::internal::cpu
