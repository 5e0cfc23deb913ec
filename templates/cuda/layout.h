// How kernels find elements. The host fills these in, and the device reads them as parameters.
#ifndef SKATTER_TEMPLATES_CUDA_LAYOUT_H_
#define SKATTER_TEMPLATES_CUDA_LAYOUT_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace skatter::internal::cuda {

inline constexpr int kMaxRank = 32;
inline constexpr int kWarp = 32;

// The widest access that a thread can make.
inline constexpr int kPackBytes = 16;

// The elements in a pack for arithmetic. Past 8, their accumulators would crowd the registers.
constexpr int PackOf(int64_t element_bytes) {
  return element_bytes == 1 ? 8 : kPackBytes / static_cast<int>(element_bytes);
}

// A GPU has no integer division, and the routine for 64 bits takes about a hundred instructions.
// This multiplies by a reciprocal that is rounded up, which is exact for all of [0, 2^63).
class Divisor {
 public:
  struct Division {
    int64_t quotient;
    int64_t remainder;
  };

  Divisor() = default;
  constexpr explicit Divisor(int64_t value)
      : value_(value > 0 ? value : 1),
        shift_(64 - std::countl_zero(static_cast<uint64_t>(value_ - 1))),
        reciprocal_(static_cast<uint64_t>(((Wide{1} << (63 + shift_)) + value_ - 1) / value_)) {}

  constexpr int64_t value() const { return value_; }

  constexpr Division Divide(int64_t n) const {
    const auto high = static_cast<uint64_t>(Wide{2 * static_cast<uint64_t>(n)} * reciprocal_ >> 64);
    const auto quotient = static_cast<int64_t>(high >> shift_);
    return {quotient, n - quotient * value_};
  }

 private:
  using Wide = unsigned __int128;

  int64_t value_;
  int shift_;
  uint64_t reciprocal_;
};

// The points of a box in row-major order, and where each lies in N operands. Axes fuse as they are
// added, so most boxes have one, and cost no division.
template <int N>
struct Box {
  using Offsets = std::array<int64_t, N>;

  // Adds an axis inside the others.
  void Append(int64_t extent, const Offsets& steps) {
    if (extent == 1) return;
    bool fuses = true;
    for (int i = 0; i < N; ++i) fuses &= strides[rank - 1][i] == extent * steps[i];
    if (size != 1 && !fuses) extents[rank++] = Divisor(1);
    extents[rank - 1] = Divisor(extents[rank - 1].value() * extent);
    strides[rank - 1] = steps;
    size *= extent;
  }

  constexpr Offsets At(int64_t point) const {
    Offsets offsets = {};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = rank - 1; axis > 0; --axis) {
      const Divisor::Division split = extents[axis].Divide(point);
      for (int i = 0; i < N; ++i) offsets[i] += split.remainder * strides[axis][i];
      point = split.quotient;
    }
    for (int i = 0; i < N; ++i) offsets[i] += point * strides[0][i];
    return offsets;
  }

  int rank = 1;
  int64_t size = 1;
  Divisor extents[kMaxRank] = {Divisor(1)};
  Offsets strides[kMaxRank] = {};
};

// The elements of one slice of N operands, in packs that a thread moves with one access.
template <int N>
struct Columns {
  Box<N> box;  // Of packs, with strides in bytes.
  Divisor count;
  int pack;  // The elements in each.
};

// An operand as slices along an axis.
struct Sliced {
  std::byte* data;
  int64_t stride;  // In bytes.
};

// Adjacent int32 or int64 values in device memory. None is negative, so none has its sign extended:
// that would wait for each load before the next could start.
struct Numbers {
  constexpr bool given() const { return data != nullptr; }
  constexpr int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const uint32_t*>(data)[i];
  }
  // For a mapping that is the identity where it is not given.
  constexpr int64_t Map(int64_t i) const { return given() ? (*this)[i] : i; }

  const void* data;
  bool wide;
};

constexpr void StoreNumber(void* numbers, bool wide, int64_t i, int64_t value) {
  if (wide) {
    static_cast<int64_t*>(numbers)[i] = value;
  } else {
    static_cast<int32_t*>(numbers)[i] = static_cast<int32_t>(value);
  }
}

// Segment s is the positions from offsets[s] up to offsets[s + 1], all within [0, entries].
struct Grouping {
  constexpr int64_t EntryAt(int64_t position) const {
    return order != nullptr ? static_cast<uint32_t>(order[position]) : position;
  }

  // The segment that holds a position: -1 before the first, and `segments` after the last.
  constexpr int64_t SegmentAt(int64_t position) const { return SegmentAt(position, -1, segments); }

  // The same, where it is known to be in [lowest, highest].
  constexpr int64_t SegmentAt(int64_t position, int64_t lowest, int64_t highest) const {
    while (lowest < highest) {
      const int64_t middle = (lowest + highest + 1) >> 1;
      const bool reached = offsets[middle] <= position;
      lowest = reached ? middle : lowest;
      highest = reached ? highest : middle - 1;
    }
    return lowest;
  }

  Numbers offsets;
  const int32_t* order;
  int64_t segments;
  int64_t entries;
};

// These define results, and so equal the CPU's: a fold combines at most 2^kFoldShift terms in
// sequence, and templates/cpu/dot/interface.h explains the other two.
inline constexpr int kFoldShift = 8;
inline constexpr int kDotSums = kWarp / 2;
inline constexpr int64_t kDotSpan = 4096;

// Gives the pieces of long segments a slot each, as work items and for their partial results.
//
// The host does not know the segments' lengths, and a prefix sum over them would cost two launches.
// So slots are tied to positions: a segment has two for each multiple of 2^kFoldShift among its
// positions. One of at least 2^kFoldShift entries then has a slot for each piece of that length,
// even with one term added, and its slots are adjacent.
struct Cuts {
  struct Slot {
    int64_t segment;
    int64_t begin;  // The segment's positions. They are empty if the slot has no segment.
    int64_t end;
    int64_t piece;  // The slot's place among the segment's, which may be past its last piece.
  };

  // The multiples that need an owner.
  static constexpr int64_t MultiplesIn(int64_t entries) {
    return entries >> kFoldShift == 0 ? 0 : ((entries - 1) >> kFoldShift) + 1;
  }

  static constexpr int64_t FirstSlot(int64_t begin) {
    return 2 * (((begin - 1) >> kFoldShift) + 1);
  }

  constexpr Slot At(const Grouping& groups, int64_t slot) const {
    const int64_t segment = owners[slot / 2];
    if (segment < 0 || segment == groups.segments) return {};
    const int64_t begin = groups.offsets[segment];
    return {segment, begin, groups.offsets[segment + 1], slot - FirstSlot(begin)};
  }

  const int64_t* owners;  // SegmentAt() of each multiple.
  int64_t slots;          // 0 if no segment can have 2^kFoldShift entries.
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_LAYOUT_H_
