// How a step finds its kernels in the dispatch table, and calls them.
#ifndef SKATTER_RUNTIME_CORE_KERNELS_H_
#define SKATTER_RUNTIME_CORE_KERNELS_H_

#include "runtime/core/table.h"
#include "runtime/core/trace.h"

namespace skatter::internal {

// A row of the dispatch table, or none. Looking a kernel up does not put it in the call's trace,
// but taking one of its entry points does.
template <typename Kernel>
class KernelRef {
 public:
  KernelRef() = default;
  KernelRef(const Row* row, Trace* trace) : row_(row), trace_(trace) {}

  explicit operator bool() const { return row_ != nullptr; }

  // For the sizes and flags that describe the kernel.
  const Kernel& traits() const { return *static_cast<const Kernel*>(row_->kernel); }

  // For an entry point that is about to run.
  const Kernel* operator->() const { return &Use(); }
  const Kernel& Use() const {
    if (trace_ != nullptr) [[unlikely]] {
      trace_->NoteKernel(*row_);
    }
    return traits();
  }

 private:
  const Row* row_ = nullptr;
  Trace* trace_ = nullptr;
};

// The kernels of one device, each for the best instruction set up to `isa`.
struct Kernels {
  template <typename Kernel>
  KernelRef<Kernel> Find(Op op, DType dtype) const {
    return {FindRow({FamilyOf<Kernel>::kValue, op, dtype, device, isa}), trace};
  }

  Device device;
  Isa isa = Isa::kBaseline;
  Trace* trace = nullptr;  // Null unless the call is traced.
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_KERNELS_H_
