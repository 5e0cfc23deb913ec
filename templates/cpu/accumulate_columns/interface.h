// The accumulate_columns family adds to the accumulators of the accumulate family, where each
// column has an index of its own. Only a scatter needs it.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/accumulate/interface.h"

namespace skatter::internal {

// For accumulators of width 1, whose slots are [values of the index][columns]. The index and the
// updates are matrices with adjacent columns.
struct AccumulateColumnsArgs {
  const std::byte* index;
  int64_t index_stride;
  bool index_is_wide;
  const std::byte* updates;
  int64_t update_stride;
  int64_t rows;
  int64_t columns;
};

struct AccumulateColumnsKernel {
  void (*add)(Accumulators&, AccumulateColumnsArgs);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_COLUMNS_INTERFACE_H_
