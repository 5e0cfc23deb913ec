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
#include "templates/cpu/copy/interface.h"

namespace skatter::internal::cpu {

struct CopyTuning {
  // A tile and its transpose fit L1 together.
  static constexpr int64_t kTileBytes = 16 << 10;
  // Room beside a full tile for one panel of its packed rows.
  static constexpr int64_t kPackBytes = 4 << 10;
  // How many offsets one side of a tile can list. It is the side of a square tile of bytes.
  static constexpr int64_t kTableSize = 128;
  // A longer cell is cut up, so that threads can share it.
  static constexpr int64_t kPieceBytes = 64 << 10;
  // With fewer cells in a tile, moving them one by one costs less than setting up a transpose.
  static constexpr int64_t kFewestTransposed = 256;
  // A loop over fewer cells spends its time on starting and stopping.
  static constexpr int64_t kShortLoop = 16;
  // A run of `to` can stream from the first length on. Memory takes it at full speed from the
  // second, and from the third few of its lines are shared with its neighbours.
  static constexpr int64_t kShortRun = 2 * kLineBytes;
  static constexpr int64_t kFullRun = 4 * kLineBytes;
  static constexpr int64_t kLongRun = 8 * kLineBytes;
  // Rows whose stride is a multiple of this fall on so few sets of L2 that they evict each other,
  // unless a tile has few of them.
  static constexpr int64_t kConflictRows = 64;
  static constexpr int64_t kConflictStride = 16 << 10;
  // The same where L2 also has to hold the next tile, which is on its way from memory.
  static constexpr int64_t kStreamConflictStride = 2 << 10;
};

// One tile's share of the rows or of the columns. Its spacings may point into its table.
struct TileSide : CopyAxis {
  int64_t number = -1;  // Its number along the axis, so that the next tile can keep it.
  int64_t from_start;
  int64_t to_start;
  int64_t table[CopyTuning::kTableSize];  // The offsets in `from`, in `to`, or in one and then the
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
