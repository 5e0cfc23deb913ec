#include "runtime/linear_index.h"

#include <cinttypes>
#include <cstdio>

namespace skatter::internal {

Status LinearIndex::OutOfRange(int64_t entry, int c, int64_t value) const {
  int64_t position[SKATTER_MAX_RANK] = {};
  for (int axis = index->rank - 1; axis >= 0; --axis) {
    if ((entry_axes >> axis & 1) == 0) continue;
    position[axis] = entry % index->extents[axis];
    entry /= index->extents[axis];
  }
  if (tuples) position[index->rank - 1] = c;

  // There are fewer than 2^31 entries, so 32 coordinates have fewer than 64 digits between them.
  char text[4 * SKATTER_MAX_RANK + 1] = "";
  for (int axis = 0, length = 0; axis < index->rank; ++axis) {
    length +=
        std::snprintf(text + length, sizeof(text) - length, "%s%" PRId64 "%s",
                      axis == 0 ? "[" : ", ", position[axis], axis == index->rank - 1 ? "]" : "");
  }
  return Error(SKATTER_INDEX_OUT_OF_RANGE,
               "%s%s is %" PRId64 ", outside the valid range [%" PRId64 ", %" PRId64 ")",
               index->name, text, value, policy.wrap_negative ? -extents[c] : 0, extents[c]);
}

}  // namespace skatter::internal
