// unique by comparing numbers in a std::map.
#ifndef SKATTER_TESTS_REFERENCE_UNIQUE_H_
#define SKATTER_TESTS_REFERENCE_UNIQUE_H_

#include <cstdint>
#include <optional>

#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

struct UniqueArgs {
  Array data;
  skatter_unique_order order = SKATTER_UNIQUE_ORDER_SORTED;
  std::optional<int32_t> axis = {};
  Array fill_value = {};
};

// Padded to the input's length.
struct UniqueResult {
  Array values;
  Array index;
  Array inverse;
  Array counts;
  Array count;
};

namespace reference {

UniqueResult Unique(const UniqueArgs& args);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_UNIQUE_H_
