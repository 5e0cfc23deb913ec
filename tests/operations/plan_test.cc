#include "tests/support/plan.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "tests/reference/index.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Positions = std::vector<int64_t>;

Positions Offsets(const Plan& plan) {
  return {plan->offsets, plan->offsets + plan->num_segments + 1};
}

Positions Order(const Plan& plan) { return {plan->order, plan->order + plan->num_entries}; }

TEST(Plan, GroupsStablyWithDroppedEntriesLast) {
  const Plan plan(Indices({2, 9, 0, 2, -1, 0}), 4, {.out_of_range = SKATTER_OUT_OF_RANGE_DROP});
  ASSERT_TRUE(IsOk(plan.status()));
  EXPECT_EQ(plan->device.device_type, kDLCPU);
  EXPECT_EQ(Offsets(plan), Positions({0, 2, 2, 4, 4}));
  EXPECT_EQ(Order(plan), Positions({2, 5, 0, 3, 1, 4}));
}

TEST(Plan, MayBeEmpty) {
  for (const int64_t num_segments : {0, 3}) {
    const Plan plan(Indices({}), num_segments);
    ASSERT_TRUE(IsOk(plan.status()));
    EXPECT_EQ(Offsets(plan), Positions(num_segments + 1, 0));
    EXPECT_EQ(plan->num_entries, 0);
  }
}

// Threads share a bucket that has most of the entries, unless its bins outnumber their cursors.
TEST(Plan, SortsHotSegmentsStably) {
  Random random(1);
  for (const int64_t num_segments : {50, 100'000}) {
    Positions values = UniformIndices(random, 160'000, num_segments);
    for (int64_t& value : values) {
      if (!random.OneIn(4)) value = random.Pick<int64_t>({20, 21, num_segments - 1});
    }
    Positions order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t entry) { return values[entry]; });
    Positions offsets(num_segments + 1);
    for (const int64_t value : values) ++offsets[value + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    for (const int64_t num_threads : {2, 7}) {
      const Plan plan(Indices(values), num_segments, {}, num_threads);
      ASSERT_TRUE(IsOk(plan.status()));
      EXPECT_EQ(Order(plan), order);
      EXPECT_EQ(Offsets(plan), offsets);
    }
  }
}

TEST(Plan, MatchesAStableSort) {
  for (int seed = 0; seed < Seeds(150); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    const int64_t n = random.Between(0, random.Pick({10, 1000, 150'000}));
    const int64_t num_segments = random.Between(1, random.Pick({4, 300, 5000, 1'000'000}));
    const bool sorted = random.OneIn(3);
    const bool wrap = random.OneIn(2);
    const skatter_out_of_range out_of_range = random.Pick(
        {SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP});

    const int64_t margin = out_of_range == SKATTER_OUT_OF_RANGE_ERROR ? 0 : num_segments / 4 + 1;
    const int64_t lowest = (wrap ? -num_segments : 0) - margin;
    Positions values = (random.OneIn(2) ? SkewedIndices : UniformIndices)(
        random, n, num_segments + margin - lowest);
    for (int64_t& value : values) value += lowest;
    if (sorted) std::sort(values.begin(), values.end());
    const Array ids = Indices(values, random.Pick(kIndexDTypes))
                          .WithStrides({random.Pick({1, 1, -1, 2})})
                          .Sealed(random.Pick({Edge::kEnd, Edge::kStart}));

    Positions keys = reference::Resolve(ids, num_segments, wrap, out_of_range);
    std::replace(keys.begin(), keys.end(), reference::kDropped, num_segments);
    Positions order(n);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
    Positions counts(num_segments + 1);
    for (const int64_t key : keys) ++counts[key];
    counts.pop_back();

    const skatter_plan_options options = {.wrap_negative = wrap,
                                          .out_of_range = out_of_range,
                                          .ids_sorted = sorted && random.OneIn(2)};
    for (const int64_t num_threads : effort.thread_counts) {
      const Plan plan(ids, num_segments, options, num_threads);
      ASSERT_TRUE(IsOk(plan.status()));
      ASSERT_EQ(Offsets(plan), OffsetsOf(counts));
      ASSERT_EQ(Order(plan), order);
    }
  }
}

// The index is unmapped as soon as the plan is built.
TEST(Plan, KeepsNoReferenceToItsIndexAndServesAnyDTypeAndWidth) {
  const std::vector<int64_t> index = {2, 0, 2, 1, 0};
  const Plan plan(Indices(index), 3);
  ASSERT_TRUE(IsOk(plan.status()));
  const skatter_plan copy = *plan.get();

  Random random(1);
  for (const DType dtype : kAllDTypes) {
    SegmentCall call(
        {.data = RandomArray(random, dtype, {3, random.Between(1, 40)}, Values::kMixed, 9),
         .ids = Indices(index),
         .num_segments = 3,
         .rows = Indices(index)});
    call.options.ids = {nullptr, plan.get()};
    call.options.rows = {nullptr, &copy};
    call.options.num_segments = 0;
    ASSERT_TRUE(IsOk(call.RunGuarded()));
    EXPECT_TRUE(SameBits(call.out, reference::SegmentReduce(call.args).out));
  }
}

TEST(Plan, BringsItsOwnIndexOptions) {
  const Plan dropping(Indices({0, -1, 1}), 2, {.out_of_range = SKATTER_OUT_OF_RANGE_DROP});
  const Plan wrapping(Indices({0, -1, -2}), 3, {.wrap_negative = true});
  for (const skatter_out_of_range out_of_range :
       {SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_CLAMP}) {
    SegmentCall call({.data = Vector(kInt32, {1, 10, 100}),
                      .num_segments = 2,
                      .wrap_negative = out_of_range == SKATTER_OUT_OF_RANGE_CLAMP,
                      .out_of_range = out_of_range,
                      .ids_sorted = true});
    call.options.ids.plan = dropping.get();
    call.options.rows.plan = wrapping.get();
    ASSERT_TRUE(IsOk(call.RunGuarded()));
    EXPECT_TRUE(SameBits(call.out, Vector(kInt32, {1, 10})));
  }
}

TEST(Plan, OfAnotherExtentOrDeviceIsRefused) {
  const Plan plan(Indices({1, 0, 1}), 2);
  const auto refuses_ids = [](const skatter_plan& ids, int64_t n, int64_t num_segments,
                              const char* name) {
    SegmentCall call({.data = Broadcast(kInt32, {n}, 1), .num_segments = num_segments});
    call.options.ids.plan = &ids;
    return IsRefused(call, SKATTER_INVALID_ARGUMENT, {name});
  };
  EXPECT_TRUE(refuses_ids(*plan.get(), 4, 2, "ids"));
  EXPECT_TRUE(refuses_ids(*plan.get(), 3, 5, "num_segments"));
  skatter_plan elsewhere = *plan.get();
  elsewhere.device = {kDLCUDA, 0};
  EXPECT_TRUE(refuses_ids(elsewhere, 3, 2, "ids"));

  SegmentCall call({.data = Broadcast(kInt32, {5}, 1), .offsets = Indices({0, 3})});
  call.options.rows.plan = plan.get();
  EXPECT_TRUE(IsRefused(call, SKATTER_INVALID_ARGUMENT, {"rows", "2", "5"}));
}

TEST(Plan, RefusesBadIds) {
  EXPECT_TRUE(IsError(Plan(Indices({0, 1, 7, 9}), 3).status(), SKATTER_INDEX_OUT_OF_RANGE,
                      {"ids[2]", "7", "[0, 3)"}));
  EXPECT_TRUE(IsError(Plan(Indices({0, 2, 1}), 3, {.ids_sorted = true}).status(),
                      SKATTER_INVALID_ARGUMENT, {"ids[2]", "ids_sorted"}));
  EXPECT_TRUE(IsError(Plan(Indices({0}), 0, {.out_of_range = SKATTER_OUT_OF_RANGE_CLAMP}).status(),
                      SKATTER_INDEX_OUT_OF_RANGE, {"ids[0]"}));
  EXPECT_TRUE(IsError(Plan(Vector(kFloat32, {0}), 1).status(), SKATTER_INVALID_DTYPE, {"ids"}));
  EXPECT_TRUE(
      IsError(Plan(Broadcast(kInt32, {2, 2}, 0), 1).status(), SKATTER_INVALID_ARGUMENT, {"ids"}));
  EXPECT_TRUE(IsError(Plan(Broadcast(kInt32, {int64_t{1} << 31}, 0), 1).status(),
                      SKATTER_INVALID_ARGUMENT, {"ids"}));
}

TEST(Plan, RefusesBadOptions) {
  const Array ids = Indices({0});
  EXPECT_TRUE(IsError(Plan(ids, -1).status(), SKATTER_INVALID_ARGUMENT, {"num_segments", "-1"}));
  EXPECT_TRUE(IsError(Plan(ids, 1, {.out_of_range = 3}).status(), SKATTER_INVALID_ARGUMENT,
                      {"out_of_range"}));
  EXPECT_TRUE(
      IsError(Plan(ids, 1, {.reserved = 1}).status(), SKATTER_INVALID_ARGUMENT, {"reserved"}));
  EXPECT_TRUE(IsError(Plan(ids, int64_t{1} << 57).status(), SKATTER_OUT_OF_MEMORY,
                      {"storage", "too large"}));
}

TEST(Plan, RefusesBadStorage) {
  const Array ids = Indices({1, 0, 1});
  size_t bytes = 0;
  size_t workspace_bytes = 0;
  ASSERT_TRUE(
      IsOk(skatter_plan_workspace(nullptr, ids.tensor(), 2, nullptr, &bytes, &workspace_bytes)));
  const auto storage = MakeWorkspace(bytes + SKATTER_WORKSPACE_ALIGNMENT);
  skatter_plan plan = {};
  const auto refuses = [&](void* data, size_t size) {
    return IsError(skatter_plan_build(nullptr, ids.tensor(), 2, nullptr, data, size, &plan),
                   SKATTER_INVALID_ARGUMENT, {"storage"});
  };
  EXPECT_TRUE(refuses(nullptr, bytes));
  EXPECT_TRUE(refuses(storage->data(), bytes - 1));
  EXPECT_TRUE(refuses(storage->data() + 64, bytes));
  EXPECT_TRUE(IsPoisoned(storage->pages()));
  EXPECT_EQ(plan.offsets, nullptr);

  ASSERT_TRUE(
      IsOk(skatter_plan_build(nullptr, ids.tensor(), 2, nullptr, storage->data(), bytes, &plan)));
  EXPECT_EQ(plan.offsets[1], 1);
}

}  // namespace
}  // namespace skatter::test
