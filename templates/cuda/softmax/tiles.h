// How a warp holds entries in its registers.
//
// The low bits of a lane choose its pack of the strip, and the high bits its *seat*. A *team* of
// adjacent seats shares a run of positions. For a sum each seat has a block of consecutive ones,
// which is a branch of the pairwise tree. Otherwise they are striped, which coalesces best.
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_TILES_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_TILES_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "templates/cuda/simt.h"
#include "templates/cuda/softmax/forms.h"
#include "templates/cuda/softmax/interface.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

using Run = SoftmaxBacklog::Run;

constexpr int kWarpsPerBlock = Tuning::Softmax::kThreads / kWarp;

template <typename Form, int kPack, int kRealBytes = sizeof(typename Form::Real)>
constexpr int kMinBlocksFor =
    Tuning::Softmax::MinBlocks(kRealBytes, (Form::kTakesGrad ? 2 : 1) * kPack * kRealBytes);

SKATTER_DEVICE int64_t WarpInGrid(Thread thread) {
  return thread.block * kWarpsPerBlock + thread.warp();
}

// Bit i is whether it holds in lane i.
SKATTER_DEVICE uint32_t Ballot(bool holds) { return __ballot_sync(~0U, holds); }

// The positions of a run that fall to one thread: `first`, and every `step` from there.
struct Stripe {
  SKATTER_DEVICE bool Has(int i) const { return i * step < left; }

  int64_t first;
  int step;
  int left;  // In the run, from `first` on.
};

// Unlike a SubWarp, it may have any size and start at any seat, and a warp's teams act together.
struct Team {
  static SKATTER_DEVICE Team OfAllSeats(Thread thread, int column_shift) {
    return {SubWarp(thread, kWarp), column_shift, thread.lane() >> column_shift,
            kWarp >> column_shift};
  }

  // The positions that it holds at once.
  SKATTER_DEVICE int capacity() const { return size * kTerms; }

  SKATTER_DEVICE Stripe StripeOf(int64_t begin, int length) const {
    return {begin + rank, size, length - rank};
  }

  // Stripes as much of a run as it can hold.
  SKATTER_DEVICE Stripe StripeOf(Run run) const {
    return StripeOf(run.begin, static_cast<int>(std::min<int64_t>(run.size(), capacity())));
  }

  SKATTER_DEVICE Stripe BlockOf(int64_t begin, int length) const {
    return {begin + rank * kTerms, 1, length - rank * kTerms};
  }
  SKATTER_DEVICE Stripe BlockOf(Run run) const {
    return BlockOf(run.begin, static_cast<int>(std::min<int64_t>(run.size(), capacity())));
  }

  // Combines the seats' values pairwise, column by column. They all get the result.
  template <typename V, int kPack, typename Combine>
  SKATTER_DEVICE Pack<V, kPack> Reduce(Pack<V, kPack> values, Combine combine) const {
#pragma unroll 1
    for (int step = 1; warp.Any(step < size); step *= 2) {
      const auto others =
          warp.Shuffle(values, (warp.lane() + (step << column_shift)) & (kWarp - 1));
      if (rank + step >= size) continue;
      Unroll<kPack>([&](int c) { values[c] = combine(values[c], others[c]); });
    }
    return warp.Shuffle(values, warp.lane() - (rank << column_shift));
  }

  template <typename Real, int kPack>
  SKATTER_DEVICE Pack<Real, kPack> Greatest(const Pack<Real, kPack>& values) const {
    return Reduce(values, [](Real a, Real b) { return std::fmax(a, b); });
  }

  SubWarp warp;
  int column_shift;
  int rank;  // The thread's seat within the team.
  int size;
};

// A thread's part of a tile. Results take the place of the values.
template <typename Real, int kPack>
struct Tile {
  using Reals = Pack<Real, kPack>;

  // The maximum of no terms. It is not -inf, so subtracting it from -inf makes no NaN.
  static SKATTER_DEVICE Reals Lowest() {
    Reals lowest;
    Unroll<kPack>([&](int c) { lowest[c] = std::numeric_limits<Real>::lowest(); });
    return lowest;
  }

  // Of these terms and `before`. It passes over NaN, whose power spoils the sum anyway.
  SKATTER_DEVICE Reals Maxima(Reals before = Lowest()) const {
    Unroll<kPack>([&](int c) {
      Unroll<kTerms>([&](int i) { before[c] = std::fmax(before[c], columns[c][i].value); });
    });
    return before;
  }

  template <typename Form>
  SKATTER_DEVICE void Prepare(const Reals& shifts) {
    Unroll<kPack>([&](int c) {
      Unroll<kTerms>([&](int i) { columns[c][i] = Form::Prepare(columns[c][i], shifts[c]); });
    });
  }

  template <typename Form>
  SKATTER_DEVICE Pack<typename Form::Sums, kPack> Sums() const {
    Pack<typename Form::Sums, kPack> sums;
    Unroll<kPack>(
        [&](int c) { sums[c] = AddLeaves([&](int i) { return Form::Addends(columns[c][i]); }); });
    return sums;
  }

  template <typename Form, typename Outcome>
  SKATTER_DEVICE void Finish(int c, Outcome outcome) {
#pragma unroll
    for (Term<Real>& term : columns[c]) term.value = Form::Result(term, outcome);
  }

  Term<Real> columns[kPack][kTerms];
};

// A thread's pack of a strip, in each operand. In the last strip it may have none.
template <typename T, int kPack>
class Strip {
 public:
  using Real = Accumulator<T>;

  SKATTER_DEVICE Strip(const SoftmaxArgs& args, Thread thread, int64_t strip)
      : args_(args),
        pack_((strip << args.column_shift) + (thread.lane() & ((1 << args.column_shift) - 1))),
        exists_(pack_ < args.columns.count.value()) {
    const auto offsets = args.columns.box.At(exists_ ? pack_ : 0);
#pragma unroll
    for (int i = 0; i < SoftmaxArgs::kNumOperands; ++i) {
      origins_[i] = args.operands[i].data + offsets[i];
    }
  }

  SKATTER_DEVICE bool exists() const { return exists_; }
  SKATTER_DEVICE int64_t first_column() const { return pack_ * kPack; }

  // Terms past the end of the stripe are masked.
  template <typename Form>
  SKATTER_DEVICE Tile<Real, kPack> Load(Stripe stripe) const {
    Packs values;
    Packs grads = {};
#pragma unroll
    for (Pack<T, kPack>& pack : values) {
#pragma unroll
      for (T& value : pack.values) value = Narrow<T>(Form::kMasked);
    }
    Read<SoftmaxArgs::kValues>(stripe, values);
    if constexpr (Form::kTakesGrad) Read<SoftmaxArgs::kGrad>(stripe, grads);

    Tile<Real, kPack> tile;
    Unroll<kTerms>([&](int i) {
      Unroll<kPack>([&](int c) { tile.columns[c][i] = {Widen(values[i][c]), Widen(grads[i][c])}; });
    });
    return tile;
  }

  SKATTER_DEVICE void Store(Stripe stripe, const Tile<Real, kPack>& tile) const {
    Packs packs;
    Unroll<kTerms>([&](int i) {
      Unroll<kPack>([&](int c) { packs[i][c] = Narrow<T>(tile.columns[c][i].value); });
    });
    ForEachPack<SoftmaxArgs::kOut>(stripe, [&](int i, std::byte* to) { packs[i].Store(to); });
  }

 private:
  using Packs = Pack<T, kPack>[kTerms];

  template <int kOperand>
  SKATTER_DEVICE void Read(Stripe stripe, Packs& packs) const {
    ForEachPack<kOperand>(
        stripe, [&](int i, const std::byte* from) { packs[i] = Pack<T, kPack>::Load(from); });
  }

  template <int kOperand, typename F>
  SKATTER_DEVICE void ForEachPack(Stripe stripe, F f) const {
    if (!exists_) stripe.left = 0;
    const int64_t stride = args_.operands[kOperand].stride;
    if (const int32_t* order = args_.orders[kOperand]) {
      // With a condition each, these loads would not be in flight together. An order is an index,
      // so its positions fit in 32 bits, as those of offsets alone may not.
      const auto last = static_cast<uint32_t>(args_.entries - 1);
      const auto first = static_cast<uint32_t>(stripe.first);
      uint32_t slices[kTerms];
      Unroll<kTerms>([&](int i) { slices[i] = order[std::min(first + i * stripe.step, last)]; });
      Unroll<kTerms>([&](int i) {
        if (stripe.Has(i)) f(i, origins_[kOperand] + slices[i] * stride);
      });
    } else {
      std::byte* pack = origins_[kOperand] + stripe.first * stride;
#pragma unroll
      for (int i = 0; i < kTerms; ++i, pack += stripe.step * stride) {
        if (stripe.Has(i)) f(i, pack);
      }
    }
  }

  const SoftmaxArgs& args_;
  int64_t pack_;
  bool exists_;
  std::byte* origins_[SoftmaxArgs::kNumOperands];
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_TILES_H_
