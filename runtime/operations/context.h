// Runs an operation's steps with the caller's threads, stream and memory.
//
// An operation is a class with operands(), which pick the device, request(), which the library must
// have been built for, and a member template Steps(executor), which serves every device. That runs
// twice: first dry, which reads no tensor and measures the workspace, and then for real. A
// gather or scatter may also have RunAsPlainRows(executor), which spares a small call on the CPU
// both runs.
#ifndef SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_
#define SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "runtime/core/arena.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/core/trace.h"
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
  cpu::Executor ExecutorWithoutWorkspace() {
    static constinit std::byte nowhere = {};
    return {threads_, KernelsOf(Device::kCpu), Arena(&nowhere)};
  }

  // Returns null unless tracing is on. What runs until EndTrace() is then recorded.
  Trace* BeginTrace(Request request);
  void EndTrace(const Status& status);

  // Returns run(), which is traced as a call on these operands.
  template <typename F>
  Status Traced(Request request, const Operands& operands, F run) {
    if (observer_ != nullptr) NoteOperands(*BeginTrace(request), operands);
    const Status status = run();
    EndTrace(status);
    return status;
  }

  template <typename Call>
  Status Measure(Call& call, size_t* bytes) {
    const Operands operands = call.operands();
    SKATTER_TRY(Admit(call.request(), operands));
    if (can_fault_ != nullptr) *can_fault_ = 0;
    if (operands.device().device_type == kDLCPU) return MeasureOnCpu(call, bytes);
    // What CUB needs depends on the GPU.
    cuda::DeviceScope device;
    SKATTER_TRY(device.Enter(operands.read[0].name, operands.device().device_id));
    cuda::Executor dry(stream_, record_, {Device::kCuda}, Arena());
    SKATTER_TRY(Enqueue(call, operands, device, dry));
    if (can_fault_ != nullptr) *can_fault_ = dry.may_fault();
    return BufferSize("workspace", dry.arena(), bytes);
  }

  template <typename Call>
  Status Run(Call& call) {
    const Operands operands = call.operands();
    SKATTER_TRY(Admit(call.request(), operands));
    return Traced(call.request(), operands, [&] {
      const bool on_cuda = operands.device().device_type == kDLCUDA;
      return on_cuda ? RunOnCuda(call, operands) : RunOnCpu(call, operands);
    });
  }

  template <typename Call>
  Status RunOnCuda(Call& call, const Operands& operands) {
    SKATTER_TRY(CheckMemory(operands));
    cuda::DeviceScope device(trace_);
    SKATTER_TRY(device.Enter(operands.read[0].name, operands.device().device_id));
    cuda::Executor dry(stream_, record_, {Device::kCuda}, Arena());
    SKATTER_TRY(Enqueue(call, operands, device, dry));
    SKATTER_TRY(CheckCudaBuffers(dry));
    // An arena with no memory would be dry, so one that will hand out none gets any address.
    cuda::Executor executor(stream_, record_, KernelsOf(Device::kCuda),
                            Arena(workspace_ != nullptr ? workspace_ : &dry));
    if (zero_on_fault_) SKATTER_TRY(executor.ZeroOnFault(operands.written));
    return Enqueue(call, operands, device, executor);
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  template <typename Call>
  Status RunOnCpu(Call& call, const Operands& operands) {
    SKATTER_TRY(CheckMemory(operands));
    size_t bytes = 0;
    if (workspace_ != nullptr) {
      SKATTER_TRY(MeasureOnCpu(call, &bytes));
      SKATTER_TRY(CheckBuffer("workspace", workspace_, workspace_bytes_, bytes));
    }
    if constexpr (requires(cpu::Executor executor) { call.RunAsPlainRows(executor); }) {
      if (call.RunAsPlainRows(ExecutorWithoutWorkspace())) return {};
    }
    if (workspace_ == nullptr) {
      SKATTER_TRY(MeasureOnCpu(call, &bytes));
      SKATTER_TRY(Allocate(bytes));
    }
    cpu::Executor executor(threads_, KernelsOf(Device::kCpu), Arena(workspace_));
    return call.Steps(executor);
  }

  template <typename Call>
  Status MeasureOnCpu(Call& call, size_t* bytes) const {
    cpu::Executor dry(threads_, {Device::kCpu, isa_}, Arena());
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

  Kernels KernelsOf(Device device) { return {device, isa_, trace_}; }
  static void NoteOperands(Trace& trace, const Operands& operands);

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
  bool zero_on_fault_ = false;
  int32_t* can_fault_ = nullptr;
  Trace::Observer observer_ = nullptr;
  Trace* trace_ = nullptr;
  // Not a std::optional, whose storage GCC zeroes even when it is empty. That is a tenth of the
  // time of a tiny call.
  alignas(Trace) std::byte trace_storage_[sizeof(Trace)];
  static_assert(std::is_trivially_destructible_v<Trace>);
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_CONTEXT_H_
