// The vector vocabulary of the CPU kernels: Highway, plus the operations whose Highway forms differ
// between instruction sets. Every function here gives the same bits on all of them.
//
// Kernel headers are compiled once for each instruction set, so all that they define has internal
// linkage. Otherwise the linker could hand a baseline caller the AVX-512 copy.
#ifndef SKATTER_TEMPLATES_CPU_VECTOR_H_
#define SKATTER_TEMPLATES_CPU_VECTOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "hwy/highway.h"

#if HWY_ARCH_ARM
#include "runtime/cpu/platform/aarch64/vectors.h"
#else
#include "runtime/cpu/platform/x86_64/vectors.h"
#endif

#ifdef SKATTER_HIGHWAY_TARGET
static_assert(HWY_TARGET == SKATTER_HIGHWAY_TARGET, "the compiler flags select another target");
#endif

// HWY_FLATTEN does not always reach a lambda that is called through a function marked HWY_INLINE.
#define SKATTER_INLINE_LAMBDA __attribute__((always_inline))

namespace skatter::internal {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Float16 = hwy::float16_t;
using BFloat16 = hwy::bfloat16_t;

template <typename T>
struct Complex {
  using Part = T;
  T parts[2];
};

template <typename T>
concept IsComplex = requires { typename T::Part; };

#include "templates/floats.inc"

constexpr int kLine = 64;  // The bytes of a cache line.

HWY_INLINE int64_t PastLineStart(const std::byte* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % kLine);
}

template <class D>
constexpr int64_t kLanes = hn::MaxLanes(D());

// Calls f(0), ..., f(N - 1) with constants, so that arrays indexed by them can live in registers.
template <int N, typename F>
HWY_INLINE void Unroll(F f) {
  [&]<int... I>(std::integer_sequence<int, I...>) SKATTER_INLINE_LAMBDA {
    (f(std::integral_constant<int, I>()), ...);
  }(std::make_integer_sequence<int, N>());
}

// N copies of a value. An array of objects that is initialised any other way gets a loop, which
// keeps it out of registers.
template <int N, typename T>
HWY_INLINE std::array<T, N> Repeat(const T& value) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return std::array<T, N>{(static_cast<void>(I), value)...};
  }(std::make_integer_sequence<int, N>());
}

// Calls f(d, i) on whole vectors of Lane from i = 0 while they fit in `count`, and then on vectors
// of kStep lanes.
template <typename Lane, size_t kStep = 1, typename F>
HWY_INLINE void ForEachVector(int64_t count, F f) {
  using D = hn::ScalableTag<Lane>;
  int64_t i = 0;
  for (; i + kLanes<D> <= count; i += kLanes<D>) f(D(), i);
  for (; i < count; i += kStep) f(hn::CappedTag<Lane, kStep>(), i);
}

// ---- 16-bit floats ------------------------------------------------------------------------------

// These work on 32-bit lanes that hold the 16 bits in their low half.

template <class DF, class VU>
HWY_INLINE hn::Vec<DF> WidenFloat16(DF df, VU bits) {
  const hn::DFromV<VU> du;
  const VU magnitude = hn::ShiftLeft<13>(hn::And(bits, hn::Set(du, 0x7fff)));
  // The exponent biases differ by 112. Multiplying makes up for that, and normalises subnormals.
  const auto finite = hn::Mul(hn::BitCast(df, magnitude), hn::Set(df, 0x1p112f));
  const auto infinity = hn::BitCast(df, hn::Set(du, 0x7f800000));
  const auto special = hn::IfThenElseZero(hn::Ge(finite, hn::Set(df, 0x1p16f)), infinity);
  const VU sign = hn::ShiftLeft<31>(hn::ShiftRight<15>(bits));
  return hn::Or(hn::Or(finite, special), hn::BitCast(df, sign));
}

// Drops the low kBits bits, rounding to nearest even.
template <int kBits, class VU>
HWY_INLINE VU RoundOff(VU bits) {
  const hn::DFromV<VU> du;
  const VU odd = hn::And(hn::ShiftRight<kBits>(bits), hn::Set(du, 1));
  return hn::ShiftRight<kBits>(hn::Add(hn::Add(bits, hn::Set(du, (1 << (kBits - 1)) - 1)), odd));
}

template <class DU, class VF>
HWY_INLINE hn::Vec<DU> RoundToFloat16(DU du, VF value) {
  const hn::DFromV<VF> df;
  const VF magnitude = hn::Min(hn::Abs(value), hn::Set(df, 0x1p16f));  // 2^16 becomes infinity.
  const auto normal = RoundOff<13>(hn::Sub(hn::BitCast(du, magnitude), hn::Set(du, 112 << 23)));
  // Floats in [0.5, 1) are as far apart as float16's subnormals, so the addition does the rounding.
  const VF half = hn::Set(df, 0.5f);
  const auto subnormal = hn::Sub(hn::BitCast(du, hn::Add(magnitude, half)), hn::BitCast(du, half));
  const auto tiny = hn::RebindMask(du, hn::Lt(magnitude, hn::Set(df, 0x1p-14f)));
  const auto sign = hn::ShiftLeft<15>(hn::ShiftRight<31>(hn::BitCast(du, value)));
  return hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(value)), hn::Set(du, 0x7e00),
                        hn::Or(sign, hn::IfThenElse(tiny, subnormal, normal)));
}

template <class DU, class VF>
HWY_INLINE hn::Vec<DU> RoundToBFloat16(DU du, VF value) {
  return hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(value)), hn::Set(du, 0x7fc0),
                        RoundOff<16>(hn::BitCast(du, value)));
}

// ---- Loads and stores that convert --------------------------------------------------------------

// Whether T converts in one instruction. Highway's emulation of it makes infinities finite.
template <typename T>
constexpr bool kHasF16c = std::is_same_v<T, Float16> && kConvertsFloat16;

// Turns the bits of values of T into lanes that hold all such values.
template <typename T, class D>
HWY_INLINE hn::Vec<D> Widen(D d, hn::Vec<hn::Rebind<hwy::MakeUnsigned<T>, D>> bits) {
  using Lane = hn::TFromD<D>;
  if constexpr (std::is_same_v<T, Lane>) {
    return hn::BitCast(d, bits);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (std::is_same_v<T, Float16> && !kHasF16c<T>) {
    return WidenFloat16(d, hn::PromoteTo(hn::RebindToUnsigned<D>(), bits));
  } else if constexpr (std::is_integral_v<T> && std::is_same_v<Lane, float>) {
    return hn::ConvertTo(d, Widen<T>(hn::RebindToSigned<D>(), bits));
  } else {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<T, D>(), bits));
  }
}

template <class D, typename T>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const T* from) {
  if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else {
    using Bits = hwy::MakeUnsigned<T>;
    return Widen<T>(d, hn::LoadU(hn::Rebind<Bits, D>(), reinterpret_cast<const Bits*>(from)));
  }
}

// The same for an index that another thread may be changing, as ReadOnce() is for one value.
template <class D, typename T>
HWY_INLINE hn::Vec<D> LoadOnce(D d, const T* from) {
  auto values = LoadWidened(d, from);
  KeepInRegister(values);
  return values;
}

// Stores lanes as T. Floats round to nearest even, or towards zero if T is an integer that holds
// them. Integers wrap.
template <class V, typename T>
HWY_INLINE void StoreNarrowed(V value, T* to) {
  using D = hn::DFromV<V>;
  using Lane = hn::TFromD<D>;
  const hn::RebindToUnsigned<D> du;
  if constexpr (std::is_same_v<T, Lane>) {
    hn::StoreU(value, D(), to);
  } else if constexpr (kHasF16c<T> || std::is_same_v<Lane, double>) {
    const hn::Rebind<T, D> dt;
    hn::StoreU(hn::DemoteTo(dt, value), dt, to);
  } else if constexpr (std::is_same_v<T, Float16>) {
    StoreNarrowed(RoundToFloat16(du, value), reinterpret_cast<uint16_t*>(to));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    StoreNarrowed(RoundToBFloat16(du, value), reinterpret_cast<uint16_t*>(to));
  } else if constexpr (std::is_same_v<Lane, float>) {
    StoreNarrowed(hn::ConvertInRangeTo(hn::RebindToSigned<D>(), value), to);
  } else {
    using Bits = std::make_unsigned_t<T>;
    const hn::Rebind<Bits, D> dt;
    hn::StoreU(hn::TruncateTo(dt, hn::BitCast(du, value)), dt, reinterpret_cast<Bits*>(to));
  }
}

// ---- Elements from anywhere ---------------------------------------------------------------------

// Copies kBytes from each source(i) to adjacent places. Elements of 4 or 8 bytes go 16 bytes to a
// store, which leaves the processor room for more reads, and only these may bypass the cache.
template <int kCount, int kBytes, bool kStream = false, typename Source>
HWY_INLINE void CopyElements(Source source, void* to) {
  if constexpr (kBytes == 4 || kBytes == 8) {
    using Bits = hwy::UnsignedFromSize<kBytes>;
    using D = hn::Full128<Bits>;
    const auto load = [&](int i) {
      Bits bits;
      std::memcpy(&bits, source(i), kBytes);
      return bits;
    };
    Unroll<kCount / kLanes<D>>([&](auto v) {
      const auto block = [&]<int... I>(std::integer_sequence<int, I...>) {
        return hn::Dup128VecFromValues(D(), load(v * kLanes<D> + I)...);
      }(std::make_integer_sequence<int, kLanes<D>>());
      Bits* place = static_cast<Bits*>(to) + v * kLanes<D>;
      kStream ? hn::Stream(block, D(), place) : hn::StoreU(block, D(), place);
    });
  } else {
    Unroll<kCount>(
        [&](auto i) { std::memcpy(static_cast<std::byte*>(to) + i * kBytes, source(i), kBytes); });
  }
}

// The kPiece lanes from lane i on are piece(their tag, i).
template <int kPiece, int kFirst = 0, class D, typename Piece>
HWY_INLINE hn::Vec<D> Assemble(D d, Piece piece) {
  if constexpr (kLanes<D> == kPiece) {
    return piece(d, kFirst);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, Assemble<kPiece, kFirst + kLanes<D> / 2>(half, piece),
                       Assemble<kPiece, kFirst>(half, piece));
  }
}

// ---- Transposes within 16-byte blocks -----------------------------------------------------------

template <class D>
constexpr int kLanesPerBlock = 16 / sizeof(hn::TFromD<D>);

// The 16-byte block that starts at lane i is loaded from terms + starts[i].
template <class D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const hn::TFromD<D>* terms, const int32_t* starts) {
  return Assemble<kLanesPerBlock<D>>(d, [&](auto block, int lane) SKATTER_INLINE_LAMBDA {
    return hn::LoadU(block, terms + starts[lane]);
  });
}

// Transposes the N x N matrix that each 16-byte block of the N vectors forms.
template <class D, int N>
HWY_INLINE void TransposeBlocks(D d, hn::Vec<D> (&rows)[N]) {
  Unroll<hwy::CeilLog2(N)>([&](auto /*round*/) SKATTER_INLINE_LAMBDA {
    hn::Vec<D> zipped[N];
    Unroll<N / 2>([&](auto i) {
      zipped[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + N / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + N / 2]);
    });
    Unroll<N>([&](auto i) { rows[i] = zipped[i]; });
  });
}

// ---- Arithmetic ---------------------------------------------------------------------------------

// The compiler's own vector, which has the operators that templates/common/ is written in.
template <class D>
struct RawVector {
  typedef hn::TFromD<D> Type __attribute__((vector_size(sizeof(hn::Vec<D>))));
};
template <class D>
using Raw = typename RawVector<D>::Type;

template <class V>
HWY_INLINE Raw<hn::DFromV<V>> ToRaw(V vector) {
  return __builtin_bit_cast(Raw<hn::DFromV<V>>, vector.raw);
}

template <class D>
HWY_INLINE hn::Vec<D> FromRaw(D /*d*/, Raw<D> raw) {
  using V = hn::Vec<D>;
  return V{__builtin_bit_cast(decltype(V::raw), raw)};
}

template <class D>
struct SquareRoot {
  HWY_INLINE Raw<D> operator()(Raw<D> x) const { return ToRaw(hn::Sqrt(FromRaw(D(), x))); }
};

// For floats, NaN if either is NaN, and -0 below +0.
template <class V>
HWY_INLINE V Minimum(V a, V b) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return MinimumOfFloats(a, b);
  } else {
    return hn::Min(a, b);
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_VECTOR_H_
