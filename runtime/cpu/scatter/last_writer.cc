#include "runtime/cpu/scatter/last_writer.h"

#include <algorithm>

#include "runtime/cpu/platform/read_ahead.h"
#include "runtime/cpu/scatter/owner_worker.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

// What an entry costs to note, and a slot to move beside its row, in bytes that could be moved
// meanwhile.
constexpr int64_t kRecordCost = 8;
constexpr int64_t kMoveCost = 32;

constexpr int64_t kFewestPerSlot = 2;

constexpr int64_t kPerLine = kLineBytes / sizeof(int32_t);

}  // namespace

int LastWriter::CountParts(const Threads& threads, int64_t entries, int64_t slots, int64_t width) {
  const int64_t paid_for = entries / kFewestPerSlot / (slots + kPerLine);
  const auto parts =
      static_cast<int>(std::min<int64_t>(threads.WorkersFor(entries * kRecordCost), paid_for));
  // A scalar is stored as quickly as its note is, so it gains only by threads with cached tables.
  const bool is_cached = slots * int64_t{sizeof(int32_t)} <= kL2Bytes;
  return width > 1 || (parts > 1 && is_cached) ? parts : 0;
}

// A table has one more slot, for the entries that are dropped.
LastWriter::LastWriter(const ScatterStep& step, const Threads& threads, int parts, Arena& arena)
    : step_(step),
      threads_(threads),
      parts_(parts),
      pitch_(CeilDiv(step.slots.bound + 1, kPerLine) * kPerLine),
      tables_(arena.Take<int32_t>(parts * pitch_)) {
  threads.Run(parts, [&](int part) {
    int32_t* last = tables_ + part * pitch_;
    std::fill_n(last, pitch_, -1);
    step.slots.values.Visit([&](const auto* slots) {
      ForEachAhead(slots, Part(step.slots.size, parts, part),
                   [=, bound = step.slots.bound](int64_t entry) {
                     last[ReadBounded(slots + entry, bound)] = static_cast<int32_t>(entry);
                   });
    });
  });
}

void LastWriter::Merge(Range slots, int32_t* last) const {
  const int32_t* table = tables_ + slots.begin;
  std::copy_n(table, slots.size(), last);
  for (int part = 1; part < parts_; ++part) {
    table += pitch_;
    for (int64_t i = 0; i < slots.size(); ++i) last[i] = std::max(last[i], table[i]);
  }
}

void LastWriter::Move(const Strips& layout, const FilterKernel& filter,
                      const ScatterFoldKernel& assign) const {
  constexpr int64_t kBatch = OwnerScratch::kBatch;
  const int64_t bound = step_.slots.bound;
  const int64_t element_bytes = SizeOf(step_.table.dtype);
  const int workers = threads_.WorkersFor(step_.table.size * element_bytes + bound * kMoveCost);
  const int64_t chunks = ChunksFor(workers);
  const int64_t strip_groups = layout.LieApart(step_.slots.size)
                                   ? layout.size()
                                   : std::min(layout.size(), CeilDiv(chunks, bound));
  const int64_t slot_parts = std::min(CeilDiv(chunks, strip_groups), bound);

  threads_.ForChunks(workers, strip_groups * slot_parts, [&](int64_t chunk) {
    const Range strips = Part(layout.size(), strip_groups, chunk / slot_parts);
    const Range own = Part(bound, slot_parts, chunk % slot_parts);
    int32_t last[kBatch];
    int64_t slots[kBatch + kScatterLookahead];
    int64_t rows[kBatch + kScatterLookahead];
    for (int64_t first = own.begin; first < own.end; first += kBatch) {
      const int64_t size = std::min(kBatch, own.end - first);
      Merge({first, first + size}, last);
      const int64_t count = filter.run({last, 0, size, 0, 0, kMaxEntries, rows, slots});
      ApplyList(step_, layout, strips, assign,
                {.slots = slots,
                 .entries = rows,
                 .count = count,
                 .first_slot = first,
                 .may_stream = true});
    }
  });
}

}  // namespace skatter::internal::cpu
