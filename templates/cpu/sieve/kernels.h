// The sieve family. No branch depends on the values, since one would be mispredicted half the time.
#ifndef SKATTER_TEMPLATES_CPU_SIEVE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_SIEVE_KERNELS_H_

#include <array>
#include <cstdint>

#include "templates/cpu/sieve/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// For each mask of four 64-bit lanes, the 32-bit lanes that bring the chosen ones to the front.
alignas(kLine) constexpr auto kChosenFirst = [] {
  std::array<std::array<int32_t, 8>, 16> table = {};
  for (int mask = 0; mask < 16; ++mask) {
    for (int from = 0, to = 0; from < 8; ++from) {
      if ((mask >> (from / 2) & 1) != 0) table[mask][to++] = from;
    }
  }
  return table;
}();

// Highway's Compress() for AVX2 keeps such a table in a symbol that the linker would merge with a
// host program's, from another version of Highway.
template <class D>
HWY_INLINE hn::Vec<D> ChosenFirst(D d, hn::Vec<D> values, hn::Mask<D> chosen) {
  if constexpr (kLanes<D> == 4) {
    const hn::Repartition<int32_t, D> halves;
    const auto indices =
        hn::SetTableIndices(halves, kChosenFirst[hn::BitsFromMask(d, chosen)].data());
    return hn::BitCast(d, hn::TableLookupLanes(hn::BitCast(halves, values), indices));
  } else {
    return hn::Compress(values, chosen);
  }
}

template <typename T>
struct Sieve {
  using D = hn::ScalableTag<int64_t>;

  HWY_FLATTEN static int64_t Run(const SieveArgs& shared) {
    const SieveArgs args = shared;  // A copy, which the stores cannot alias.
    const auto* index = static_cast<const T*>(args.index);
    int64_t kept = 0;
    int64_t entry = args.begin;
    // Compressing two lanes takes longer than the plain loop.
    if constexpr (kLanes<D> > 2) {
      const D d;
      const auto low = hn::Set(d, args.low);
      const auto high = hn::Set(d, args.high);
      auto entries = hn::Iota(d, entry);
      for (; entry + kLanes<D> <= args.end; entry += kLanes<D>) {
        const auto values = LoadWidened(d, index + entry);
        const auto keep = hn::AndNot(hn::Lt(values, low), hn::Lt(values, high));
        const auto kept_values = ChosenFirst(d, values, keep);
        const auto kept_entries = ChosenFirst(d, entries, keep);
        hn::StoreU(kept_values, d, args.values + kept);
        hn::StoreU(kept_entries, d, args.entries + kept);
        kept += static_cast<int64_t>(hn::CountTrue(d, keep));
        entries = hn::Add(entries, hn::Set(d, kLanes<D>));
      }
    }
    const auto span = static_cast<uint64_t>(args.high - args.low);
    for (; entry < args.end; ++entry) {
      const int64_t value = index[entry];
      args.values[kept] = value;
      args.entries[kept] = entry;
      kept += static_cast<uint64_t>(value - args.low) < span ? 1 : 0;
    }
    return kept;
  }
};

template <template <typename> class Op, typename T>
constexpr SieveKernel MakeSieve() {
  return {Op<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SIEVE_KERNELS_H_
