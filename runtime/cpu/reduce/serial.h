// The method fold.serial folds a few plain rows with one call of the kernel, on the calling thread.
// It wins where laying out strips and cutting a merge path would take longer than the fold.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_SERIAL_H_
#define SKATTER_RUNTIME_CPU_REDUCE_SERIAL_H_

#include <cstdint>

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {

// Whether the rows are adjacent and unweighted, and make one batch with no segment longer than a
// block.
bool IsOnePlainBatch(const FoldStep& step);

int64_t SerialFoldWorkspace(const FoldStep& step);

void FoldSerially(const Env& env, const FoldStep& step, KernelRef<FoldKernel> kernel);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_SERIAL_H_
