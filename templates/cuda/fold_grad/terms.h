// How a thread of the gradient kernels reaches its operands.
//
// It has one *column*, which is a pack of each slice, and takes entries in batches. A warp stalls
// at the first use of a load, so each step from entry to value is taken for a whole batch at once,
// with the branches outside it.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_TERMS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_TERMS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cuda/fold_grad/interface.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

using Role = FoldGradArgs::Role;
using enum FoldGradArgs::Role;

// A number for each entry of a batch.
template <int kSize>
using Places = Pack<int64_t, kSize>;

// As in Numbers, no sign is extended.
template <typename Number, int kSize>
SKATTER_DEVICE Places<kSize> LookUp(const Number* numbers, Places<kSize> places) {
#pragma unroll
  for (int64_t& place : places.values) place = std::make_unsigned_t<Number>(numbers[place]);
  return places;
}

template <int kSize>
SKATTER_DEVICE Places<kSize> LookUp(Numbers numbers, const Places<kSize>& places) {
  return numbers.wide ? LookUp(static_cast<const int64_t*>(numbers.data), places)
                      : LookUp(static_cast<const int32_t*>(numbers.data), places);
}

template <int kSize>
struct Batch {
  // Every `step`-th number from `first`, which is below `end`. Those past the end repeat the first,
  // so that they can be looked up like the rest.
  SKATTER_DEVICE Batch(int64_t first, int64_t step, int64_t end) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      live[i] = first + i * step < end;
      entries[i] = live[i] ? first + i * step : first;
    }
  }

  SKATTER_DEVICE Places<kSize> Map(Numbers numbers) const { return Map(numbers, entries); }
  SKATTER_DEVICE Places<kSize> Map(Numbers numbers, const Places<kSize>& otherwise) const {
    return numbers.given() ? LookUp(numbers, entries) : otherwise;
  }

  SKATTER_DEVICE void Drop(const Places<kSize>& places, int64_t dropped) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) live[i] &= places[i] != dropped;
  }

  Places<kSize> entries;
  bool live[kSize];
};

// A segment's slice of an operand. The entry at any of its positions tells where that is.
SKATTER_DEVICE int64_t SegmentSlice(const FoldGradArgs& args, Role role, int64_t segment,
                                    int64_t position) {
  return args.slices[role].given() ? args.slices[role][args.groups.EntryAt(position)] : segment;
}

// One column of the operands.
template <typename T, int kPack>
class Column {
 public:
  using A = Accumulator<T>;
  using Values = Pack<A, kPack>;
  // A pack as it arrives. Taking it apart would wait for the load, and use twice the registers.
  using Raw = Word<kPack * sizeof(T)>;

  SKATTER_DEVICE Column(const FoldGradArgs& args, int64_t index)
      : args_(args), offsets_(args.columns.box.At(index)) {}

  static SKATTER_DEVICE Values Unpack(Raw raw) {
    const auto pack = BitCast<Pack<T, kPack>>(raw);
    Values values;
#pragma unroll
    for (int c = 0; c < kPack; ++c) values[c] = Widen(pack[c]);
    return values;
  }

  SKATTER_DEVICE std::byte* At(Role role, int64_t slice) const {
    return args_.operands[role].data + offsets_[role] + slice * args_.operands[role].stride;
  }

  SKATTER_DEVICE Values Load(Role role, int64_t slice) const {
    return Unpack(*reinterpret_cast<const Raw*>(At(role, slice)));
  }

  // Zeros for the entries that are not live.
  template <int kSize>
  SKATTER_DEVICE Pack<Raw, kSize> Load(Role role, const Places<kSize>& slices,
                                       const Batch<kSize>& batch) const {
    Pack<Raw, kSize> raws = {};
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (batch.live[i]) raws[i] = *reinterpret_cast<const Raw*>(At(role, slices[i]));
    }
    return raws;
  }

  // 16-bit ones are waited for, so this should be a batch's last load.
  template <int kSize>
  SKATTER_DEVICE Pack<A, kSize> Weights(const Batch<kSize>& batch) const {
    Pack<A, kSize> weights;
    const auto load = [&](bool is_narrow) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        weights[i] = LoadWeight<T>(At(kWeights, batch.entries[i]), is_narrow);
      }
    };
    if (!args_.Has(kWeights)) {
#pragma unroll
      for (A& weight : weights.values) weight = 1;
    } else if (IsNarrow<T> && args_.weights_are_narrow) {
      load(true);
    } else {
      load(false);
    }
    return weights;
  }

  // Stores value_of(c) as each element c of the pack.
  template <typename F>
  SKATTER_DEVICE void Store(Role role, int64_t slice, F value_of) const {
    if constexpr (IsNarrow<T> && kPack == 1) {
      if (role == kGradData && args_.grad_data_is_float32) {
        *reinterpret_cast<A*>(At(role, slice)) = value_of(0);
        return;
      }
    }
    Pack<T, kPack> pack;
#pragma unroll
    for (int c = 0; c < kPack; ++c) pack[c] = Narrow<T>(value_of(c));
    pack.Store(At(role, slice));
  }

 private:
  const FoldGradArgs& args_;
  Box<kRoles>::Offsets offsets_;
};

// Rows of notes or of partials in the workspace, with a pack of E for each column. A pack that is
// too large for one access lies in several parts of its row, so that each access is coalesced.
template <typename E, int kPack>
struct Table {
  static constexpr int kPerPart = std::clamp<int>(kPackBytes / sizeof(E), 1, kPack);
  static constexpr int kParts = kPack / kPerPart;
  using Part = Pack<E, kPerPart>;

  SKATTER_DEVICE std::byte* At(int64_t row, int part, int64_t column) const {
    return data + ((row * kParts + part) * columns + column) * int64_t{sizeof(Part)};
  }

  SKATTER_DEVICE Pack<E, kPack> Load(int64_t row, int64_t column) const {
    Pack<Part, kParts> parts;
#pragma unroll
    for (int i = 0; i < kParts; ++i) parts[i] = Part::Load(At(row, i, column));
    return BitCast<Pack<E, kPack>>(parts);
  }

  // Zeros for the entries that are not live.
  template <int kSize>
  SKATTER_DEVICE auto Load(const Places<kSize>& rows, int64_t column,
                           const Batch<kSize>& batch) const {
    Pack<Pack<E, kPack>, kSize> packs = {};
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (batch.live[i]) packs[i] = Load(rows[i], column);
    }
    return packs;
  }

  SKATTER_DEVICE void Store(int64_t row, int64_t column, const Pack<E, kPack>& pack) const {
    const auto parts = BitCast<Pack<Part, kParts>>(pack);
#pragma unroll
    for (int i = 0; i < kParts; ++i) parts[i].Store(At(row, i, column));
  }

  std::byte* data;
  int64_t columns;
};

template <typename Rule, int kPack>
SKATTER_DEVICE Table<typename Rule::Note, kPack> NotesOf(const FoldGradArgs& args) {
  return {args.notes, args.columns.box.size};
}

// Each column of each of some items, numbered in the order that their slices have in memory.
class Cells {
 public:
  struct Cell {
    int64_t item;
    int64_t column;
  };

  Cells(const FoldGradArgs& args, int64_t items)
      : size_(items * args.columns.box.size), items_(items), inner_(args.inner) {}

  constexpr int64_t size() const { return size_; }
  constexpr int64_t items() const { return items_.value(); }

  constexpr Cell At(int64_t cell) const {
    const auto [run, within] = inner_.Divide(cell);
    if (run < items()) return {run, within};
    const auto [outer, item] = items_.Divide(run);
    return {item, outer * inner_.value() + within};
  }

 private:
  int64_t size_;
  Divisor items_;
  Divisor inner_;
};

// A launch in which a *team* of lanes shares each task.
class Teams {
 public:
  // A team has up to `wanted` lanes, or up to `most` while the GPU has room for them.
  Teams(int64_t tasks, int64_t wanted, int64_t most) : tasks_(tasks) {
    const int64_t room = Tuning::FoldGrad::kEnoughThreads / std::max<int64_t>(tasks, 1);
    const int64_t lanes = std::min({std::max(wanted, room), most, int64_t{kWarp}});
    while (2 << shift_ <= lanes) ++shift_;
  }

  int64_t blocks() const { return BlocksFor(tasks_ << shift_, Tuning::kThreads); }

  // Calls f(team, task), unless the thread's team has none.
  template <typename F>
  SKATTER_DEVICE void Run(Thread thread, F f) const {
    const int64_t task = (thread.block * Tuning::kThreads + thread.index) >> shift_;
    if (task < tasks_) f(SubWarp(thread, 1 << shift_), task);
  }

 private:
  int64_t tasks_;
  int shift_ = 0;
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_TERMS_H_
