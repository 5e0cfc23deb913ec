// Another stream may write to an index during a call. Here the index changes before each launch of
// a call in turn, and the emulator stops at any access that is out of bounds or reads unwritten
// memory. The call may report a fault, or give the result for any mixture of the two indices.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device.h"
#include "tests/cuda/device_array.h"
#include "tests/cuda/operations.h"
#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Change = std::function<void(Operands&)>;
using Enqueue = std::function<skatter_status()>;

constexpr Extents kSmall = {.outer = 2, .entries = 12, .slots = 3, .inner = 3};

std::vector<Array> IndicesOf(const Operands& o) {
  return {o.index, o.rows, o.elements, o.tuples, o.coordinates, o.offsets};
}

// Sets every `step`-th value of every index.
Change Fill(int32_t value, int64_t step = 1) {
  return [=](Operands& o) {
    for (const Array& array : IndicesOf(o)) {
      for (int64_t i = 0; i < array.size(); i += step) array.origin<int32_t>()[i] = value;
    }
  };
}

// Each value stays in range, but sorted ids and offsets then descend.
void Reverse(Operands& o) {
  for (const Array& array : IndicesOf(o)) {
    std::reverse(array.origin<int32_t>(), array.origin<int32_t>() + array.size());
  }
}

// Runs a call, and `change` just before its launch number `at`. Returns false if it has no such
// launch.
bool RunWithChange(const Caller& caller, const Enqueue& enqueue, int at,
                   const std::function<void()>& change) {
  int launches = 0;
  caller.ClearRecord();
  BeforeEachLaunch([&] {
    if (launches++ != at) return;
    caller.stream().Synchronize();
    change();
  });
  const skatter_status enqueued = enqueue();
  BeforeEachLaunch(nullptr);
  EXPECT_TRUE(IsOk(enqueued));
  caller.stream().Synchronize();
  return at < launches;
}

// `prepare` may set options and layouts, and makes the index that the call begins with.
void ChangeAtEachLaunch(const Operation& operation, const Change& prepare,
                        const std::vector<Change>& changes, const Extents& extents = kSmall) {
  SCOPED_TRACE(operation.name);
  Sample sample(operation, extents, prepare);
  std::vector<Array> before;
  for (const Array& array : IndicesOf(sample.operands)) before.push_back(array.WithStrides({}));
  const auto reset = [&] {
    const std::vector<Array> indices = IndicesOf(sample.operands);
    for (size_t i = 0; i < indices.size(); ++i) indices[i].Write(before[i].origin());
    sample.call.twins.Upload();
  };

  for (const Change& change : changes) {
    int at = 0;
    for (bool changed = true; changed; at += changed ? 1 : 0) {
      reset();
      const Caller caller(sample.call.WorkspaceBytes());  // Its workspace is unwritten.
      changed = RunWithChange(
          caller, [&] { return sample.call.on_device(caller.context()); }, at,
          [&] {
            change(sample.operands);
            sample.call.twins.Upload();
          });
      if (!changed) {
        EXPECT_TRUE(IsOk(caller.Finish())) << "the index was bad from the start";
      }
    }
    EXPECT_GT(at, 0) << "the index never changed before a launch";
  }
}

class ChangingIndex : public OperationTest {
 protected:
  void SetUp() override {
    if (!IsEmulated()) GTEST_SKIP() << "it looks inside the emulator";
  }
};

std::vector<Operation> OperationsWithAnIndex() {
  std::vector<Operation> found(Operations().begin(), Operations().end());
  std::erase_if(found, [](const Operation& operation) { return operation.name == "transpose"; });
  return found;
}

INSTANTIATE_TEST_SUITE_P(, ChangingIndex, testing::ValuesIn(OperationsWithAnIndex()),
                         testing::PrintToStringParamName());

TEST_P(ChangingIndex, ToValuesOutOfRangeOrOutOfOrder) {
  for (const std::string_view sort : {"cuda_group.one_block", "cuda_group.radix_sort"}) {
    const Forced forced({sort});
    ChangeAtEachLaunch(GetParam(), {}, {Fill(INT32_MAX, 2), Fill(-1), Reverse});
  }
}

// Entries come to be dropped. Tables of several layouts have the index read once for each.
TEST_P(ChangingIndex, WhereEntriesMayBeDropped) {
  const auto prepare = [](Operands& o) {
    o.scatter.out_of_range = o.gather.out_of_range = o.dot.out_of_range = o.segments.out_of_range =
        SKATTER_OUT_OF_RANGE_DROP;
    o.table = o.table.WithStrides({1, 2, 6});
    o.table_grad = o.table_grad.WithStrides({3, 6, 1});
    o.table_out = o.table_out.WithStrides({9, 1, 3});
  };
  // A scatter's gradient groups its entries by one reading, and finds their targets by another. If
  // those differ, two groups may write one element. That is in bounds, and either value will do.
  LetStoresRace(GetParam().name == "scatter_nd_backward");
  ChangeAtEachLaunch(GetParam(), prepare, {Fill(-1)});
  LetStoresRace(false);
}

// A table with many slots for each entry has groups only for the slots in use.
TEST_P(ChangingIndex, AmongManySlots) {
  ChangeAtEachLaunch(GetParam(), {}, {Fill(1 << 20)}, {1, 4, 20, 1});
}

TEST_F(ChangingIndex, OfSegmentsInEachForm) {
  const Change sorted_ids = [](Operands& o) {
    std::sort(o.index.origin<int32_t>(), o.index.origin<int32_t>() + o.index.size());
    o.segments.ids_sorted = o.softmax.ids_sorted = 1;
  };
  const Change offsets = [](Operands& o) {
    o.ids = {};
    o.segments.offsets = o.softmax.offsets = o.offsets.tensor();
  };
  const WithMethod method("cuda_group.search");
  for (const std::string_view name : {"weighted_rows", "segment_reduce_backward", "max_backward",
                                      "segment_softmax", "segment_softmax_backward"}) {
    for (const Change& form : {sorted_ids, offsets}) {
      // The segments are long enough to be cut into pieces.
      ChangeAtEachLaunch(OperationNamed(name), form, {Fill(1 << 20, 2), Reverse}, {1, 600, 2, 1});
    }
  }
}

// These rows agree in more than a sort key holds, so a merge sort has to order them.
TEST_F(ChangingIndex, OfRowsThatTie) {
  const auto rows_from = [](uint64_t seed) -> Change {
    return [=](Operands& o) {
      Random random(seed);
      auto* values = o.elements.origin<int32_t>();
      for (int64_t i = 0; i < o.elements.size(); ++i) {
        values[i] = i % 3 == 2 ? static_cast<int32_t>(random.Bits())
                    : i < 3    ? INT32_MIN
                               : INT32_MAX;
      }
    };
  };
  ChangeAtEachLaunch(OperationNamed("unique_slices"), rows_from(1), {rows_from(2)}, {1, 60, 2, 3});
}

// What a plan's storage holds must be safe for every later call.
TEST_F(ChangingIndex, WhileAPlanIsBuilt) {
  const WithMethod method("cuda_group.radix_sort");
  const DeviceArray ids(kInt64, {4});
  const DeviceArray data(Vector(kFloat32, {1, 2, 4, 8}));
  const DeviceArray sums(kFloat32, {3});
  for (const int64_t value : {int64_t{0}, int64_t{1} << 40}) {
    int at = 0;
    for (bool changed = true; changed; ++at) {
      ids.Write(Indices({1, 1, 2, 2}, kInt64));
      DevicePlan plan(ids, 3);
      const Caller caller(1 << 20);
      changed = RunWithChange(
          caller, [&] { return plan.Build(caller.context()); }, at,
          [&] { ids.Write(Indices({1, 1, 2, value}, kInt64)); });
      const bool is_built = caller.Finish().code == SKATTER_OK;
      caller.ClearRecord();
      const skatter_segment_reduce_options options = {.ids = {nullptr, &plan.plan}};
      const skatter_status status = caller.Finish(skatter_segment_reduce(
          caller.context(), data.tensor(), &options, sums.tensor(), nullptr));
      ASSERT_EQ(status.code == SKATTER_OK, is_built);
      if (!is_built) continue;
      const Array found = sums.Read();
      EXPECT_TRUE(SameBits(found, Vector(kFloat32, {0, 3, 12})) ||
                  SameBits(found, Vector(kFloat32, {8, 3, 4})));
    }
    EXPECT_GT(at, 3);
  }
}

}  // namespace
}  // namespace skatter::test
