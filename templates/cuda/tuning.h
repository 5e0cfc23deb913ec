// The constants that set the speed of the CUDA kernels, and never a result.
//
// They follow from the H100's data sheet: at 3 TB/s and some 700 ns from DRAM, each of its 132
// multiprocessors must keep about 16 KiB of loads in flight.
#ifndef SKATTER_TEMPLATES_CUDA_TUNING_H_
#define SKATTER_TEMPLATES_CUDA_TUNING_H_

#include <cstdint>

namespace skatter::internal::cuda {

struct Tuning {
  // Small enough that a block with one long run holds up few others, and large enough that the 32
  // blocks of a multiprocessor are not the limit.
  static constexpr int kThreads = 256;

  // For the kernels in which ptxas would otherwise spill to fit one more block.
  static constexpr int kMinBlocksToNotSpill = 2;

  // One 4-byte load from each of 2048 threads is only half of what must be in flight.
  static constexpr int kIndicesPerThread = 4;

  // About as many blocks as an H100 holds at once. A kernel whose blocks each end with some atomic
  // update has no more than these, and one that finds nothing to do costs only its launch.
  static constexpr int64_t kResidentBlocks = 1024;

  // The blocks that take turns at `items`. One block is through four turns sooner than a second
  // launch could join the results of four blocks.
  static constexpr int BlocksInTurns(int64_t items) {
    const int64_t turns = (items - 1) / (int64_t{kThreads} * kIndicesPerThread) + 1;
    return static_cast<int>(turns <= 4 ? 1 : turns < kResidentBlocks ? turns : kResidentBlocks);
  }

  struct Group {
    // With fewer slots for each entry, each slot gets a group. Their offsets then fit in the sort's
    // spare buffers.
    static constexpr int64_t kSparseSlotsPerEntry = 2;

    // The entries that one block sorts. Its shared memory has 2 bytes for each, and its threads 16
    // registers. It also finds the offsets of this many groups.
    static constexpr int kBlockEntries = 16384;

    // The counters of 32 warps for digits this wide take 8 KiB, which still fit beside those.
    static constexpr int kDigitBits = 7;
  };

  struct Atomics {
    // An update costs L2 about a cycle for each sector of 32 bytes. Past four sectors of int64, a
    // row's updates cost more than sorting it does.
    static constexpr int64_t kMaxWidth = 16;

    // The table has to be cleared and read. With the checked index, this is a sort's workspace.
    static constexpr int64_t kTableBytesPerEntry = 12;

    // The cells that a block keeps in shared memory. With their tags they take up to 24 KiB, so
    // that an H100's multiprocessor still holds eight blocks.
    static constexpr int kCachedCells = 2048;
  };

  struct Fold {
    // The terms that a thread loads before it combines the first. With packs, 4 fill the memory
    // system at a quarter of full occupancy.
    static constexpr int kLoads = 4;

    // The same for partials, which few threads fold, so that latency is all of their time.
    static constexpr int kMergeLoads = 8;

    // The positions of one column that a warp stages at a time. It holds 32 runs of the usual
    // lengths, or 4 whole blocks, and its 4 KiB of float32 leave room for 48 warps.
    static constexpr int kWindow = 1024;

    // Each load of a window is only 128 bytes of float32 for the warp.
    static constexpr int kWindowLoads = 8;

    // Four windows of 8-byte terms are as many as fit in a block's 48 KiB.
    static constexpr int kWindowThreads = 128;

    // Partials that would outgrow this are made a panel of columns at a time. It fits in L2.
    static constexpr int64_t kPartialsBytes = 32 << 20;

    // The narrowest such panel: a pack for each thread of a warp.
    static constexpr int64_t kMinPanelBytes = 1024;
  };

  struct FoldGrad {
    // Few threads join partials, so that latency is all of their time.
    static constexpr int kJoinLoads = 8;

    // The entries that a thread loads before it uses the first. They may take about half of its 64
    // registers.
    static constexpr int Batch(int bytes_per_entry) { return bytes_per_entry <= 32 ? 4 : 2; }

    // A team grows until one access of it spans a cache line,
    static constexpr int64_t kTeamBytes = 128;

    // and further while a launch has fewer threads than this, which is half of what an H100 holds.
    static constexpr int64_t kEnoughThreads = 128 << 10;

    // But a lane needs this many terms of an average segment to pay for its shuffles.
    static constexpr int64_t kTermsPerLane = 2;

    // Where entries are too few to fill the GPU, their slices are shared out in parts. A part is
    // long enough to pay for finding its entries.
    static constexpr int64_t kMinPartPacks = 128;

    // So parts stop at this many for all batches.
    static constexpr int64_t kMaxParts = kEnoughThreads / 32;

    // Few entries are dropped, so a thread that looks for them stands for this many packs.
    static constexpr int64_t kClearedPacks = 8;
  };

  struct Softmax {
    // Warps work alone, and a block keeps its registers until its slowest warp is done.
    static constexpr int kThreads = 128;

    // The blocks in a multiprocessor, by the bytes that a thread holds for each entry. Left to
    // itself, ptxas spills to fit one more. The exp of float64 needs many registers of its own.
    static constexpr int MinBlocks(int real_bytes, int entry_bytes) {
      if (real_bytes == 8) return entry_bytes == 8 ? 4 : 2;
      return entry_bytes <= 8 ? 7 : entry_bytes == 16 ? 5 : 4;
    }

    // The entries that a thread holds. With fewer, one column would have too few bytes in flight.
    // With more, segments of 10 to 16 entries would leave most registers empty.
    static constexpr int kTerms = 8;

    // 16-bit types too, since their terms are held in float32.
    static constexpr int kMaxPack = 4;

    // Eight packs fill a cache line. The other lanes go to entries, so that longer segments fit.
    static constexpr int kMaxColumnLanes = 8;

    // A piece has fewer than 2^this tiles in any tensor of up to 2^43 elements.
    static constexpr int kTileLevels = 24;

    // About twice what an H100 holds at once, yet a grid that finds no work ends in microseconds.
    static constexpr int64_t kWarps = 8192;

    // A warp reads a segment of this many tiles twice sooner than three passes share it out, and
    // much of its second read comes from the caches.
    static constexpr int kMinPieceTiles = 8;

    // Half as many pieces of one segment fill the GPU, and one warp can still merge them all.
    static constexpr int64_t kMaxPieces = 8192;

    // Thousands of warps may wait for one counter, and L2 serves them in turn with its updates.
    static constexpr unsigned kPollNanoseconds = 1000;
  };

  struct Copy {
    // What a thread loads before it stores. A block's 16 KiB are then all that a multiprocessor
    // must have in flight, and a square tile of float32 has runs of 256 bytes.
    static constexpr int kBytesPerThread = 64;

    // Narrow words take a register each, and without a tile two more for their address.
    static constexpr int kMostLoads = 8;
    static constexpr int kMostTileLoads = 32;

    // The most words in one access of a tile. Four bytes fill a cache line for the warp, and with
    // more the lanes of a warp would meet in the banks of shared memory.
    static constexpr int kTilePack = 4;

    // Runs this long on both sides suit DRAM as well as those of any tile.
    static constexpr int64_t kLongRunBytes = 512;

    // Without a tile, each access pays a division for each axis but one. That takes as many
    // instructions as there is time for while this many bytes move.
    static constexpr int kBytesPerDivision = 4;

    // Up to here, the host would take longer to plan a tile than the device to do without.
    static constexpr int64_t kMostUntiledWords = 1024;

    // From here on, a launch for the last few bytes costs less than narrow words for all of them.
    static constexpr int64_t kRaggedBytes = 256 << 10;
  };

  struct Gather {
    // What a thread loads before it stores. It spends half of its life waiting for the index, and
    // 32 bytes would only just do at full occupancy. These also pay for its divisions.
    static constexpr int kBytesPerThread = 64;

    // Narrow words take a register each, and their slices' numbers up to four more.
    static constexpr int kMostLoads = 8;

    // A thread's words lie along an axis with room for this many blocks' worth, if there is one, so
    // that few threads at its end go short.
    static constexpr int kFewestSpans = 4;
  };

  struct Unique {
    // The elements of a row, or of a column, that a thread loads before it looks at the first.
    static constexpr int kRowLoads = 4;

    // One thread compares rows of up to a cache line. A warp compares longer ones.
    static constexpr int64_t kThreadRowBytes = 128;

    // Neighbours are compared in pieces of this many columns, so that a few giant rows fill the
    // GPU.
    static constexpr int64_t kPieceColumns = 2048;

    // The outputs of a merge that share one binary search. They fill a sector.
    static constexpr int kMergedPerSearch = 8;
  };
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_TUNING_H_
