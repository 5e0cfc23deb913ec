#include "runtime/operations/context.h"

#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdint>
#include <span>

#include "runtime/core/sized_struct.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/thread_count.h"
#include "runtime/cpu/platform/cgroup.h"
#include "runtime/cpu/platform/isa.h"

namespace skatter::internal {

Status BufferSize(const char* name, const Arena& dry, size_t* bytes) {
  if (dry.peak() == kTooLarge) {
    return Error(SKATTER_OUT_OF_MEMORY, "the %s would be too large for any machine", name);
  }
  constexpr int64_t kAlignment = SKATTER_WORKSPACE_ALIGNMENT;
  *bytes = std::max<int64_t>(CeilDiv(dry.peak(), kAlignment), 1) * kAlignment;
  return {};
}

Status CheckBuffer(const char* name, const void* buffer, size_t bytes, size_t needed) {
  SKATTER_TRY(CheckNotNull(name, buffer));
  if (reinterpret_cast<uintptr_t>(buffer) % SKATTER_WORKSPACE_ALIGNMENT != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is not aligned to %d bytes", name,
                 SKATTER_WORKSPACE_ALIGNMENT);
  }
  if (bytes < needed) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has %zu bytes, but this call needs %zu", name, bytes,
                 needed);
  }
  return {};
}

Status Context::Read(const skatter_context* given) {
  constexpr size_t kFirstSize = 48;
  skatter_context context;
  SKATTER_TRY(ReadSizedStruct("context", given, kFirstSize, &context, sizeof(context)));
  int64_t num_threads = context.num_threads;
  SKATTER_TRY(num_threads == 0 ? cpu::DefaultThreadCount(&num_threads)
                               : cpu::CheckThreadCount(num_threads));
  threads_ = cpu::Threads(static_cast<int>(num_threads), context.parallel_for, context.pool);
  workspace_ = context.workspace;
  workspace_bytes_ = context.workspace_bytes;
  stream_ = context.stream;
  record_ = context.status_record;
  zero_on_fault_ = context.zero_on_fault != 0;
  can_fault_ = context.can_fault;
  SKATTER_TRY(Trace::ActiveObserver(&observer_));
  return cpu::ActiveIsa(&isa_);
}

Trace* Context::BeginTrace(Request request) {
  if (observer_ == nullptr) return nullptr;
  trace_ = new (trace_storage_) Trace(request);
  threads_.ReportTo(trace_);
  return trace_;
}

void Context::NoteOperands(Trace& trace, const Operands& operands) {
  for (const auto& side : {std::span(operands.read), std::span(operands.written)}) {
    for (const Footprint& operand : side) {
      if (operand.name == nullptr) continue;
      const DLTensor* tensor = operand.tensor;
      trace.NoteArgument(operand.name, tensor ? tensor->shape : nullptr,
                         tensor ? tensor->ndim : -1);
    }
  }
}

void Context::EndTrace(const Status& status) {
  if (trace_ == nullptr) return;
  trace_->NoteEnd(status);
  observer_(*trace_);
}

Status Context::Admit(Request request, const Operands& operands) const {
  SKATTER_TRY(CheckOneDevice(operands));
  const bool on_cpu = operands.device().device_type == kDLCPU;
  return CheckBuilt(request, on_cpu ? Device::kCpu : Device::kCuda, isa_);
}

Status Context::CheckMemory(const Operands& operands) const {
  const DLDevice device = operands.device();
  const Footprint workspace = FootprintOf("workspace", device, workspace_, workspace_bytes_);
  SKATTER_TRY(CheckApart(operands));
  SKATTER_TRY(CheckApart(workspace, operands));
  if (device.device_type == kDLCPU) return {};
  const Footprint record = FootprintOf("status_record", device, record_, sizeof(*record_));
  SKATTER_TRY(CheckApart(record, operands));
  return CheckApart(record, workspace);
}

Status Context::CheckCudaBuffers(cuda::Executor& dry) const {
  size_t bytes = 0;
  SKATTER_TRY(BufferSize("workspace", dry.arena(), &bytes));
  if (workspace_ != nullptr) {
    SKATTER_TRY(CheckBuffer("workspace", workspace_, workspace_bytes_, bytes));
  } else if (dry.arena().peak() > 0) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "workspace is null, but a CUDA call allocates nothing, and this one needs %zu "
                 "bytes of device memory",
                 bytes);
  }
  if (dry.may_fault() && record_ == nullptr) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "status_record is null, but this CUDA call has data to check, and could report a "
                 "fault nowhere else");
  }
  if (reinterpret_cast<uintptr_t>(record_) % alignof(skatter_status_record) == 0) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "status_record is not aligned to %zu bytes",
               alignof(skatter_status_record));
}

Status Context::Allocate(size_t bytes) {
  // The kernel refuses a block that is larger than the machine, but knows nothing of a container's
  // limit until the block is written, and then kills the process. The limit is not reduced by the
  // memory in use: a workspace allows for every method, and most calls touch only a part of it.
  if (bytes >= cpu::kLargeBlockBytes) {
    if (const int64_t limit = cpu::ReadCgroupMemory().limit; static_cast<int64_t>(bytes) > limit) {
      return Error(
          SKATTER_OUT_OF_MEMORY,
          "cannot allocate a workspace of %zu bytes, since the container's memory limit is "
          "%" PRId64,
          bytes, limit);
    }
  }
  // malloc maps a block this large afresh each time, and faulting it in by small pages would take
  // longer than the sort that asked for it.
  constexpr size_t kHugePage = 2 << 20;
  const bool huge = bytes >= 16 * kHugePage;
  const size_t alignment = huge ? kHugePage : SKATTER_WORKSPACE_ALIGNMENT;
  size_t space = bytes + alignment;
  allocated_.reset(std::malloc(space));
  workspace_ = allocated_.get();
  if (workspace_ == nullptr) {
    return Error(SKATTER_OUT_OF_MEMORY, "cannot allocate a workspace of %zu bytes", bytes);
  }
  std::align(alignment, bytes, workspace_, space);
  if (huge) madvise(workspace_, bytes, MADV_HUGEPAGE);
  return {};
}

}  // namespace skatter::internal
