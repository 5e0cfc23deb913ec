// A tile is a box. On each side it takes the innermost axes whole, however many small ones that is,
// and a part of the next. So at most two axes are cut, and along the others it has extent 1.
#include "runtime/cuda/tiling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "runtime/core/sizes.h"

namespace skatter::internal::cuda {
namespace {

using Side = int64_t Move::Axis::*;
using PerAxis = std::array<int, kMaxRank + 1>;

constexpr int kNone = -1;

// The axes in the order of one side's memory, innermost first. Those that broadcast come last.
PerAxis OrderOf(const Move& move, Side side) {
  const auto key = [&](int i) {
    const int64_t stride = move.axes[i].*side;
    return std::pair(stride != 0 ? std::abs(stride) : kTooLarge, i);
  };
  PerAxis order;
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.begin() + move.rank,
            [&](int a, int b) { return key(a) < key(b); });
  return order;
}

// A tile's axes as one side sees them, innermost first.
struct TileView {
  struct Axis {
    int extent;
    int cut;   // Its place in TileArgs::cuts, or kNone.
    int last;  // Its extent in the last tile.
    TilePlace stride;
  };

  void Append(const Axis& axis) {
    if (axis.extent == 1) return;
    if (rank > 0 && axes[rank - 1].cut == kNone) {
      Axis& inner = axes[rank - 1];
      const TilePlace end = inner.stride * inner.extent;
      if (axis.stride.offset == end.offset && axis.stride.shared == end.shared) {
        inner = {inner.extent * axis.extent, axis.cut, inner.extent * axis.last, inner.stride};
        return;
      }
    }
    axes[rank++] = axis;
  }

  // Makes it a view of packs, if each would be adjacent words and aligned. `origins` has the bits
  // of the tiles' addresses.
  bool Pack(int word, int64_t origins, uint32_t* in_pack) {
    const int pack = TileWalk::PackFor(word);
    TileView packs = *this;
    int taken = 1;
    in_pack[0] = 0;
    for (int i = 0; i < rank; ++i) {
      Axis& axis = packs.axes[i];
      if (const int words = std::min(pack / taken, axis.extent); words > 1) {
        const bool divides =
            pack % words == 0 && axis.extent % words == 0 && axis.last % words == 0;
        if (!divides || axis.stride.offset != int64_t{taken} * word) return false;
        for (int j = taken; j < taken * words; ++j) {
          in_pack[j] = in_pack[j - taken] + axis.stride.shared;
        }
        axis = {axis.extent / words, axis.cut, axis.last / words, axis.stride * words};
        taken *= words;
      }
      origins |= axis.extent > 1 ? axis.stride.offset : 0;
    }
    if (taken < pack || origins % (int64_t{pack} * word) != 0) return false;
    *this = packs;
    return true;
  }

  // Gives the inner axes to the threads and the outer to their steps, if those are enough.
  bool Walk(int most_steps, TileWalk& walk) const {
    constexpr uint32_t kNever = 1U << 31;
    std::ranges::fill(walk.steps, TilePlace{0, 0, kNever});
    walk.steps[0] = {};
    walk.guards = kNever;
    int threads = 1;
    int steps = 1;
    // An axis takes at most two bits for each doubling of the tile, so the fields stay below
    // kNever.
    uint32_t mark = 1;
    for (int i = 0; i < rank; ++i) {
      const Axis& axis = axes[i];
      if (axis.extent == 1) continue;
      const int across = std::min(axis.extent, Tuning::kThreads / threads);
      const auto along = static_cast<int>(CeilDiv(axis.extent, across));
      if (steps * along > most_steps) return false;

      const TilePlace stride = {axis.stride.offset, axis.stride.shared, mark};
      if (across > 1) {
        const auto reciprocal =
            static_cast<uint32_t>(CeilDiv(1 << TileWalk::kReciprocalBits, across));
        walk.axes[walk.rank++] = {static_cast<uint32_t>(across), reciprocal, stride};
      }
      for (int step = steps; step < steps * along; ++step) {
        walk.steps[step] = walk.steps[step - steps] + stride * across;
      }
      threads *= across;
      steps *= along;

      const uint32_t guard = mark * std::bit_ceil(static_cast<uint32_t>(across * along));
      walk.guards |= guard;
      walk.bias += guard - axis.extent * mark;
      if (axis.cut != kNone) walk.shortfalls[axis.cut] = (axis.extent - axis.last) * mark;
      mark = 2 * guard;
    }
    walk.count = steps;
    return true;
  }

  int rank = 0;
  Axis axes[BitWidth(TileArgs::kBytes)];
};

class Tile {
 public:
  // Grows the shorter run, for as long as the tile stays within `capacity` words.
  Tile(const Move& move, int capacity)
      : move_(move), orders_{OrderOf(move, kSides[0]), OrderOf(move, kSides[1])} {
    extents_.fill(1);
    for (bool grew = true; grew;) {
      const Run runs[] = {RunOn(kTo), RunOn(kFrom)};
      const int shorter = runs[kFrom].words < runs[kTo].words ? kFrom : kTo;
      grew = Grow(runs[shorter].end, capacity) || Grow(runs[1 - shorter].end, capacity);
      cuts_ = {runs[kTo].end, runs[kFrom].end != runs[kTo].end ? runs[kFrom].end : kNone};
    }
  }

  int words() const { return words_; }

  // Tiles that are neighbours in `to` run together, so that L2 joins the lines that they share.
  void SetGrid(TileArgs& args) const {
    for (const int cut : {kTo, kFrom}) {
      args.cuts[cut] = {Divisor(1), 0, 0};
      if (cuts_[cut] == kNone) continue;
      const Move::Axis& axis = move_.axes[cuts_[cut]];
      const int extent = extents_[cuts_[cut]];
      args.cuts[cut] = {Divisor(CeilDiv(axis.extent, extent)), extent * axis.from,
                        extent * axis.to};
    }
    for (int i = move_.rank - 1; i >= 0; --i) {
      const Move::Axis& axis = move_.axes[i];
      if (extents_[i] == 1 && CutOf(i) == kNone)
        args.outer.Append(axis.extent, {axis.from, axis.to});
    }
  }

  // Shared memory has the order of one side, where packs may then cross any small axes. If packs do
  // not decide, it is the side with the longer inner axis, whose rows are far enough apart to pad.
  bool SetWalks(TileArgs& args) const {
    const int longer = extents_[orders_[kFrom][0]] > extents_[orders_[kTo][0]] ? kFrom : kTo;
    int most_packed = -1;
    for (const int order : {longer, 1 - longer}) {
      PerAxis shared;
      TileWalk load = {};
      TileWalk store = {};
      if (!LayOut(order, shared) || !Walk(kFrom, shared, load) || !Walk(kTo, shared, store))
        continue;
      if (const int packed = int{load.packed} + int{store.packed}; packed > most_packed) {
        most_packed = packed;
        args.load = load;
        args.store = store;
      }
      if (most_packed == 2) break;
    }
    return most_packed >= 0;
  }

 private:
  static constexpr int kTo = 0;
  static constexpr int kFrom = 1;
  static constexpr Side kSides[] = {&Move::Axis::to, &Move::Axis::from};

  struct Run {
    int words;
    int end;  // The first axis that the tile does not span, or kNone.
  };

  Run RunOn(int side) const {
    int words = 1;
    for (int place = 0; place < move_.rank; ++place) {
      const int i = orders_[side][place];
      words *= extents_[i];
      if (extents_[i] < move_.axes[i].extent) return {words, i};
    }
    return {words, kNone};
  }

  // Doubles an axis, or takes all of it rather than leave a second tile less than half full.
  bool Grow(int i, int capacity) {
    if (i == kNone) return false;
    const int64_t whole = move_.axes[i].extent;
    const int extent = whole < int64_t{3} * extents_[i] ? static_cast<int>(whole) : 2 * extents_[i];
    const int words = words_ / extents_[i] * extent;
    if (words > capacity) return false;
    extents_[i] = extent;
    words_ = words;
    return true;
  }

  int CutOf(int i) const { return i == cuts_[kTo] ? kTo : i == cuts_[kFrom] ? kFrom : kNone; }

  // Sets each axis's stride in shared memory, in words. No stride is a multiple of 4, so that lanes
  // along any axis spread over the banks, and the others are left alone, so that packs cross them.
  // Long rows get 5 words rather than 1: where few of them meet in a warp, each has several lanes.
  bool LayOut(int side, PerAxis& shared) const {
    constexpr int kLongRow = 128;
    int span = 1;
    for (int place = 0; place < move_.rank; ++place) {
      const int i = orders_[side][place];
      if (extents_[i] > 1 && span % 4 == 0) span += span < kLongRow ? 1 : 5;
      shared[i] = span;
      span *= extents_[i];
    }
    return span * move_.word <= TileArgs::kPaddedBytes;
  }

  bool Walk(int side, const PerAxis& shared, TileWalk& walk) const {
    TileView view;
    int64_t origins = reinterpret_cast<intptr_t>(side == kFrom ? move_.from : move_.to);
    for (int place = 0; place < move_.rank; ++place) {
      const int i = orders_[side][place];
      const int64_t whole = move_.axes[i].extent;
      const int64_t stride = move_.axes[i].*kSides[side];
      const int extent = extents_[i];
      view.Append({extent,
                   CutOf(i),
                   static_cast<int>((whole - 1) % extent + 1),
                   {stride, static_cast<uint32_t>(shared[i] * move_.word), 0}});
      origins |= extent < whole ? extent * stride : 0;
    }
    walk.packed = view.Pack(move_.word, origins, walk.in_pack);
    const int pack = walk.packed ? TileWalk::PackFor(move_.word) : 1;
    return view.Walk(TileWalk::StepsFor(pack * move_.word), walk);
  }

  const Move& move_;
  PerAxis orders_[2];
  PerAxis extents_;
  int words_ = 1;
  std::array<int, 2> cuts_;  // The axis that ends the run on each side, unless it is the same.
};

}  // namespace

bool ReadsInOrder(const Move& move) {
  const PerAxis order = OrderOf(move, &Move::Axis::from);
  int64_t run = move.word;
  for (int i = 0, next = 0; i < move.rank && run < Tuning::Copy::kLongRunBytes; ++i) {
    if (move.axes[i].from != 0 && order[next++] != i) return false;
    run *= move.axes[i].extent;
  }
  return true;
}

TileArgs TilesOf(const Move& move) {
  TileArgs args = {};
  args.from = move.from;
  args.to = move.to;
  // Awkward extents leave threads idle, and then a tile may need more steps than there are.
  for (int capacity = TileArgs::kBytes / move.word;;) {
    const Tile tile(move, capacity);
    if (tile.SetWalks(args)) {
      tile.SetGrid(args);
      return args;
    }
    capacity = tile.words() - 1;
  }
}

}  // namespace skatter::internal::cuda
