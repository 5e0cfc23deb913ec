#include "runtime/core/softmax_steps.h"

#include <cinttypes>

namespace skatter::internal {

Status CoordinateOutOfRange(const char* name, int64_t entry, int axis, int64_t value,
                            int64_t extent) {
  if (extent == 0) {
    return Error(SKATTER_INDEX_OUT_OF_RANGE,
                 "%s[%" PRId64 ", %d] is %" PRId64 ", outside the valid range [0, %" PRId64 "]",
                 name, entry, axis, value, INT64_MAX);
  }
  return Error(SKATTER_INDEX_OUT_OF_RANGE,
               "%s[%" PRId64 ", %d] is %" PRId64 ", outside the valid range [0, %" PRId64 ")", name,
               entry, axis, value, extent);
}

}  // namespace skatter::internal
