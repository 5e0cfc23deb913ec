// The lexicographic sort behind unique and sparse_softmax.
#ifndef SKATTER_RUNTIME_CUDA_SORT_ROWS_H_
#define SKATTER_RUNTIME_CUDA_SORT_ROWS_H_

#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/cuda/executor.h"
#include "templates/cuda/sort/interface.h"
#include "templates/cuda/unique/interface.h"

namespace skatter::internal::cuda {

inline constexpr int kRowKeyBits = 64;

// Room for the narrowest keys that have `bits`.
Pairs TakeKeysOf(Executor& executor, int bits, int64_t count);

// Each of these sorts stably, and leaves the order in the pairs' values and the heads of its runs
// in HeadsOf() them. The other two buffers are then free.

// By the lowest `bits` of the keys. A run is those that differ only in their lowest `ignored_bits`.
void SortKeys(Executor& executor, Pairs& pairs, int bits, int ignored_bits);

// A run is the rows that agree in their first `run_columns`.
Pairs SortRows(Executor& executor, DType dtype, const SortableRows& rows, int64_t run_columns);

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_SORT_ROWS_H_
