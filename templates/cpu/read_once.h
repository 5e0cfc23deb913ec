// Loads of an index that lies in the caller's memory, where another thread may be changing it.
//
// A call checks its index before it writes anything, but that check says nothing about a later
// load. So whatever forms an address from such a value loads it once and bounds that copy. The
// result of such a call is unspecified, but it never touches memory outside its tensors.
#ifndef SKATTER_TEMPLATES_CPU_READ_ONCE_H_
#define SKATTER_TEMPLATES_CPU_READ_ONCE_H_

#include <cstdint>

namespace skatter::internal {

// A compiler may repeat a plain load, and so test one value and use another. The empty assembly
// statement hides where the value came from, and costs no instruction.
template <typename T>
[[gnu::always_inline]] inline int64_t ReadOnce(const T* from) {
  int64_t value = *from;
  asm("" : "+r"(value));
  return value;
}

// Gives `last` in place of a value outside [0, last].
template <typename T>
[[gnu::always_inline]] inline int64_t ReadBounded(const T* from, int64_t last) {
  const int64_t value = ReadOnce(from);
  if (static_cast<uint64_t>(value) <= static_cast<uint64_t>(last)) [[likely]] {
    return value;
  }
  // This keeps the test a branch, which is never taken and so costs less than a conditional move.
  asm volatile("");
  return last;
}

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_READ_ONCE_H_
