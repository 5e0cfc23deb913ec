// The pack family. It moves one element at a time, wherever each lies, so only element size counts.
#ifndef SKATTER_TEMPLATES_CPU_PACK_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_PACK_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/pack/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
struct Bits {
  std::byte bytes[sizeof(T)];
};

// Calls f(element) for each element of the strided side, in row-major order.
template <typename T, typename F>
HWY_INLINE void ForEachElement(const PackArgs args, F f) {
  const auto at = [](std::byte* address) -> Bits<T>& {
    return *reinterpret_cast<Bits<T>*>(address);
  };
  const PackAxis& rows = args.rows;
  const PackAxis& columns = args.columns;
  for (int64_t r = 0; r < rows.extent; ++r) {
    std::byte* row = args.strided + (rows.indices != nullptr ? rows.indices[r] : r) * rows.stride;
    if (columns.indices != nullptr) {
      for (int64_t c = 0; c < columns.extent; ++c) f(at(row + columns.indices[c] * columns.stride));
    } else if (columns.extent == 1) {
      f(at(row));
    } else {
      for (int64_t c = 0; c < columns.extent; ++c) f(at(row + c * columns.stride));
    }
  }
}

template <typename T>
struct Pack {
  static void Run(const PackArgs& args) {
    auto* next = reinterpret_cast<Bits<T>*>(args.packed);
    ForEachElement<T>(args, [&](const Bits<T>& element) { *next++ = element; });
  }
};

template <typename T>
struct Unpack {
  static void Run(const PackArgs& args) {
    const auto* next = reinterpret_cast<const Bits<T>*>(args.packed);
    if (args.broadcast) return Fill(args, *next);
    ForEachElement<T>(args, [&](Bits<T>& element) { element = *next++; });
  }

  // Rows of adjacent elements, which is what most empty segments are, go 16 bytes at a time.
  static void Fill(PackArgs args, const Bits<T> value) {
    const int64_t bytes = args.columns.extent * sizeof(T);
    if (args.columns.indices != nullptr || args.columns.stride != sizeof(T) || bytes < 16) {
      return ForEachElement<T>(args, [&](Bits<T>& element) { element = value; });
    }
    Bits<T> pattern[16 / sizeof(T)];
    for (Bits<T>& element : pattern) element = value;
    args.columns.extent = 1;
    ForEachElement<T>(args, [&](Bits<T>& first) {
      auto* row = reinterpret_cast<std::byte*>(&first);
      for (int64_t i = 0; i < bytes - 16; i += 16) std::memcpy(row + i, pattern, 16);
      std::memcpy(row + bytes - 16, pattern, 16);
    });
  }
};

template <template <typename> class Direction, typename T>
constexpr PackKernel MakePack() {
  return {Direction<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_PACK_KERNELS_H_
