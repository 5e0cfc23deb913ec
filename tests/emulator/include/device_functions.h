// The part of CUDA's device language that kernels may use.
#ifndef SKATTER_TESTS_EMULATOR_INCLUDE_DEVICE_FUNCTIONS_H_
#define SKATTER_TESTS_EMULATOR_INCLUDE_DEVICE_FUNCTIONS_H_

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// GCC has no hook for a struct that a call takes or returns in memory, and the linker could pick an
// unchecked copy of an inline function. So a kernel is one function, as it is on a GPU.
#define __global__ __attribute__((flatten))
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __device__
#define __host__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)

#define threadIdx (::skatter::emulator::ThreadIndex())
#define blockIdx (::skatter::emulator::BlockIndex())

namespace skatter::emulator {

// Grids and blocks have one dimension.
struct Index {
  unsigned x;
};

[[gnu::const]] Index ThreadIndex();
[[gnu::const]] Index BlockIndex();

enum class Collective { kSync, kVote, kShuffle };

// Waits for the lanes of `mask`. A vote gives a bit for each lane whose value is not 0, and a
// shuffle gives the value of lane `source`.
uint64_t Meet(Collective collective, unsigned mask, uint64_t value, int source);

inline int Lane() { return static_cast<int>(threadIdx.x % 32); }

template <typename T>
  requires std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8)
T Shuffle(unsigned mask, T value, int source) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const uint64_t bits = Meet(Collective::kShuffle, mask, std::bit_cast<Bits>(value), source);
  return std::bit_cast<T>(static_cast<Bits>(bits));
}

void CheckRead(const void* from, size_t bytes);
void CheckWrite(void* to, size_t bytes);

}  // namespace skatter::emulator

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

// ---- Barriers, votes and shuffles ---------------------------------------------------------------

void __syncthreads();
void __threadfence();
void __nanosleep(unsigned nanoseconds);

inline void __syncwarp(unsigned mask = ~0U) {
  Meet(skatter::emulator::Collective::kSync, mask, 0, 0);
}

inline unsigned __ballot_sync(unsigned mask, int holds) {
  return static_cast<unsigned>(Meet(skatter::emulator::Collective::kVote, mask, holds != 0, 0));
}

inline int __any_sync(unsigned mask, int holds) { return __ballot_sync(mask, holds) != 0; }
inline int __all_sync(unsigned mask, int holds) { return __ballot_sync(mask, holds == 0) == 0; }

template <typename T>
auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  const int first = skatter::emulator::Lane() & -width;
  return skatter::emulator::Shuffle(mask, +value, first + (source & (width - 1)));
}

template <typename T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = skatter::emulator::Lane();
  const int source = lane - static_cast<int>(delta % 32);
  return skatter::emulator::Shuffle(mask, +value, source >= (lane & -width) ? source : lane);
}

template <typename T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = skatter::emulator::Lane();
  const int source = lane + static_cast<int>(delta % 32);
  return skatter::emulator::Shuffle(mask, +value, source <= (lane | (width - 1)) ? source : lane);
}

template <typename T>
auto __shfl_xor_sync(unsigned mask, T value, int lane_bits, int width = 32) {
  const int lane = skatter::emulator::Lane();
  const int source = lane ^ (lane_bits & 31);
  return skatter::emulator::Shuffle(mask, +value, source <= (lane | (width - 1)) ? source : lane);
}

// ---- Memory -------------------------------------------------------------------------------------

// CUDA has these overloads and no others, so int64_t and uint64_t match none.
#define SKATTER_FOR_EACH_ATOMIC_TYPE(F) F(int) F(unsigned) F(unsigned long long)

#define SKATTER_DECLARE_ATOMICS(T)  \
  T atomicAdd(T* address, T value); \
  T atomicOr(T* address, T value);  \
  T atomicMin(T* address, T value); \
  T atomicMax(T* address, T value); \
  T atomicCAS(T* address, T expected, T value);
SKATTER_FOR_EACH_ATOMIC_TYPE(SKATTER_DECLARE_ATOMICS)
long long atomicMin(long long* address, long long value);
long long atomicMax(long long* address, long long value);

template <typename T>
T __ldg(const T* from) {
  return *from;
}

template <typename T>
T __ldcs(const T* from) {
  return *from;
}

template <typename T>
void __stcs(T* to, std::type_identity_t<T> value) {
  *to = value;
}

#ifdef __SANITIZE_THREAD__
// GCC makes a checked load and store of a word's memcpy. It leaves the rest to its run-time
// library.
extern "C" [[gnu::always_inline, gnu::gnu_inline]] inline void* memcpy(void* to, const void* from,
                                                                       size_t bytes) noexcept {
  if (!__builtin_constant_p(bytes) || bytes > 16 || (bytes & (bytes - 1)) != 0) {
    skatter::emulator::CheckRead(from, bytes);
    skatter::emulator::CheckWrite(to, bytes);
  }
  return __builtin_memcpy(to, from, bytes);
}

extern "C" [[gnu::always_inline, gnu::gnu_inline]] inline void* memset(void* to, int value,
                                                                       size_t bytes) noexcept {
  skatter::emulator::CheckWrite(to, bytes);
  return __builtin_memset(to, value, bytes);
}
#endif

// ---- Bits ---------------------------------------------------------------------------------------

inline int __popc(unsigned x) { return std::popcount(x); }
inline int __popcll(unsigned long long x) { return std::popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return std::countl_zero(static_cast<unsigned>(x)); }
inline int __clzll(long long x) { return std::countl_zero(static_cast<unsigned long long>(x)); }

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const uint64_t bytes = uint64_t{y} << 32 | x;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

#endif  // SKATTER_TESTS_EMULATOR_INCLUDE_DEVICE_FUNCTIONS_H_
