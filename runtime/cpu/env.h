// What every step on the CPU works with.
//
// A step takes its memory from the arena, and if that is dry it stops there. A dry step takes the
// most that any of its methods declares. A real step may look at the data and take less, but never
// more. What a dry step takes must not shrink as an extent grows, since a workspace has to serve
// smaller calls too.
#ifndef SKATTER_RUNTIME_CPU_ENV_H_
#define SKATTER_RUNTIME_CPU_ENV_H_

#include "runtime/core/arena.h"
#include "runtime/core/kernels.h"
#include "runtime/core/methods.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal::cpu {

struct Env {
  bool dry() const { return arena.dry(); }

  template <typename Kernel>
  KernelRef<Kernel> Find(Op op, DType dtype) const {
    return kernels.Find<Kernel>(op, dtype);
  }

  // Puts the method that is about to run in the trace.
  Method Note(Method method) const {
    if (kernels.trace != nullptr) kernels.trace->NoteMethod(Name(method));
    return method;
  }

  Method Decide(const Choice& choice) const { return Note(Pick(choice)); }

  const Threads& threads;
  Kernels kernels;
  Arena& arena;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_ENV_H_
