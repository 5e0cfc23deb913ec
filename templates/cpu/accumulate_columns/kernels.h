// The accumulate_columns family: a walk along the rows, for the adders of the accumulate family.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/accumulate/accumulators.h"
#include "templates/cpu/accumulate/adders.h"
#include "templates/cpu/accumulate_columns/interface.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

HWY_INLINE void FetchRow(const std::byte* row, int64_t bytes) {
  for (int64_t at = 0; at < bytes - 1; at += kLine) __builtin_prefetch(row + at);
  __builtin_prefetch(row + bytes - 1);
}

// Reads the index where it lies. A row's updates go to different slots. It skips an update whose
// index is out of range.
template <typename T, typename Slot>
struct ColumnsWalk {
  using Args = AccumulateColumnsArgs;

  template <class Adder>
  HWY_INLINE static void Run(Accumulators& state, AccumulateColumnsArgs& given, Adder& adder) {
    AccumulateColumnsArgs args = given;  // A copy, which the stores cannot alias.
    const int64_t columns = args.columns;
    // The hardware is slow to follow rows that lie apart.
    constexpr int64_t kUpdatesAhead = 512;
    const int64_t ahead = kUpdatesAhead / columns + 1;
    const auto bound = static_cast<uint64_t>(state.slots / columns);
    for (; args.rows > 0; --args.rows) {
      FetchRow(args.index + ahead * args.index_stride, columns * sizeof(Slot));
      FetchRow(args.updates + ahead * args.update_stride, columns * sizeof(T));
      const auto* slots = reinterpret_cast<const Slot*>(args.index);
      const auto* updates = reinterpret_cast<const T*>(args.updates);
      const auto add = [&](int64_t column) SKATTER_INLINE_LAMBDA {
        const int64_t slot = ReadOnce(slots + column);
        if (HWY_LIKELY(static_cast<uint64_t>(slot) < bound)) {
          adder(slot * columns + column, updates + column);
        } else {
          state.met_a_fault = true;
        }
      };
      int64_t c = 0;
#pragma GCC unroll 1
      for (; c + 4 <= columns; c += 4) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) add(c + k);
      }
#pragma GCC unroll 1
      for (; c < columns; ++c) add(c);
      args.index += args.index_stride;
      args.updates += args.update_stride;
    }
  }
};

template <template <class> class Reduction, typename T>
void AddColumns(Accumulators& state, AccumulateColumnsArgs args) {
  using Ops = AccumulatorOpsFor<Reduction, T>;
  const auto add = [&]<class Add>() {
    (args.index_is_wide ? AddBy<ColumnsWalk<T, int64_t>, Add>
                        : AddBy<ColumnsWalk<T, int32_t>, Add>)(state, args);
  };
  if (state.running_counts() != nullptr) {
    add.template operator()<Adder<Reduction, Ops, true>>();
  } else {
    add.template operator()<Adder<Reduction, Ops, false>>();
  }
}

template <template <class> class Reduction, typename T>
constexpr AccumulateColumnsKernel MakeAccumulateColumns() {
  return {AddColumns<Reduction, T>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_KERNELS_H_
