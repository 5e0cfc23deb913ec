// A team of lanes computes each dot product. A lane holds as many of its partial sums as a pack has
// elements, so the team is half a warp without packs, and the bits are the same either way.
#ifndef SKATTER_TEMPLATES_CUDA_DOT_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_DOT_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/dot/interface.h"
#include "templates/cuda/row_sum.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <typename T, int kPack>
struct DotProducts {
  static constexpr int kThreads = Tuning::kThreads;
  // The packs of each table that a lane loads before it multiplies the first, as in a fold.
  static constexpr int kLoads = Tuning::Fold::kLoads;

  using Values = Pack<T, kPack>;
  using Sums = Pack<Accumulator<T>, kPack>;

  SKATTER_DEVICE void operator()(Thread thread) const {
    const int64_t item = (thread.block * kThreads + thread.index) >> team_shift;
    const Divisor::Division place = args.heads.Divide(item);
    const int64_t entry = place.quotient;
    const int64_t head = place.remainder;
    if (entry >= args.entries) return;

    const SubWarp team(thread, 1 << team_shift);
    const int64_t a_row = args.a.rows[entry];
    const int64_t b_row = args.b.rows[entry];
    Sums sums = {};
    if (a_row != args.a.num_rows && b_row != args.b.num_rows) {
      sums = SumProducts(team, HeadOf(args.a, a_row, head), HeadOf(args.b, b_row, head));
    }
    const T result = Narrow<T>(AddHalves(team, sums));
    std::byte* out = args.out + entry * args.out_entry_stride + head * args.out_head_stride;
    if (team.lane() == 0) Pack<T, 1>{result}.Store(out);
  }

  static SKATTER_DEVICE const std::byte* HeadOf(const DotTable& table, int64_t row, int64_t head) {
    return table.data + row * table.row_stride + head * table.head_stride;
  }

  // The sums start from +0, and so are never -0. Adding the zeros past a head's end changes none.
  SKATTER_DEVICE Sums SumProducts(const SubWarp& team, const std::byte* a,
                                  const std::byte* b) const {
    Sums sums = {};
    for (int64_t first = team.lane(); first < args.packs; first += kLoads * team.size()) {
      Values x[kLoads] = {};
      Values y[kLoads] = {};
      Unroll<kLoads>([&](int i) {
        const int64_t pack = first + i * team.size();
        if (pack >= args.packs) return;
        x[i] = Values::Load(a + pack * args.a.pack_stride);
        y[i] = Values::Load(b + pack * args.b.pack_stride);
      });
      Unroll<kLoads>([&](int i) {
        Unroll<kPack>([&](int j) { sums[j] += Widen(x[i][j]) * Widen(y[i][j]); });
      });
    }
    return sums;
  }

  DotArgs args;
  int team_shift;
};

// A narrow head gets a smaller team, which leaves out only sums that no column reaches.
template <typename T, int kPack>
void LaunchDots(Queue& queue, const DotArgs& args) {
  int team_shift = 0;
  while ((kPack << team_shift) < kDotSums && (1 << team_shift) < args.packs) ++team_shift;
  Launch(queue, BlocksFor(args.entries * args.heads.value(), Tuning::kThreads >> team_shift),
         DotProducts<T, kPack>{args, team_shift});
}

template <typename T>
void RunDots(Queue& queue, const DotArgs& args) {
  args.pack == 1 ? LaunchDots<T, 1>(queue, args) : LaunchDots<T, PackOf(sizeof(T))>(queue, args);
}

template <Op kOp, typename T>
constexpr DotKernel MakeDot() {
  return {.run = RunDots<T>};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_DOT_KERNELS_H_
