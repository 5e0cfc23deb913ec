// How an update reaches its accumulators.
//
// A *walk* calls adder(slot, update) on the updates in order, and meanwhile fetches those to come.
// Before each kUpdateGroup of them that may meet in one slot, it calls adder.MakeRoom(). It stops
// if that fails, and leaves the rest of the updates in its arguments.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_

#include <array>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/accumulate/accumulators.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

constexpr int64_t kUpdateGroup = 32;

// A row is two vectors of D, which may overlap, or else one lane.
template <template <class> class Reduction, class Ops, bool kCounts, class D = void>
class Adder {
 public:
  using Lane = typename Ops::Lane;
  static constexpr bool kMayStop = false;

  explicit Adder(Accumulators& state)
      : table_(state),
        accumulators_(Ops::Of(state)),
        counts_(state.running_counts()),
        width_(kIsRow ? state.width : 1) {}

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
      CombineInto<Reduction>(typename Ops::One(), accumulators_ + slot, update);
    }
    if (Counts()) Ops::Count(table_, counts_, slot, 1);
  }

 private:
  static constexpr bool kIsRow = !std::is_void_v<D>;

  // Beside a row, the test costs too little to be worth a second loop.
  bool Counts() const { return kCounts && (!kIsRow || counts_ != nullptr); }

  Accumulators& table_;
  Lane* const accumulators_;
  uint8_t* const counts_;
  const int64_t width_;
};

// It has room while no slot could fill a block within a group.
template <template <class> class Reduction, class Ops>
class PairAdder {
 public:
  using Lane = typename Ops::Lane;
  static constexpr bool kMayStop = true;

  explicit PairAdder(Accumulators& state)
      : table_(state),
        pairs_(reinterpret_cast<Lane*>(state.pairs)),
        most_(Repeat<4>(hn::Set(D(), static_cast<Lane>(state.most_terms)))) {}
  PairAdder(const PairAdder&) = delete;
  ~PairAdder() { table_.most_terms = static_cast<int64_t>(MostTerms()); }

  HWY_INLINE bool MakeRoom() {
    if (room_ < kUpdateGroup) room_ = kFoldBlock - 1 - static_cast<int64_t>(MostTerms());
    room_ -= kUpdateGroup;
    return room_ >= 0;
  }

  // Pairs are near.
  static void Fetch(int64_t /*slot*/) {}

  template <typename T>
  HWY_INLINE void operator()(int64_t slot, const T* update) {
    const D d;
    const hn::CappedTag<Lane, 2> two;
    Lane* pair = pairs_ + 2 * slot;
    const auto term = hn::ResizeBitCast(d, LoadWidened(typename Ops::One(), update));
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

  Accumulators& table_;
  Lane* const pairs_;
  int64_t room_ = 0;                // The updates that are sure not to fill a block.
  std::array<hn::Vec<D>, 4> most_;  // So many chains of maxima keep up with the adds.
};

template <class Walk, class Add>
HWY_NOINLINE HWY_FLATTEN void AddBy(Accumulators& state, typename Walk::Args& args) {
  Add adder(state);
  Walk::Run(state, args, adder);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_
