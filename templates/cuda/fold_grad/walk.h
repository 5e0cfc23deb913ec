// The walk over groups of entries, of which the long ones are cut into pieces.
//
// A team of lanes has one column of one piece, whose entries its lanes take in turn. What it does
// is a *job*:
//
//   Fold(piece, column)           the states of one lane's entries
//   Close(piece, column, states)  what follows from the states of the whole group
//   combiner()                    what combines states; see rules.h
//
// A whole group is closed at once, while its entries are still in cache. The pieces of a long one
// leave partials, which a tree joins, and are closed by a second launch. Pieces are the
// blocks of the fold, and the tree has its levels.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_WALK_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_WALK_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/fold_grad/interface.h"
#include "templates/cuda/fold_grad/terms.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

constexpr int64_t kPieceLength = int64_t{1} << kFoldShift;

constexpr int64_t PiecesIn(int64_t length) { return (length + kPieceLength - 1) >> kFoldShift; }

// A level of the tree joins 2^this partials. A combiner with a Join() of its own takes all at once.
template <typename Combiner>
constexpr int kJoinShift = requires { &Combiner::Join; } ? 31 : kFoldShift;

// A piece of a group, or all of it, as one lane sees it.
struct Piece {
  SKATTER_DEVICE bool empty() const { return begin >= end; }
  // Whether this lane does what is done once for the group.
  SKATTER_DEVICE bool leads() const { return index == 0 && lane == 0; }

  // Calls f(batch) for the lane's entries, in order.
  template <int kBatch, typename F>
  SKATTER_DEVICE void ForEachBatch(F f) const {
#pragma unroll 1
    for (int64_t position = begin + lane; position < end; position += kBatch * lanes) {
      Batch<kBatch> batch(position, lanes, end);
      if (source.groups.order != nullptr)
        batch.entries = LookUp(source.groups.order, batch.entries);
      f(batch);
    }
  }

  const CutGroups& source;
  int lane;
  int lanes;
  int64_t group = 0;
  int64_t begin = 0;  // Its positions.
  int64_t end = 0;
  int64_t index = 0;  // Among the group's pieces,
  int64_t count = 1;  // of which there are this many.
  int64_t first_slot = 0;
};

// Its items are the slots, which take longest and so start first, and then the groups.
template <typename Job>
struct Walker {
  static constexpr int kThreads = Tuning::kThreads;
  using States = Pack<typename Job::Combiner::State, Job::kPack>;

  SKATTER_DEVICE void operator()(Thread thread) const {
    teams.Run(thread, [&](const SubWarp& team, int64_t cell) {
      const auto [item, column] = cells.At(cell);
      Piece piece = {source, team.lane(), team.size()};
      if (item < source.cuts.slots ? FindPiece(item, piece) : FindWhole(item, piece)) {
        Work(team, piece, column);
      }
    });
  }

  SKATTER_DEVICE bool FindPiece(int64_t item, Piece& piece) const {
    const Cuts::Slot slot = source.cuts.At(source.groups, item);
    piece.group = slot.segment;
    piece.begin = slot.begin + slot.piece * kPieceLength;
    piece.end = std::min(piece.begin + kPieceLength, slot.end);
    piece.index = slot.piece;
    piece.count = PiecesIn(slot.end - slot.begin);
    piece.first_slot = item - slot.piece;
    return piece.count > 1 && !piece.empty();
  }

  SKATTER_DEVICE bool FindWhole(int64_t item, Piece& piece) const {
    piece.group = item - source.cuts.slots;
    const Places<2> bounds = LookUp(source.groups.offsets, Places<2>{piece.group, piece.group + 1});
    piece.begin = bounds[0];
    piece.end = bounds[1];
    if (piece.empty()) return Job::kClosesEmptyGroups;
    return source.cuts.slots == 0 || piece.end - piece.begin <= kPieceLength;
  }

  SKATTER_DEVICE void Work(const SubWarp& team, const Piece& piece, int64_t column) const {
    const Table<typename Job::Combiner::State, Job::kPack> partials = {source.partials,
                                                                       job.args.columns.box.size};
    States states;
    if (joined) {
      states = partials.Load(piece.first_slot, column);
    } else {
      states = job.Fold(piece, column);
      if constexpr (!Job::Combiner::kInOrder) {
        states = team.Reduce(states, [&](States a, const States& b) {
#pragma unroll
          for (int c = 0; c < Job::kPack; ++c) a[c] = job.combiner().Combine(a[c], b[c]);
          return a;
        });
      }
      if (piece.count > 1) {
        if (piece.lane == 0) partials.Store(piece.first_slot + piece.index, column, states);
        return;
      }
    }
    job.Close(piece, column, states);
  }

  Teams teams;
  Cells cells;
  bool joined;  // Whether each group's first partial is that of all its pieces.
  CutGroups source;
  Job job;
};

// One level of the tree, in place: joins up to kJoined partials, 2^shift slots apart, into the
// first of them.
//
// A thread has one element of a window of slots. A partial that has another to join is followed by
// a window's worth of its group's slots, so the last slot of its window tells of it.
template <typename Combiner>
struct Joiner {
  using State = typename Combiner::State;
  static constexpr int64_t kJoined = int64_t{1} << kJoinShift<Combiner>;

  // A group's first slot is even.
  constexpr int64_t window() const { return int64_t{1} << std::max(shift, 1); }

  SKATTER_DEVICE void operator()(int64_t item) const {
    const auto [index, element] = width.Divide(item);
    const int64_t last = (index + 1) * window() - 1;
    const Cuts::Slot slot = source.cuts.At(source.groups, last);
    const int64_t past_first = slot.piece & ((kJoined << shift) - 1);
    const int64_t later = PiecesIn(slot.end - slot.begin) - 1 - (slot.piece - past_first);
    const auto count = static_cast<int>(std::min((later >> shift) + 1, int64_t{kJoined}));
    if (past_first >= window() || count < 2) return;

    State* states =
        reinterpret_cast<State*>(source.partials) + (last - past_first) * width.value() + element;
    const int64_t stride = width.value() << shift;
    if constexpr (requires { &Combiner::Join; }) {
      Combiner::Join(states, stride, count);
    } else {
      *states = Combined(states, stride, count);
    }
  }

  SKATTER_DEVICE State Combined(const State* states, int64_t stride, int count) const {
    State all = *states;
#pragma unroll 1
    for (int first = 1; first < count; first += Tuning::FoldGrad::kJoinLoads) {
      State loaded[Tuning::FoldGrad::kJoinLoads];
#pragma unroll
      for (int i = 0; i < Tuning::FoldGrad::kJoinLoads; ++i) {
        loaded[i] = states[std::min(first + i, count - 1) * stride];
      }
#pragma unroll
      for (int i = 0; i < Tuning::FoldGrad::kJoinLoads; ++i) {
        if (first + i < count) all = combiner.Combine(all, loaded[i]);
      }
    }
    return all;
  }

  CutGroups source;
  Divisor width;
  int shift;
  Combiner combiner;
};

template <typename Job>
void Walk(Queue& queue, const CutGroups& source, const Job& job) {
  const FoldGradArgs& args = job.args;
  const Grouping& groups = source.groups;
  const int64_t slots = source.cuts.slots;

  // Where slices are narrow, the lanes of a team read neighbouring ones.
  const int64_t wanted =
      std::min<int64_t>(Tuning::FoldGrad::kTeamBytes / sizeof(typename Job::Raw), kWarp) /
      args.inner;
  const int64_t average = groups.entries / std::max<int64_t>(groups.segments, 1);
  const int64_t most = Job::Combiner::kInOrder ? 1 : average / Tuning::FoldGrad::kTermsPerLane;
  const auto launch = [&](int64_t items, bool joined) {
    const Cells cells(args, items);
    const Teams teams(cells.size(), wanted, most);
    Launch(queue, teams.blocks(), Walker<Job>{teams, cells, joined, source, job});
  };

  launch(slots + groups.segments, false);
  if (slots == 0) return;
  const int64_t width = args.columns.box.size * Job::kPack;
  Joiner<typename Job::Combiner> joiner = {source, Divisor(width), 0, job.combiner()};
  for (; int64_t{1} << joiner.shift < PiecesIn(groups.entries);
       joiner.shift += kJoinShift<typename Job::Combiner>) {
    ForEach(queue, slots / joiner.window() * width, joiner);
  }
  launch(slots, true);
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_WALK_H_
