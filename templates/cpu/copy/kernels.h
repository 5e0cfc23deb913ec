// The copy family. The size of the cells picks a loop, so that no cell branches on it. An op is a
// source of vectors, made anew for each cell.
#ifndef SKATTER_TEMPLATES_CPU_COPY_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_COPY_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/copy/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;

HWY_INLINE const uint8_t* AsLanes(const std::byte* bytes) {
  return reinterpret_cast<const uint8_t*>(bytes);
}

template <typename T>
struct Copy {
  static constexpr int kElement = sizeof(T);

  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, int64_t at) const {
    return hn::LoadU(d, AsLanes(from + at));
  }

  const std::byte* from;
};

template <typename T>
struct Conjugate : Copy<T> {
  HWY_INLINE explicit Conjugate(const std::byte* cell) : Copy<T>{cell} {}

  // The top bit of an element is the sign of its imaginary part.
  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, int64_t at) const {
    constexpr uint64_t kTop = uint64_t{1} << 63;
    const auto signs =
        hn::Dup128VecFromValues(hn::ScalableTag<uint64_t>(), sizeof(T) == 8 ? kTop : 0, kTop);
    return hn::Xor(Copy<T>::Load(d, at), hn::ResizeBitCast(d, signs));
  }
};

template <typename T>
struct Fill {
  static constexpr int kElement = sizeof(T);

  HWY_INLINE explicit Fill(const std::byte* from) {
    if constexpr (sizeof(T) == 16) {
      pattern = hn::LoadDup128(Bytes(), AsLanes(from));
    } else {
      T value;
      std::memcpy(&value, from, sizeof(T));
      pattern = hn::BitCast(Bytes(), hn::Set(hn::ScalableTag<T>(), value));
    }
  }

  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, int64_t /*at*/) const {
    return hn::ResizeBitCast(d, pattern);
  }

  hn::Vec<Bytes> pattern;
};

// Writes bytes [at, at + kBytes) of a cell.
template <int kBytes, class Source>
HWY_INLINE void Put(const Source& source, std::byte* to, int64_t at) {
  if constexpr (kBytes <= 8 && std::is_same_v<Source, Copy<uint8_t>>) {
    std::memcpy(to + at, source.from + at, kBytes);
  } else {
    using D = hn::CappedTag<uint8_t, kBytes>;
    hn::StoreU(source.Load(D(), at), D(), reinterpret_cast<uint8_t*>(to + at));
    if constexpr (kBytes > kLanes<D>) Put<kBytes - kLanes<D>>(source, to, at + kLanes<D>);
  }
}

// Writes `bytes` from `at` on, which are fewer than twice kPiece.
template <int kPiece = kLine / 2, class Source>
HWY_INLINE void PutFew(const Source& source, std::byte* to, int64_t at, int64_t bytes) {
  if (bytes == 0) return;
  if ((bytes & kPiece) != 0) Put<kPiece>(source, to, at);
  if constexpr (kPiece > Source::kElement) {
    PutFew<kPiece / 2>(source, to, at + (bytes & kPiece), bytes & (kPiece - 1));
  }
}

HWY_INLINE int64_t OffsetOf(Spacing spacing, int64_t i) {
  return spacing.offsets != nullptr ? spacing.offsets[i] : i * spacing.stride;
}

// Calls f(source, to) for each cell.
template <class Source, typename F>
HWY_INLINE void ForEachCell(const CopyArgs& args, F f) {
  const CopyAxis inner = args.inner;
  for (int64_t o = 0; o < args.outer.extent; ++o) {
    const std::byte* from = args.from + OffsetOf(args.outer.from, o);
    std::byte* to = args.to + OffsetOf(args.outer.to, o);
    if (inner.to.offsets != nullptr) {
      for (int64_t i = 0; i < inner.extent; ++i) {
        f(Source{from + OffsetOf(inner.from, i)}, to + inner.to.offsets[i]);
      }
    } else if (inner.from.offsets != nullptr) {
      for (int64_t i = 0; i < inner.extent; ++i) {
        f(Source{from + inner.from.offsets[i]}, to + i * inner.to.stride);
      }
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < inner.extent; ++i) {
        f(Source{from + i * inner.from.stride}, to + i * inner.to.stride);
      }
    }
  }
}

// For cells of fewer than twice kPiece bytes: one piece each, or two that overlap.
template <class Source, int kPiece = kLine>
HWY_FLATTEN void CopyShortCells(const CopyArgs& args) {
  const int64_t last = args.bytes - kPiece;
  if (last == 0) {
    ForEachCell<Source>(args, [](Source source, std::byte* to) { Put<kPiece>(source, to, 0); });
  } else if constexpr (kPiece > Source::kElement) {
    if (last < 0) return CopyShortCells<Source, kPiece / 2>(args);
    ForEachCell<Source>(args, [last](Source source, std::byte* to) {
      Put<kPiece>(source, to, 0);
      Put<kPiece>(source, to, last);
    });
  }
}

template <class Source>
HWY_FLATTEN void CopyLongCells(const CopyArgs& args) {
  const int64_t last = args.bytes - kLine;
  ForEachCell<Source>(args, [last](Source source, std::byte* to) {
    Put<kLine>(source, to, 0);
    // A store that straddles two lines costs as much as two.
    int64_t at = kLine - PastLineStart(to) / Source::kElement * Source::kElement;
    for (; at < last; at += kLine) Put<kLine>(source, to, at);
    Put<kLine>(source, to, last);
  });
}

// Walks along the upcoming rows, a cache line at a time.
class Prefetcher {
 public:
  HWY_INLINE explicit Prefetcher(const Upcoming& upcoming) : upcoming_(upcoming) {}

  HWY_INLINE void Step() {
    if (next_ >= end_) {
      if (row_ == upcoming_.rows) return;
      const std::byte* row = upcoming_.data + OffsetOf(upcoming_.spacing, row_++);
      next_ = reinterpret_cast<uintptr_t>(row);
      end_ = next_ + upcoming_.bytes;
      // A row that starts inside a line reaches into one more, which would put the walk behind.
      if (next_ % kLine != 0) Fetch();
    }
    Fetch();
  }

 private:
  HWY_INLINE void Fetch() {
    // Into L2, since a tile's buffers fill L1.
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end of the tensor.
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    next_ = next_ / kLine * kLine + kLine;
  }

  const Upcoming& upcoming_;
  int64_t row_ = 0;
  uintptr_t next_ = 0;
  uintptr_t end_ = 0;
};

// Only whole lines bypass the cache: memory takes part of one very slowly.
template <class Source>
HWY_FLATTEN void StreamCells(const CopyArgs& args) {
  // Stores leave in order, so one that waits for its line would hold up the stream behind it.
  constexpr int64_t kCellsAhead = 8;
  const int64_t bytes = args.bytes;
  const CopyAxis inner = args.inner;
  Prefetcher prefetcher(args.upcoming);
  for (int64_t o = 0; o < args.outer.extent; ++o) {
    const std::byte* from = args.from + OffsetOf(args.outer.from, o);
    std::byte* cells = args.to + OffsetOf(args.outer.to, o);
    for (int64_t i = -kCellsAhead; i < inner.extent; ++i) {
      if (i + kCellsAhead < inner.extent) {
        const std::byte* later = cells + OffsetOf(inner.to, i + kCellsAhead);
        if (PastLineStart(later) != 0) __builtin_prefetch(later, 1);
        if (PastLineStart(later + bytes) != 0) __builtin_prefetch(later + bytes, 1);
      }
      if (i < 0) continue;

      const Source source{from + OffsetOf(inner.from, i)};
      std::byte* to = cells + OffsetOf(inner.to, i);
      int64_t at = (kLine - PastLineStart(to)) % kLine;
      PutFew(source, to, 0, at);
      for (; at + kLine <= bytes; at += kLine) {
        prefetcher.Step();
        Unroll<kLine / kLanes<Bytes>>([&](auto vector) {
          const int64_t part = at + vector * kLanes<Bytes>;
          hn::Stream(source.Load(Bytes(), part), Bytes(), reinterpret_cast<uint8_t*>(to + part));
        });
      }
      if (at < bytes) prefetcher.Step();
      PutFew(source, to, at, bytes - at);
    }
  }
}

template <class Source>
void CopyCells(const CopyArgs& args) {
  if (args.bytes < 2 * kLine) return CopyShortCells<Source>(args);
  if (args.stream) return StreamCells<Source>(args);
  CopyLongCells<Source>(args);
}

template <template <typename> class Source, typename T>
constexpr CopyKernel MakeCopy() {
  return {CopyCells<Source<T>>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_COPY_KERNELS_H_
