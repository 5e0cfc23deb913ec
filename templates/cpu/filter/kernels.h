// The filter family. No branch depends on the values, since one would be mispredicted half the
// time.
#ifndef SKATTER_TEMPLATES_CPU_FILTER_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_FILTER_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/filter/interface.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// For each mask of kCount lanes, the 32-bit parts that bring the chosen lanes to the front.
template <int kCount>
alignas(kLine) constexpr auto kChosenFirst = [] {
  std::array<std::array<uint8_t, 8>, 1 << kCount> table = {};
  for (int mask = 0; mask < 1 << kCount; ++mask) {
    for (int from = 0, to = 0; from < 8; ++from) {
      if ((mask >> (from * kCount / 8) & 1) != 0) table[mask][to++] = from;
    }
  }
  return table;
}();

// Highway's Compress() for AVX2 keeps such a table in a symbol that the linker would merge with a
// host program's, from another version of Highway.
template <class D>
HWY_INLINE hn::Vec<D> ChosenFirst(D d, hn::Vec<D> values, hn::Mask<D> chosen) {
  if constexpr (sizeof(values) == 32) {
    const hn::Repartition<int32_t, D> parts;
    const auto from =
        LoadWidened(parts, kChosenFirst<kLanes<D>>[hn::BitsFromMask(d, chosen)].data());
    return hn::BitCast(
        d, hn::TableLookupLanes(hn::BitCast(parts, values), hn::IndicesFromVec(parts, from)));
  } else {
    return hn::Compress(values, chosen);
  }
}

template <typename T>
struct Filter {
  using D = hn::ScalableTag<int64_t>;

  HWY_FLATTEN static int64_t Run(const FilterArgs& shared) {
    const FilterArgs args = shared;  // A copy, which the stores cannot alias.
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
        __builtin_prefetch(index + entry + (args.next - args.begin));
        const auto values = LoadOnce(d, index + entry);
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
      const int64_t value = ReadOnce(index + entry);
      args.values[kept] = value;
      args.entries[kept] = entry;
      kept += static_cast<uint64_t>(value) - args.low < span ? 1 : 0;
    }
    return kept;
  }

  HWY_FLATTEN static Filtered Pick(const FilterLabelsArgs& shared) {
    const FilterLabelsArgs args = shared;
    const auto* index = static_cast<const T*>(args.index);
    const auto* labels = static_cast<const std::byte*>(args.labels);
    const auto span = static_cast<uint32_t>(args.high - args.low);
    int64_t kept = 0;
    int64_t i = 0;
    uint64_t greatest = 0;
    if constexpr (kLanes<D> > 2) {
      const hn::ScalableTag<uint32_t> d;
      constexpr int64_t kStep = kLanes<decltype(d)>;
      const auto load = [&](const void* from) {
        return LoadOnce(d, static_cast<const uint32_t*>(from));
      };
      const auto store = [&](auto value, int32_t* to) {
        hn::StoreU(value, d, reinterpret_cast<uint32_t*>(to));
      };
      auto most = hn::Zero(d);
      auto all_bits = hn::Zero(d);
      for (; i + kStep <= args.count; i += kStep) {
        auto values = load(index + i);
        if constexpr (sizeof(T) == 8) {
          const auto upper = load(index + i + kStep / 2);
          all_bits = hn::Or3(all_bits, values, upper);
          values = hn::ConcatEven(d, upper, values);
        }
        most = hn::Max(most, values);
        values = hn::Sub(values, hn::Set(d, args.low));
        const auto keep = hn::Lt(values, hn::Set(d, span));
        const auto kept_labels = ChosenFirst(d, load(labels + 4 * i), keep);
        store(ChosenFirst(d, values, keep), args.values + kept);
        store(kept_labels, args.kept_labels + kept);
        kept += static_cast<int64_t>(hn::CountTrue(d, keep));
      }
      const bool fit = hn::AllTrue(d, hn::Eq(hn::DupOdd(all_bits), hn::Zero(d)));
      greatest = fit ? hn::ReduceMax(d, most) : UINT32_MAX;
    }
    for (; i < args.count; ++i) {
      const auto whole = static_cast<uint64_t>(ReadOnce(index + i));
      greatest = HWY_MAX(greatest, whole);
      const uint32_t value = static_cast<uint32_t>(whole) - args.low;
      args.values[kept] = static_cast<int32_t>(value);
      std::memcpy(args.kept_labels + kept, labels + 4 * i, 4);
      kept += value < span ? 1 : 0;
    }
    return {kept, static_cast<uint32_t>(HWY_MIN(greatest, UINT32_MAX))};
  }
};

template <template <typename> class Op, typename T>
constexpr FilterKernel MakeFilter() {
  return {Op<T>::Run, Op<T>::Pick};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FILTER_KERNELS_H_
