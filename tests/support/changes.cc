#include "tests/support/changes.h"

#include <algorithm>

#include "tests/support/checkpoint.h"

namespace skatter::test {
namespace {

// Treats the elements as unsigned integers, and a complex128 as two.
template <typename Bits>
std::vector<std::byte> ChangedAs(const Array& array, Change change, int64_t position) {
  constexpr auto kSign = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));
  constexpr auto kHuge = static_cast<Bits>(kSign / 2 + kSign / 8192);
  std::vector<Bits> values = array.ToVector<Bits>();
  switch (change) {
    case Change::kNone:
      break;
    case Change::kOneHuge:
      values[position] = kHuge;
      break;
    case Change::kAllHuge:
      std::ranges::fill(values, kHuge);
      break;
    case Change::kAllNegative:
      std::ranges::fill(values, kSign);
      break;
    case Change::kPlusOne:
      for (Bits& value : values) ++value;
      break;
    case Change::kAllAlike:
      std::ranges::fill(values, Bits{values[position]});
      break;
    case Change::kReversed:
      std::ranges::reverse(values);
      break;
    case Change::kZeros:
      std::ranges::fill(values, 0);
      break;
  }
  const auto* bytes = reinterpret_cast<const std::byte*>(values.data());
  return {bytes, bytes + values.size() * sizeof(Bits)};
}

}  // namespace

void TasksInReverse(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  Checkpoint();
  while (count-- > 0) {
    task(closure, count);
    Checkpoint();
  }
}

std::vector<std::byte> Changed(const Array& array, Change change, int64_t position) {
  const int64_t bytes = array.dtype().bytes;
  return (bytes == 1   ? ChangedAs<uint8_t>
          : bytes == 2 ? ChangedAs<uint16_t>
          : bytes == 4 ? ChangedAs<uint32_t>
                       : ChangedAs<uint64_t>)(array, change, position);
}

int64_t RunWithChanges(const Array& array, const Schedule& schedule,
                       const std::function<void()>& call) {
  const std::vector<std::byte> original = array.ToVector<std::byte>();
  int64_t passed = 0;
  auto next = schedule.begin();
  const std::function<void()> action = [&] {
    if (next != schedule.end() && next->first == passed) array.Write((next++)->second.data());
    ++passed;
  };
  at_checkpoint = &action;
  call();
  at_checkpoint = nullptr;
  array.Write(original.data());
  return passed;
}

}  // namespace skatter::test
