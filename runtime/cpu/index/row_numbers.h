#ifndef SKATTER_RUNTIME_CPU_INDEX_ROW_NUMBERS_H_
#define SKATTER_RUNTIME_CPU_INDEX_ROW_NUMBERS_H_

#include <array>
#include <cstdint>

namespace skatter::internal::cpu {

// 0, 1, 2 and so on: the list of rows that a kernel takes, for a small call on consecutive rows.
inline constexpr auto kRowNumbers = [] {
  std::array<int64_t, 576> numbers = {};
  for (int64_t next = 0; int64_t& number : numbers) number = next++;
  return numbers;
}();

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_INDEX_ROW_NUMBERS_H_
