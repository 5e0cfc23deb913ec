// gather in all three forms, as a plain loop. It shares no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_GATHER_H_
#define SKATTER_TESTS_REFERENCE_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "tests/reference/addressing.h"
#include "tests/support/array.h"

namespace skatter::test::reference {

inline Array Gather(const Array& data, const IndexArgs& args) {
  const std::vector<std::byte> table = data.ToVector<std::byte>();
  const int64_t bytes = data.dtype().bytes;
  Array out = Array::Zeros(data.dtype(), EntriesShape(data.shape(), args));
  std::byte* next = out.origin();
  for (const int64_t position : TablePositions(data.shape(), args)) {
    if (position != kDropped) std::memcpy(next, &table[position * bytes], bytes);
    next += bytes;
  }
  return out;
}

}  // namespace skatter::test::reference

#endif  // SKATTER_TESTS_REFERENCE_GATHER_H_
