// The scatter_fold family. Each update is a fold of two terms: the table's row, and its own.
#ifndef SKATTER_TEMPLATES_CPU_SCATTER_FOLD_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_SCATTER_FOLD_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "hwy/cache_control.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/scatter_fold/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Integers come one at a time, since no instruction set divides vectors of them.
template <class D>
class Div {
 public:
  using V = hn::Vec<D>;

  void Add(V term, int step) { quotient_ = step == 0 ? term : Divide(quotient_, term); }
  V Partial() const { return quotient_; }

 private:
  static V Divide(V a, V b) {
    using Lane = hn::TFromD<D>;
    if constexpr (std::is_integral_v<Lane>) {
      // The call has checked its divisors, but another thread may have changed one since.
      const auto divisor = static_cast<Lane>(hn::GetLane(b));
      if (divisor == 0) return a;
      if constexpr (std::is_signed_v<Lane>) {
        if (divisor == -1) return hn::Neg(a);  // The lowest value over -1 would trap.
      }
      return hn::Set(D(), static_cast<Lane>(hn::GetLane(a) / divisor));
    } else {
      return hn::Div(a, b);
    }
  }

  V quotient_ = hn::Zero(D());
};

template <typename T>
HWY_INLINE T* ElementOf(const ScatterRows& operand, int64_t i, int64_t offset = 0) {
  return reinterpret_cast<T*>(operand.data + operand.rows[i] * operand.stride + offset);
}

// An element is kParts values of T, which are combined apart.
template <template <class> class Reduction, typename T, int kParts>
struct Scatter {
  using Lane = Accumulator<T>;
  using OneElement = hn::CappedTag<Lane, kParts>;
  static constexpr bool kDivides = std::is_same_v<Reduction<OneElement>, Div<OneElement>>;
  using Widest =
      std::conditional_t<kDivides && std::is_integral_v<T>, OneElement, hn::ScalableTag<Lane>>;

  HWY_NOINLINE HWY_FLATTEN static void Elements(const ScatterFoldArgs args) {
    for (int64_t i = 0; i < args.count; ++i) {
      __builtin_prefetch(ElementOf<T>(args.table, i + kScatterLookahead));
      // An assignment may pick its updates at random.
      if constexpr (kIs<Reduction, Assign>) {
        __builtin_prefetch(ElementOf<T>(args.updates, i + kScatterLookahead));
      }
      T* target = ElementOf<T>(args.table, i);
      CombineInto<Reduction>(OneElement(), target, ElementOf<T>(args.updates, i));
    }
  }

  HWY_NOINLINE HWY_FLATTEN static void StridedRows(const ScatterFoldArgs args) {
    for (int64_t i = 0; i < args.count; ++i) {
      for (int64_t column = 0; column < args.width; ++column) {
        T* target = ElementOf<T>(args.table, i, args.table.columns[column]);
        const T* update = ElementOf<T>(args.updates, i, args.updates.columns[column]);
        CombineInto<Reduction>(OneElement(), target, update);
      }
    }
  }

  // Whether the table's columns are adjacent, and an update is one element for its whole row.
  static bool RepeatsAlongRows(const ScatterFoldArgs& args) {
    for (int64_t column = 1; column < args.width; ++column) {
      if (args.table.columns[column] - args.table.columns[column - 1] != kParts * sizeof(T) ||
          args.updates.columns[column] != args.updates.columns[0]) {
        return false;
      }
    }
    return true;
  }

  HWY_NOINLINE HWY_FLATTEN static void RepeatedRows(const ScatterFoldArgs args) {
    const int64_t values = args.width * kParts;
    for (int64_t i = 0; i < args.count; ++i) {
      __builtin_prefetch(ElementOf<T>(args.table, i + kScatterLookahead, args.table.columns[0]));
      T* target = ElementOf<T>(args.table, i, args.table.columns[0]);
      const T* update = ElementOf<T>(args.updates, i, args.updates.columns[0]);
      T repeated[kLanes<Widest>];
      for (int64_t lane = 0; lane < kLanes<Widest>; ++lane) repeated[lane] = update[lane % kParts];
      int64_t at = 0;
      for (; at + kLanes<Widest> <= values; at += kLanes<Widest>) {
        StoreNarrowed(Combine<Reduction>(Widest(), target + at, repeated), target + at);
      }
      for (; at < values; at += kParts) CombineInto<Reduction>(OneElement(), target + at, update);
    }
  }

  // A row is at least one vector. Its last vector may overlap the one before, so it is loaded
  // first and stored last. No load or store is masked, and none leaves the row.
  template <class D>
  HWY_NOINLINE HWY_FLATTEN static void Rows(const ScatterFoldArgs args) {
    constexpr int64_t kPerLine = kLine / sizeof(T);
    const int64_t values = args.width * kParts;
    const int64_t last = values - kLanes<D>;
    // About 4 KiB of each operand in flight hides the latency of memory, and stays well inside L1.
    const int64_t ahead = HWY_MIN(kScatterLookahead, 64 * kPerLine / values + 1);
    const D d;
    for (int64_t i = 0; i < args.count; ++i) {
      const T* next_target = ElementOf<T>(args.table, i + ahead);
      const T* next_update = ElementOf<T>(args.updates, i + ahead);
      T* target = ElementOf<T>(args.table, i);
      const T* update = ElementOf<T>(args.updates, i);
      const auto tail = Combine<Reduction>(d, target + last, update + last);
      const auto combine = [&](int64_t at) {
        StoreNarrowed(Combine<Reduction>(d, target + at, update + at), target + at);
      };
      const auto prefetch = [&](int64_t at) {
        __builtin_prefetch(next_target + at);
        __builtin_prefetch(next_update + at);
      };
      int64_t done = 0;
      if constexpr (std::is_same_v<D, Widest>) {
        for (; done + kPerLine < values; done += kPerLine) {
          prefetch(done);
          constexpr int64_t kStep = kLanes<D>;
          for (int64_t at = 0; at < kPerLine; at += kStep) combine(done + at);
        }
      }
      prefetch(done);
      prefetch(values - 1);
      for (; done < last; done += kLanes<D>) combine(done);
      StoreNarrowed(tail, target + last);
    }
  }

  // Spares reading the rows that it overwrites.
  HWY_NOINLINE HWY_FLATTEN static void StreamRows(const ScatterFoldArgs args) {
    const hn::ScalableTag<uint8_t> d;
    const int64_t bytes = args.width * kParts * sizeof(T);
    const int64_t ahead = HWY_MIN(kScatterLookahead, 4096 / bytes + 1);
    for (int64_t i = 0; i < args.count; ++i) {
      const auto* next = ElementOf<uint8_t>(args.updates, i + ahead);
      const auto* update = ElementOf<uint8_t>(args.updates, i);
      auto* target = ElementOf<uint8_t>(args.table, i);
      for (int64_t at = 0; at < bytes; at += kLanes<decltype(d)>) {
        __builtin_prefetch(next + at);
        hn::Stream(hn::LoadU(d, update + at), d, target + at);
      }
    }
    hwy::FlushStream();
  }

  // Picks the widest vector that a row fills.
  template <class D = Widest>
  HWY_INLINE static void AdjacentRows(const ScatterFoldArgs& args) {
    if constexpr (kLanes<D> > 2 * kParts) {
      if (args.width * kParts < kLanes<D>) return AdjacentRows<hn::Half<D>>(args);
    }
    Rows<D>(args);
  }

  static void Run(const ScatterFoldArgs& args) {
    if (args.table.columns != nullptr) {
      const bool fills_vectors = args.width * kParts >= kLanes<Widest> && RepeatsAlongRows(args);
      return fills_vectors ? RepeatedRows(args) : StridedRows(args);
    }
    if (args.width == 1) return Elements(args);
    if constexpr (kIs<Reduction, Assign>) {
      if (args.streaming) return StreamRows(args);
    }
    AdjacentRows(args);
  }

  HWY_INLINE static void ApplyScalar(const ScatterScalarsArgs& args, int64_t slot,
                                     const std::byte* update) {
    auto* target = reinterpret_cast<T*>(args.table + slot * args.table_stride);
    CombineInto<Reduction>(OneElement(), target, reinterpret_cast<const T*>(update));
  }

  HWY_INLINE static bool Owns(const ScatterScalarsArgs& args, int64_t slot) {
    return HWY_LIKELY(static_cast<uint64_t>(slot) - args.first_row <
                      static_cast<uint64_t>(args.num_rows));
  }

  template <typename Slot, bool kCounted>
  HWY_INLINE static int64_t Scalars(const ScatterScalarsArgs args) {
    const std::byte* update = args.updates + args.begin * args.update_stride;
#pragma GCC unroll 4
    for (int64_t k = args.begin; k < args.end; ++k, update += args.update_stride) {
      const int64_t slot = ReadOnce(static_cast<const Slot*>(args.slots) + k);
      if (!Owns(args, slot)) continue;
      if (kCounted && HWY_UNLIKELY(++args.counts[slot] == 0)) return k;
      ApplyScalar(args, slot, update);
    }
    return args.end;
  }

  // In a sorted index, each update would wait for the several instructions of the one before. An
  // extremum takes its terms in any order, so it takes turns between ranges of them.
  template <typename Slot>
  HWY_INLINE static int64_t ScalarsInTurns(ScatterScalarsArgs args) {
    constexpr int kTurns = 4;
    const int64_t range_size = (args.end - args.begin) / kTurns;
    for (int64_t k = args.begin; k < args.begin + range_size; ++k) {
      Unroll<kTurns>([&](auto turn) {
        const int64_t entry = k + turn * range_size;
        const int64_t slot = ReadOnce(static_cast<const Slot*>(args.slots) + entry);
        if (Owns(args, slot)) ApplyScalar(args, slot, args.updates + entry * args.update_stride);
      });
    }
    args.begin += kTurns * range_size;
    return Scalars<Slot, false>(args);
  }

  HWY_FLATTEN static int64_t RunScalars(const ScatterScalarsArgs& args) {
    if constexpr (std::is_floating_point_v<T> && (kIs<Reduction, Min> || kIs<Reduction, Max>)) {
      return args.slots_are_wide ? ScalarsInTurns<int64_t>(args) : ScalarsInTurns<int32_t>(args);
    } else if constexpr (std::is_floating_point_v<T>) {
      if (args.counts != nullptr) {
        return args.slots_are_wide ? Scalars<int64_t, true>(args) : Scalars<int32_t, true>(args);
      }
    }
    return args.slots_are_wide ? Scalars<int64_t, false>(args) : Scalars<int32_t, false>(args);
  }

  // Keeps the result of each group of updates in wide lanes, and so rounds it once.
  HWY_FLATTEN static void RunGroups(const ScatterFoldArgs& shared) {
    const ScatterFoldArgs args = shared;  // A copy, which the stores cannot alias.
    for (int64_t begin = 0, end = 0; begin < args.count; begin = end) {
      while (end < args.count && args.table.rows[end] == args.table.rows[begin]) ++end;
      const auto fold = [&]<class D>(D d, int64_t table_offset, int64_t update_offset) {
        T* target = ElementOf<T>(args.table, begin, table_offset);
        Reduction<D> state;
        state.Add(LoadWidened(d, target), 0);
        for (int64_t i = begin; i < end; ++i) {
          state.Add(LoadWidened(d, ElementOf<T>(args.updates, i, update_offset)), 1);
        }
        StoreNarrowed(state.Partial(), target);
      };
      if (args.table.columns == nullptr) {
        ForEachVector<Lane>(args.width, [&](auto d, int64_t column) {
          fold(d, column * sizeof(T), column * sizeof(T));
        });
        continue;
      }
      for (int64_t column = 0; column < args.width; ++column) {
        fold(OneElement(), args.table.columns[column], args.updates.columns[column]);
      }
    }
  }
};

template <template <class> class Reduction, typename T>
constexpr ScatterFoldKernel MakeScatterFold() {
  if constexpr (IsComplex<T>) {
    using OnParts = Scatter<Reduction, typename T::Part, 2>;
    return {OnParts::Run, OnParts::RunScalars, false};
  } else if constexpr (IsNarrow<T> && Scatter<Reduction, T, 1>::kDivides) {
    return {Scatter<Reduction, T, 1>::RunGroups, nullptr, true};
  } else {
    return {Scatter<Reduction, T, 1>::Run, Scatter<Reduction, T, 1>::RunScalars, false};
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SCATTER_FOLD_KERNELS_H_
