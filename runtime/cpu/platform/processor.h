// The few things that each architecture does in its own way. Its processor.h defines:
//
//   Pause()                 For each turn of a loop that waits for another thread.
//   FenceStreamedStores()   Orders this thread's stores around the cache before its later stores.
//   FloatMode()             The rounding, flushing and trapping of this thread. It can be set, and
//                           kDefaultFloatMode is IEEE 754's.
//   FloatFlags()            The exceptions that this thread has raised. They can be set too.
//   DetectIsa()             The best instruction set of the processor and its operating system.
//   HasQuickL3()            Whether a core reads its L3 at random nearly as fast as its L2.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_PROCESSOR_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_PROCESSOR_H_

#ifdef __aarch64__
#include "runtime/cpu/platform/aarch64/processor.h"
#else
#include "runtime/cpu/platform/x86_64/processor.h"
#endif

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_PROCESSOR_H_
