#include "runtime/cpu/scatter/bucket_pages.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/sizes.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {

// A bucket leaves part of its first page and of its last unused.
BucketPages::BucketPages(Arena& arena, const BucketLayout& layout, int64_t capacity)
    : layout_(layout),
      pages_(capacity / kPage + 2 * layout.buckets()),
      slots_(arena.Take<int32_t>(pages_ * kPage)),
      rows_(arena.Take(pages_ * kPage * layout.row_bytes)),
      ends_(arena.Take<uint32_t>(layout.buckets())),
      next_(arena.Take<uint32_t>(pages_)) {}

void BucketPages::Clear() {
  const int64_t buckets = layout_.buckets();
  for (int64_t bucket = 0; bucket < buckets; ++bucket) ends_[bucket] = Start(bucket);
  taken_ = buckets;
}

uint32_t BucketPages::TakePage(uint64_t full) { return next_[full] = taken_++ * kPage; }

// A row is one piece, or else two that may overlap.
template <typename Slot, int kPiece, bool kIsWhole>
[[gnu::noinline]] bool BucketPages::DistributeRows(const Slot* slots, const std::byte* rows,
                                                   int64_t stride, int64_t count) {
  const int64_t row_bytes = kIsWhole ? kPiece : layout_.row_bytes;
  const auto bound = static_cast<uint64_t>(layout_.slots);
  const int shift = layout_.shift;
  const uint64_t mask = (uint64_t{1} << shift) - 1;
  int32_t* const to_slots = slots_;
  std::byte* const to_rows = rows_;
  uint32_t* const ends = ends_;
  bool left_out = false;
  const auto distribute = [&](uint64_t slot, const std::byte* from) [[gnu::always_inline]] {
    if (slot >= bound) [[unlikely]] {
      left_out = true;
      return;
    }
    uint32_t& end = ends[slot >> shift];
    const uint64_t place = end;
    uint32_t next = place + 1;
    if (next % kPage == 0) [[unlikely]]
      next = TakePage(place / kPage);
    end = next;
    std::byte* row = to_rows + place * row_bytes;
    // The hardware cannot follow this many streams, so each is fetched two lines ahead.
    __builtin_prefetch(to_slots + place + 32, 1);
    __builtin_prefetch(row + 2 * kLineBytes, 1);
    to_slots[place] = static_cast<int32_t>(slot & mask);
    std::memcpy(row, from, kPiece);
    if (!kIsWhole) std::memcpy(row + row_bytes - kPiece, from + row_bytes - kPiece, kPiece);
  };
  constexpr int kUnroll = kPiece == 16 ? 2 : 4;  // At most a cache line of rows.
  const Slot* end = slots + count;
  for (; end - slots >= kUnroll; slots += kUnroll) {
    ReadAhead(slots);
    ReadAhead(rows);
#pragma GCC unroll 4
    for (int i = 0; i < kUnroll; ++i, rows += stride) distribute(ReadOnce(slots + i), rows);
  }
  for (; slots < end; ++slots, rows += stride) distribute(ReadOnce(slots), rows);
  return left_out;
}

bool BucketPages::Distribute(Integers slots, const std::byte* rows, int64_t stride, int64_t count) {
  return slots.Visit([&]<typename Slot>(const Slot* typed) {
    const int64_t bytes = layout_.row_bytes;
    const auto distribute = bytes == 1    ? &BucketPages::DistributeRows<Slot, 1, true>
                            : bytes < 4   ? &BucketPages::DistributeRows<Slot, 2, false>
                            : bytes == 4  ? &BucketPages::DistributeRows<Slot, 4, true>
                            : bytes < 8   ? &BucketPages::DistributeRows<Slot, 4, false>
                            : bytes == 8  ? &BucketPages::DistributeRows<Slot, 8, true>
                            : bytes <= 16 ? &BucketPages::DistributeRows<Slot, 8, false>
                                          : &BucketPages::DistributeRows<Slot, 16, false>;
    return (this->*distribute)(typed, rows, stride, count);
  });
}

}  // namespace skatter::internal::cpu
