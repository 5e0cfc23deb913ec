// The tally family: how an update reaches its accumulators, and which walk brings it.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/tally/interface.h"
#include "templates/cpu/tally/table.h"
#include "templates/cpu/tally/walks.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// A row is two vectors of D, which may overlap, or else one lane.
template <template <class> class Reduction, class Table, bool kCounts, class D = void>
class Adder {
 public:
  using Lane = typename Table::Lane;
  static constexpr bool kMayStop = false;

  explicit Adder(TallyTable& table)
      : table_(table),
        accumulators_(Table::Of(table)),
        counts_(table.running_counts()),
        width_(kIsRow ? table.width : 1) {}

  static constexpr bool MakeRoom() { return true; }

  HWY_INLINE void Fetch(int64_t slot) const {
    __builtin_prefetch(accumulators_ + slot * width_);
    if (Counts()) __builtin_prefetch(counts_ + slot);
  }

  template <typename T>
  HWY_INLINE void operator()(int64_t slot, const T* update) {
    if constexpr (kIsRow) {
      const D d;
      const int64_t last = width_ - kLanes<D>;
      Lane* row = accumulators_ + slot * width_;
      const auto low = Combine<Reduction>(d, row, update);
      hn::StoreU(Combine<Reduction>(d, row + last, update + last), d, row + last);
      hn::StoreU(low, d, row);
    } else {
      const typename Table::One d;
      hn::StoreU(Combine<Reduction>(d, accumulators_ + slot, update), d, accumulators_ + slot);
    }
    if (Counts() && HWY_UNLIKELY(++counts_[slot] == 0))
      Table::Carry(table_, static_cast<int32_t>(slot));
  }

 private:
  static constexpr bool kIsRow = !std::is_void_v<D>;

  // Beside a row, the test costs too little to be worth a second loop.
  bool Counts() const { return kCounts && (!kIsRow || counts_ != nullptr); }

  TallyTable& table_;
  Lane* const accumulators_;
  uint8_t* const counts_;
  const int64_t width_;
};

// It has room while no slot could fill a block within a group.
template <template <class> class Reduction, class Table>
class PairAdder {
 public:
  using Lane = typename Table::Lane;
  static constexpr bool kMayStop = true;

  explicit PairAdder(TallyTable& table)
      : table_(table),
        pairs_(reinterpret_cast<Lane*>(table.pairs)),
        most_(Repeat<4>(hn::Set(D(), static_cast<Lane>(table.most_terms)))) {}
  PairAdder(const PairAdder&) = delete;
  ~PairAdder() { table_.most_terms = static_cast<int64_t>(MostTerms()); }

  HWY_INLINE bool MakeRoom() {
    if (room_ < kTallyGroup) room_ = kFoldBlock - 1 - static_cast<int64_t>(MostTerms());
    room_ -= kTallyGroup;
    return room_ >= 0;
  }

  // Pairs are near.
  static void Fetch(int64_t /*slot*/) {}

  template <typename T>
  HWY_INLINE void operator()(int64_t slot, const T* update) {
    const D d;
    const hn::CappedTag<Lane, 2> two;
    Lane* pair = pairs_ + 2 * slot;
    const auto term = hn::ResizeBitCast(d, LoadWidened(typename Table::One(), update));
    Reduction<D> state;
    state.Add(hn::ResizeBitCast(d, hn::LoadU(two, pair)), 0);
    state.Add(hn::InterleaveLower(d, term, hn::Set(d, kIs<Reduction, Sub> ? -1 : 1)), 1);
    hn::StoreU(hn::ResizeBitCast(two, state.Partial()), two, pair);
    most_ = {most_[1], most_[2], most_[3], hn::Max(most_[0], state.Partial())};
  }

 private:
  using D = hn::Full128<Lane>;

  Lane MostTerms() const {
    return hn::ExtractLane(hn::Max(hn::Max(most_[0], most_[1]), hn::Max(most_[2], most_[3])), 1);
  }

  TallyTable& table_;
  Lane* const pairs_;
  int64_t room_ = 0;                // The updates that are sure not to fill a block.
  std::array<hn::Vec<D>, 4> most_;  // So many chains of maxima keep up with the adds.
};

template <class Walk, class Add>
HWY_NOINLINE HWY_FLATTEN void AddBy(TallyTable& table, typename Walk::Args& args) {
  Add adder(table);
  Walk::Run(table, args, adder);
}

template <template <class> class Reduction, typename T, class Table>
struct Tally {
  using Lane = typename Table::Lane;
  using One = typename Table::One;

  // Through memory, each update of one slot would wait several times as long for the one before.
  HWY_NOINLINE HWY_FLATTEN static void AddRuns(TallyTable& table, const TallyArgs args) {
    uint8_t* counts = table.running_counts();
    for (int64_t i = 0; i < args.count;) {
      const int32_t slot = SlotOf(args, i);
      const int64_t first = i;
      const int64_t room = counts != nullptr ? kFoldBlock - counts[slot] : args.count;
      Reduction<One> state;
      state.Add(hn::LoadU(One(), Table::Of(table, slot)), 0);
      for (const int64_t end = HWY_MIN(i + room, args.count); i < end && SlotOf(args, i) == slot;
           ++i) {
        const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
        state.Add(LoadWidened(One(), reinterpret_cast<const T*>(args.updates + place)), 1);
      }
      hn::StoreU(state.Partial(), One(), Table::Of(table, slot));
      if (counts == nullptr) continue;
      counts[slot] += i - first;
      if (counts[slot] == 0) Table::Carry(table, slot);
    }
  }

  template <class D = hn::CappedTag<Lane, kTallyRowBytes / 2 / sizeof(Lane)>>
  static void AddRows(TallyTable& table, TallyArgs& args) {
    if constexpr (kLanes<D> > 1) {
      if (table.width <= kLanes<D>) return AddRows<hn::Half<D>>(table, args);
    }
    AddBy<ListWalk<T, int32_t, true, /*kScalars=*/false>, Adder<Reduction, Table, true, D>>(table,
                                                                                            args);
  }

  template <class Add>
  static void AddScalars(TallyTable& table, TallyArgs& args) {
    (args.places != nullptr ? AddBy<ListWalk<T, int32_t, true>, Add>
     : args.slots_are_wide  ? AddBy<ListWalk<T, int64_t, false>, Add>
                            : AddBy<ListWalk<T, int32_t, false>, Add>)(table, args);
  }

  template <class Add>
  static void AddScalars(TallyTable& table, TallyColumnsArgs& args) {
    (args.index_is_wide ? AddBy<ColumnsWalk<T, int64_t>, Add>
                        : AddBy<ColumnsWalk<T, int32_t>, Add>)(table, args);
  }

  template <class Args>
  static void AddUnpaired(TallyTable& table, Args& args) {
    table.running_counts() != nullptr ? AddScalars<Adder<Reduction, Table, true>>(table, args)
                                      : AddScalars<Adder<Reduction, Table, false>>(table, args);
  }

  static bool Run(TallyTable& table, TallyArgs args) {
    const bool has_runs = table.width == 1 && HasLongRuns(args);
    if constexpr (Table::kPairs) {
      if (table.pairs != nullptr) {
        if (!has_runs) AddScalars<PairAdder<Reduction, Table>>(table, args);
        if (args.count == 0) return true;
        Table::Unpair(table);
      }
    }
    if (args.checks && !AreInRange(table, args)) return false;
    if (table.width > 1) {
      AddRows(table, args);
    } else if (has_runs) {
      AddRuns(table, args);
    } else {
      AddUnpaired(table, args);
    }
    return true;
  }

  static bool RunColumns(TallyTable& table, TallyColumnsArgs args) {
    if constexpr (Table::kPairs) {
      if (table.pairs != nullptr) {
        AddScalars<PairAdder<Reduction, Table>>(table, args);
        if (args.rows == 0) return true;
        Table::Unpair(table);
      }
    }
    AddUnpaired(table, args);
    return args.rows == 0;
  }
};

template <template <class> class Reduction, typename T>
constexpr TallyKernel MakeTally() {
  // The partials of a difference carry their signs already, and assign has none.
  using Table = std::conditional_t<kIs<Reduction, Sub> || kIs<Reduction, Assign>,
                                   Accumulators<Sum, T>, Accumulators<Reduction, T>>;
  using Updates = Tally<Reduction, T, Table>;
  return {
      Table::Begin, Updates::Run, Updates::RunColumns, Table::Finish, sizeof(typename Table::Lane),
      Table::kPairs};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
