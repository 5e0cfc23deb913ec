// A gather or scatter of plain rows on the CPU. A small one takes less time than it would to lay
// out the general case.
#ifndef SKATTER_RUNTIME_CORE_PLAIN_ROWS_H_
#define SKATTER_RUNTIME_CORE_PLAIN_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/core/index.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// Entry k pairs the row index[k] of `table` with the row k of `entries`. There is at least one byte
// to move.
struct PlainRows {
  struct Rows {
    std::byte* data;
    int64_t stride;
  };

  // Rows are slices along axis 0. Returns false unless they and the index are adjacent elements.
  bool Read(const Tensor& given_table, const Tensor& given_index, const Tensor& given_entries);

  // Returns false unless it is a plan for `slots` on the CPU, which drops nothing.
  bool TakeIndexFrom(const skatter_plan& plan);

  int64_t row_bytes() const { return width * SizeOf(dtype); }

  DType dtype;
  int64_t width;  // The adjacent elements of a row.
  Rows table;
  int64_t slots;
  Rows entries;
  Integers index;
  int64_t count;
  bool is_checked = false;  // Whether the index is known to be in range.
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_PLAIN_ROWS_H_
