// The transpose family has the tiles that Halide's transpose_tiles cannot take: thin ones,
// unaligned ones, and those of 1-byte and 16-byte elements.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/transpose/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Calls f(i) for steps that cover [0, extent). The last shifts inwards, if there is room.
template <typename F>
HWY_INLINE void ForEachStep(int64_t extent, int64_t step, F f) {
  const int64_t last = HWY_MAX(extent - step, 0);
  for (int64_t i = 0; i < extent; i += step) f(HWY_MIN(i, last));
}

template <typename T>
class Transpose {
 public:
  static void Run(const TransposeArgs& args) {
    if (ZipIfThin<2>(args) || ZipIfThin<3>(args) || ZipIfThin<4>(args)) return;
    if (args.columns < kLanes<Full>) return Blocks<Block, /*kThin=*/true>(args);
    Blocks<Full>(args);
  }

 private:
  using Full = hn::ScalableTag<T>;
  using Block = hn::Full128<T>;

  static constexpr int kSide = kTransposeBlock / sizeof(T);

  template <class D>
  static HWY_INLINE hn::Vec<D> Load(D d, const std::byte* from) {
    const hn::Repartition<uint8_t, D> bytes;
    return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from)));
  }

  // Goes along kSide rows at a time: few enough to stay in cache, whatever their stride. Where
  // there are fewer, the last is repeated, and each store's excess is overwritten by the next.
  template <class D, bool kThin = false>
  static HWY_FLATTEN void Blocks(const TransposeArgs args) {
    const D d;
    ForEachStep(args.rows, kSide, [&](int64_t row) {
      const std::byte* from[kSide];
      Unroll<kSide>(
          [&](auto i) { from[i] = args.from + HWY_MIN(row + i, args.rows - 1) * args.stride; });
      ForEachStep(args.columns, kLanes<D>, [&](int64_t column) {
        hn::Vec<D> vectors[kSide];
        Unroll<kSide>([&](auto i) { vectors[i] = Load(d, from[i] + column * sizeof(T)); });
        TransposeBlocks(d, vectors);
        T* to = reinterpret_cast<T*>(args.to) + column * args.rows + row;
        Unroll<kLanes<D> / kSide>([&](auto block) {
          Unroll<kSide>([&](auto i) {
            if (kThin && i >= args.columns) return;
            hn::StoreU(hn::ExtractBlock<decltype(block)::value>(vectors[i]), Block(), to);
            to += args.rows;
          });
        });
      });
    });
  }

  // An extent of 2 to 4 would leave most of a vector idle.
  template <int N>
  static HWY_INLINE bool ZipIfThin(const TransposeArgs& args) {
    if constexpr (N < kLanes<Full>) {
      if (args.rows == N && args.columns >= kLanes<Full>) {
        Zip<N>(args);
        return true;
      }
      if (args.columns == N && args.stride == N * sizeof(T) && args.rows >= kLanes<Full>) {
        Unzip<N>(args);
        return true;
      }
    }
    return false;
  }

  template <int N>
  static HWY_FLATTEN void Zip(const TransposeArgs args) {
    const Full d;
    ForEachStep(args.columns, kLanes<Full>, [&](int64_t column) {
      const auto row = [&](int i) {
        return Load(d, args.from + i * args.stride + column * sizeof(T));
      };
      T* to = reinterpret_cast<T*>(args.to) + column * N;
      if constexpr (N == 2) hn::StoreInterleaved2(row(0), row(1), d, to);
      if constexpr (N == 3) hn::StoreInterleaved3(row(0), row(1), row(2), d, to);
      if constexpr (N == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), d, to);
    });
  }

  template <int N>
  static HWY_FLATTEN void Unzip(const TransposeArgs args) {
    const Full d;
    ForEachStep(args.rows, kLanes<Full>, [&](int64_t row) {
      const T* from = reinterpret_cast<const T*>(args.from) + row * N;
      hn::Vec<Full> v[N];
      if constexpr (N == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
      if constexpr (N == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
      if constexpr (N == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
      T* to = reinterpret_cast<T*>(args.to) + row;
      Unroll<N>([&](auto i) { hn::StoreU(v[i], d, to + i * args.rows); });
    });
  }
};

// An element is a whole block, so there is nothing to shuffle.
template <>
class Transpose<Complex<double>> {
 public:
  static void Run(const TransposeArgs& given) {
    constexpr int64_t kSize = sizeof(Complex<double>);
    constexpr int kRows = 4;  // They fill a cache line of `to`.
    const TransposeArgs args = given;
    ForEachStep(args.rows, kRows, [&](int64_t first) {
      for (int64_t column = 0; column < args.columns; ++column) {
        Unroll<kRows>([&](auto i) {
          const int64_t row = HWY_MIN(first + i, args.rows - 1);
          std::memcpy(args.to + (column * args.rows + row) * kSize,
                      args.from + row * args.stride + column * kSize, kSize);
        });
      }
    });
  }
};

template <template <typename> class Op, typename T>
constexpr TransposeKernel MakeTranspose() {
  return {Op<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_KERNELS_H_
