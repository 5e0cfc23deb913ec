// The tally family: picks the walk and the adder for each block of updates.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/tally/adders.h"
#include "templates/cpu/tally/interface.h"
#include "templates/cpu/tally/list_walk.h"
#include "templates/cpu/tally/table.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <template <class> class Reduction, typename T, class Table>
struct Tally {
  using Lane = typename Table::Lane;
  using One = typename Table::One;

  // Through memory, each update of one slot would wait several times as long for the one before.
  HWY_NOINLINE HWY_FLATTEN static void AddRuns(TallyTable& table, const TallyArgs args) {
    uint8_t* counts = table.running_counts();
    for (int64_t i = 0; i < args.count;) {
      const int32_t slot = args.slots[i];
      const int64_t first = i;
      const int64_t room =
          Table::kRounds && counts != nullptr ? kFoldBlock - counts[slot] : args.count;
      Reduction<One> state;
      state.Add(hn::LoadU(One(), Table::Of(table, slot)), 0);
      for (const int64_t end = HWY_MIN(i + room, args.count); i < end && args.slots[i] == slot;
           ++i) {
        const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
        state.Add(LoadWidened(One(), reinterpret_cast<const T*>(args.updates + place)), 1);
      }
      hn::StoreU(state.Partial(), One(), Table::Of(table, slot));
      if (counts != nullptr) Table::Count(table, counts, slot, i - first);
    }
  }

  template <class D = hn::CappedTag<Lane, kTallyRowBytes / 2 / sizeof(Lane)>>
  static void AddRows(TallyTable& table, TallyArgs& args) {
    if constexpr (kLanes<D> > 1) {
      if (table.width <= kLanes<D>) return AddRows<hn::Half<D>>(table, args);
    }
    using Walk = ListWalk<T, /*kPlaced=*/true, /*kScalars=*/false>;
    AddBy<Walk, Adder<Reduction, Table, true, D>>(table, args);
  }

  template <class Add>
  static void AddScalars(TallyTable& table, TallyArgs& args) {
    (args.places != nullptr ? AddBy<ListWalk<T, true>, Add> : AddBy<ListWalk<T, false>, Add>)(table,
                                                                                              args);
  }

  static void Run(TallyTable& table, TallyArgs args) {
    const bool has_runs = table.width == 1 && HasLongRuns(args);
    if constexpr (Table::kPairs) {
      if (table.pairs != nullptr) {
        if (!has_runs) AddScalars<PairAdder<Reduction, Table>>(table, args);
        if (args.count == 0) return;
        Table::Unpair(table);
      }
    }
    if (table.width > 1) {
      AddRows(table, args);
    } else if (has_runs) {
      AddRuns(table, args);
    } else if (table.running_counts() != nullptr) {
      AddScalars<Adder<Reduction, Table, true>>(table, args);
    } else {
      AddScalars<Adder<Reduction, Table, false>>(table, args);
    }
  }
};

template <template <class> class Reduction, typename T>
constexpr TallyKernel MakeTally() {
  using Table = TableFor<Reduction, T>;
  TallyKernel kernel = {Table::Begin, Tally<Reduction, T, Table>::Run, Table::Finish,
                        nullptr,      sizeof(typename Table::Lane),    Table::kPairs};
  if constexpr (!Table::kRounds && !kIs<Reduction, Assign>) kernel.merge = Table::Merge;
  return kernel;
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
