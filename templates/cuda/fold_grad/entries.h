// The gradient kernels in which entries are independent, so that no skew can slow them.
//
// The entries of a thread's batch lie far apart, which leaves neighbouring threads with
// neighbouring entries however narrow they are.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_ENTRIES_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_ENTRIES_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "templates/cuda/fold_grad/interface.h"
#include "templates/cuda/fold_grad/rules.h"
#include "templates/cuda/fold_grad/terms.h"
#include "templates/cuda/row_sum.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// Gives each team a batch of entries, and a range of their columns that share a weight. Its lanes
// take those in turn, so that finding the entries is paid for once for several columns.
template <int kBatch>
class Tiling {
 public:
  struct Tile {
    Batch<kBatch> batch;
    int64_t head;
    int64_t part;  // Of the head.
    int64_t begin;
    int64_t end;
  };

  static Tiling ForSpeed(const FoldGradArgs& args, int64_t pack_bytes) {
    constexpr int64_t kUnit = Tuning::FoldGrad::kMinPartPacks;
    const int64_t per_head = args.columns.box.size / args.heads;
    const int64_t room =
        Tuning::FoldGrad::kMaxParts / (BlocksFor(args.entries, kBatch) * args.heads);
    const int64_t per_part = BlocksFor(per_head, kUnit * std::max<int64_t>(room, 1)) * kUnit;
    const int64_t wanted =
        std::min(Tuning::FoldGrad::kTeamBytes / pack_bytes, LanesFor(args.inner));
    return Tiling(args, per_part, wanted, kWarp);
  }

  // Each part is a span of a sum along the row, and each element of a team has one of its sums.
  static Tiling OfSpans(const FoldGradArgs& args) {
    const int lanes = kDotSums / args.columns.pack;
    return Tiling(args, kDotSpan / args.columns.pack, lanes, lanes);
  }

  int64_t parts() const { return BlocksFor(per_head_, per_part_); }
  int64_t blocks() const { return entries_ > 0 ? teams_.blocks() : 0; }

  // Calls f(team, tile), unless the thread's team has none.
  template <typename F>
  SKATTER_DEVICE void Run(Thread thread, F f) const {
    teams_.Run(thread, [&](const SubWarp& team, int64_t task) {
      Divisor::Division in_heads = {task, 0};
      if (heads_.value() > 1) in_heads = heads_.Divide(task);
      Divisor::Division in_batches = {0, in_heads.quotient};
      if (per_part_ < per_head_) in_batches = batches_.Divide(in_heads.quotient);
      const int64_t head = in_heads.remainder;
      const int64_t part = in_batches.quotient;
      const int64_t begin = head * per_head_ + part * per_part_;
      f(team, Tile{Batch<kBatch>(in_batches.remainder, batches_.value(), entries_), head, part,
                   begin, std::min(begin + per_part_, (head + 1) * per_head_)});
    });
  }

 private:
  static int64_t LanesFor(int64_t columns) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(columns));
  }

  Tiling(const FoldGradArgs& args, int64_t per_part, int64_t wanted_lanes, int64_t most_lanes)
      : entries_(args.entries),
        per_head_(args.columns.box.size / args.heads),
        heads_(args.heads),
        batches_(BlocksFor(entries_, kBatch)),
        per_part_(std::min(per_part, per_head_)),
        teams_(batches_.value() * args.heads * parts(), wanted_lanes,
               std::min(most_lanes, LanesFor(per_part_))) {}

  int64_t entries_;
  int64_t per_head_;
  Divisor heads_;
  Divisor batches_;
  int64_t per_part_;
  Teams teams_;
};

// The number of terms in each live entry's segment, and 1 for the others.
template <typename A, int kSize>
SKATTER_DEVICE Pack<A, kSize> CountsOf(const FoldGradArgs& args, const Places<kSize>& segments,
                                       const Batch<kSize>& batch) {
  Places<2 * kSize> bounds;
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    bounds[2 * i] = batch.live[i] ? segments[i] : 0;
    bounds[2 * i + 1] = batch.live[i] ? segments[i] + 1 : 0;
  }
  bounds = LookUp(args.groups.offsets, bounds);
  Pack<A, kSize> counts;
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    const int64_t count = bounds[2 * i + 1] - bounds[2 * i] + (args.include_target ? 1 : 0);
    counts[i] = static_cast<A>(batch.live[i] ? count : 1);
  }
  return counts;
}

// Writes the grad_data of a linear fold.
template <typename T, int kPack>
struct Spread {
  using A = Accumulator<T>;
  using Operands = Column<T, kPack>;
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kBatch = Tuning::FoldGrad::Batch(kPack * sizeof(T));
  using Tile = typename Tiling<kBatch>::Tile;

  SKATTER_DEVICE void operator()(Thread thread) const {
    tiling.Run(thread, [&](const SubWarp& team, const Tile& own) { Work(team, own); });
  }

  SKATTER_DEVICE void Work(const SubWarp& team, const Tile& own) const {
    const Batch<kBatch>& all = own.batch;
    const auto segments = LookUp(args.ids, all.entries);
    const auto from = all.Map(args.slices[kGrad], segments);
    const auto to = all.Map(args.slices[kGradData]);
    auto factors = Operands(args, own.begin).Weights(all);
    Batch<kBatch> kept = all;
    kept.Drop(segments, args.no_segment);
    Pack<A, kBatch> counts = {};
    if (rule.averages) counts = CountsOf<A>(args, segments, kept);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      factors[i] = kept.live[i] ? (rule.negates ? -factors[i] : factors[i]) : 0;
    }

#pragma unroll 1
    for (int64_t column = own.begin + team.lane(); column < own.end; column += team.size()) {
      const Operands at(args, column);
      const auto raws = at.Load(kGrad, from, kept);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        auto grad = Operands::Unpack(raws[i]);
        if (rule.averages) Unroll<kPack>([&](int c) { grad[c] /= counts[i]; });
        if (all.live[i]) at.Store(kGradData, to[i], [&](int c) { return grad[c] * factors[i]; });
      }
    }
  }

  Tiling<kBatch> tiling;
  Linear<A> rule;
  FoldGradArgs args;
};

// Writes the grad_target of a mean, for the segments that have updates.
template <typename T, int kPack>
struct SpreadToTargets {
  SKATTER_DEVICE void operator()(int64_t index) const {
    const Cells::Cell cell = cells.At(index);
    const int64_t begin = args.groups.offsets[cell.item];
    const int64_t updates = args.groups.offsets[cell.item + 1] - begin;
    if (updates == 0) return;
    const Column<T, kPack> at(args, cell.column);
    const auto grad = at.Load(kGrad, SegmentSlice(args, kGrad, cell.item, begin));
    const auto count = static_cast<Accumulator<T>>(updates + 1);
    at.Store(kGradTarget, SegmentSlice(args, kGradTarget, cell.item, begin),
             [&](int c) { return grad[c] / count; });
  }

  Cells cells;  // Of segments.
  FoldGradArgs args;
};

// Writes zeros as the grad_data of dropped entries, which no walk reaches.
template <typename T, int kPack>
struct Clear {
  SKATTER_DEVICE void operator()(int64_t index) const {
    const auto [entry, first] = threads_per_entry.Divide(index);
    if (args.ids[entry] != args.no_segment) return;
    const int64_t slice = args.slices[kGradData].Map(entry);
#pragma unroll 1
    for (int64_t i = first; i < args.columns.box.size; i += threads_per_entry.value()) {
      Column<T, kPack>(args, i).Store(kGradData, slice, [](int) { return Accumulator<T>{0}; });
    }
  }

  Divisor threads_per_entry;
  FoldGradArgs args;
};

template <typename T>
SKATTER_DEVICE void StoreWeight(std::byte* to, Accumulator<T> weight, bool is_narrow) {
  if (IsNarrow<T> && is_narrow) {
    *reinterpret_cast<T*>(to) = Narrow<T>(weight);
  } else {
    *reinterpret_cast<Accumulator<T>*>(to) = weight;
  }
}

// Writes grad_weights, or where heads have parts the sum of each, as [entries, heads, parts].
template <typename Rule, typename T, int kPack>
struct Dot {
  using A = Accumulator<T>;
  using Operands = Column<T, kPack>;
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kMinBlocks = Tuning::kMinBlocksToNotSpill;
  static constexpr bool kLinear = Rule::kNotes == Notes::kNone;
  static constexpr int kBatch = Tuning::FoldGrad::Batch(
      kPack * (sizeof(T) + (kLinear ? sizeof(T) : sizeof(typename Rule::Note))));
  using Tile = typename Tiling<kBatch>::Tile;

  SKATTER_DEVICE void operator()(Thread thread) const {
    tiling.Run(thread, [&](const SubWarp& team, const Tile& own) { Work(team, own); });
  }

  SKATTER_DEVICE void Work(const SubWarp& team, const Tile& own) const {
    const Batch<kBatch>& all = own.batch;
    const auto segments = LookUp(args.ids, all.entries);
    const auto rows = all.Map(args.slices[kData]);
    Batch<kBatch> kept = all;
    kept.Drop(segments, args.no_segment);
    kept.Drop(rows, args.no_row);
    const Operands head(args, own.begin);
    Pack<A, kBatch> weights = {};  // A linear fold's may have no data.
    if constexpr (!kLinear) weights = head.Weights(all);

    Pack<A, kPack> sums[kBatch] = {};
#pragma unroll 1
    for (int64_t column = own.begin + team.lane(); column < own.end; column += team.size()) {
      const Operands at(args, column);
      const auto raws = at.Load(kData, rows, kept);
      const auto loaded = LoadNotes(at, column, segments, kept);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const auto values = at.Unpack(raws[i]);
        const auto notes = UnpackNotes(loaded[i]);
#pragma unroll
        for (int c = 0; c < kPack; ++c) {
          const auto slope = rule.Slope(notes[c], values[c] * weights[i], all.entries[i]);
          sums[i][c] += rule.Times(slope, values[c]);
        }
      }
    }
    Pack<A, kBatch> totals;
    Unroll<kBatch>([&](int i) { totals[i] = AddHalves(team, sums[i]); });
    if (team.lane() != 0) return;

    if constexpr (kLinear) {
      if (rule.averages && parts == 1) {
        const auto counts = CountsOf<A>(args, segments, kept);
        Unroll<kBatch>([&](int i) { totals[i] /= counts[i]; });
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (!all.live[i]) continue;
      const A total = kept.live[i] ? totals[i] : 0;
      if (parts > 1) {
        part_sums[(all.entries[i] * args.heads + own.head) * parts + own.part] = total;
      } else {
        StoreWeight<T>(head.At(kGradWeights, all.entries[i]), total, args.weights_are_narrow);
      }
    }
  }

  // For a linear fold, `grad` stands in for them.
  SKATTER_DEVICE auto LoadNotes(const Operands& at, int64_t column, const Places<kBatch>& segments,
                                const Batch<kBatch>& batch) const {
    if constexpr (kLinear) {
      return at.Load(kGrad, segments, batch);
    } else {
      return NotesOf<Rule, kPack>(args).Load(
          Rule::kNotes == Notes::kEntries ? batch.entries : segments, column, batch);
    }
  }

  template <typename Loaded>
  static SKATTER_DEVICE Pack<typename Rule::Note, kPack> UnpackNotes(const Loaded& loaded) {
    if constexpr (kLinear) {
      return Operands::Unpack(loaded);
    } else {
      return loaded;
    }
  }

  Tiling<kBatch> tiling;
  int64_t parts;
  A* part_sums;
  Rule rule;
  FoldGradArgs args;
};

// Writes grad_weights from the sums of parts, which it adds in order.
template <typename T>
struct AddParts {
  using A = Accumulator<T>;

  SKATTER_DEVICE void operator()(int64_t weight) const {
    A total = 0;
    for (int64_t i = 0; i < parts; ++i) total += sums[weight * parts + i];
    const auto [entry, head] = heads.Divide(weight);
    if (const int64_t segment = args.ids[entry]; averages && segment != args.no_segment) {
      const int64_t count = args.groups.offsets[segment + 1] - args.groups.offsets[segment];
      total /= static_cast<A>(std::max<int64_t>(count, 1));
    }
    StoreWeight<T>(Column<T, 1>(args, head * per_head).At(kGradWeights, entry), total,
                   args.weights_are_narrow);
  }

  Divisor heads;
  int64_t per_head;
  int64_t parts;
  const A* sums;
  bool averages;
  FoldGradArgs args;
};

// Divides each weight by the size of its entry's segment.
template <typename T>
struct Share {
  using A = Accumulator<T>;

  SKATTER_DEVICE void operator()(int64_t index) const {
    const auto [entry, head] = heads.Divide(index);
    const int64_t segment = args.ids[entry];
    A share = 0;
    if (segment != args.groups.segments) {
      const Sliced& weights = args.weights;
      const int64_t offset = entry * weights.stride + head * args.head_stride;
      share = weights.data != nullptr
                  ? LoadWeight<T>(weights.data + offset, args.weights_are_narrow)
                  : 1;
      share /= static_cast<A>(args.groups.offsets[segment + 1] - args.groups.offsets[segment]);
    }
    reinterpret_cast<A*>(args.shares)[index] = share;
  }

  Divisor heads;
  MeanWeightsArgs args;
};

template <typename T>
struct NarrowElement {
  SKATTER_DEVICE void operator()(int64_t index) const { to[index] = Narrow<T>(from[index]); }

  const Accumulator<T>* from;
  T* to;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_ENTRIES_H_
