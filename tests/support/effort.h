// How much the tests repeat. The defaults suit the CPU; the CUDA test programs set their own.
#ifndef SKATTER_TESTS_SUPPORT_EFFORT_H_
#define SKATTER_TESTS_SUPPORT_EFFORT_H_

#include <cstdint>
#include <span>

#include "runtime/core/matrix.h"

namespace skatter::test {

struct Effort {
  static constexpr int64_t kThreadCounts[] = {1, 2, 7};

  // Read once, when the tests are registered.
  int num_isas = internal::kNumIsas;
  // A call that is held to the reference runs on each. With 2 its arrays start on a page, and
  // otherwise they end on one, so that their alignment follows from their size.
  std::span<const int64_t> thread_counts = kThreadCounts;
  int seed_divisor = 1;
  bool forces_methods = true;  // See OnEachMethod().
};

inline constinit Effort effort;

// How many seeds a property test draws, of the `most` that it has.
inline int Seeds(int most) { return (most + effort.seed_divisor - 1) / effort.seed_divisor; }

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_EFFORT_H_
