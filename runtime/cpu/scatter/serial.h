// The method scatter.serial applies a few plain rows one by one, on the calling thread. It needs no
// workspace, and wins where measuring one and weighing the other methods would be most of the call.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_SERIAL_H_
#define SKATTER_RUNTIME_CPU_SCATTER_SERIAL_H_

#include "runtime/core/plain_rows.h"
#include "runtime/cpu/env.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {

// Returns the kernel if this is the method to run. It is not if an index is out of range, so that
// the general call alone words the errors.
KernelRef<ScatterFoldKernel> ChooseSerialScatter(const Env& env, Op op, const PlainRows& rows);

void ScatterSerially(const Env& env, KernelRef<ScatterFoldKernel> kernel, const PlainRows& rows);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_SERIAL_H_
