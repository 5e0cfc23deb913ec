// Runs an operation's steps with the caller's threads and memory.
//
// An operation is a class with a member template Steps(executor), which serves every device. It
// runs twice: first dry, which reads no tensor and measures the workspace, and then for real.
#ifndef SKATTER_RUNTIME_CONTEXT_H_
#define SKATTER_RUNTIME_CONTEXT_H_

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "runtime/arena.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/threads.h"
#include "runtime/status.h"
#include "runtime/tensor.h"

namespace skatter::internal {

// The size to ask of a caller for what a dry arena has measured: aligned, and never 0.
Status BufferSize(const char* name, const Arena& dry, size_t* bytes);

// Checks a buffer from the caller against that size.
Status CheckBuffer(const char* name, const void* buffer, size_t bytes, size_t needed);

class Context {
 public:
  Status Read(const skatter_context* given);

  Footprint workspace() const { return FootprintOf("workspace", workspace_, workspace_bytes_); }

  // For work that needs no workspace.
  cpu::Executor ExecutorWithoutWorkspace() const { return {threads_, isa_, Arena()}; }

  template <typename Call>
  Status Measure(Call& call, size_t* bytes) const {
    cpu::Executor dry = ExecutorWithoutWorkspace();
    SKATTER_TRY(call.Steps(dry));
    return BufferSize("workspace", dry.arena(), bytes);
  }

  template <typename Call>
  Status Run(Call& call) {
    size_t bytes = 0;
    SKATTER_TRY(Measure(call, &bytes));
    SKATTER_TRY(workspace_ == nullptr
                    ? Allocate(bytes)
                    : CheckBuffer("workspace", workspace_, workspace_bytes_, bytes));
    cpu::Executor executor(threads_, isa_, Arena(workspace_));
    return call.Steps(executor);
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Status Allocate(size_t bytes);

  cpu::Threads threads_;
  Isa isa_ = Isa::kBaseline;
  void* workspace_ = nullptr;
  size_t workspace_bytes_ = 0;
  std::unique_ptr<void, Free> allocated_;
};

// Checks a pointer that a query's answer goes to.
inline Status CheckNotNull(const char* name, const void* pointer) {
  return pointer != nullptr ? Status() : Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CONTEXT_H_
