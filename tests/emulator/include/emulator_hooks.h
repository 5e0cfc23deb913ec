// What tests can ask of the emulator, but not of CUDA.
#ifndef SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_
#define SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_

#include <atomic>
#include <functional>

namespace skatter::emulator {

// If set, it is called before this thread enqueues a kernel, a sort or a scan. It may use the API.
inline thread_local std::function<void()> before_each_launch;

// What this thread has asked of CUDA so far. A sort or scan counts as what CUB 3.0 enqueues for it.
struct Requests {
  int kernels = 0;
  int memsets = 0;
  int copies = 0;
  int waits = 0;
};
inline thread_local Requests requests;

// While it is set, a launch fails as it does on a GPU that the build has no code for.
inline std::atomic<bool> lacks_code = false;

// While it is set, threads may store different values to one place in global memory.
inline std::atomic<bool> stores_may_race = false;

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_
