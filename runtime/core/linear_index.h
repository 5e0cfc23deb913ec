// Indices of any rank and with any number of coordinates, as one number for each entry.
#ifndef SKATTER_RUNTIME_CORE_LINEAR_INDEX_H_
#define SKATTER_RUNTIME_CORE_LINEAR_INDEX_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// The offsets of the points of a box, in row-major order. Axes fuse as they are added, and there is
// always at least one.
struct Lattice {
  Lattice() {
    extents[0] = 1;
    strides[0] = 0;
  }

  // Adds an axis inside the others.
  void Append(int64_t extent, int64_t stride) {
    if (extent == 1) return;
    if (extents[rank - 1] != 1 && strides[rank - 1] != extent * stride) extents[rank++] = 1;
    extents[rank - 1] *= extent;
    strides[rank - 1] = stride;
  }

  int64_t inner_stride() const { return strides[rank - 1]; }

  int64_t OffsetOf(int64_t point) const {
    int64_t offset = 0;
    for (int i = rank - 1; i > 0; point /= extents[i--]) offset += point % extents[i] * strides[i];
    return offset + point * strides[0];
  }

  // Calls f(done, offset, length) for each run along the innermost axis of the `count` points from
  // `first` on, where `done` counts the points before the run.
  template <typename F>
  void ForEachRun(int64_t first, int64_t count, F f) const {
    if (rank == 1) return f(int64_t{0}, first * strides[0], count);
    const int inner = rank - 1;
    int64_t at[SKATTER_MAX_RANK];
    int64_t line = 0;
    int64_t rest = first / extents[inner];
    for (int i = inner - 1; i >= 0; rest /= extents[i--]) {
      at[i] = rest % extents[i];
      line += at[i] * strides[i];
    }
    for (int64_t done = 0, column = first % extents[inner]; done < count; column = 0) {
      const int64_t length = std::min(count - done, extents[inner] - column);
      f(done, line + column * strides[inner], length);
      done += length;
      for (int i = inner - 1; i >= 0; at[i--] = 0) {
        line += strides[i];
        if (++at[i] < extents[i]) break;
        line -= extents[i] * strides[i];
      }
    }
  }

  int rank = 1;
  int64_t extents[SKATTER_MAX_RANK];
  int64_t strides[SKATTER_MAX_RANK];
};

// A recipe for `size` numbers in [0, bound). That of entry k is
//
//     origin + bases.OffsetOf(k) + the sum over c of weights[c] * (coordinate c of entry k),
//
// or `bound` if the policy drops one of its coordinates.
struct LinearIndex {
  // Whether the numbers need 64 bits. An axis of stride 0 may be longer than `bound`.
  bool wide() const {
    const auto is_wide = [](int64_t extent) { return extent > INT32_MAX; };
    return is_wide(bound) || std::any_of(extents, extents + coordinates, is_wide);
  }

  // Whether entries have one coordinate each, and these lie side by side.
  bool is_adjacent() const {
    return coordinates == 1 && positions.rank == 1 &&
           (size <= 1 || positions.strides[0] == SizeOf(index->dtype));
  }

  // Whether the index, if its values are in range, already holds the numbers.
  bool is_plain() const { return direct && is_adjacent(); }

  // Whether the policy has no remedy for coordinate c being out of range.
  bool refuses(int c) const {
    return policy.out_of_range == SKATTER_OUT_OF_RANGE_ERROR ||
           (policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP && extents[c] == 0);
  }

  // The fault of `value` as coordinate c of an entry, by its position in the index.
  Status OutOfRange(int64_t entry, int c, int64_t value) const;

  int64_t size = 0;
  int64_t bound = 0;
  int64_t origin = 0;
  Lattice bases;
  // Set where the number is the one coordinate itself. Otherwise `bound` depends on strides that a
  // workspace query may not know.
  bool direct = false;

  const Tensor* index = nullptr;  // Null if there are no coordinates to read.
  uint32_t entry_axes = 0;        // A bit for each axis of the index that entries run along.
  bool tuples = false;            // Whether its last axis holds the coordinates.
  Lattice positions;              // Of each entry's first coordinate in the index, in bytes.
  IndexPolicy policy;
  const Indices* planned = nullptr;  // Set if the index is a plan's ids, which need no check.
  int coordinates = 0;
  int64_t extents[SKATTER_MAX_RANK];
  int64_t weights[SKATTER_MAX_RANK];
};

// The recipe whose numbers are the values of a 1-D index, which must outlive it.
LinearIndex LinearIndexOf(const Tensor& index, int64_t bound, IndexPolicy policy);

// What an indexed operation comes to: entry k pairs slice slots[k] of `table` with slice rows[k] of
// `entries`, both along axis 0. Their further axes have the same extents, none of which is 1.
//
// Unless the index addresses just one axis, slots and rows count steps of the greatest common
// divisor of several strides. A slice that none of them names may then lie between the tensor's
// elements or across them, and must not be touched. A dry run knows no such divisor, and gives
// kTooLarge for `slots.bound`.
struct Addressed {
  Tensor table;
  Tensor entries;
  Indices slots;                   // Its size is the number of entries.
  bool has_rows = false;           // In a dry run: whether there may be any.
  Integers rows;                   // Null: entry k is slice k.
  const Groups* groups = nullptr;  // A plan's grouping of the entries by slot.
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_LINEAR_INDEX_H_
