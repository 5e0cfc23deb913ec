// Lets a test act in the middle of a call, at places that are the same in every run.
#ifndef SKATTER_TESTS_SUPPORT_CHECKPOINT_H_
#define SKATTER_TESTS_SUPPORT_CHECKPOINT_H_

#include <functional>

namespace skatter::test {

inline constinit thread_local const std::function<void()>* at_checkpoint = nullptr;

// A call passes one whenever it looks up a kernel, and around each task of TasksInReverse(). In the
// fuzzers' build it also passes one in every basic block of the runtime and the kernels.
inline void Checkpoint() {
  const std::function<void()>* action = at_checkpoint;
  if (action == nullptr) return;
  at_checkpoint = nullptr;  // The action may share inline functions with the library.
  (*action)();
  at_checkpoint = action;
}

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_CHECKPOINT_H_
