// Copies words straight from one tensor to the other, or through tiles in shared memory.
#ifndef SKATTER_TEMPLATES_CUDA_COPY_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_COPY_KERNELS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/copy/interface.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <typename W>
SKATTER_DEVICE W Flipped(W word, const Flips& flips) {
  constexpr int kParts = sizeof(W) / 4;
  if constexpr (kParts == 0) {
    return word;
  } else {
    auto parts = BitCast<Pack<uint32_t, kParts>>(word);
    Unroll<kParts>([&](int i) { parts[i] ^= flips.bits[i]; });
    return BitCast<W>(parts);
  }
}

template <typename W, int kRepeats>
struct CopyWord {
  struct Fetched {
    W word;
    int64_t to;
  };

  SKATTER_DEVICE Fetched Fetch(int64_t item) const {
    const Box<2>::Offsets at = args.words.At(item);
    return {*reinterpret_cast<const W*>(args.from + at[0]), at[1]};
  }

  SKATTER_DEVICE void operator()(int64_t /*item*/, const Fetched& fetched) const {
    Pack<W, kRepeats> pack;
    Unroll<kRepeats>([&](int i) { pack[i] = Flipped(fetched.word, args.flips); });
    pack.Store(args.to + fetched.to);
  }

  CopyArgs args;
};

template <typename W, int kRepeats>
void CopyWords(Queue& queue, const CopyArgs& args) {
  constexpr int kLoads = std::min<int>(Tuning::Copy::kBytesPerThread / (kRepeats * sizeof(W)),
                                       Tuning::Copy::kMostLoads);
  ForEach<kLoads>(queue, args.words.size, CopyWord<W, kRepeats>{args});
}

// Where a thread starts its walk through a tile.
template <typename Byte>
struct Walker {
  // The loop moves the addresses themselves. Given offsets, nvcc works out the tile's origins anew
  // for each access.
  SKATTER_DEVICE Walker(const TileWalk& tile_walk, Thread thread, Byte* origin, std::byte* tile,
                        const bool (&is_last)[2])
      : walk(tile_walk), global(origin), shared(tile), marks(walk.bias) {
    Unroll<2>([&](int cut) { marks += is_last[cut] ? walk.shortfalls[cut] : 0; });
    uint32_t rest = thread.index;
#pragma unroll 1
    for (int i = 0; i < walk.rank; ++i) {
      const TileWalk::Axis& axis = walk.axes[i];
      const uint32_t quotient = rest * axis.reciprocal >> TileWalk::kReciprocalBits;
      const TilePlace place = axis.stride * (rest - quotient * axis.extent);
      global += place.offset;
      shared += place.shared;
      marks += place.marks;
      rest = quotient;
    }
    idle = rest != 0 || !IsInside(0);
  }

  SKATTER_DEVICE bool IsInside(int step) const {
    return ((marks + walk.steps[step].marks) & walk.guards) == 0;
  }

  const TileWalk& walk;
  Byte* global;
  std::byte* shared;
  uint32_t marks;
  bool idle;  // Unless it is, step 0 is inside the tile.
};

// A thread's accesses of kWords words each. For words of one byte there is no time to check every
// step, so away from the edges of a tile they are taken in batches.
template <typename W, int kWords>
struct Steps {
  using Whole = Word<kWords * sizeof(W)>;
  static constexpr int kSteps = TileWalk::StepsFor(sizeof(Whole));
  static constexpr int kBatch = kSteps / 4;

  // The last step is the furthest along every axis.
  template <typename Byte>
  static SKATTER_DEVICE void Take(const Walker<Byte>& walker, const Flips& flips) {
    const int count = walker.walk.count;
    if (__all_sync(~0U, walker.idle || (count % kBatch == 0 && walker.IsInside(count - 1)))) {
      Move</*kAtEdge=*/false>(walker, flips);
    } else {
      Move</*kAtEdge=*/true>(walker, flips);
    }
  }

  // A step that is not taken loads the first again, which is cheaper than a predicate.
  template <bool kAtEdge>
  static SKATTER_DEVICE void Move(const Walker<const std::byte>& reader, const Flips& /*flips*/) {
    Whole loaded[kSteps] = {};
    if (!reader.idle) {
      Unroll<kSteps>([&](int step) {
        const int64_t offset = reader.walk.steps[step].offset;
        const bool outside = kAtEdge && !reader.IsInside(step);
        loaded[step] = *reinterpret_cast<const Whole*>(reader.global + (outside ? 0 : offset));
      });
    }
    // Without this, ptxas saves registers by waiting for the first loads before it starts the rest.
    __syncwarp();
    ForEachTaken<kAtEdge>(reader, [&](int step) {
      const auto pack = BitCast<Pack<W, kWords>>(loaded[step]);
      Unroll<kWords>([&](int i) { InTile(reader, step, i) = pack[i]; });
    });
  }

  template <bool kAtEdge>
  static SKATTER_DEVICE void Move(const Walker<std::byte>& writer, const Flips& flips) {
    ForEachTaken<kAtEdge>(writer, [&](int step) {
      Pack<W, kWords> pack;
      Unroll<kWords>([&](int i) { pack[i] = Flipped(InTile(writer, step, i), flips); });
      pack.Store(writer.global + writer.walk.steps[step].offset);
    });
  }

  template <bool kAtEdge, typename Byte, typename F>
  static SKATTER_DEVICE void ForEachTaken(const Walker<Byte>& walker, F f) {
    if (walker.idle) return;
    Unroll<kSteps / kBatch>([&](int batch) {
      if (batch * kBatch >= walker.walk.count) return;
      Unroll<kBatch>([&](int i) {
        const int step = batch * kBatch + i;
        if (!kAtEdge || walker.IsInside(step)) f(step);
      });
    });
  }

  template <typename Byte>
  static SKATTER_DEVICE W& InTile(const Walker<Byte>& walker, int step, int word) {
    std::byte* pack = walker.shared + walker.walk.steps[step].shared;
    return *reinterpret_cast<W*>(word == 0 ? pack : pack + walker.walk.in_pack[word]);
  }
};

// Each block reads a tile in the order of `from`, and writes it in the order of `to`. Shared memory
// is accessed by single words, which lets its rows have an odd length, and packs cross small axes.
template <typename W>
struct CopyTile {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kPack = TileWalk::PackFor(sizeof(W));

  struct Shared {
    alignas(W) std::byte bytes[TileArgs::kPaddedBytes];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& tile) const {
    const std::byte* from = args.from;
    std::byte* to = args.to;
    bool is_last[2];
    int64_t rest = thread.block;
    Unroll<2>([&](int i) {
      const TileArgs::Cut& cut = args.cuts[i];
      const Divisor::Division split = cut.tiles.Divide(rest);
      from += split.remainder * cut.from;
      to += split.remainder * cut.to;
      is_last[i] = split.remainder == cut.tiles.value() - 1;
      rest = split.quotient;
    });
    const Box<2>::Offsets outer = args.outer.At(rest);

    Walk(Walker(args.load, thread, from + outer[0], tile.bytes, is_last));
    __syncthreads();
    Walk(Walker(args.store, thread, to + outer[1], tile.bytes, is_last));
  }

  template <typename Byte>
  SKATTER_DEVICE void Walk(const Walker<Byte>& walker) const {
    if (kPack > 1 && walker.walk.packed) {
      Steps<W, kPack>::Take(walker, args.flips);
    } else {
      Steps<W, 1>::Take(walker, args.flips);
    }
  }

  TileArgs args;
};

template <typename W>
void CopyTiles(Queue& queue, const TileArgs& args) {
  const int64_t tiles = args.cuts[0].tiles.value() * args.cuts[1].tiles.value() * args.outer.size;
  Launch(queue, tiles, CopyTile<W>{args});
}

struct ClearPack {
  static constexpr int kThreads = 1;

  SKATTER_DEVICE void operator()(Thread /*thread*/) const { *pack = {}; }

  Word<kPackBytes>* pack;
};

void Clear(Queue& queue, std::byte* pack) {
  Launch(queue, 1, ClearPack{reinterpret_cast<Word<kPackBytes>*>(pack)});
}

template <Op kOp, typename T>
constexpr CopyKernel MakeCopy() {
  using W = Word<sizeof(T)>;
  if constexpr (kOp == Op::kTranspose) {
    return {nullptr, CopyTiles<W>, Clear};
  } else {
    constexpr int kRepeats = kOp == Op::kFill ? kPackBytes / sizeof(W) : 1;
    return {CopyWords<W, kRepeats>, nullptr, Clear};
  }
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_COPY_KERNELS_H_
