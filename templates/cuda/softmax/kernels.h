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
template <typename Kernel>
void LaunchForTurns(Queue& queue, int64_t most_items, Kernel kernel) {
  const int64_t blocks = BlocksFor(std::min(most_items, Tuning::Softmax::kWarps), kWarpsPerBlock);
  kernel.warps = blocks * kWarpsPerBlock;
  Launch(queue, blocks, kernel);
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
  LaunchForTurns(queue, BlocksFor(args.entries, tile) * strips,
                 Prepare<T, kPack>{args, Form::kOutside, 0});

  const int batch = BatchFor(args);
  Launch(queue, BlocksFor(BlocksFor(args.segments, batch) * strips, kWarpsPerBlock),
         ShortSegments<Form, T, kPack>{args, batch});

  using Long = LongSegments<Form, T, kPack>;
  LaunchForTurns(queue, (args.entries - 1) / tile * strips, Long{args, kFirstPass<Form>, 0});

  const int64_t giants = (args.entries - 1) >> args.piece_shift;
  const Divisor width(args.columns.count.value() * kPack);
  const auto merge_and_go_on = [&](Pass merged, Pass next) {
    LaunchForTurns(queue, giants * width.value(), MergePieces<Form>{args, merged, width, 0});
    LaunchForTurns(queue, 2 * giants * strips, Long{args, next, 0});
  };
  if (!Form::kTakesGrad) merge_and_go_on(Pass::kMaxima, Pass::kSums);
  merge_and_go_on(Pass::kSums, Pass::kResults);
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
