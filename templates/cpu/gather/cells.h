// The ways to move one cell. The cell's size picks one for a whole call, so no entry branches on
// it.
#ifndef SKATTER_TEMPLATES_CPU_GATHER_CELLS_H_
#define SKATTER_TEMPLATES_CPU_GATHER_CELLS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/gather/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// What a dropped entry reads in place of a short cell, which spares it a branch.
alignas(kLine) constexpr std::byte kZeros[2 * kLine] = {};

// Without the empty assembly statement, the compiler reads the zeros itself, and branches.
HWY_INLINE const std::byte* OrZeros(const std::byte* cell, bool dropped) {
  const std::byte* zeros = kZeros;
  if (!__builtin_constant_p(dropped)) asm("" : "+r"(zeros), "+r"(cell));
  return dropped ? zeros : cell;
}

// With kStream it bypasses the cache, and `to` is aligned to kBytes.
template <int kBytes, bool kStream = false>
HWY_INLINE void Move(const std::byte* from, std::byte* to) {
  if constexpr (kBytes < 16) {
    std::memcpy(to, from, kBytes);
  } else {
    using D = hn::CappedTag<uint8_t, kBytes>;
    Unroll<kBytes / kLanes<D>>([&](auto i) {
      const auto part = hn::LoadU(D(), reinterpret_cast<const uint8_t*>(from) + i * kLanes<D>);
      uint8_t* place = reinterpret_cast<uint8_t*>(to) + i * kLanes<D>;
      kStream ? hn::Stream(part, D(), place) : hn::StoreU(part, D(), place);
    });
  }
}

// Exactly kBytes.
template <int kBytes>
struct ExactCell {
  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    Move<kBytes>(OrZeros(from, dropped), to);
  }
};

// From kBytes to twice as many, as two pieces that may overlap.
template <int kBytes>
struct ShortCell {
  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    from = OrZeros(from, dropped);
    Move<kBytes>(from, to);
    Move<kBytes>(from + bytes - kBytes, to + bytes - kBytes);
  }

  int64_t bytes;
};

// More than two cache lines. All stores but the first and the last fill one line each.
struct LongCell {
  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    if (dropped) return void(std::memset(to, 0, bytes));
    const int64_t last = bytes - kLine;
    Move<kLine>(from, to);
    for (int64_t at = kLine - PastLineStart(to); at < last; at += kLine) {
      Move<kLine>(from + at, to + at);
    }
    Move<kLine>(from + last, to + last);
  }

  int64_t bytes;
};

// Many cache lines, of which the whole ones bypass the cache.
struct StreamedCell {
  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    if (dropped) return void(std::memset(to, 0, bytes));
    int64_t at = (kLine - PastLineStart(to)) % kLine;
    std::memcpy(to, from, at);
    for (; at + kLine <= bytes; at += kLine) Move<kLine, true>(from + at, to + at);
    std::memcpy(to + at, from + at, bytes - at);
  }

  int64_t bytes;
};

// Whole, aligned pieces, all of which bypass the cache. Cells follow each other in the output, so
// its lines fill up in turn.
struct StreamedPieces {
  static constexpr int kPiece = 16;

  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    if (dropped) {
      for (int64_t at = 0; at < bytes; at += kPiece) Move<kPiece, true>(kZeros, to + at);
      return;
    }
    int64_t at = PastLineStart(to) & kPiece;
    if (at > 0) Move<kPiece, true>(from, to);
#pragma GCC unroll 2
    for (; at + kPiece < bytes; at += 2 * kPiece) Move<2 * kPiece, true>(from + at, to + at);
    if (at < bytes) Move<kPiece, true>(from + at, to + at);
  }

  int64_t bytes;
};

// Elements of kBytes that lie apart on one side or both.
template <int kBytes>
struct StridedCell {
  HWY_INLINE void operator()(const std::byte* from, bool dropped, std::byte* to) const {
    from = dropped ? kZeros : from;
    const int64_t step = dropped ? 0 : axis.table_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < axis.extent; ++i) {
      Move<kBytes>(from + i * step, to + i * axis.out_stride);
    }
  }

  GatherAxis axis;
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_GATHER_CELLS_H_
