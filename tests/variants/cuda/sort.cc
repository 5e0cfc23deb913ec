// The sort family hands CUB its buffers, its range of bits and its stream.
#include <cstdint>
#include <map>
#include <vector>

#include "gtest/gtest.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/support/compare.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {
namespace {

// CUB sorts a few thousand keys in one block, and more in passes. The emulator's has only one way.
std::vector<int64_t> Counts() { return {2, 1000, IsEmulated() ? 3000 : 300'000}; }

// The mirror holds a plan's order to the CPU's. The bounds take from 1 to 3 passes of 8 bits, which
// end in either buffer, and a dropped id needs one more bit than the others.
void CheckNarrowKeys() {
  Random random(1);
  for (const int64_t count : Counts()) {
    for (const int64_t bound : {1, 2, 256, 257, 65'536}) {
      const Array ids = Indices(UniformIndices(random, count, bound + bound / 8 + 1));
      const auto out_of_range =
          count == 1000 ? SKATTER_OUT_OF_RANGE_CLAMP : SKATTER_OUT_OF_RANGE_DROP;
      EXPECT_TRUE(IsOk(Plan(ids, bound, {.out_of_range = out_of_range}).status()));
    }
  }
}

// The last update wins only if the sort is stable, and some slots differ only in bit 32.
void CheckWideKeys() {
  constexpr int64_t k2To32 = int64_t{1} << 32;
  constexpr int64_t kSlots[] = {0, 1, 256, 1 << 16, 1 << 24, k2To32 / 2, k2To32, k2To32 + 1};
  const DeviceArray target(kUint8, {k2To32 + 2});
  Random random(2);
  for (const int64_t count : Counts()) {
    const Array updates = RandomArray(random, kUint8, {count}, Values::kMixed);
    std::vector<int64_t> slots(count);
    std::map<int64_t, Number> expected;
    for (int64_t i = 0; i < count; ++i) {
      slots[i] = random.Pick(kSlots);
      expected[slots[i]] = updates.origin<uint8_t>()[i];
    }
    const DeviceArray index(Indices(slots, kInt64));
    const DeviceArray values(updates);
    const skatter_index at = {index.tensor(), nullptr};
    size_t bytes = 0;
    ASSERT_TRUE(IsOk(
        skatter_scatter_workspace(nullptr, target.tensor(), at, values.tensor(), nullptr, &bytes)));
    const Caller caller(bytes);
    ASSERT_TRUE(IsOk(caller.Finish(skatter_scatter(caller.context(), target.tensor(), at,
                                                   values.tensor(), nullptr, target.tensor()))));
    for (const auto& [slot, value] : expected) {
      EXPECT_TRUE(SameBits(target.Read({1}, slot), Vector(kUint8, {value}))) << "slot " << slot;
    }
  }
}

// Prefix sums give each entry its place once those with a dropped row are gone.
void CheckPrefixSums() {
  Random random(3);
  for (const int64_t count : Counts()) {
    EXPECT_TRUE(MatchesReference({.data = RandomArray(random, kFloat32, {20}, Values::kMixed),
                                  .offsets = Indices({0, 1, count / 2, count}),
                                  .rows = Indices(UniformIndices(random, count, 30)),
                                  .out_of_range = SKATTER_OUT_OF_RANGE_DROP}));
  }
}

}  // namespace

void CheckSortOnCuda(const Variant& variant) {
  if (variant.op == "scan") return CheckPrefixSums();
  const WithMethod method("cuda_group.radix_sort");
  return DTypeNamed(variant.dtype) == kUint32 ? CheckNarrowKeys() : CheckWideKeys();
}

}  // namespace skatter::test
