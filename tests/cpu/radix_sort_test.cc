// The sort that several operations share, against std::stable_sort.
#include "runtime/cpu/sort/radix_sort.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"

namespace skatter::test {
namespace {

using internal::Arena;
using internal::cpu::Threads;

// Runs `steps` dry, and then in exactly the memory that it asked for.
template <typename Steps>
void RunInOwnWorkspace(Steps steps) {
  Arena dry;
  steps(dry);
  const auto workspace = MakeWorkspace(dry.peak());
  Arena arena(workspace->data());
  steps(arena);
  EXPECT_LE(arena.peak(), dry.peak());
}

constexpr int kKinds = 7;

uint64_t KeyOfKind(int kind, Random& random, int64_t i) {
  const uint64_t bits = random.Bits();
  const uint64_t keys[kKinds] = {
      bits,
      bits >> bits % 64,         // Every magnitude, so that passes nest deeply.
      uint64_t{1} << bits % 64,  // The same with few values.
      bits % 100,
      i == 3 ? UINT64_MAX : bits % 50'000,  // One outlier, and so one bucket for all the rest.
      static_cast<uint64_t>(i / 3),
      static_cast<uint64_t>(-i),
  };
  return keys[kind];
}

// With `incoming`, equal keys must stay in that order.
template <typename Key>
void CheckSort(const std::vector<Key>& keys, const std::vector<int32_t>* incoming) {
  const int64_t count = std::ssize(keys);
  std::vector<int32_t> start(count);
  std::iota(start.begin(), start.end(), 0);
  if (incoming != nullptr) start = *incoming;
  std::vector<int32_t> order = start;
  std::ranges::stable_sort(order, {}, [&](int32_t i) { return keys[i]; });
  std::vector<Key> in_order;
  std::vector<int32_t> starts;
  for (int32_t i = 0; i < count; ++i) {
    in_order.push_back(keys[order[i]]);
    if (i == 0 || in_order[i] >> 2 != in_order[i - 1] >> 2) starts.push_back(i);
  }
  starts.push_back(static_cast<int32_t>(count));

  for (const int num_threads : {1, 2, 7}) {
    const Threads threads(num_threads, nullptr, nullptr);
    std::vector<Key> sorted = keys;
    std::vector<int32_t> positions = start;
    std::vector<int32_t> offsets(count + 1);
    int64_t runs = 0;
    RunInOwnWorkspace([&](Arena& arena) {
      // Both ways share what the header says that they may.
      RadixSort(threads, arena, incoming != nullptr ? keys.data() : sorted.data(),
                incoming != nullptr ? positions.data() : nullptr, count, sorted.data(),
                positions.data());
      runs = FindRuns(threads, arena, sorted.data(), count, offsets.data(), 2);
    });
    offsets.resize(runs + 1);
    ASSERT_TRUE(positions == order && sorted == in_order && offsets == starts)
        << count << " keys of " << sizeof(Key) << " bytes on " << num_threads << " threads";
  }
}

TEST(RadixSort, IsStableAtAnySizeAndSkew) {
  Random random(1);
  for (const int64_t count : {0, 1, 2, 24, 25, 100, 5000, 16'384, 16'385, 150'000}) {
    for (int kind = 0; kind < kKinds; ++kind) {
      SCOPED_TRACE(kind);
      std::vector<uint64_t> keys(count);
      for (int64_t i = 0; i < count; ++i) keys[i] = KeyOfKind(kind, random, i);
      std::vector<int64_t> shuffled(count);
      std::iota(shuffled.begin(), shuffled.end(), 0);
      random.Shuffle(shuffled);
      const std::vector<int32_t> incoming(shuffled.begin(), shuffled.end());
      CheckSort(keys, kind % 2 == 0 ? nullptr : &incoming);
      CheckSort(std::vector<uint32_t>(keys.begin(), keys.end()),
                kind % 2 == 0 ? &incoming : nullptr);
    }
  }
}

}  // namespace
}  // namespace skatter::test
