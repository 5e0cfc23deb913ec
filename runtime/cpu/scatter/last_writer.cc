#include "runtime/cpu/scatter/last_writer.h"

#include <algorithm>

#include "runtime/cpu/platform/read_ahead.h"
#include "runtime/cpu/scatter/owner_worker.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kPerLine = kLineBytes / sizeof(int32_t);

// Threads share no cache line, and the entries that are dropped have one more record.
int64_t PitchFor(int64_t slots) { return CeilDiv(slots + 1, kPerLine) * kPerLine; }

// Records each of these entries as the last of its slot.
void Record(const Indices& slots, Range entries, int32_t* last) {
  slots.values.Visit([&](const auto* values) {
    ForEachAhead(values, entries, [=, bound = slots.bound](int64_t entry) {
      last[ReadBounded(values + entry, bound)] = static_cast<int32_t>(entry);
    });
  });
}

// These two write each entry's slot to `kept` if it is that slot's last writer, and otherwise the
// bound. A slot without entries goes to one more place after them.
void KeepByRecords(Arena& arena, const Indices& slots, int32_t* kept) {
  auto* last = arena.Take<int32_t>(slots.bound + 1);
  std::fill_n(last, slots.bound + 1, static_cast<int32_t>(slots.size));
  Record(slots, {0, slots.size}, last);
  std::fill_n(kept, slots.size, static_cast<int32_t>(slots.bound));
  for (int32_t slot = 0; slot < slots.bound; ++slot) kept[last[slot]] = slot;
}

// Walks backwards, and marks the slots that it has seen. Updates of the bits of one byte wait for
// each other, so slots share a byte only where they abound.
template <int kPerByte>
void KeepByMarks(Arena& arena, const Indices& slots, int32_t* kept) {
  const int64_t bound = slots.bound;
  auto* marks = arena.Take<uint8_t>(bound / kPerByte + 1);
  std::fill_n(marks, bound / kPerByte + 1, 0);
  slots.values.Visit([=, count = slots.size](const auto* values) {
    for (int64_t k = count - 1; k >= 0; --k) {
      // Other threads have had these lines, and the hardware is slow to fetch them backwards.
      __builtin_prefetch(values + std::max<int64_t>(k - 256, 0));
      __builtin_prefetch(kept + std::max<int64_t>(k - 256, 0), 1);
      const auto slot = static_cast<uint64_t>(ReadBounded(values + k, bound));
      const uint32_t seen = marks[slot / kPerByte];
      marks[slot / kPerByte] = kPerByte == 1 ? 1 : seen | 1 << slot % kPerByte;
      kept[k] = static_cast<int32_t>(slot + (seen >> slot % kPerByte & 1) * (bound - slot));
    }
  });
}

}  // namespace

int LastWriter::CountParts(const Threads& threads, const ScatterStep& step) {
  const int64_t entries = step.slots.size;
  const int64_t paid_for =
      entries / kTuning.last_writer.fewest_entries_per_slot / (step.slots.bound + kPerLine);
  return static_cast<int>(
      std::min<int64_t>(threads.WorkersFor(entries * kTuning.last_writer.record_cost), paid_for));
}

bool LastWriter::Applies(const ScatterStep& step) {
  return step.op == Op::kAssign && step.slots.bound <= step.slots.size;
}

// That is one part's records, or those of as many parts as pay.
int64_t LastWriter::Workspace(const ScatterStep& step) {
  return step.op == Op::kAssign ? PitchFor(step.slots.size) * int64_t{sizeof(int32_t)} : 0;
}

LastWriter::LastWriter(const Env& env, const ScatterStep& step)
    : step_(step),
      parts_(std::max(CountParts(env.threads, step), 1)),
      pitch_(PitchFor(step.slots.bound)),
      records_(env.arena.Take<int32_t>(parts_ * pitch_)) {
  env.threads.Run(parts_, [&](int part) {
    int32_t* last = records_ + part * pitch_;
    std::fill_n(last, pitch_, -1);
    Record(step.slots, Part(step.slots.size, parts_, part), last);
  });
}

void LastWriter::Merge(Range slots, int32_t* last) const {
  const int32_t* records = records_ + slots.begin;
  std::copy_n(records, slots.size(), last);
  for (int part = 1; part < parts_; ++part) {
    records += pitch_;
    for (int64_t i = 0; i < slots.size(); ++i) last[i] = std::max(last[i], records[i]);
  }
}

void LastWriter::Move(const Env& env, const Strips& layout) const {
  const auto filter = env.Find<FilterKernel>(Op::kFilter, DType::kInt32);
  const auto assign = ScatterKernelFor(env, Op::kAssign, step_.table.dtype);
  constexpr int64_t kBatch = OwnerScratch::kBatch;
  const int64_t bound = step_.slots.bound;
  const int64_t element_bytes = SizeOf(step_.table.dtype);
  const int workers = env.threads.WorkersFor(step_.table.size * element_bytes +
                                             bound * kTuning.last_writer.move_cost);
  const int64_t chunks = ChunksFor(workers);
  const int64_t strip_groups = layout.LieApart(step_.slots.size)
                                   ? layout.size()
                                   : std::min(layout.size(), CeilDiv(chunks, bound));
  const int64_t slot_parts = std::min(CeilDiv(chunks, strip_groups), bound);

  env.threads.ForChunks(workers, strip_groups * slot_parts, [&](int64_t chunk) {
    const Range strips = Part(layout.size(), strip_groups, chunk / slot_parts);
    const Range own = Part(bound, slot_parts, chunk % slot_parts);
    int32_t last[kBatch];
    int64_t slots[kBatch + kScatterLookahead];
    int64_t rows[kBatch + kScatterLookahead];
    for (int64_t first = own.begin; first < own.end; first += kBatch) {
      const int64_t size = std::min(kBatch, own.end - first);
      Merge({first, first + size}, last);
      const int64_t count = filter->run({last, 0, size, 0, 0, kMaxEntries, rows, slots});
      ApplyList(step_, layout, strips, assign,
                {.slots = slots,
                 .entries = rows,
                 .count = count,
                 .first_slot = first,
                 .may_stream = true});
    }
  });
}

std::optional<Indices> KeepLastWriters(const Env& env, const Indices& slots) {
  const int64_t most =
      std::min<int64_t>(kTuning.last_writer.most_marks_per_entry * slots.size, INT32_MAX);
  if (env.dry()) {
    // The marks of KeepByMarks(), or the records of KeepByRecords().
    const int64_t bytes =
        std::min(std::max(most / 8, 8 * slots.size), 4 * std::min(slots.bound, most)) + 4;
    env.arena.Reserve((slots.size + 1) * int64_t{sizeof(int32_t)} + kLineBytes + bytes);
    return std::nullopt;
  }
  if (slots.bound > most) return std::nullopt;
  auto* kept = env.arena.Take<int32_t>(slots.size + 1);
  const Arena::Scope scope(env.arena);
  if (slots.bound <= slots.size) {
    KeepByRecords(env.arena, slots, kept);
  } else if (slots.bound <= 8 * slots.size) {
    KeepByMarks<1>(env.arena, slots, kept);
  } else {
    KeepByMarks<8>(env.arena, slots, kept);
  }
  return Indices{{kept, false}, slots.size, slots.bound, /*may_drop=*/true};
}

}  // namespace skatter::internal::cpu
