// The methods in which threads share the index and not the slots. In scatter.privatize each fills
// its own accumulators, and in scatter.last_writer its own records, and those are then merged.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using PrivateCopies = IsaTest;
SKATTER_TEST_ON_EACH_ISA(PrivateCopies);

constexpr int64_t kSlots = 5003;
constexpr int64_t kEntries = 40'009;

// Most slots have updates in only some threads' parts, and every seventh has none. Slot 0 has
// exactly two blocks of the fold.
std::vector<int64_t> IndexWithGaps(Random& random) {
  std::vector<int64_t> index = SkewedIndices(random, kEntries, kSlots - 2);
  for (int64_t& slot : index) slot += slot % 7 == 2 ? 2 : 1;
  for (int64_t i = 0; i < 512; ++i) index[i * 71] = 0;
  index[kEntries - 1] = kSlots - 1;
  return index;
}

const char* MethodFor(skatter_reduce reduce) {
  return reduce == SKATTER_REDUCE_ASSIGN ? "scatter.last_writer" : "scatter.privatize";
}

TEST_P(PrivateCopies, EachSizeOfRow) {
  Random random(1);
  const std::vector<int64_t> index = IndexWithGaps(random);
  for (const skatter_reduce reduce : {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_SUB}) {
    for (const int64_t bytes : {1, 3, 32}) {
      SCOPED_TRACE(bytes);
      const WithMethod method(MethodFor(reduce));
      ScatterArgs args = RandomScatter(random, kUint8, reduce, kSlots, {bytes}, index);
      args.at.index = Indices(index, kIndexDTypes[bytes % 2]);
      EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = bytes == 3}));
    }
  }
}

// A task that starts before the others takes their parts too.
TEST_P(PrivateCopies, AnyCopyMayHaveAllTheUpdates) {
  const WithMethod method("scatter.privatize");
  Random random(8);
  const ScatterArgs args =
      RandomScatter(random, kInt32, SKATTER_REDUCE_SUM, kSlots, {}, IndexWithGaps(random));
  const Array expected = reference::Scatter(args);
  for (int32_t first = 0; first < 3; ++first) {
    ScatterCall call(args, {.num_threads = 3});
    call.context.pool = &first;
    call.context.parallel_for = [](void* pool, int32_t count, skatter_task task, void* closure) {
      for (int32_t i = 0; i < count; ++i) task(closure, (*static_cast<int32_t*>(pool) + i) % count);
    };
    ASSERT_TRUE(IsOk(call.RunGuarded()));
    EXPECT_TRUE(SameBits(call.out, expected));
  }
}

TEST_P(PrivateCopies, SlotsWithoutUpdatesAreToldFromTheRest) {
  const WithMethod method("scatter.privatize");
  Random random(2);
  const std::vector<int64_t> index = IndexWithGaps(random);
  for (const DType dtype : {kInt32, kBFloat16}) {
    ScatterArgs args = RandomScatter(random, dtype, SKATTER_REDUCE_MAX, kSlots, {2}, index, true);
    args.include_self = false;
    EXPECT_TRUE(ScatterMatchesReference(args));
    EXPECT_TRUE(MatchesReference({.data = args.updates,
                                  .ids = args.at.index,
                                  .num_segments = kSlots,
                                  .empty_value = Vector(dtype, {7}),
                                  .reduce = SKATTER_REDUCE_MIN}));
  }
}

TEST_P(PrivateCopies, ASlotWithoutUpdatesKeepsTheBitsOfItsNaN) {
  const WithMethod method("scatter.privatize");
  constexpr uint32_t kSignalling = 0x7f812345;
  Random random(3);
  const std::vector<int64_t> index = IndexWithGaps(random);
  for (const skatter_reduce reduce : {SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX}) {
    const ScatterArgs args = RandomScatter(random, kFloat32, reduce, kSlots, {}, index);
    args.target.origin<uint32_t>()[3] = kSignalling;
    EXPECT_EQ(Scatter(args, {.num_threads = 3}).origin<uint32_t>()[3], kSignalling);
  }
}

TEST_P(PrivateCopies, EachPolicyAndAPlan) {
  Random random(4);
  std::vector<int64_t> index = IndexWithGaps(random);
  for (int64_t i = 5; i < kEntries; i += 11) index[i] += (i % 5 - 2) * kSlots;
  for (const skatter_reduce reduce : {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_MAX}) {
    ScatterArgs args = RandomScatter(random, kFloat32, reduce, kSlots, {}, index);
    for (const auto policy : {SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP}) {
      const WithMethod method(MethodFor(reduce));
      args.at.out_of_range = policy;
      args.at.wrap_negative = policy == SKATTER_OUT_OF_RANGE_DROP;
      const Array expected = reference::Scatter(args);
      for (const bool plan : {false, true}) {
        EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 3, .plan = plan}), expected));
      }
    }
  }
}

TEST_P(PrivateCopies, ABadIndexInAnyPartWritesNothing) {
  const WithMethod method("scatter.privatize");
  Random random(5);
  const std::vector<int64_t> good = IndexWithGaps(random);
  for (const int64_t width : {1, 3}) {
    ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_MAX, kSlots, {width}, good);
    for (const int64_t at : {int64_t{0}, kEntries / 2, kEntries - 1}) {
      std::vector<int64_t> index = good;
      index[at] = at == 0 ? kSlots : int64_t{1} << 32;
      args.at.index = Indices(index, kInt64);
      const ScatterCall call(args, {.num_threads = 3, .in_place = random.OneIn(2)});
      EXPECT_TRUE(
          IsError(call.Run(), SKATTER_INDEX_OUT_OF_RANGE, {"index[" + std::to_string(at) + "]"}));
      EXPECT_TRUE(call.out.IsUntouched() || SameBits(call.out, args.target));
    }
  }
}

TEST(LastWriter, AlongAnyAxisWithAnyStrides) {
  const WithMethod method("scatter.last_writer");
  Random random(6);
  std::vector<int64_t> index = IndexWithGaps(random);
  for (const int32_t axis : {0, 1, 2}) {
    SCOPED_TRACE(axis);
    ScatterArgs args = RandomScatter(random, kInt16, SKATTER_REDUCE_ASSIGN, 1, {}, {0});
    Dims shape = {2, 3, 2};
    shape[axis] = kSlots;
    args.target = RandomOperand(random, kInt16, shape, args.reduce);
    const Dims out_strides = RandomOutputStrides(random, shape);
    shape[axis] = kEntries;
    args.updates = RandomOperand(random, kInt16, shape, args.reduce);
    if (axis == 1) std::ranges::sort(index);
    if (axis == 2) random.Shuffle(index);
    args.at = {.index = Indices(index), .axis = axis};
    EXPECT_TRUE(ScatterMatchesReference(args));
    EXPECT_TRUE(ScatterMatchesReference(args, {.out_strides = out_strides, .in_place = true}));
  }
}

// Threads then share the panels of the rows.
TEST(LastWriter, FewSlotsOfLongRows) {
  const WithMethod method("scatter.last_writer");
  Random random(7);
  const std::vector<int64_t> index = UniformIndices(random, 260, 5);
  EXPECT_TRUE(ScatterMatchesReference(
      RandomScatter(random, kFloat64, SKATTER_REDUCE_ASSIGN, 6, {3001}, index)));
}

}  // namespace
}  // namespace skatter::test
