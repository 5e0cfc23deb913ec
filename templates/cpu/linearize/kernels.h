// The linearize family. Values are judged at their full width, so that 2^32 is never 0.
#ifndef SKATTER_TEMPLATES_CPU_LINEARIZE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_LINEARIZE_KERNELS_H_

#include <cstdint>
#include <type_traits>

#include "templates/cpu/linearize/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T, typename Slot>
struct Linearize {
  using Lane = std::conditional_t<(sizeof(T) > sizeof(Slot)), T, Slot>;
  using Bits = std::make_unsigned_t<Slot>;

  static constexpr int64_t kAhead = 2048 / sizeof(T);

  static void Count(void* slots, int64_t count, int64_t first, int64_t step) {
    const hn::ScalableTag<Bits> d;
    constexpr int64_t kStep = kLanes<decltype(d)>;
    auto* to = static_cast<Bits*>(slots);
    auto next = hn::Add(hn::Mul(hn::Iota(d, 0), hn::Set(d, step)), hn::Set(d, first));
    int64_t i = 0;
    for (; i + kStep <= count; i += kStep) {
      hn::StoreU(next, d, to + i);
      next = hn::Add(next, hn::Set(d, kStep * step));
    }
    for (; i < count; ++i) to[i] = first + i * step;
  }

  HWY_FLATTEN static void Repeat(void* slots, int64_t count, int64_t period, int64_t step) {
    auto* from = static_cast<Bits*>(slots);
    ForEachVector<Bits>(count - period, [=](auto d, int64_t i) {
      hn::StoreU(hn::Add(hn::LoadU(d, from + i), hn::Set(d, step)), d, from + period + i);
    });
  }

  template <class V>
  static HWY_INLINE auto ToBits(V value) {
    const hn::RebindToUnsigned<hn::DFromV<V>> du;
    if constexpr (sizeof(Lane) == sizeof(Bits)) {
      return hn::BitCast(du, value);
    } else {
      return hn::TruncateTo(hn::Rebind<Bits, decltype(du)>(), hn::BitCast(du, value));
    }
  }

  // Covers whole vectors from `i` on. A value is out of range if it or last - value is negative,
  // which takes no 64-bit comparison.
  template <bool kRewrite, class D>
  static HWY_INLINE bool AddVectors(D d, const LinearizeArgs args, int64_t& i) {
    const hn::Rebind<Bits, D> ds;
    const auto* values = static_cast<const T*>(args.values);
    auto* slots = static_cast<Bits*>(args.slots);
    const auto last = hn::Set(d, args.extent - 1);
    const auto wrap = hn::Set(d, args.wrap ? args.extent : 0);
    const auto weight = hn::Set(ds, args.weight);
    const auto dropped = hn::Set(ds, args.dropped);
    auto faults = hn::Zero(d);
    for (; i + kLanes<D> <= args.count; i += kLanes<D>) {
      __builtin_prefetch(values + i + kAhead);
      auto value = LoadOnce(d, values + i);
      if (kRewrite) value = hn::Add(value, hn::And(hn::BroadcastSignBit(value), wrap));
      const auto fault = hn::Or(value, hn::Sub(last, value));
      faults = hn::Or(faults, fault);
      value = kRewrite && args.clamp ? hn::Max(hn::Min(value, last), hn::Zero(d))
                                     : hn::IfNegativeThenZeroElse(fault, value);
      const auto before = hn::LoadU(ds, static_cast<const Bits*>(args.bases) + i);
      auto slot = hn::Add(before, hn::Mul(ToBits(value), weight));
      if (kRewrite && args.drop) {
        const auto now = hn::MaskFromVec(ToBits(hn::BroadcastSignBit(fault)));
        slot = hn::IfThenElse(hn::Or(now, hn::Eq(before, dropped)), dropped, slot);
      }
      hn::StoreU(slot, ds, slots + i);
    }
    return hn::ReduceMin(d, faults) < 0;
  }

  HWY_FLATTEN static bool Add(const LinearizeArgs& args) {
    const hn::ScalableTag<Lane> d;
    int64_t i = 0;
    const bool faulty = args.wrap || args.clamp || args.drop ? AddVectors<true>(d, args, i)
                                                             : AddVectors<false>(d, args, i);
    return AddVectors<true>(hn::CappedTag<Lane, 1>(), args, i) || faulty;
  }
};

template <template <typename, typename> class Op, typename T>
constexpr LinearizeKernel MakeLinearize() {
  return {{Op<T, int32_t>::Count, Op<T, int32_t>::Repeat, Op<T, int32_t>::Add},
          {Op<T, int64_t>::Count, Op<T, int64_t>::Repeat, Op<T, int64_t>::Add}};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_LINEARIZE_KERNELS_H_
