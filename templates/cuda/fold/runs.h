// What every fold kernel needs: to find a run, to read its terms, and to write its state.
//
// A *run* is the terms that one thread combines in sequence: a short segment, or one block of a
// long one. The runs of a launch are the slots of its Cuts, which take longest, and then its
// segments.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_RUNS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_RUNS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cuda/fold/interface.h"
#include "templates/cuda/fold/reductions.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

constexpr int64_t kBlock = int64_t{1} << kFoldShift;

struct Run {
  enum Kind : uint8_t { kIdle, kEmpty, kWhole, kPartial };

  Kind kind;
  bool has_self;  // Whether term 0 is the segment's slice of `out`.
  uint32_t terms;
  int64_t first;  // Term t is at the position first + t.
  int64_t segment;
};

// The packs [first, first + count) of every slice.
struct Panel {
  int64_t first;
  Divisor count;
};

// What an element of an 8-bit table needs to become a term.
struct Quantization {
  float weight;
  float scale = 1;
  float bias = 0;
};

template <typename Reduction>
struct Folder : FoldArgs {
  using Value = typename Reduction::Value;
  using State = typename Reduction::State;
  using Result = std::conditional_t<Widens<Reduction>, float, Value>;
  static constexpr bool kIsQuantized = Widens<Reduction> && std::is_integral_v<Value>;
  using Weight = std::conditional_t<IsReal<Value>, Term<Value>,
                                    std::conditional_t<kIsQuantized, Quantization, int>>;
  using Offsets = Box<kOperands>::Offsets;

  constexpr int64_t runs() const { return cuts.slots + groups.segments; }
  constexpr int self_terms() const { return includes_self ? 1 : 0; }

  SKATTER_DEVICE Run FindRun(int64_t index) const {
    if (index < cuts.slots) {
      const auto [segment, begin, end, piece] = cuts.At(groups, index);
      const int64_t terms = end - begin + self_terms();
      const int64_t done = piece * kBlock;
      // A partial of no terms is zero, and serves MergePartials as a counter.
      if (terms > kBlock * kBlock && done >= terms) return {Run::kPartial, false, 0, 0, segment};
      if (terms <= kBlock || done >= terms) return {};
      return {Run::kPartial, includes_self && piece == 0,
              static_cast<uint32_t>(terms - done < kBlock ? terms - done : kBlock),
              begin - self_terms() + done, segment};
    }
    const int64_t segment = index - cuts.slots;
    const int64_t begin = groups.offsets[segment];
    const int64_t terms = groups.offsets[segment + 1] - begin + self_terms();
    if (terms == self_terms())
      return {fills_empty ? Run::kEmpty : Run::kIdle, false, 0, 0, segment};
    if (terms > kBlock && !Sequential<Reduction>) return {};
    return {Run::kWhole, includes_self, static_cast<uint32_t>(terms), begin - self_terms(),
            segment};
  }

  SKATTER_DEVICE std::byte* OutOf(int64_t segment, const Offsets& at) const {
    return out.data + destinations.Map(segment) * out.stride + at[kOut];
  }

  // The entries from some position on, numbered in 32 bits, which halves the cost of an address.
  // Only entries with no order and no rows can be more, and those count from the position.
  struct Cursor {
    const std::byte* data;
    const std::byte* weights;
    uint32_t skip;
    int64_t origin;
  };

  SKATTER_DEVICE Cursor CursorAt(int64_t position, const Offsets& at) const {
    const int64_t origin = groups.order != nullptr || rows.given() ? 0 : position;
    return {data.data + origin * data.stride + at[kData],
            weights.data + origin * weights.stride + at[kWeights],
            static_cast<uint32_t>(position - origin), origin};
  }

  // Reads the entries at these steps from a cursor, or in the first one's place `self`, if that is
  // not null. Each branch is around all of them, so that their loads are in flight together.
  template <int kLoads, int kPack>
  SKATTER_DEVICE void Read(const Cursor& cursor, const uint32_t (&steps)[kLoads],
                           const std::byte* self, Pack<Value, kPack> (&packs)[kLoads],
                           Weight (&factors)[kLoads]) const {
    uint32_t entries[kLoads];
    const std::byte* sources[kLoads];
    Unroll<kLoads>([&](int i) { entries[i] = cursor.skip + steps[i]; });
    if (groups.order != nullptr) {
      Unroll<kLoads>([&](int i) { entries[i] = groups.order[entries[i]]; });
    }
    int64_t slices[kLoads];
    if (rows.given()) {
      Unroll<kLoads>([&](int i) { slices[i] = rows[entries[i]]; });
      Unroll<kLoads>([&](int i) { sources[i] = cursor.data + slices[i] * data.stride; });
    } else {
      Unroll<kLoads>([&](int i) { slices[i] = cursor.origin + entries[i]; });
      Unroll<kLoads>([&](int i) { sources[i] = cursor.data + entries[i] * data.stride; });
    }
    if (self != nullptr) sources[0] = self;
    Unroll<kLoads>([&](int i) {
      packs[i] = Pack<Value, kPack>::Load(sources[i]);
      factors[i] = Weight{1};
    });
    if constexpr (kIsQuantized) {
      const auto at = [](const std::byte* from) { return *reinterpret_cast<const float*>(from); };
      if (scale.data != nullptr) {
        Unroll<kLoads>(
            [&](int i) { factors[i].scale = at(scale.data + slices[i] * scale.stride); });
      }
      if (bias.data != nullptr) {
        Unroll<kLoads>([&](int i) { factors[i].bias = at(bias.data + slices[i] * bias.stride); });
      }
      if (weights.data == nullptr) return;
      Unroll<kLoads>(
          [&](int i) { factors[i].weight = at(cursor.weights + entries[i] * weights.stride); });
    }
    if constexpr (IsReal<Value>) {
      if (weights.data == nullptr) return;
      const auto read = [&](bool is_narrow) {
        Unroll<kLoads>([&](int i) {
          factors[i] = LoadWeight<Value>(cursor.weights + entries[i] * weights.stride, is_narrow);
        });
      };
      IsNarrow<Value>&& weights_are_narrow ? read(true) : read(false);
    }
  }

  // A product with 1 or -1 is exact, and cheaper than a second kernel.
  SKATTER_DEVICE Term<Result> TermOf(Value value, Weight weight, bool is_self) const {
    if constexpr (MayNegate<Reduction>) {
      if (reduction.negates_entries && !is_self) weight = -weight;
    }
    if constexpr (kIsQuantized) {
      return (static_cast<float>(value) * weight.scale + weight.bias) * weight.weight;
    } else if constexpr (IsReal<Value> || (MayNegate<Reduction> && std::is_integral_v<Value>)) {
      return Term<Value>{Widen(value)} * static_cast<Term<Value>>(weight);
    } else if constexpr (MayNegate<Reduction>) {
      return weight < 0 ? Value{-value.real, -value.imaginary} : value;
    } else {
      return value;
    }
  }

  template <int kPack>
  SKATTER_DEVICE void WriteResults(const State (&states)[kPack], int64_t segment, int64_t terms,
                                   const Offsets& at) const {
    Pack<Result, kPack> results;
#pragma unroll
    for (int c = 0; c < kPack; ++c) {
      results[c] = reduction.Finish(states[c], terms);
      if constexpr (HasPosition<Reduction>) {
        ArgsOf(segment, at)[c] = groups.EntryAt(reduction.Position(states[c]));
      }
    }
    results.Store(OutOf(segment, at));
  }

  // `column` counts packs from the start of the panel.
  template <int kPack>
  SKATTER_DEVICE void Write(const State (&states)[kPack], const Run& run, int64_t index,
                            int64_t column, const Offsets& at) const {
    if (run.kind == Run::kWhole) return WriteResults(states, run.segment, run.terms, at);
    if (run.kind == Run::kPartial) {
#pragma unroll
      for (int c = 0; c < kPack; ++c) PartialsOf(index)[column * kPack + c] = states[c];
    } else if (run.kind == Run::kEmpty) {
      Pack<Result, kPack> results;
#pragma unroll
      for (int c = 0; c < kPack; ++c) {
        results[c] = *reinterpret_cast<const Result*>(empty_value);
        if constexpr (HasPosition<Reduction>) ArgsOf(run.segment, at)[c] = -1;
      }
      results.Store(OutOf(run.segment, at));
    }
  }

  SKATTER_DEVICE State* PartialsOf(int64_t slot) const {
    return reinterpret_cast<State*>(partials) + slot * panel;
  }

  SKATTER_DEVICE int64_t* ArgsOf(int64_t segment, const Offsets& at) const {
    return reinterpret_cast<int64_t*>(arg.data + segment * arg.stride + at[kArg]);
  }

  Reduction reduction;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_RUNS_H_
