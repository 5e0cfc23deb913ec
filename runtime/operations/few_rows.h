// Small gathers and scatters of plain rows, which take less time than it would to lay them out.
#ifndef SKATTER_RUNTIME_OPERATIONS_FEW_ROWS_H_
#define SKATTER_RUNTIME_OPERATIONS_FEW_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/core/index.h"
#include "runtime/core/sizes.h"
#include "runtime/core/tensor.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal {

// Entry k pairs the row index[k] of `table` with the row k of `entries`, in the CPU's memory.
struct FewRows {
  // Of a scatter. Beyond this, the layout is a small part of the time, and a second thread may
  // help.
  static constexpr int64_t kMostBytes = cpu::Threads::kBytesPerWorker;

  struct Rows {
    std::byte* data;
    int64_t stride;
  };

  // Rows are slices along axis 0. Returns false unless they are plain and few.
  bool Read(const Tensor& given_table, const Tensor& given_index, const Tensor& given_entries);

  // Returns false unless it is a plan for `slots` on the CPU, which drops nothing.
  bool TakeIndexFrom(const skatter_plan& plan);

  int64_t row_bytes() const { return width * SizeOf(dtype); }

  // Whether a gather of them, with their index, would have no work for a second thread.
  bool AreFew() const {
    const int64_t bytes = SaturatingMul(count, row_bytes());
    return bytes > 0 && cpu::Threads::CostOfCopy(bytes, row_bytes()) <=
                            2 * kMostBytes - SaturatingMul(count, cpu::Threads::kCostOfIndex);
  }

  DType dtype;
  int64_t width;  // The adjacent elements of a row.
  Rows table;
  int64_t slots;
  Rows entries;
  Integers index;
  int64_t count;
  bool is_checked = false;  // Whether the index is known to be in range.
};

// For a caller that has no DLTensors, and whose rows are adjacent, aligned and few. Each does the
// whole call, or does nothing and returns false, as it does wherever the C ABI would fail.
bool GatherFewRows(const FewRows& rows);
// The table starts as a copy of `target`, which is either the table or apart from it.
bool ScatterFewRows(int32_t reduce, const FewRows& rows, const void* target);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_FEW_ROWS_H_
