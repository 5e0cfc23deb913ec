// The tally_columns family adds to a table of the tally family, where each column has an index of
// its own. Only a scatter needs it.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_COLUMNS_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_TALLY_COLUMNS_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/tally/interface.h"

namespace skatter::internal {

// For a table of width 1, whose slots are [values of the index][columns]. The index and the updates
// are matrices with adjacent columns.
struct TallyColumnsArgs {
  const std::byte* index;
  int64_t index_stride;
  bool index_is_wide;
  const std::byte* updates;
  int64_t update_stride;
  int64_t rows;
  int64_t columns;
  bool out_of_range = false;  // The kernel sets it when it meets such a value.
};

struct TallyColumnsKernel {
  // Returns false if a value of the index is out of range. The accumulators are then unspecified.
  bool (*add)(TallyTable&, TallyColumnsArgs);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_COLUMNS_INTERFACE_H_
