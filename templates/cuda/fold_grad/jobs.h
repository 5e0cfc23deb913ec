// What the walk does with segments, and with the readers of rows.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_JOBS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_JOBS_H_

#include <cstdint>

#include "templates/cuda/fold_grad/interface.h"
#include "templates/cuda/fold_grad/rules.h"
#include "templates/cuda/fold_grad/terms.h"
#include "templates/cuda/fold_grad/walk.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// Finds each segment's note, and the gradients of the terms that are its alone.
template <typename Rule, typename T, int kPackT>
struct Summarize {
  static constexpr int kPack = kPackT;
  static constexpr bool kClosesEmptyGroups = false;
  using Combiner = Rule;
  using Operands = Column<T, kPack>;
  using Raw = typename Operands::Raw;
  using States = Pack<typename Rule::State, kPack>;
  static constexpr int kBatch = Tuning::FoldGrad::Batch(sizeof(Raw));

  constexpr const Rule& combiner() const { return rule; }

  SKATTER_DEVICE States Fold(const Piece& piece, int64_t column) const {
    const Operands at(args, column);
    States states;
#pragma unroll
    for (int c = 0; c < kPack; ++c) states[c] = rule.Neutral();
    if (args.include_target && piece.leads()) {
      const auto target = at.Load(kTarget, SliceOf(kTarget, piece));
#pragma unroll
      for (int c = 0; c < kPack; ++c)
        states[c] = rule.Single(rule.Weigh(target[c], 1), kTargetEntry);
    }
    piece.ForEachBatch<kBatch>([&](const Batch<kBatch>& batch) {
      const auto raws = at.Load(kData, batch.Map(args.slices[kData]), batch);
      const auto weights = at.Weights(batch);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (!batch.live[i]) continue;
        const auto values = Operands::Unpack(raws[i]);
#pragma unroll
        for (int c = 0; c < kPack; ++c) {
          const auto single = rule.Single(rule.Weigh(values[c], weights[i]), batch.entries[i]);
          states[c] = rule.Combine(states[c], single);
        }
      }
    });
    return states;
  }

  SKATTER_DEVICE void Close(const Piece& piece, int64_t column, const States& states) const {
    const Operands at(args, column);
    const auto grad = at.Load(kGrad, SliceOf(kGrad, piece));
    Pack<typename Rule::Note, kPack> notes;
#pragma unroll
    for (int c = 0; c < kPack; ++c) notes[c] = rule.Conclude(states[c], grad[c]);
    if (args.notes != nullptr && piece.leads()) {
      NotesOf<Rule, kPack>(args).Store(piece.group, column, notes);
    }
    if (args.Has(kGradTarget) && piece.leads()) {
      const auto target = at.Load(kTarget, SliceOf(kTarget, piece));
      at.Store(kGradTarget, SliceOf(kGradTarget, piece),
               [&](int c) { return TargetSlope(notes[c], target[c]); });
    }
    if (!WritesGradData()) return;
    piece.ForEachBatch<kBatch>([&](const Batch<kBatch>& batch) {
      const auto raws = at.Load(kData, batch.Map(args.slices[kData]), batch);
      const auto slices = batch.Map(args.slices[kGradData]);
      const auto weights = at.Weights(batch);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (!batch.live[i]) continue;
        const auto values = Operands::Unpack(raws[i]);
        at.Store(kGradData, slices[i], [&](int c) {
          const auto slope = rule.Slope(notes[c], values[c] * weights[i], batch.entries[i]);
          return rule.Times(slope, weights[i]);
        });
      }
    });
  }

  template <typename Note, typename A>
  SKATTER_DEVICE A TargetSlope(const Note& note, A target) const {
    return rule.Times(rule.Slope(note, target, kTargetEntry), 1);
  }

  SKATTER_DEVICE int64_t SliceOf(Role role, const Piece& piece) const {
    return SegmentSlice(args, role, piece.group, piece.begin);
  }

  SKATTER_DEVICE bool WritesGradData() const { return args.Has(kGradData) && args.no_row < 0; }

  Rule rule;
  FoldGradArgs args;
};

// A factor's slope has the product of the factors before it, which wait in its note for a second
// pass to come back with that of the factors after it. The target's own gradient is the whole
// product, in a step whose target is `grad` and whose segments are not cut.
template <typename T>
struct SummarizeProduct : Summarize<Product<Accumulator<T>>, T, 1> {
  using A = Accumulator<T>;
  using Rule = Product<A>;
  using Factor = typename Rule::Factor;
  using Base = Summarize<Rule, T, 1>;
  using Base::args;

  // Only the other pieces need this one's product.
  SKATTER_DEVICE typename Base::States Fold(const Piece& piece, int64_t column) const {
    return piece.count > 1 ? Base::Fold(piece, column) : typename Base::States{};
  }

  SKATTER_DEVICE void Close(const Piece& piece, int64_t column,
                            const typename Base::States& /*states*/) const {
    const Column<T, 1> at(args, column);
    if (args.Has(kGradTarget)) {
      at.Store(kGradTarget, this->SliceOf(kGradTarget, piece),
               [&](int) { return WholeProduct(at, piece).Rounded(); });
      return;
    }
    const auto for_each_factor = [&](int64_t position, int step, auto f) {
      for (; position >= piece.begin && position < piece.end; position += step) {
        const int64_t entry = args.groups.EntryAt(position);
        const A weight = at.Weights(Batch<1>(entry, 1, entry + 1))[0];
        const Factor factor = Rule::Weigh(at.Load(kData, args.slices[kData].Map(entry))[0], weight);
        f(entry, factor, weight,
          *reinterpret_cast<Factor*>(NotesOf<Rule, 1>(args).At(entry, 0, column)));
      }
    };

    Factor before = args.include_target && piece.leads() ? TargetOf(at, piece) : Rule::One();
    for_each_factor(piece.begin, 1,
                    [&](int64_t /*entry*/, Factor factor, A /*weight*/, Factor& note) {
                      note = before;
                      before = Rule::Multiply(before, factor);
                    });

    const Factor grad = Factor::Of(at.Load(kGrad, this->SliceOf(kGrad, piece))[0]);
    Factor after = OtherPieces(piece, column);
    for_each_factor(piece.end - 1, -1, [&](int64_t entry, Factor factor, A weight, Factor& note) {
      const Factor slope = note = grad * Rule::Multiply(note, after);
      after = Rule::Multiply(after, factor);
      if (!this->WritesGradData()) return;
      at.Store(kGradData, args.slices[kGradData].Map(entry),
               [&](int) { return Rule::Times(slope, weight); });
    });
  }

  // Their product, which Product::Join() has left.
  SKATTER_DEVICE Factor OtherPieces(const Piece& piece, int64_t column) const {
    if (piece.count == 1) return Rule::One();
    const Table<typename Rule::State, 1> partials = {piece.source.partials, args.columns.box.size};
    return partials.Load(piece.first_slot + piece.index, column)[0].mass;
  }

  SKATTER_DEVICE Factor TargetOf(const Column<T, 1>& at, const Piece& piece) const {
    return Factor::Of(at.Load(kTarget, this->SliceOf(kTarget, piece))[0]);
  }

  // In the order of the scatter itself, with the open block's product for each level of its fold.
  SKATTER_DEVICE Factor WholeProduct(const Column<T, 1>& at, const Piece& piece) const {
    constexpr int kLevels = 4;  // Enough for 2^32 terms.
    Factor open[kLevels] = {TargetOf(at, piece), Rule::One(), Rule::One(), Rule::One()};
    for (int64_t position = piece.begin; position < piece.end; ++position) {
      const int64_t place = position - piece.begin + 1;
      Unroll<kLevels - 1>([&](int level) {
        if ((place & ((kPieceLength << level * kFoldShift) - 1)) != 0) return;
        open[level + 1] = Rule::Multiply(open[level + 1], open[level]);
        open[level] = Rule::One();
      });
      const int64_t slice = args.slices[kData].Map(args.groups.EntryAt(position));
      open[0] = Rule::Multiply(open[0], Factor::Of(at.Load(kData, slice)[0]));
    }
    Unroll<kLevels - 1>([&](int level) { open[0] = Rule::Multiply(open[level + 1], open[0]); });
    return open[0];
  }
};

// Adds up the gradient of each row from the notes on its readers.
template <typename Rule, typename T, int kPackT>
struct Collect {
  static constexpr int kPack = kPackT;
  static constexpr bool kClosesEmptyGroups = true;
  using Combiner = Total<Accumulator<T>>;
  using Operands = Column<T, kPack>;
  using Raw = typename Operands::Raw;
  using Sums = typename Operands::Values;
  static constexpr int kBatch = Tuning::FoldGrad::Batch(kPack * sizeof(typename Rule::Note));

  static constexpr Combiner combiner() { return {}; }

  SKATTER_DEVICE Sums Fold(const Piece& piece, int64_t column) const {
    const Operands at(args, column);
    const auto values = at.Load(kData, piece.group);
    Sums sums = {};
    piece.ForEachBatch<kBatch>([&](Batch<kBatch>& batch) {
      const auto segments = LookUp(args.ids, batch.entries);
      batch.Drop(segments, args.no_segment);
      const auto notes = NotesOf<Rule, kPack>(args).Load(
          Rule::kNotes == Notes::kEntries ? batch.entries : segments, column, batch);
      const auto weights = at.Weights(batch);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (!batch.live[i]) continue;
#pragma unroll
        for (int c = 0; c < kPack; ++c) {
          const auto slope = rule.Slope(notes[i][c], values[c] * weights[i], batch.entries[i]);
          sums[c] += rule.Times(slope, weights[i]);
        }
      }
    });
    return sums;
  }

  SKATTER_DEVICE void Close(const Piece& piece, int64_t column, const Sums& sums) const {
    if (!piece.leads()) return;
    Operands(args, column).Store(kGradData, piece.group, [&](int c) { return sums[c]; });
  }

  Rule rule;
  FoldGradArgs args;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_JOBS_H_
