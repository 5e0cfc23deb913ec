// What the CPU's methods do only in large calls.
#include <cstdint>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/gather_call.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using LargeCalls = IsaTest;
SKATTER_TEST_ON_EACH_ISA(LargeCalls);

// Two threads have a range of these slots each.
constexpr int64_t kSlots = 9001;
constexpr int64_t kEntries = 140'003;

// An accumulation into one table checks the index as it goes: in the kernel, or with ranges in the
// filter.
TEST_P(LargeCalls, AnAccumulationThatMeetsABadIndexWritesNothing) {
  const WithMethod method("scatter.accumulate");
  Random random(1);
  const std::vector<int64_t> good = UniformIndices(random, kEntries, kSlots);
  ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, kSlots, {}, good);
  int64_t position = kEntries - 1;
  for (const int64_t bad : {kSlots, int64_t{-1}, int64_t{1} << 32, INT64_MIN}) {
    for (const DType index_dtype : kIndexDTypes) {
      if (index_dtype == kInt32 && bad != static_cast<int32_t>(bad)) continue;
      // The last entry is left over by the vectors.
      for (const int64_t at : {kEntries - 1, position -= 5003}) {
        std::vector<int64_t> index = good;
        index[at] = bad;
        args.at.index = Indices(index, index_dtype);
        for (const int64_t threads : {1, 2}) {
          const ScatterCall call(args, {.num_threads = threads, .in_place = random.OneIn(2)});
          EXPECT_TRUE(IsError(call.Run(), SKATTER_INDEX_OUT_OF_RANGE,
                              {"index[" + std::to_string(at) + "]", std::to_string(bad)}));
          EXPECT_TRUE(call.out.IsUntouched() || SameBits(call.out, args.target));
        }
      }
    }
  }
}

TEST_P(LargeCalls, SoDoesOneThatWorksItsSlotsOut) {
  const WithMethod method("scatter.accumulate");
  Random random(2);
  const Dims shape = {kEntries, 3};
  ScatterArgs args =
      RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, kSlots, {3}, Dims(kEntries));
  std::vector<int64_t> index = UniformIndices(random, Product(shape), kSlots);
  index[7] = -kSlots;
  index.back() = -kSlots - 1;
  args.at = {.form = Form::kElements, .index = Indices(index).View(shape), .wrap_negative = true};
  for (const int64_t threads : {1, 2}) {
    const ScatterCall call(args, {.num_threads = threads, .in_place = true});
    EXPECT_TRUE(IsError(call.Run(), SKATTER_INDEX_OUT_OF_RANGE, {"index[140002, 2]"}));
    EXPECT_TRUE(SameBits(call.out, args.target));
  }
}

// With an index this much larger than the table, several jobs check it as they go, in a copy.
TEST_P(LargeCalls, AnAccumulationOfSeveralJobsChecksALargeIndexAsItGoes) {
  const WithMethod method("scatter.accumulate");
  constexpr int64_t kLanes = 43;
  constexpr int64_t kValues = 1001;
  constexpr int64_t kLength = 25'003;
  Random random(4);
  std::vector<int64_t> index = UniformIndices(random, kLength * kLanes, kValues);
  for (const int32_t axis : {0, 1}) {
    const auto along = [&](int64_t extent) {
      return axis == 0 ? Dims{extent, kLanes} : Dims{kLanes, extent};
    };
    ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, 1, {}, {0});
    args.target = RandomOperand(random, kFloat32, along(kValues), args.reduce);
    args.updates = RandomOperand(random, kFloat32, along(kLength), args.reduce);
    args.at = {.form = Form::kElements,
               .index = Indices(index, kInt64).View(along(kLength)),
               .axis = axis};
    EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 2, .in_place = axis == 0}),
                         reference::Scatter(args)));

    // Each is in a whole vector of its row or past one, and too large or negative.
    for (const auto& [from_end, bad] :
         {std::pair<int64_t, int64_t>{1, kValues}, {40, -1}, {42, int64_t{1} << 32}}) {
      std::vector<int64_t> faulty = index;
      faulty[faulty.size() - from_end] = bad;
      args.at.index = Indices(faulty, kInt64).View(along(kLength));
      const ScatterCall call(args, {.num_threads = 2, .in_place = bad < 0});
      EXPECT_TRUE(IsError(call.Run(), SKATTER_INDEX_OUT_OF_RANGE, {std::to_string(bad)}));
      EXPECT_TRUE(bad < 0 ? SameBits(call.out, args.target)
                          : testing::AssertionResult(call.out.IsUntouched()));
    }
  }
}

// From a million updates on, each block lists the cache lines of the next block or batch.
TEST_P(LargeCalls, AnAccumulationOfManyNarrowRows) {
  const WithMethod method("scatter.accumulate");
  constexpr int64_t kLength = 180'001;
  Random random(5);
  ScatterArgs args = RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, 1, {}, {0});
  args.target = RandomOperand(random, kFloat32, {2, kSlots, 3}, args.reduce);
  args.updates = RandomOperand(random, kFloat32, {2, kLength, 3}, args.reduce);
  args.at = {.index = Indices(UniformIndices(random, kLength, kSlots)), .axis = 1};
  EXPECT_TRUE(SameBits(Scatter(args), reference::Scatter(args)));
}

// It reads the target, and copies the slots without updates, only range by range.
TEST_P(LargeCalls, AnAccumulationIntoAnotherTensor) {
  const WithMethod method("scatter.accumulate");
  Random random(2);
  std::vector<int64_t> index = UniformIndices(random, kEntries, kSlots);
  for (int64_t& slot : index) slot -= slot % 7 == 3 ? 1 : 0;
  for (const DType dtype : {kBFloat16, kFloat32, kInt64}) {
    for (const bool include_self : {false, true}) {
      ScatterArgs args = RandomScatter(random, dtype, SKATTER_REDUCE_SUM, kSlots, {}, index);
      args.include_self = include_self;
      EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 2}), reference::Scatter(args)));
    }
  }
}

// Their partials are too many to be kept at once, and one of them is too long to share any.
TEST(CpuFold, ManySegmentsOfAFewBlocks) {
  Random random(6);
  std::vector<int64_t> lengths = UniformIndices(random, 150, 600);
  for (int64_t& length : lengths) length += 257;
  lengths[100] = 256 * 256 + 1;
  const std::vector<int64_t> offsets = OffsetsOf(lengths);
  for (const skatter_reduce reduce : {SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MAX}) {
    const Array data =
        RandomArray(random, kFloat32, {offsets.back(), 2}, ValuesFor(reduce, kFloat32));
    for (const Dims& strides : {Dims{2, 1}, Dims{1, offsets.back()}}) {
      EXPECT_TRUE(MatchesReference({.data = data.WithStrides(strides),
                                    .offsets = Indices(offsets),
                                    .reduce = reduce,
                                    .return_arg = reduce == SKATTER_REDUCE_MAX}));
    }
  }
}

TEST(CpuGather, TakesALargeTableInBands) {
  const MustRun method("gather.bands");
  constexpr int64_t kRows = 16'411;
  constexpr int64_t kWidth = 256;
  constexpr int64_t kCount = 4 * kRows + 5;
  const Array table(kInt32, {kRows, kWidth}, {kWidth + 1, 1});
  for (int64_t row = 0; row < kRows; ++row) {
    int32_t* values = table.origin<int32_t>() + row * (kWidth + 1);
    std::iota(values, values + kWidth, static_cast<int32_t>(row * kWidth));
  }
  Random random(3);
  const std::vector<int64_t> index = UniformIndices(random, kCount, kRows);
  for (const DType index_dtype : kIndexDTypes) {
    constexpr int64_t kStride = kWidth + 16;
    const Array out(kInt32, {kCount, kWidth}, {kStride, 1}, Edge::kStart);
    const GatherCall call = {table, {.index = Indices(index, index_dtype)}};
    ASSERT_TRUE(IsOk(call.Run(out, index_dtype == kInt32 ? 1 : 7)));
    for (int64_t k = 0; k < kCount; ++k) {
      const int32_t* row = table.origin<int32_t>() + index[k] * (kWidth + 1);
      ASSERT_EQ(std::memcmp(out.origin<int32_t>() + k * kStride, row, kWidth * 4), 0) << k;
    }
  }
}

}  // namespace
}  // namespace skatter::test
