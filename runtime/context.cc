#include "runtime/context.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "runtime/cpu/isa.h"
#include "runtime/sized_struct.h"
#include "runtime/sizes.h"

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
  SKATTER_TRY(ReadSizedStruct("context", given, kFirstSize, &context));
  int64_t num_threads = context.num_threads;
  SKATTER_TRY(num_threads == 0 ? cpu::DefaultThreadCount(&num_threads)
                               : cpu::CheckThreadCount(num_threads));
  threads_ = cpu::Threads(static_cast<int>(num_threads), context.parallel_for, context.pool);
  workspace_ = context.workspace;
  workspace_bytes_ = context.workspace_bytes;
  return cpu::ActiveIsa(&isa_);
}

Status Context::Allocate(size_t bytes) {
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
