// What one call did: its methods, kernels, threads and time. SKATTER_TRACE=1 prints it, and the
// tests read it to make sure that the code they name is the code that ran.
#ifndef SKATTER_RUNTIME_CORE_TRACE_H_
#define SKATTER_RUNTIME_CORE_TRACE_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/core/status.h"
#include "runtime/core/table.h"

namespace skatter::internal {

class Trace {
 public:
  using Observer = void (*)(const Trace&);

  // Gives the function that is called at the end of each call, or null if tracing is off.
  static Status ActiveObserver(Observer* observer);
  // Takes the place of SKATTER_TRACE, and returns the observer that it replaces.
  static Observer SetObserver(Observer observer);

  explicit Trace(Request request);

  // A negative rank stands for a plan.
  void NoteArgument(const char* name, const int64_t* shape, int rank);
  void NoteMethod(const char* name);
  void NoteThreads(int threads) { threads_ = threads > threads_ ? threads : threads_; }
  // This alone may be called from several threads at once.
  void NoteKernel(const Row& row);
  void NoteEnd(const Status& status);

  // Each method and each kernel is listed once, in the order of its first use.
  std::span<const char* const> methods() const { return {methods_, num_methods_}; }
  template <typename F>
  void ForEachKernel(F f) const {
    for (const Row* row : kernels_) {
      if (row != nullptr) f(*row);
    }
  }

  // Writes one line to stderr.
  static void Print(const Trace& trace);

 private:
  Request request_;
  bool failed_ = false;
  int threads_ = 1;
  int64_t nanoseconds_;  // The start, until the call ends.
  size_t num_methods_ = 0;
  const char* methods_[12];
  std::atomic<const Row*> kernels_[32] = {};
  char arguments_[256] = "";
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_TRACE_H_
