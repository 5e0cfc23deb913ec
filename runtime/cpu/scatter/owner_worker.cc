#include "runtime/cpu/scatter/owner_worker.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/cpu/index/bounded.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {

static_assert(kFoldBlock == UINT8_MAX + 1, "a count wraps to 0 just as a block is full");

bool FoldsInBlocks(const ScatterStep& step) {
  return RoundsInBlocks(step.op, step.table.dtype) && step.slots.size >= kFoldBlock;
}

OwnerScratch::OwnerScratch(Arena& arena, const ScatterStep& step, int64_t panel, int64_t ranges) {
  const int64_t capacity = std::min(step.slots.size, kBatch * ranges) + kScatterLookahead;
  slots = arena.Take<int64_t>(capacity);
  rows = arena.Take<int64_t>(capacity);
  // The carries of carries, and so on, add up to no more than this.
  const int64_t carries = FoldsInBlocks(step) ? step.slots.size / (kFoldBlock - 1) : 0;
  carried_slots = arena.Take<int64_t>(carries);
  carried_rows = arena.Take(carries * panel * SizeOf(step.table.dtype));
}

OwnerWorker::OwnerWorker(const ScatterStep& step, const OwnerKernels& kernels, const Strips& layout,
                         const OwnerScratch& scratch, uint8_t* marks)
    : step_(step),
      kernels_(kernels),
      layout_(layout),
      scratch_(scratch),
      marks_(marks),
      element_bytes_(SizeOf(step.table.dtype)),
      takes_scalars_(layout.panel() == 1 && step.rows.data == nullptr) {}

void OwnerWorker::Run(Range slots, int64_t ranges, Range strips) {
  const Range entries = EntriesToFilter(slots);
  const int64_t batch = OwnerScratch::kBatch * ranges;
  const bool backwards = marks_ != nullptr && step_.op == Op::kAssign;
  bool counting = marks_ != nullptr && !backwards && MayFillABlock(entries);
  int64_t columns[2][Strips::kPackedPanel];

  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout_[index];
    table_ = RowsOfStrip(layout_, strip, kTarget, columns[kTarget]);
    const ScatterRows updates = RowsOfStrip(layout_, strip, kUpdates, columns[kUpdates]);
    width_ = strip.width;
    carries_ = 0;
    streaming_ = backwards && MayStream(step_, table_, width_);
    if (backwards || counting) std::fill_n(marks_ + slots.begin, slots.size(), 0);

    if (backwards) {
      for (int64_t end = entries.end; end > entries.begin; end -= batch) {
        const int64_t count = Filter({std::max(end - batch, entries.begin), end}, -batch, slots);
        Apply(kernels_.updates, updates, {SkipOverwritten(count), count});
      }
    } else if (takes_scalars_ && (step_.slots.sorted || (ranges == 1 && !step_.slots.may_drop))) {
      ApplyScalars(updates, entries, slots, counting);
    } else {
      FilterAndApply(updates, entries, slots, batch, counting);
    }
    counting = carries_ > 0;  // Every strip has the same counts.
    if (counting) FoldCarries();
  }
}

void OwnerWorker::FilterAndApply(const ScatterRows& updates, Range entries, Range slots,
                                 int64_t batch, bool counting) {
  for (int64_t begin = entries.begin; begin < entries.end; begin += batch) {
    const int64_t count = Filter({begin, std::min(begin + batch, entries.end)}, batch, slots);
    if (counting) {
      ApplyInBlocks(kernels_.updates, updates, count);
    } else {
      Apply(kernels_.updates, updates, {0, count});
    }
  }
}

// With nothing to filter out, making the lists would take longer than the updates do.
void OwnerWorker::ApplyScalars(const ScatterRows& updates, Range entries, Range slots,
                               bool counting) {
  const Integers index = step_.slots.values;
  const auto run = [&](int64_t begin, int64_t end, uint8_t* counts) {
    return kernels_.updates->run_scalars({table_.data, table_.stride, slots.begin, slots.size(),
                                          updates.data, updates.stride, index.data, index.wide,
                                          begin, end, counts});
  };
  for (int64_t entry = entries.begin;
       (entry = run(entry, entries.end, counting ? marks_ : nullptr)) < entries.end; ++entry) {
    Carry(std::max(Bounded(index, slots.end - 1)[entry], slots.begin));
    run(entry, entry + 1, nullptr);
  }
}

// ---- Batches ------------------------------------------------------------------------------------

Range OwnerWorker::EntriesToFilter(Range slots) const {
  const int64_t size = step_.slots.size;
  if (!step_.slots.sorted) return {0, size};
  return step_.slots.values.Visit([&](const auto* values) {
    const auto* first = std::lower_bound(values, values + size, slots.begin);
    return Range{first - values, std::lower_bound(first, values + size, slots.end) - values};
  });
}

// In a sorted index, a slot with a block of updates has two successive samples.
bool OwnerWorker::MayFillABlock(Range entries) const {
  if (!step_.slots.sorted) return true;
  constexpr int64_t kStep = kFoldBlock / 2;
  const Integers slots = step_.slots.values;
  for (int64_t entry = entries.begin; entry + kStep < entries.end; entry += kStep) {
    if (slots[entry] == slots[entry + kStep]) return true;
  }
  return false;
}

// Fills the batch's lists, and returns their length. The next batch is `step` entries away.
int64_t OwnerWorker::Filter(Range entries, int64_t step, Range slots) {
  const int64_t count = kernels_.filter->run({step_.slots.values.data, entries.begin, entries.end,
                                              entries.begin + step, slots.begin, slots.end,
                                              scratch_.slots, scratch_.rows});
  if (step_.rows.data != nullptr) LookUp(step_.rows, scratch_.rows, count);
  std::fill_n(scratch_.slots + count, kScatterLookahead, 0);
  std::fill_n(scratch_.rows + count, kScatterLookahead, 0);
  return count;
}

// Moves the entries that are last for their slots to the batch's end, and returns where they start.
int64_t OwnerWorker::SkipOverwritten(int64_t count) {
  int64_t* slots = scratch_.slots;
  int64_t* rows = scratch_.rows;
  uint8_t* written = marks_;
  int64_t first = count;
  for (int64_t i = count - 1; i >= 0; --i) {
    const int64_t slot = slots[first - 1] = slots[i];
    rows[first - 1] = rows[i];
    first -= 1 - written[slot];
    written[slot] = 1;
  }
  return first;
}

void OwnerWorker::Apply(KernelRef<ScatterFoldKernel> kernel, ScatterRows updates, Range batch) {
  table_.rows = scratch_.slots + batch.begin;
  updates.rows = scratch_.rows + batch.begin;
  kernel->run({table_, updates, batch.size(), width_, streaming_});
}

// The table's own value is a slot's first term, so its 256th update starts the second block.
void OwnerWorker::ApplyInBlocks(KernelRef<ScatterFoldKernel> kernel, const ScatterRows& updates,
                                int64_t count) {
  const int64_t* slots = scratch_.slots;
  uint8_t* counts = marks_;
  int64_t applied = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (++counts[slots[i]] == 0) [[unlikely]] {
      Apply(kernel, updates, {applied, i});
      Carry(slots[i]);
      applied = i;
    }
  }
  Apply(kernel, updates, {applied, count});
}

// ---- Carries
// -------------------------------------------------------------------------------------

void OwnerWorker::Carry(int64_t slot) {
  const DType dtype = step_.table.dtype;
  const Scalar neutral = step_.op == Op::kProd ? One(dtype) : NegativeZero(dtype);
  const int64_t bytes = width_ * element_bytes_;
  std::byte* row = scratch_.carried_rows + carries_ * bytes;
  std::memcpy(row, neutral.bytes, element_bytes_);
  for (int64_t filled = element_bytes_; filled < bytes; filled *= 2) {
    std::memcpy(row + filled, row, std::min(filled, bytes - filled));
  }
  scratch_.carried_slots[carries_] = slot;
  SwapWithTable(carries_++);
}

void OwnerWorker::SwapWithTable(int64_t carry) {
  // Every dtype that carries is made of these.
  struct Word {
    std::byte bytes[4];
  };
  const auto swap = [](std::byte* a, std::byte* b, int64_t bytes) {
    std::swap_ranges(reinterpret_cast<Word*>(a), reinterpret_cast<Word*>(a + bytes),
                     reinterpret_cast<Word*>(b));
  };
  std::byte* row = scratch_.carried_rows + carry * width_ * element_bytes_;
  std::byte* target = table_.data + scratch_.carried_slots[carry] * table_.stride;
  if (table_.columns == nullptr) return swap(row, target, width_ * element_bytes_);
  for (int64_t column = 0; column < width_; ++column) {
    swap(row + column * element_bytes_, target + table_.columns[column], element_bytes_);
  }
}

// A slot's last partial is in the table. Swapping backwards brings its first one there instead, and
// leaves the others in order, as the updates of one more scatter.
void OwnerWorker::FoldCarries() {
  int64_t columns[Strips::kPackedPanel];
  ScatterRows partials = {scratch_.carried_rows, width_ * element_bytes_, nullptr, nullptr};
  if (table_.columns != nullptr) {
    for (int64_t column = 0; column < width_; ++column) columns[column] = column * element_bytes_;
    partials.columns = columns;
  }
  for (Range level = {0, carries_}; level.size() > 0; level = {level.end, carries_}) {
    for (int64_t carry = level.end - 1; carry >= level.begin; --carry) {
      SwapWithTable(carry);
      marks_[scratch_.carried_slots[carry]] = 0;
    }
    for (int64_t begin = level.begin; begin < level.end; begin += OwnerScratch::kBatch) {
      const int64_t count = std::min(OwnerScratch::kBatch, level.end - begin);
      std::copy_n(scratch_.carried_slots + begin, count, scratch_.slots);
      std::fill_n(scratch_.slots + count, kScatterLookahead, 0);
      std::iota(scratch_.rows, scratch_.rows + count + kScatterLookahead, begin);
      ApplyInBlocks(kernels_.partials, partials, count);
    }
  }
}

}  // namespace skatter::internal::cpu
