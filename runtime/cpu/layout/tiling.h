// Cuts a copy between two layouts into tiles that fit L1.
//
// Unit axes are dropped, and neighbours fused. An innermost axis that is unbroken on both sides
// becomes the cell, which moves whole. Of the other axes, those along which `to` is closest make
// a tile's rows, and those along which `from` is closest make its columns. Several small axes may
// make one side, which then has a table of offsets. The rest are outer.
#ifndef SKATTER_RUNTIME_CPU_LAYOUT_TILING_H_
#define SKATTER_RUNTIME_CPU_LAYOUT_TILING_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/core/tensor.h"
#include "runtime/cpu/tuning.h"
#include "templates/cpu/copy/interface.h"

namespace skatter::internal::cpu {

// One tile's share of the rows or of the columns. Its spacings may point into its table.
struct TileSide : CopyAxis {
  int64_t number = -1;  // Its number along the axis, so that the next tile can keep it.
  int64_t from_start;
  int64_t to_start;
  int64_t table[kTuning.copy.table_size];  // The offsets in `from`, in `to`, or in one and then the
                                           // other.
};

struct Tile {
  const std::byte* from;
  std::byte* to;
  int64_t bytes;  // Of a cell, or of this piece of it.
  TileSide rows;
  TileSide columns;
};

class Tiling {
 public:
  // The tensors are not empty. `may_fill` allows cells that repeat one element.
  Tiling(const Tensor& from, const Tensor& to, bool may_fill);

  int64_t size() const { return pieces_ * columns_.tiles * rows_.tiles * outer_.length; }
  // Overwrites `tile`, which is new or holds another of these tiles.
  void Locate(int64_t index, Tile& tile) const;

  int64_t cell() const { return cell_; }
  // Whether all elements are adjacent on both sides, where they start at from() and to().
  bool is_one_run() const { return rows_.rank == 0 && columns_.rank == 0 && outer_.rank == 0; }
  const std::byte* from() const { return from_; }
  std::byte* to() const { return to_; }
  bool fills() const { return fills_; }
  bool streams() const { return streams_; }
  // Whether cells are of 1, 2, 4, 8 or 16 bytes, and adjacent along the columns in `from` and
  // along the rows in `to`.
  bool transposes() const { return transposes_; }

 private:
  struct Axis {
    int64_t extent;
    int64_t from;
    int64_t to;
  };

  // Axes that count as one, the innermost first.
  struct Group {
    void Append(Axis axis);
    Axis Remove(int i);
    bool IsEven(int64_t Axis::* side) const;
    void Cut(int64_t longest, int64_t multiple);
    void Locate(int64_t number, TileSide& side) const;

    int rank = 0;
    int64_t length = 1;
    int64_t tile_extent = 1;  // A tile's extent.
    int64_t shift = 0;        // How much shorter the first tile is.
    int64_t tiles = 1;
    Axis axes[SKATTER_MAX_RANK];
  };

  void CollectAxes(const Tensor& from, const Tensor& to);
  bool GroupToTranspose();
  void GroupToMove();
  int ClosestInFrom() const;
  void ChooseShape();
  void Align(Group& group, const Group& other, int64_t Axis::* side, const std::byte* origin);

  const std::byte* from_;
  std::byte* to_;
  int64_t cell_;
  int64_t pieces_ = 1;
  bool fills_ = false;
  bool streams_ = false;
  bool transposes_ = false;
  Group rows_;
  Group columns_;
  Group outer_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_LAYOUT_TILING_H_
