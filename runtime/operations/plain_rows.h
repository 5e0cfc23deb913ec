// Small calls from a caller that has no DLTensors, and whose rows are adjacent and aligned.
#ifndef SKATTER_RUNTIME_OPERATIONS_PLAIN_ROWS_H_
#define SKATTER_RUNTIME_OPERATIONS_PLAIN_ROWS_H_

#include <cstdint>

#include "runtime/core/plain_rows.h"

namespace skatter::internal {

// Whether the rows are few enough for the calls below, so that it is worth making a result for one.
bool AreFew(const PlainRows& rows);

// Each does the whole call, or does nothing and returns false, as it does wherever the C ABI would
// fail.
bool GatherPlainRows(const PlainRows& rows);
// The table starts as a copy of `target`, which is either the table or apart from it.
bool ScatterPlainRows(int32_t reduce, const PlainRows& rows, const void* target);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_PLAIN_ROWS_H_
