// What tests can ask of the emulator, but not of CUDA.
#ifndef SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_
#define SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_

#include <atomic>
#include <functional>

namespace skatter::emulator {

// If set, it is called before this thread enqueues a kernel, a sort or a scan. It may use the API.
inline thread_local std::function<void()> before_each_launch;

// While it is set, threads may store different values to one place in global memory.
inline std::atomic<bool> stores_may_race = false;

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_INCLUDE_EMULATOR_HOOKS_H_
