// Runs an operation's steps with the caller's threads, stream and memory.
//
// An operation is a class with operands(), which pick the device, request(), which the library must
// have been built for, and a member template Steps(executor), which serves every device. That runs
// twice: first dry, which reads no tensor and measures the workspace, and then for real. It may
// also have ShortCut(executor), which spares some small calls on the CPU both.
#ifndef SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_
#define SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "runtime/core/arena.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/executor.h"

namespace skatter::internal {

// The size to ask of a caller for what a dry arena has measured: aligned, and never 0.
Status BufferSize(const char* name, const Arena& dry, size_t* bytes);

// Checks a buffer from the caller against that size.
Status CheckBuffer(const char* name, const void* buffer, size_t bytes, size_t needed);

class Context {
 public:
  Status Read(const skatter_context* given);

  void* stream() const { return stream_; }

  // Checks that the operands are on one device, for which the library has the request.
  Status Admit(Request request, const Operands& operands) const;

  Status AdmitOnCpu(Request request) const { return CheckBuilt(request, Device::kCpu, isa_); }

  // For work that needs no workspace. An arena with no memory would be dry, so it gets any address.
  cpu::Executor ExecutorWithoutWorkspace() const {
    static constinit std::byte nowhere = {};
    return {threads_, isa_, Arena(&nowhere)};
  }

  template <typename Call>
  Status Measure(Call& call, size_t* bytes) const {
    const Operands operands = call.operands();
    SKATTER_TRY(Admit(call.request(), operands));
    if (operands.device().device_type == kDLCPU) return MeasureOnCpu(call, bytes);
    // What CUB needs depends on the GPU.
    cuda::DeviceScope device;
    SKATTER_TRY(device.Enter(operands.read[0].name, operands.device().device_id));
    cuda::Executor dry(stream_, record_, Arena());
    SKATTER_TRY(Enqueue(call, operands, device, dry));
    return BufferSize("workspace", dry.arena(), bytes);
  }

  template <typename Call>
  Status Run(Call& call) {
    const Operands operands = call.operands();
    SKATTER_TRY(Admit(call.request(), operands));
    if (operands.device().device_type == kDLCUDA) return RunOnCuda(call, operands);
    SKATTER_TRY(CheckMemory(operands));
    size_t bytes = 0;
    if (workspace_ != nullptr) {
      SKATTER_TRY(MeasureOnCpu(call, &bytes));
      SKATTER_TRY(CheckBuffer("workspace", workspace_, workspace_bytes_, bytes));
    }
    if constexpr (requires { &Call::ShortCut; }) {
      if (call.ShortCut(ExecutorWithoutWorkspace())) return {};
    }
    if (workspace_ == nullptr) {
      SKATTER_TRY(MeasureOnCpu(call, &bytes));
      SKATTER_TRY(Allocate(bytes));
    }
    cpu::Executor executor(threads_, isa_, Arena(workspace_, static_cast<int64_t>(bytes)));
    return call.Steps(executor);
  }

  template <typename Call>
  Status RunOnCuda(Call& call, const Operands& operands) const {
    SKATTER_TRY(CheckMemory(operands));
    cuda::DeviceScope device;
    SKATTER_TRY(device.Enter(operands.read[0].name, operands.device().device_id));
    cuda::Executor dry(stream_, record_, Arena());
    SKATTER_TRY(Enqueue(call, operands, device, dry));
    SKATTER_TRY(CheckCudaBuffers(dry));
    // An arena with no memory would be dry, so one that will hand out none gets any address.
    cuda::Executor executor(stream_, record_, Arena(workspace_ != nullptr ? workspace_ : &dry));
    return Enqueue(call, operands, device, executor);
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  template <typename Call>
  Status MeasureOnCpu(Call& call, size_t* bytes) const {
    cpu::Executor dry(threads_, isa_, Arena());
    SKATTER_TRY(call.Steps(dry));
    return BufferSize("workspace", dry.arena(), bytes);
  }

  template <typename Call>
  static Status Enqueue(Call& call, const Operands& operands, const cuda::DeviceScope& device,
                        cuda::Executor& executor) {
    executor.CheckPlans(operands.read);
    SKATTER_TRY(call.Steps(executor));
    return device.Explain(executor.queue().error);
  }

  Status CheckMemory(const Operands& operands) const;
  Status CheckCudaBuffers(cuda::Executor& dry) const;
  Status Allocate(size_t bytes);

  cpu::Threads threads_;
  Isa isa_ = Isa::kBaseline;
  void* workspace_ = nullptr;
  size_t workspace_bytes_ = 0;
  std::unique_ptr<void, Free> allocated_;
  void* stream_ = nullptr;
  skatter_status_record* record_ = nullptr;
};

// Checks a pointer that a query's answer goes to.
inline Status CheckNotNull(const char* name, const void* pointer) {
  return pointer != nullptr ? Status() : Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_
