// Changes an input in the middle of a call, as another thread of the caller's program might.
#ifndef SKATTER_TESTS_SUPPORT_CHANGES_H_
#define SKATTER_TESTS_SUPPORT_CHANGES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

// A thread hook that runs the tasks on the calling thread, from the last to the first.
void TasksInReverse(void* pool, int32_t count, skatter_task task, void* closure);

enum class Change : uint8_t {
  kNone,
  kOneHuge,      // One value is far out of range.
  kAllHuge,      // The same for all values.
  kAllNegative,  // All have only their sign bit.
  kPlusOne,      // The greatest value may now be the one that stands for a dropped entry.
  kAllAlike,     // Still in range, but no count of the values holds any more.
  kReversed,     // Still in range, but no longer sorted.
  kZeros,        // Nor may divisors be 0.
};

inline constexpr Change kChanges[] = {Change::kOneHuge, Change::kAllHuge,  Change::kAllNegative,
                                      Change::kPlusOne, Change::kAllAlike, Change::kReversed,
                                      Change::kZeros};

// The elements of `array` after the change, in row-major order. They may have any dtype. A change
// that picks one of them takes that at `position`.
std::vector<std::byte> Changed(const Array& array, Change change, int64_t position);

// What to write to an array, by the number of the checkpoint at which to write it.
using Schedule = std::map<int64_t, std::vector<std::byte>>;

// Runs `call` under the schedule, puts the array back, and returns how many checkpoints it passed.
int64_t RunWithChanges(const Array& array, const Schedule& schedule,
                       const std::function<void()>& call);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_CHANGES_H_
