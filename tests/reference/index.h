// What the index options mean.
#ifndef SKATTER_TESTS_REFERENCE_INDEX_H_
#define SKATTER_TESTS_REFERENCE_INDEX_H_

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "skatter.h"
#include "tests/support/array.h"
#include "tests/support/values.h"

namespace skatter::test::reference {

inline constexpr int64_t kDropped = -1;

// An index as a value in [0, extent), or kDropped. Throws where the library reports an error.
inline int64_t Resolve(int64_t value, int64_t extent, bool wrap_negative,
                       skatter_out_of_range out_of_range) {
  if (wrap_negative && -extent <= value && value < 0) value += extent;
  if (0 <= value && value < extent) return value;
  if (out_of_range == SKATTER_OUT_OF_RANGE_DROP) return kDropped;
  if (out_of_range == SKATTER_OUT_OF_RANGE_CLAMP && extent > 0) {
    return std::clamp<int64_t>(value, 0, extent - 1);
  }
  throw std::out_of_range("the reference was given a bad index");
}

inline std::vector<int64_t> Resolve(const Array& index, int64_t extent, bool wrap_negative,
                                    skatter_out_of_range out_of_range) {
  std::vector<int64_t> values = ToIndices(index);
  for (int64_t& value : values) value = Resolve(value, extent, wrap_negative, out_of_range);
  return values;
}

}  // namespace skatter::test::reference

#endif  // SKATTER_TESTS_REFERENCE_INDEX_H_
