// The two passes that only a reduction by ids needs: weights, and the places of the extremes.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_TERMS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_TERMS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T, typename Weight>
HWY_INLINE void WeighBy(const WeighArgs args) {
  using Lane = Accumulator<T>;
  const hn::CappedTag<Lane, 1> one;
  auto* terms = reinterpret_cast<Lane*>(args.terms);
  if (args.places == nullptr && args.weight_stride == sizeof(Weight)) {
    const auto* updates = reinterpret_cast<const T*>(args.updates);
    const auto* weights = reinterpret_cast<const Weight*>(args.weights);
    return ForEachVector<Lane>(args.count, [=](auto d, int64_t i) {
      hn::StoreU(hn::Mul(LoadWidened(d, updates + i), LoadWidened(d, weights + i)), d, terms + i);
    });
  }
  const auto weigh_rows = [&](int64_t width) {
    for (int64_t i = 0; i < args.count; ++i) {
      const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
      const auto* row = reinterpret_cast<const T*>(args.updates + place);
      const auto weight =
          LoadWidened(one, reinterpret_cast<const Weight*>(args.weights + i * args.weight_stride));
      for (int64_t c = 0; c < width; ++c) {
        hn::StoreU(hn::Mul(LoadWidened(one, row + c), weight), one, terms + i * width + c);
      }
    }
  };
  args.width == 1 ? weigh_rows(1) : weigh_rows(args.width);
}

template <typename T>
HWY_FLATTEN void Weigh(const WeighArgs& args) {
  if constexpr (IsNarrow<T>) {
    if (!args.weights_are_narrow) return WeighBy<T, Accumulator<T>>(args);
  }
  WeighBy<T, T>(args);
}

// Few terms beat all those before them, so the branch is cheaper than a store for each term.
template <template <class> class Reduction, typename T, class Ops>
HWY_FLATTEN void AddWithArgs(Accumulators& state, const AccumulateArgs args) {
  const typename Ops::One one;
  const hn::RebindToUnsigned<typename Ops::One> bits;
  const auto add_rows = [args, one, bits, lanes = Ops::Of(state), winners = state.args,
                         counts = state.counts](int64_t width) {
    for (int64_t i = 0; i < args.count; ++i) {
      const int64_t slot = args.slots[i];
      const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
      const auto* row = reinterpret_cast<const T*>(args.updates + place);
      for (int64_t c = 0, at = slot * width; c < width; ++c, ++at) {
        const auto before = hn::LoadU(one, lanes + at);
        const auto after = Combine<Reduction>(one, lanes + at, row + c);
        const bool stays =
            hn::GetLane(hn::BitCast(bits, before)) == hn::GetLane(hn::BitCast(bits, after));
        if (HWY_LIKELY(stays && winners[at] >= 0)) continue;
        // A second NaN may change the bits, but the first has won.
        if (hn::GetLane(before) != hn::GetLane(before)) continue;
        hn::StoreU(after, one, lanes + at);
        winners[at] = args.first_entry + i;
        if (counts != nullptr) counts[slot] = Ops::kUpdated;
      }
    }
  };
  state.width == 1 ? add_rows(1) : add_rows(state.width);
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_TERMS_H_
