// The sort_key family. Floats are read as their bits, so no floating-point mode can matter.
#ifndef SKATTER_TEMPLATES_CPU_SORT_KEY_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_SORT_KEY_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "templates/cpu/sort_key/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
struct SortKey {
  using Signed = hwy::SignedFromSize<sizeof(T)>;
  using Stored =
      std::conditional_t<std::is_unsigned_v<T> && sizeof(T) < 8, hwy::MakeUnsigned<Signed>, Signed>;

  template <class D>
  static HWY_INLINE hn::Vec<D> KeysAt(D d, const Stored* values) {
    const auto bits = LoadWidened(d, values);
    if constexpr (IsReal<T>) {
      // Sign and magnitude become two's complement, which has only one zero.
      constexpr auto kInfinity = static_cast<int64_t>(FloatFormat<T>::kInfinityBits);
      const auto magnitude = hn::And(bits, hn::Set(d, hwy::LimitsMax<Signed>()));
      const auto sign = hn::BroadcastSignBit(bits);
      return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, kInfinity)), hn::Set(d, kInfinity + 1),
                            hn::Sub(hn::Xor(magnitude, sign), sign));
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      return hn::Xor(bits, hn::Set(d, INT64_MIN));
    } else if constexpr (std::is_same_v<T, bool>) {
      return hn::Min(bits,
                     hn::Set(d, 1));  // A view of other bytes is true wherever they are not 0.
    } else {
      return bits;
    }
  }

  HWY_FLATTEN static void Run(const std::byte* values, int64_t stride, int64_t count,
                              int64_t* keys) {
    const auto convert = [&](auto d, int64_t i) {
      hn::StoreU(KeysAt(d, reinterpret_cast<const Stored*>(values + i * stride)), d, keys + i);
    };
    if (stride == sizeof(T)) return ForEachVector<int64_t>(count, convert);
    for (int64_t i = 0; i < count; ++i) convert(hn::CappedTag<int64_t, 1>(), i);
  }
};

template <template <typename> class Op, typename T>
constexpr SortKeyKernel MakeSortKey() {
  return {Op<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SORT_KEY_KERNELS_H_
