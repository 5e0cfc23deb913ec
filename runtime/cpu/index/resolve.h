// Checks indices and offsets.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_INDEX_RESOLVE_H_
#define SKATTER_RUNTIME_CPU_INDEX_RESOLVE_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/core/plain_rows.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/cpu/env.h"
#include "templates/cpu/index_range/interface.h"

namespace skatter::internal::cpu {

inline KernelRef<IndexRangeKernel> RangeKernelOf(const Env& env, Integers integers) {
  return env.Find<IndexRangeKernel>(Op::kMinMax, integers.dtype());
}

IndexRange RangeOf(const Env& env, const Tensor& index);
Status Resolve(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
               Indices* resolved);
Status ResolveInto(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
                   void* storage, Indices* resolved);
Status ResolveOffsets(const Env& env, const Tensor& offsets, int64_t entries, Groups* groups);

bool IsInRange(const Env& env, const PlainRows& rows);

// For a step that reads each value twice, and needs the same both times. It copies a borrowed index
// to `storage`, which has OwnedSize(index) bytes for each entry.
Indices Own(const Env& env, Indices index, void* storage);

inline int64_t OwnedSize(const Indices& index) {
  return index.borrowed ? ResolvedSize(index.last()) : SizeOf(index.values.dtype());
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_INDEX_RESOLVE_H_
