// Segments that fit in a tile, with one read and one write.
//
// A warp takes a batch of adjacent segments, a lane for each. It gives each as many seats as its
// length needs, and works through them in rounds of as many as there are seats for. So its lanes
// are busy however the lengths are spread, and however many segments are empty.
#ifndef SKATTER_TEMPLATES_CUDA_SOFTMAX_SHORT_SEGMENTS_H_
#define SKATTER_TEMPLATES_CUDA_SOFTMAX_SHORT_SEGMENTS_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/softmax/forms.h"
#include "templates/cuda/softmax/interface.h"
#include "templates/cuda/softmax/long_segments.h"
#include "templates/cuda/softmax/tiles.h"

namespace skatter::internal::cuda {
namespace {

// Replaces the terms of each team's segment with the results.
template <typename Form, typename Real, int kPack>
SKATTER_DEVICE void Normalize(const Team& team, Tile<Real, kPack>& tile) {
  if constexpr (!Form::kTakesGrad) {
    Pack<Real, kPack> shifts = team.Greatest(tile.Maxima());
    Unroll<kPack>([&](int c) { shifts[c] = Form::Shift(shifts[c]); });
    tile.template Prepare<Form>(shifts);
  }
  const auto sums = team.Reduce(tile.template Sums<Form>(), Add());
  Unroll<kPack>([&](int c) { tile.template Finish<Form>(c, Form::Conclude(sums[c])); });
}

// Hands out the seats of a warp to the short segments of a batch.
class Seating {
 public:
  struct Round {
    Team team;
    Stripe stripe;
    Stripe common;  // The thread's stripe if all the round's segments are striped as one run.
  };

  // `segment` is the lane's. A long one asks for more seats than there are, and so ends a round.
  SKATTER_DEVICE Seating(const Team& all, Run segment)
      : all_(all),
        begin_(segment.begin),
        length_(static_cast<int>(std::min<int64_t>(segment.size(), all.capacity() + 1))) {
    const int seats = SeatsFor(length_);
    waiting_ = Ballot(seats > 0 && seats <= all.size);
    end_seat_ = all.warp.InclusiveSum(seats);
    first_seat_ = end_seat_ - seats;
  }

  SKATTER_DEVICE bool done() const { return waiting_ == 0; }

  SKATTER_DEVICE Round Next() {
    const SubWarp& warp = all_.warp;
    const int first = __ffs(static_cast<int>(waiting_)) - 1;
    const int base = warp.Shuffle(first_seat_, first);
    const uint32_t seated = Ballot(end_seat_ <= base + all_.size);
    const int last = __popc(seated) - 1;
    waiting_ &= ~seated;

    const int seat = base + all_.rank;
    int owner = 0;
#pragma unroll
    for (int step = kWarp / 2; step > 0; step /= 2) {
      if (warp.Shuffle(end_seat_, owner + step - 1) <= seat) owner += step;
    }
    const int length = warp.Shuffle(length_, owner);
    const int rank = seat - warp.Shuffle(first_seat_, owner);
    const int size = SeatsFor(length);

    // A seat that is left over is a team of its own, with no terms.
    const bool taken = owner <= last && rank < size;
    const Team team = {warp, all_.column_shift, taken ? rank : 0, taken ? size : 1};

    // A round is no longer than a tile, so 32 bits do for what is relative to it.
    const int64_t begin = warp.Shuffle(begin_, first);
    const auto distance = static_cast<uint32_t>(begin_ - begin);
    return {team, team.BlockOf(begin + warp.Shuffle(distance, owner), taken ? length : 0),
            all_.StripeOf(begin, static_cast<int>(warp.Shuffle(distance + length_, last)))};
  }

 private:
  static SKATTER_DEVICE int SeatsFor(unsigned length) {
    return static_cast<int>((length + kTerms - 1) / kTerms);
  }

  Team all_;
  int64_t begin_;
  int length_;
  uint32_t waiting_;  // A bit for each lane.
  int first_seat_;    // Counted through all rounds.
  int end_seat_;
};

// Stripes a round's results over all seats as one team. A small team's lone elements would
// fill only part of a sector with each store, and L1 merges loads but not stores.
template <typename Real>
class Exchange {
 public:
  // Once, so that each round may read the cells that it leaves empty.
  SKATTER_DEVICE void Clear(const SubWarp& warp) {
    Unroll<kTerms>([&](int i) { cells_[i * kRow + warp.lane()] = 0; });
    warp.Sync();
  }

  SKATTER_DEVICE void operator()(const Team& all, const Seating::Round& round,
                                 Term<Real> (&terms)[kTerms]) {
    const int lane = all.warp.lane();
    const auto distance = static_cast<uint32_t>(round.stripe.first - round.common.first);
    Unroll<kTerms>([&](int i) {
      const uint32_t cell = ((distance + i * round.stripe.step) << all.column_shift) + lane;
      cells_[round.stripe.Has(i) ? cell + cell / kWarp : kSpare + lane] = terms[i].value;
    });
    all.warp.Sync();
    Unroll<kTerms>([&](int i) { terms[i].value = cells_[i * kRow + lane]; });
    all.warp.Sync();
  }

 private:
  static constexpr int kRow = kWarp + 1;  // Padded, or segments of 8 or 16 would share a few banks.
  static constexpr int kSpare = kTerms * kRow;  // A cell for absent terms costs less than a branch.

  Real cells_[kSpare + kWarp];
};

template <typename Form, typename T, int kPack>
struct ShortSegments {
  static constexpr int kThreads = Tuning::Softmax::kThreads;
  static constexpr int kMinBlocks = kMinBlocksFor<Form, kPack>;

  struct Shared {
    Exchange<Accumulator<T>> exchange[kWarpsPerBlock];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    const Divisor::Division item = args.strips.Divide(WarpInGrid(thread));
    const int64_t first = item.quotient * batch;
    if (first >= args.segments) return;
    const int64_t end = std::min(first + batch, args.segments);
    const int64_t own = first + thread.lane();
    const Run segment = {args.offsets[std::min(own, end)], args.offsets[std::min(own + 1, end)]};

    const Team all = Team::OfAllSeats(thread, args.column_shift);
    if (item.remainder == 0) Defer(args, all.warp, segment);
    const Strip<T, kPack> strip(args, thread, item.remainder);
    auto& exchange = shared.exchange[thread.warp()];
    if constexpr (kPack == 1) exchange.Clear(all.warp);
    for (Seating seating(all, segment); !seating.done();) {
      const Seating::Round round = seating.Next();
      auto tile = strip.template Load<Form>(round.stripe);
      Normalize<Form>(round.team, tile);
      if constexpr (kPack == 1) exchange(all, round, tile.columns[0]);
      strip.Store(kPack == 1 ? round.common : round.stripe, tile);
    }
  }

  SoftmaxArgs args;
  int batch;  // In segments.
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SOFTMAX_SHORT_SEGMENTS_H_
