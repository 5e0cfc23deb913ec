// How the methods that update the table itself see a scatter: as strips of rows.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_SLICES_H_
#define SKATTER_RUNTIME_CPU_SCATTER_SLICES_H_

#include <cstdint>

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/layout/strips.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {

inline int64_t SliceBytes(const ScatterStep& step) {
  return SliceSize(step.table, 0) * SizeOf(step.table.dtype);
}

inline int WorkersFor(const Threads& threads, const ScatterStep& step) {
  return threads.WorkersFor(
      SaturatingMul(step.slots.size, SliceBytes(step) + kTuning.scatter.apply_cost));
}

// A panel's row is long enough to stream, and bounds the memory for carries.
inline int64_t WidestPanel(const ScatterStep& step) {
  return Quotient(4096, SizeOf(step.table.dtype));
}

inline Strips LayOut(const ScatterStep& step) {
  return {{{step.table}, {step.updates}}, 0, step.slots.size, WidestPanel(step)};
}

// None if the table cannot hold unfinished results of `op`.
inline KernelRef<ScatterFoldKernel> ScatterKernelFor(const Env& env, Op op, DType dtype) {
  return env.Find<ScatterFoldKernel>(op, op == Op::kAssign ? MoveType(dtype) : dtype);
}

enum ScatterOperand : uint8_t { kTarget, kUpdates };

// Describes an operand's share of a strip to a kernel, all but its `rows`. `columns` has room for
// Strips::kPackedPanel offsets.
ScatterRows RowsOfStrip(const Strips& layout, const Strip& strip, ScatterOperand operand,
                        int64_t* columns);

// Update i is entries[i], and goes to first_slot + slots[i]. Both lists have room for the
// lookahead.
struct UpdateList {
  int64_t* slots;
  int64_t* entries;
  int64_t count;
  int64_t first_slot = 0;
  bool may_stream = false;  // Only for an assignment that names no slot twice.
};

// Applies the updates in order, strip by strip. It overwrites `entries`.
void ApplyList(const ScatterStep& step, const Strips& layout, Range strips,
               KernelRef<ScatterFoldKernel> kernel, const UpdateList& list);

// Whether rows that are assigned only once may bypass the cache.
bool MayStream(const ScatterStep& step, const ScatterRows& table, int64_t width);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_SLICES_H_
