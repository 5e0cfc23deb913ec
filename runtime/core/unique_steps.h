// The arguments of the steps that unique is made of. Every device's executor takes the same.
#ifndef SKATTER_RUNTIME_CORE_UNIQUE_STEPS_H_
#define SKATTER_RUNTIME_CORE_UNIQUE_STEPS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/core/dtype.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// The slices of a tensor along an axis, or with no axis its elements, each as adjacent elements.
struct Items {
  std::byte* data;
  DType dtype;
  int64_t count;
  int64_t width;
  int64_t stride;  // In bytes.
};

// How many bit patterns an item of `width` elements has, or 2^32 if it has more.
inline int64_t NumPatterns(DType dtype, int64_t width) {
  return int64_t{1} << 8 * std::min<int64_t>(width * SizeOf(dtype), 4);
}

inline int64_t MostUniques(const Items& items) {
  return std::min(items.count, NumPatterns(items.dtype, items.width));
}

// Finds the distinct items, or uniques, which are numbered by value, or as they are first seen. The
// tensors are int64, and any may be absent.
struct FactorizeStep {
  Items items;
  bool by_value;
  bool pad;               // Whether to write `index` and `counts` past the last unique.
  const Tensor& index;    // The first item of each unique.
  const Tensor& inverse;  // The unique of each item, in row-major order.
  const Tensor& counts;   // How often each unique occurs.
  const Tensor& count;    // How many uniques there are.
};

// Both point into the workspace, since only the device knows how many uniques there are.
struct Uniques {
  const int32_t* first_index;
  const int64_t* count;
};

// Copies the first item of each unique to `values`, which has room for every unique, or with `fill`
// for every item.
struct TakeUniquesStep {
  Items items;
  Uniques uniques;
  std::optional<Scalar> fill;  // For the rest of `values`.
  const Tensor& values;
  std::optional<int> axis;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_UNIQUE_STEPS_H_
