// The method gather.serial copies a few plain rows with one call of the kernel, on the calling
// thread. It wins where laying out tiles would be most of the call.
#ifndef SKATTER_RUNTIME_CPU_GATHER_SERIAL_H_
#define SKATTER_RUNTIME_CPU_GATHER_SERIAL_H_

#include "runtime/core/plain_rows.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

// Returns false, with nothing done, unless this is the method to run. It is not if an index is out
// of range, so that the general call alone words the errors.
bool GatherSerially(const Env& env, const PlainRows& rows);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_SERIAL_H_
