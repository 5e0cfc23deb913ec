// How an update reaches its accumulators.
//
// A *walk* calls adder(slot, update) on the updates in order, and meanwhile fetches those to come.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_

#include <cstdint>
#include <type_traits>

#include "templates/cpu/accumulate/accumulators.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// The widest vector of a row. A row that needs more than two of them has a loop.
template <typename Lane>
using RowTag = hn::CappedTag<Lane, 32 / sizeof(Lane)>;

// A row is vectors of D, of which the last may overlap the one before. Without D it is kWidth
// lanes.
template <template <class> class Reduction, class Ops, bool kCounts, class D = void, int kWidth = 1>
class Adder {
 public:
  using Lane = typename Ops::Lane;

  explicit Adder(Accumulators& state)
      : table_(state),
        accumulators_(Ops::Of(state)),
        counts_(state.running_counts()),
        width_(kIsRow ? state.width : kWidth) {}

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
      const auto tail = Combine<Reduction>(d, row + last, update + last);
      int64_t c = 0;
      do {
        hn::StoreU(Combine<Reduction>(d, row + c, update + c), d, row + c);
      } while (std::is_same_v<D, RowTag<Lane>> && (c += kLanes<D>) < last);
      hn::StoreU(tail, d, row + last);
    } else {
      CombineInto<Reduction>(hn::CappedTag<Lane, kWidth>(), accumulators_ + slot * kWidth, update);
    }
    if (Counts()) Ops::Count(table_, counts_, slot, 1);
  }

 private:
  static constexpr bool kIsRow = !std::is_void_v<D>;

  // Beside a row, the test costs too little to be worth a second loop.
  bool Counts() const { return kCounts && ((!kIsRow && kWidth == 1) || counts_ != nullptr); }

  Accumulators& table_;
  Lane* const accumulators_;
  uint8_t* const counts_;
  const int64_t width_;
};

template <class Walk, class Add>
HWY_NOINLINE HWY_FLATTEN void AddBy(Accumulators& state, typename Walk::Args& args) {
  Add adder(state);
  Walk::Run(state, args, adder);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_ADDERS_H_
