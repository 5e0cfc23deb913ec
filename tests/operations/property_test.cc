// Random combinations of every option, against the reference. Each call has its own seed.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Property = IsaTest;
SKATTER_TEST_ON_EACH_ISA(Property);

struct Sizes {
  int64_t max_entries;
  int64_t max_rank;
  int64_t max_extent;  // Off the axis.
};

// Draws one valid call.
class RandomCall {
 public:
  RandomCall(uint64_t seed, const Sizes& sizes) : random_(seed) {
    const DType dtype = random_.OneIn(3) ? random_.Pick(kFloatDTypes) : random_.Pick(kAllDTypes);
    const int64_t n = random_.Between(0, sizes.max_entries);
    DrawOptions(dtype);
    DrawGrouping(n);
    DrawData(dtype, DrawRows(n), sizes);
    if (args_.out_dtype().is_float() && random_.OneIn(2)) DrawWeights(n);
    if (random_.OneIn(3)) {
      args_.empty_value = RandomArray(random_, args_.out_dtype(), {}, Values::kMixed, 4);
    }

    const Dims shape = reference::SegmentReduceShape(args_);
    if (random_.OneIn(3)) choices_.out_strides = RandomOutputStrides(random_, shape);
    if (random_.OneIn(3)) choices_.arg_strides = RandomOutputStrides(random_, shape);
  }

  testing::AssertionResult Check() const { return MatchesReference(args_, choices_); }

 private:
  void DrawOptions(DType dtype) {
    args_.reduce = random_.Pick(ReductionsOf(Reduction::kSegments, dtype));
    if (TakesCorrection(args_.reduce)) args_.correction = random_.Pick({0.0, 1.0, 2.5});
    args_.to_float32 = MayWiden(args_.reduce, dtype) && random_.OneIn(2);
    args_.return_arg = (args_.reduce == SKATTER_REDUCE_MIN || args_.reduce == SKATTER_REDUCE_MAX) &&
                       random_.OneIn(2);
    args_.wrap_negative = random_.OneIn(4);
    args_.out_of_range = random_.Pick({SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_ERROR,
                                       SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP});
  }

  void DrawGrouping(int64_t n) {
    const int64_t num_segments =
        1 +
        random_.Below(random_.Pick<int64_t>({3, n / 20 + 1, n + 1, std::min(50 * n, n + 3000)}));
    if (random_.OneIn(3)) {
      std::vector<int64_t> offsets = Spread(num_segments + 1, n + 1);
      std::sort(offsets.begin(), offsets.end());
      if (!random_.OneIn(3)) offsets.front() = 0;
      if (!random_.OneIn(3)) offsets.back() = n;
      args_.offsets = IndexArray(offsets);
      return;
    }
    const bool sorted = random_.OneIn(3);
    args_.ids = DrawIndex(n, num_segments, sorted);
    args_.num_segments = num_segments;
    args_.ids_sorted = sorted && random_.OneIn(2);
    choices_.plan_ids = random_.OneIn(4);
  }

  // Returns data's extent along the axis.
  int64_t DrawRows(int64_t n) {
    if (random_.OneIn(2)) return n;
    const int64_t num_rows = random_.Between(1, n + 2);
    args_.rows = DrawIndex(n, num_rows, /*sorted=*/false);
    choices_.plan_rows = random_.OneIn(4);
    return num_rows;
  }

  void DrawData(DType dtype, int64_t num_rows, const Sizes& sizes) {
    Dims shape(random_.Between(1, sizes.max_rank));
    for (int64_t& extent : shape) {
      extent = random_.OneIn(50) ? 0 : random_.Between(1, sizes.max_extent);
    }
    const int64_t axis = random_.OneIn(2) ? 0 : random_.Below(std::ssize(shape));
    shape[axis] = num_rows;
    args_.axis =
        static_cast<int32_t>(axis > 0 && random_.OneIn(2) ? axis - std::ssize(shape) : axis);
    const int64_t special_one_in = dtype == kBool || random_.OneIn(4) ? 30 : 0;
    args_.data = Restride(
        RandomArray(random_, dtype, shape, ValuesFor(args_.reduce, dtype), special_one_in));
    for (Array* own : {&args_.scale, &args_.bias}) {
      if (!args_.to_float32 || dtype.is_float() || random_.OneIn(4)) continue;
      *own = Restride(RandomArray(random_, kFloat32, {num_rows}, Values::kFactors));
    }
  }

  void DrawWeights(int64_t n) {
    const Dims& data_shape = args_.data.shape();
    Dims shape = {n};
    if (args_.axis == 0 && data_shape.size() > 1 && random_.OneIn(2))
      shape.push_back(data_shape[1]);
    const DType dtype = args_.data.dtype().is_float() ? args_.data.dtype() : kFloat32;
    args_.weights = Restride(RandomArray(
        random_, dtype.is_half() && random_.OneIn(2) ? kFloat32 : dtype, shape, Values::kFactors));
  }

  std::vector<int64_t> Spread(int64_t count, int64_t end) {
    return (random_.OneIn(2) ? SkewedIndices : UniformIndices)(random_, count, end);
  }

  // Has the negative and the stray values that the options allow.
  Array DrawIndex(int64_t count, int64_t extent, bool sorted) {
    std::vector<int64_t> values = Spread(count, extent);
    const bool may_stray = args_.out_of_range != SKATTER_OUT_OF_RANGE_ERROR && !random_.OneIn(4);
    for (int64_t& value : values) {
      if (args_.wrap_negative && random_.OneIn(3)) value -= extent;
      if (may_stray && random_.OneIn(6)) {
        value = random_.Pick<int64_t>({-1, extent, -extent - 1, std::numeric_limits<int32_t>::min(),
                                       std::numeric_limits<int32_t>::max()});
      }
    }
    if (sorted) std::sort(values.begin(), values.end());
    return IndexArray(values);
  }

  Array IndexArray(const std::vector<int64_t>& values) {
    return Restride(Indices(values, random_.Pick(kIndexDTypes)));
  }

  Array Restride(const Array& dense) {
    return random_.OneIn(2) ? dense : dense.WithStrides(RandomInputStrides(random_, dense.shape()));
  }

  Random random_;
  SegmentArgs args_;
  Choices choices_;
};

void CheckSeeds(int count, const Sizes& sizes) {
  for (int seed = 0; seed < Seeds(count); ++seed) {
    ASSERT_TRUE(RandomCall(seed, sizes).Check()) << "seed " << seed;
  }
}

TEST_P(Property, EachMethodThatApplies) {
  const Recorder recorder;
  for (int seed = 300 * GetParam(); seed < 300 * GetParam() + Seeds(300); ++seed) {
    const Sizes sizes = {.max_entries = 700, .max_rank = 2, .max_extent = seed % 2 == 0 ? 4 : 40};
    ASSERT_TRUE(OnEachMethod([&] { return RandomCall(seed, sizes).Check(); })) << "seed " << seed;
  }
  if (!effort.forces_methods) return;
  // Few seeds suit these two, and their rows' tests force them.
  EXPECT_TRUE(recorder.RanEach("fold.", {"fold.heads", "fold.pipeline"}));
  EXPECT_TRUE(recorder.RanEach("group.", {"group.radix_sort", "group.histogram"}));
  for (const char* method :
       {"scatter.accumulate", "scatter.privatize", "scatter.radix_partition"}) {
    EXPECT_TRUE(recorder.Ran(method));
  }
}

TEST_P(Property, TinyTensorsOfHighRank) {
  CheckSeeds(1000, {.max_entries = 8, .max_rank = 6, .max_extent = 3});
}

TEST_P(Property, SmallTensors) {
  CheckSeeds(300, {.max_entries = 700, .max_rank = 3, .max_extent = 9});
}

TEST_P(Property, WideSlices) {
  CheckSeeds(60, {.max_entries = 12, .max_rank = 3, .max_extent = 70});
}

TEST_P(Property, EnoughWorkForThreads) {
  CheckSeeds(80, {.max_entries = 12'000, .max_rank = 2, .max_extent = 40});
}

TEST_P(Property, EnoughEntriesToGroupInParallel) {
  CheckSeeds(40, {.max_entries = 200'000, .max_rank = 1, .max_extent = 1});
}

TEST_P(Property, FarMoreSegmentsThanEntries) {
  Random random(1);
  for (const int64_t num_segments : {70'000, 5'000'000}) {
    const SegmentArgs args = {.data = RandomArray(random, kInt8, {3000}, Values::kMixed),
                              .ids = Indices(UniformIndices(random, 3000, num_segments)),
                              .num_segments = num_segments};
    EXPECT_TRUE(MatchesReference(args));
  }
}

TEST_P(Property, HeadsOfAnyWidth) {
  Random random(1);
  const std::vector<int64_t> offsets = OffsetsOf({3, 0, 300, 1, 40});
  const int64_t n = offsets.back();
  for (const int64_t head_width : {1, 2, 8, 17, 64, 1100}) {
    for (const DType dtype : {kBFloat16, kFloat32}) {
      EXPECT_TRUE(
          MatchesReference({.data = RandomArray(random, dtype, {20, 3, head_width}, Values::kMixed),
                            .offsets = Indices(offsets),
                            .rows = Indices(UniformIndices(random, n, 20)),
                            .weights = RandomArray(random, kFloat32, {n, 3}, Values::kMixed)}));
    }
  }
}

}  // namespace
}  // namespace skatter::test
