// Chooses the instruction set.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_ISA_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_ISA_H_

#include "runtime/core/matrix.h"
#include "runtime/core/status.h"

namespace skatter::internal::cpu {

// The best that this CPU and its operating system support.
Isa BestIsa();

// BestIsa(), capped by what SKATTER_ISA said when it was first read.
Status ActiveIsa(Isa* isa);

// Lets one process test each instruction set up to BestIsa().
void SetIsaForTesting(Isa isa);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_ISA_H_
