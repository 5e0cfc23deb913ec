// The softmax family normalises segments, column by column, or takes the gradient of that.
//
// A warp works on a *strip* of columns, and its registers hold a *tile* of that strip's entries.
// How it goes about a segment depends on the length:
//
//   short   at most a tile   It is read once, together with as many neighbours as fit.
//   medium  at most a piece  One warp reads it for its maximum, its sums and the results.
//   giant   any more         Each piece has a warp, and the summaries are merged between the reads.
//
// Tiles and pieces have a power of two of entries, so each is a branch of the pairwise sum.
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {

// The segments that are not short. The host cannot tell where they are, or whether there are any,
// so the kernel for short ones lists them. Their order in a list varies, and affects no result.
struct SoftmaxBacklog {
  struct Run {
    constexpr int64_t size() const { return end - begin; }

    int64_t begin;
    int64_t end;
  };

  struct Piece {
    Run positions;
    int64_t first;  // Its segment's first piece.
  };

  // They have atomicAdd's type.
  struct Counts {
    unsigned long long mediums;
    unsigned long long giants;
    unsigned long long pieces;
    unsigned long long taken;     // Of the items of work that these make.
    unsigned long long finished;  // Of those items that others wait for.
  };

  // Rounding up less than doubles the pieces of a segment that has more than one.
  static constexpr int64_t MostPieces(int64_t entries, int piece_shift) {
    return 2 * entries >> piece_shift;
  }

  Counts* counts;
  Run* mediums;  // Of positions.
  Run* giants;   // Of pieces.
  Piece* pieces;
  std::byte* summaries;  // For each column, room for those of MostPieces().
};

struct SoftmaxArgs {
  enum Operand : uint8_t { kOut, kValues, kGrad, kNumOperands };

  // The entries in a tile whose strip is 2^column_shift packs wide.
  static constexpr int TileLength(int column_shift) {
    return Tuning::Softmax::kTerms * kWarp >> column_shift;
  }

  Numbers offsets;
  int64_t segments;
  int64_t entries;
  int64_t longest;     // No segment has more entries.
  bool has_outsiders;  // Whether some entries may be in no segment.

  Sliced operands[kNumOperands];
  const int32_t* orders[kNumOperands];  // The slice at each position. Null: slice p is at p.
  Columns<kNumOperands> columns;

  int column_shift;
  Divisor strips;
  int piece_shift;  // A giant has more than 2^piece_shift entries.
  SoftmaxBacklog backlog;
};

struct SoftmaxKernel {
  void (*run)(Queue&, const SoftmaxArgs&);
  int pack;  // What `columns.pack` must be, unless it is 1.
  int summary_bytes;
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_INTERFACE_H_
