// The sort_key family turns values into integers that compare as the values do, except that all
// NaNs are one value, above infinity. Keys of a dtype below 64 bits have no more bits than it has,
// and are negative only if it can be. The stride is in bytes.
#ifndef SKATTER_TEMPLATES_CPU_SORT_KEY_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SORT_KEY_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

struct SortKeyKernel {
  void (*run)(const std::byte* values, int64_t stride, int64_t count, int64_t* keys);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SORT_KEY_INTERFACE_H_
