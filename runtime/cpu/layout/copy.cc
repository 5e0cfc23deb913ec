// Copies a tensor tile by tile.
//
// A tile is transposed into a buffer in L1, and goes from there to its place in whole cache lines.
// So each line of either tensor is visited once, whatever the strides, and stores can stream.
#include "runtime/cpu/layout/copy.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/cpu/layout/tiling.h"
#include "runtime/cpu/platform/processor.h"
#include "templates/cpu/copy/interface.h"
#include "templates/cpu/pointwise/interface.h"
#include "templates/cpu/transpose/interface.h"
#include "templates/cpu/transpose_tiles/interface.h"

namespace skatter::internal::cpu {
namespace {

struct CopyKernels {
  KernelRef<CopyKernel> write;  // The last step of every byte: it may fill or conjugate.
  KernelRef<CopyKernel> copy;
  KernelRef<TransposeKernel> transpose;
  KernelRef<TransposeTilesKernel> tiles;  // For widths of 2, 4 and 8 bytes.
};

bool HasStride(Spacing spacing, int64_t bytes) {
  return spacing.offsets == nullptr && spacing.stride == bytes;
}

// Makes one cell of an inner axis that is unbroken on both sides.
CopyArgs Joined(CopyArgs args) {
  if (HasStride(args.inner.from, args.bytes) && HasStride(args.inner.to, args.bytes)) {
    args.bytes *= std::exchange(args.inner, {}).extent;
  }
  return args;
}

// Makes the outer axis inner, if that spares a short loop.
CopyArgs Lengthened(CopyArgs args) {
  if (args.inner.extent < kTuning.copy.short_loop && args.inner.extent < args.outer.extent &&
      args.bytes < kLineBytes) {
    std::swap(args.inner, args.outer);
  }
  return args;
}

class TileCopier {
 public:
  static constexpr int64_t kRoom = kTuning.copy.tile_bytes + kTuning.copy.pack_bytes;

  // Short cells cannot stream one by one, so they are gathered into runs.
  static bool MayGather(const Tiling& tiling) {
    return tiling.streams() && !tiling.fills() && 4 * tiling.cell() <= kTuning.copy.tile_bytes;
  }

  // Only a tiling that transposes or may gather needs a buffer.
  TileCopier(const Tiling& tiling, const CopyKernels& kernels, std::byte* buffer)
      : tiling_(tiling), kernels_(kernels), buffer_(buffer) {}

  [[gnu::noinline]] void Run(Range range) {
    const auto [begin, end] = range;
    Tile tiles[2];
    tiling_.Locate(begin, tiles[begin % 2]);
    for (int64_t i = begin; i < end; ++i) {
      Tile& next = tiles[(i + 1) % 2];
      if (i + 1 < end) tiling_.Locate(i + 1, next);
      CopyTile(tiles[i % 2], i + 1 < end ? RowsOf(next) : Upcoming());
    }
    if (tiling_.streams()) FenceStreamedStores();
  }

 private:
  Upcoming RowsOf(const Tile& tile) const {
    if (tiling_.fills() || !HasStride(tile.columns.from, tile.bytes)) return {};
    return {tile.from, tile.rows.from, tile.rows.extent, tile.columns.extent * tile.bytes};
  }

  void CopyTile(const Tile& tile, const Upcoming& upcoming) {
    const CopyAxis& rows = tile.rows;
    const CopyAxis& columns = tile.columns;
    const int64_t run = rows.extent * tile.bytes;
    const bool joins = HasStride(rows.to, tile.bytes) &&
                       (run >= kTuning.copy.short_run || HasStride(columns.to, run));
    if (tiling_.transposes()) {
      Transpose(tile);
    } else if (MayGather(tiling_) && joins) {
      kernels_.copy->run(Lengthened({tile.from,
                                     buffer_,
                                     tile.bytes,
                                     {rows.extent, rows.from, {tile.bytes}},
                                     {columns.extent, columns.from, {run}}}));
    } else {
      const bool stream = tiling_.streams() && tile.bytes >= kTuning.copy.long_run;
      return kernels_.write->run(
          Lengthened({tile.from, tile.to, tile.bytes, rows, columns, stream, upcoming}));
    }
    const CopyAxis runs = {columns.extent, {run}, columns.to};
    kernels_.write->run(Joined({buffer_, tile.to, run, runs, {}, tiling_.streams(), upcoming}));
  }

  void Transpose(const Tile& tile) {
    const CopyAxis& rows = tile.rows;
    const int64_t columns = tile.columns.extent;
    const int64_t row_bytes = columns * tile.bytes;
    if (rows.from.offsets == nullptr && row_bytes >= kTransposeBlock) {
      return Transpose({tile.from, rows.from.stride, rows.extent, columns, buffer_});
    }
    // The kernels need evenly spaced rows, and read past short ones, so these are first packed. A
    // tile that does not fit in the buffer twice is packed as panels of a few columns, and the
    // transpose of each panel takes the place of the panel before it.
    const auto widest =
        static_cast<int64_t>(std::bit_floor<uint64_t>(kTuning.copy.pack_bytes / rows.extent));
    const int64_t width = 2 * rows.extent * row_bytes <= kRoom ? row_bytes : widest;
    const int64_t panel = rows.extent * width;
    const int64_t panels = row_bytes / width;
    std::byte* packed = buffer_ + CeilDiv(panel + kTransposeBlock, kLineBytes) * kLineBytes;
    const CopyAxis across = {panels, {width}, {panel}};
    const CopyAxis down = {rows.extent, rows.from, {width}};
    kernels_.copy->run(panels == 1 ? Joined({tile.from, packed, width, down})
                                   : CopyArgs{tile.from, packed, width, across, down});
    if (const int64_t rest = row_bytes % width; rest > 0) {
      kernels_.copy->run({tile.from + panels * width,
                          packed + panels * panel,
                          rest,
                          {rows.extent, rows.from, {rest}}});
    }
    for (int64_t done = 0; done < row_bytes; done += width) {
      const int64_t bytes = std::min(width, row_bytes - done);
      Transpose({packed + done * rows.extent, bytes, rows.extent, bytes / tile.bytes,
                 buffer_ + done * rows.extent});
    }
  }

  void Transpose(const TransposeArgs& args) const {
    const bool is_thin = std::min(args.rows, args.columns) <= 4;  // The C++ kernel zips those.
    const bool by_pipeline = kernels_.tiles && !is_thin && FitsTiles(args, tiling_.cell());
    by_pipeline ? kernels_.tiles->run(args) : kernels_.transpose->run(args);
  }

  const Tiling& tiling_;
  const CopyKernels& kernels_;
  std::byte* buffer_;
};

// The buffer is the largest thing on any call's stack. This is not inlined, so that only the copies
// that use the buffer have it there.
[[gnu::noinline]] void CopyThroughBuffer(const Tiling& tiling, const CopyKernels& kernels,
                                         Range tiles) {
  // The two more lines hold what kernels read and write past their ends, and align the packed rows.
  alignas(kLineBytes) std::byte buffer[TileCopier::kRoom + 2 * kLineBytes];
  TileCopier(tiling, kernels, buffer).Run(tiles);
}

}  // namespace

void Copy(const Env& env, const Tensor& from, const Tensor& to, bool conjugate) {
  if (env.dry() || to.size == 0) return;
  const Tiling tiling(from, to, /*may_fill=*/!conjugate);
  if (conjugate && tiling.is_one_run() && !tiling.streams()) {
    const auto kernel = env.Find<PointwiseKernel>(Op::kConjugate, to.dtype);
    const int64_t size = SizeOf(to.dtype);
    return env.threads.ForRanges(
        to.size, Threads::CostOfCopy(size, tiling.cell()), [&](int64_t begin, int64_t end) {
          kernel->run(tiling.from() + begin * size, tiling.to() + begin * size, end - begin);
        });
  }
  CopyKernels kernels;
  kernels.copy = env.Find<CopyKernel>(Op::kCopy, DType::kUint8);
  kernels.write = conjugate        ? env.Find<CopyKernel>(Op::kConjugate, to.dtype)
                  : tiling.fills() ? env.Find<CopyKernel>(Op::kFill, MoveType(to.dtype))
                                   : kernels.copy;
  if (tiling.transposes()) {
    const DType width = kMoveTypes[std::countr_zero(static_cast<uint64_t>(tiling.cell()))];
    kernels.transpose = env.Find<TransposeKernel>(Op::kTranspose, width);
    kernels.tiles = env.Find<TransposeTilesKernel>(Op::kTranspose, width);
  }
  const int64_t bytes_per_tile = to.size * SizeOf(to.dtype) / tiling.size();
  const int64_t cost = Threads::CostOfCopy(bytes_per_tile, tiling.cell());
  env.threads.ForRanges(tiling.size(), cost, [&](int64_t begin, int64_t end) {
    if (tiling.transposes() || TileCopier::MayGather(tiling)) {
      CopyThroughBuffer(tiling, kernels, {begin, end});
    } else {
      TileCopier(tiling, kernels, /*buffer=*/nullptr).Run({begin, end});
    }
  });
}

void Fill(const Env& env, const void* element, const Tensor& to) {
  Tensor from = ZerosLike(to);
  from.data = static_cast<std::byte*>(const_cast<void*>(element));
  Copy(env, from, to);
}

Tensor ZerosLike(const Tensor& tensor) {
  static constexpr Scalar kZero;
  Tensor zeros = tensor;
  zeros.data = const_cast<std::byte*>(kZero.bytes);
  std::fill_n(zeros.strides, zeros.rank, 0);
  return zeros;
}

}  // namespace skatter::internal::cpu
