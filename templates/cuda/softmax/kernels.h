#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_KERNELS_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "runtime/core/matrix.h"
#include "templates/cuda/softmax/forms.h"
#include "templates/cuda/softmax/interface.h"
#include "templates/cuda/softmax/long_segments.h"
#include "templates/cuda/softmax/short_segments.h"
#include "templates/cuda/softmax/tiles.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// Empties the backlog, and writes the result of the entries that are in no segment.
template <typename T, int kPack>
struct Prepare {
  static constexpr int kThreads = Tuning::Softmax::kThreads;
  using Real = Accumulator<T>;

  SKATTER_DEVICE void operator()(Thread thread) const {
    if (thread.block == 0 && thread.index == 0) *args.backlog.counts = {};
    Tile<Real, kPack> tile;
#pragma unroll
    for (auto& column : tile.columns) {
#pragma unroll
      for (Term<Real>& term : column) term.value = result;
    }

    const Team all = Team::OfAllSeats(thread, args.column_shift);
    const int64_t before = args.offsets[0];
    const int64_t after = args.offsets[args.segments];
    const int64_t length = all.capacity();
    const int64_t padded = (before + length - 1) & -length;  // No tile straddles the segments.
    for (int64_t item = WarpInGrid(thread);; item += warps) {
      const auto [index, strip] = args.strips.Divide(item);
      const bool is_before = index * length < before;
      const int64_t begin = index * length + (is_before ? 0 : after - padded);
      if (begin >= args.entries) return;
      const Run rest = {begin, is_before ? before : args.entries};
      Strip<T, kPack>(args, thread, strip).Store(all.StripeOf(rest), tile);
    }
  }

  SoftmaxArgs args;
  Real result;
  int64_t warps;
};

// For a kernel whose warps take turns at up to this many items.
constexpr int64_t BlocksForTurns(int64_t most_items) {
  return BlocksFor(std::min(most_items, Tuning::Softmax::kWarps), kWarpsPerBlock);
}

// A segment for each lane, unless that would leave too few warps. Even then, a batch of the mean
// length fills a tile.
inline int BatchFor(const SoftmaxArgs& args) {
  const int64_t for_grid = args.segments * args.strips.value() / Tuning::Softmax::kWarps;
  const int64_t for_tile =
      args.segments * SoftmaxArgs::TileLength(args.column_shift) / args.entries;
  return static_cast<int>(std::clamp<int64_t>(std::max(for_grid, for_tile), 1, kWarp));
}

template <typename Form, typename T, int kPack>
void RunInPacks(Queue& queue, const SoftmaxArgs& args) {
  const int64_t strips = args.strips.value();
  const int tile = SoftmaxArgs::TileLength(args.column_shift);
  const bool may_be_long = args.longest > tile;
  const int64_t blocks = BlocksForTurns(BlocksFor(args.entries, tile) * strips);
  if (may_be_long || args.has_outsiders) {
    const int64_t clearing = args.has_outsiders ? blocks : 1;
    Launch(queue, clearing, Prepare<T, kPack>{args, Form::kOutside, clearing * kWarpsPerBlock});
  }

  const int batch = BatchFor(args);
  Launch(queue, BlocksFor(BlocksFor(args.segments, batch) * strips, kWarpsPerBlock),
         ShortSegments<Form, T, kPack>{args, batch});
  if (!may_be_long) return;
  Launch(queue, blocks,
         LongSegments<Form, T, kPack>{args, Divisor(args.columns.count.value() * kPack)});
}

template <typename T>
constexpr int kSoftmaxPack = std::min(PackOf(sizeof(T)), Tuning::Softmax::kMaxPack);

template <typename Form, typename T>
void RunSoftmax(Queue& queue, const SoftmaxArgs& args) {
  if (args.columns.pack == 1) {
    RunInPacks<Form, T, 1>(queue, args);
  } else {
    RunInPacks<Form, T, kSoftmaxPack<T>>(queue, args);
  }
}

template <Op kOp, typename T>
constexpr SoftmaxKernel MakeSoftmax() {
  using Real = Accumulator<T>;
  using Form = std::conditional_t<
      kOp == Op::kSoftmax || kOp == Op::kLogSoftmax,
      std::conditional_t<kOp == Op::kSoftmax, Softmax<Real>, LogSoftmax<Real>>,
      std::conditional_t<kOp == Op::kSoftmaxGrad, SoftmaxGrad<Real>, LogSoftmaxGrad<Real>>>;
  return {RunSoftmax<Form, T>, kSoftmaxPack<T>, sizeof(Summary<Form>)};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_KERNELS_H_
