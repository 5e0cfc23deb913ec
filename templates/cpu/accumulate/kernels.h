// The accumulate family: picks the walk and the adder for each block of updates.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/accumulate/accumulators.h"
#include "templates/cpu/accumulate/adders.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/accumulate/list_walk.h"
#include "templates/cpu/accumulate/terms.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <template <class> class Reduction, typename T, class Ops>
struct Updates {
  using Lane = typename Ops::Lane;
  using One = typename Ops::One;
  static constexpr bool kTakesPairs = kIs<Reduction, Sum> && std::is_floating_point_v<T>;

  // Through memory, each update of one slot would wait several times as long for the one before.
  HWY_NOINLINE HWY_FLATTEN static void AddRuns(Accumulators& state, const AccumulateArgs args) {
    uint8_t* counts = state.running_counts();
    for (int64_t i = 0; i < args.count;) {
      const int64_t slot = SlotOf(args, i);
      if (slot < 0 || slot >= state.slots) {
        state.met_a_fault = true;
        return;
      }
      const int64_t first = i;
      const int64_t room =
          Ops::kRounds && counts != nullptr ? kFoldBlock - counts[slot] : args.count;
      Reduction<One> running;
      running.Add(hn::LoadU(One(), Ops::Of(state, slot)), 0);
      for (const int64_t end = HWY_MIN(i + room, args.count); i < end && SlotOf(args, i) == slot;
           ++i) {
        const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
        running.Add(LoadWidened(One(), reinterpret_cast<const T*>(args.updates + place)), 1);
      }
      hn::StoreU(running.Partial(), One(), Ops::Of(state, slot));
      if (counts != nullptr && i > first) Ops::Count(state, counts, slot, i - first);
    }
  }

  template <class D = RowTag<Lane>>
  static void AddRows(Accumulators& state, AccumulateArgs& args) {
    if constexpr (kLanes<D> > 1) {
      if (state.width <= kLanes<D>) return AddRows<hn::Half<D>>(state, args);
    }
    using Walk = ListWalk<T, /*kPlaced=*/true, /*kScalars=*/false>;
    AddBy<Walk, Adder<Reduction, Ops, true, D>>(state, args);
  }

  template <class Add>
  static void AddScalars(Accumulators& state, AccumulateArgs& args) {
    if (args.places != nullptr) return AddBy<ListWalk<T, true>, Add>(state, args);
    if (args.wide_slots == nullptr) return AddBy<ListWalk<T, false>, Add>(state, args);
    AddBy<ListWalk<T, false, true, int64_t>, Add>(state, args);
  }

  static void Run(Accumulators& state, AccumulateArgs args) {
    if constexpr (kTakesPairs) {
      using Add = Adder<Reduction, Ops, true, void, 2>;
      if (state.width == 2 && args.places == nullptr) {
        if (args.wide_slots == nullptr)
          return AddBy<ListWalk<T, false, true, int32_t, 2>, Add>(state, args);
        return AddBy<ListWalk<T, false, true, int64_t, 2>, Add>(state, args);
      }
    }
    if (state.width > 1) {
      AddRows(state, args);
    } else if (HasLongRuns(args)) {
      AddRuns(state, args);
    } else if (state.running_counts() != nullptr) {
      AddScalars<Adder<Reduction, Ops, true>>(state, args);
    } else {
      AddScalars<Adder<Reduction, Ops, false>>(state, args);
    }
  }
};

template <template <class> class Reduction, typename T>
constexpr AccumulateKernel MakeAccumulate() {
  using Ops = AccumulatorOpsFor<Reduction, T>;
  AccumulateKernel kernel = {};
  kernel.begin = Ops::Begin;
  kernel.open = Ops::Open;
  kernel.add = Updates<Reduction, T, Ops>::Run;
  kernel.takes_pairs = Updates<Reduction, T, Ops>::kTakesPairs;
  kernel.close = Ops::Close;
  kernel.finish = Ops::Finish;
  kernel.accumulator_bytes = sizeof(typename Ops::Lane);
  if constexpr (kIs<Reduction, Min> || kIs<Reduction, Max>)
    kernel.add_with_args = AddWithArgs<Reduction, T, Ops>;
  if constexpr (IsReal<T>) kernel.weigh = Weigh<T>;
  if constexpr (!Ops::kRounds && !kIs<Reduction, Assign>) kernel.merge = Ops::Merge;
  return kernel;
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_KERNELS_H_
