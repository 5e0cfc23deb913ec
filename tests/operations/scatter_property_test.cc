// Random scatters with every option, against the reference. Each call has its own seed.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using ScatterProperty = IsaTest;
SKATTER_TEST_ON_EACH_ISA(ScatterProperty);

struct Sizes {
  int64_t max_entries;  // Along the first axis of the index that is its own.
  int64_t max_rank;
  int64_t max_extent;  // Of the other axes.
};

// Draws one valid call.
class RandomCall {
 public:
  RandomCall(uint64_t seed, const Sizes& sizes) : random_(seed), sizes_(sizes) {
    const DType dtype = random_.OneIn(3) ? random_.Pick(kFloatDTypes) : random_.Pick(kAllDTypes);
    const skatter_reduce reduce = args_.reduce = random_.Pick(ScatterReductions(dtype));
    args_.include_self = reduce == SKATTER_REDUCE_ASSIGN || reduce == SKATTER_REDUCE_SUB ||
                         reduce == SKATTER_REDUCE_DIV || !random_.OneIn(4);
    const Dims shape = DrawIndex();
    const bool specials = random_.OneIn(4);
    const skatter_reduce for_target = reduce == SKATTER_REDUCE_DIV ? SKATTER_REDUCE_SUM : reduce;
    args_.target = Restride(RandomOperand(random_, dtype, shape, for_target, specials));
    const Dims entries = reference::EntriesShape(shape, args_.at);
    args_.updates = Restride(RandomOperand(random_, dtype, Unbroadcast(entries), reduce, specials));

    choices_.in_place = random_.OneIn(2);
    if (random_.OneIn(3)) choices_.out_strides = RandomOutputStrides(random_, shape);
    choices_.plan = args_.at.form == Form::kSlices && args_.at.batch_dims == 0 &&
                    args_.at.index.shape().size() == 1 && random_.OneIn(3);
  }

  testing::AssertionResult Check() const { return ScatterMatchesReference(args_, choices_); }

 private:
  // Returns the target's shape.
  Dims DrawIndex() {
    IndexArgs& at = args_.at;
    at.form = random_.Pick({Form::kSlices, Form::kSlices, Form::kElements, Form::kNd});
    at.wrap_negative = random_.OneIn(4);
    at.out_of_range = random_.Pick({SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_ERROR,
                                    SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP});
    const int64_t n = random_.Between(0, sizes_.max_entries);
    Dims shape(random_.Between(1, sizes_.max_rank));
    for (int64_t& extent : shape) extent = random_.Between(1, sizes_.max_extent);
    const auto rank = static_cast<int32_t>(shape.size());
    const auto axis = static_cast<int32_t>(random_.OneIn(2) ? 0 : random_.Below(rank));
    shape[axis] = 1 + random_.Below(random_.Pick<int64_t>({3, n / 20 + 1, n + 1, 2 * n + 1}));

    Dims index_shape(shape.begin(), shape.begin() + axis);
    int64_t coordinates = 1;
    if (at.form == Form::kElements) {
      index_shape = shape;
      for (int64_t& extent : index_shape) extent -= random_.OneIn(4) ? 1 : 0;
      index_shape[axis] = n;
    } else {
      at.batch_dims = at.form == Form::kNd ? axis : static_cast<int32_t>(random_.Between(0, axis));
      index_shape.resize(at.batch_dims);
      for (int64_t& extent : index_shape) extent = random_.OneIn(4) ? 1 : extent;
      if (n != 1) index_shape.push_back(n);
      if (random_.OneIn(5)) index_shape.push_back(2);
    }
    if (at.form == Form::kNd) {
      index_shape.push_back(coordinates = random_.Between(1, rank - axis));
    } else {
      at.axis = random_.OneIn(3) ? axis - rank : axis;
    }

    std::vector<int64_t> values(Product(index_shape));
    const int64_t tuples = std::ssize(values) / coordinates;
    for (int64_t c = 0; c < coordinates; ++c) {
      const std::vector<int64_t> column = DrawValues(tuples, shape[axis + c]);
      for (int64_t i = 0; i < tuples; ++i) values[i * coordinates + c] = column[i];
    }
    at.index = Indices(values, random_.Pick(kIndexDTypes)).View(index_shape);
    // A stride of 0 would repeat one coordinate of a tuple along an axis that may be shorter.
    if (coordinates == 1) at.index = Restride(at.index);
    return shape;
  }

  // Has the negative and the stray values that the options allow.
  std::vector<int64_t> DrawValues(int64_t count, int64_t extent) {
    std::vector<int64_t> values =
        (random_.OneIn(2) ? SkewedIndices : UniformIndices)(random_, count, extent);
    if (random_.OneIn(5)) std::sort(values.begin(), values.end());
    const bool may_stray = args_.at.out_of_range != SKATTER_OUT_OF_RANGE_ERROR && !random_.OneIn(4);
    for (int64_t& value : values) {
      if (args_.at.wrap_negative && random_.OneIn(3)) value -= extent;
      if (may_stray && random_.OneIn(6)) {
        value = random_.Pick<int64_t>({-1, extent, -extent - 1, std::numeric_limits<int32_t>::min(),
                                       std::numeric_limits<int32_t>::max()});
      }
    }
    return values;
  }

  Dims Unbroadcast(Dims shape) {
    if (!random_.OneIn(4)) return shape;
    shape.erase(shape.begin(), shape.begin() + random_.Between(0, std::ssize(shape)));
    for (int64_t& extent : shape) extent = random_.OneIn(3) ? 1 : extent;
    return shape;
  }

  Array Restride(const Array& dense) {
    return random_.OneIn(3) ? dense.WithStrides(RandomInputStrides(random_, dense.shape())) : dense;
  }

  Random random_;
  Sizes sizes_;
  ScatterArgs args_;
  ScatterChoices choices_;
};

// Each instruction set has seeds of its own, since most of what they reach is shared code.
void CheckSeeds(int isa, int count, const Sizes& sizes) {
  for (int seed = isa * count; seed < isa * count + Seeds(count); ++seed) {
    ASSERT_TRUE(RandomCall(seed, sizes).Check()) << "seed " << seed;
  }
}

TEST_P(ScatterProperty, EachMethodThatApplies) {
  const Recorder recorder;
  for (int seed = 300 * GetParam(); seed < 300 * GetParam() + Seeds(300); ++seed) {
    const Sizes sizes = {
        .max_entries = seed % 2 == 0 ? 30 : 1200, .max_rank = 1 + seed % 3, .max_extent = 6};
    ASSERT_TRUE(OnEachMethod([&] { return RandomCall(seed, sizes).Check(); })) << "seed " << seed;
  }
  if (!effort.forces_methods) return;
  EXPECT_TRUE(recorder.RanEach("scatter."));
  EXPECT_TRUE(recorder.RanEach("group.", {"group.histogram"}));
}

TEST_P(ScatterProperty, TinyTensorsOfHighRank) {
  CheckSeeds(GetParam(), 600, {.max_entries = 6, .max_rank = 5, .max_extent = 3});
}

TEST_P(ScatterProperty, SmallTensors) {
  CheckSeeds(GetParam(), 200, {.max_entries = 1200, .max_rank = 3, .max_extent = 6});
}

TEST_P(ScatterProperty, WideSlices) {
  CheckSeeds(GetParam(), 60, {.max_entries = 12, .max_rank = 3, .max_extent = 70});
}

TEST_P(ScatterProperty, EnoughWorkForThreads) {
  CheckSeeds(GetParam(), 70, {.max_entries = 6000, .max_rank = 2, .max_extent = 40});
}

TEST_P(ScatterProperty, ManyScalars) {
  CheckSeeds(GetParam(), 40, {.max_entries = 150'000, .max_rank = 1, .max_extent = 1});
}

// Small batches share a job of an accumulation, and the columns of large ones are cut into tiles.
TEST_P(ScatterProperty, ManyBatchesAndColumns) {
  CheckSeeds(GetParam(), 100, {.max_entries = 70, .max_rank = 3, .max_extent = 45});
}

TEST(ScatterPaths, TheTargetDwarfsTheUpdates) {
  const MustRun method("group.radix_sort");
  Random random(1);
  constexpr int64_t kSlots = 40'000;
  for (const DType dtype : {kBFloat16, kFloat32}) {
    for (const skatter_reduce reduce : ScatterReductions(dtype)) {
      std::vector<int64_t> index = SkewedIndices(random, 900, kSlots + 1);
      if (random.OneIn(3)) std::sort(index.begin(), index.end());
      index.back() = kSlots;
      ScatterArgs args = RandomScatter(random, dtype, reduce, kSlots, {2}, index);
      args.at.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
      EXPECT_TRUE(ScatterMatchesReference(args, {.plan = random.OneIn(2)}));
    }
  }
}

TEST(ScatterPaths, GroupsThatEndAroundABlock) {
  Random random(1);
  for (const int64_t block : {256, 256 * 256}) {
    std::vector<int64_t> index;
    for (int64_t slot = 0; slot < 4; ++slot) index.insert(index.end(), block - 2 + slot, slot);
    index.insert(index.end(), 2 * block, 5);
    random.Shuffle(index);
    for (const skatter_reduce reduce :
         {SKATTER_REDUCE_SUM, SKATTER_REDUCE_SUB, SKATTER_REDUCE_PROD, SKATTER_REDUCE_MEAN}) {
      for (const DType dtype : {kFloat16, kFloat32}) {
        const ScatterArgs args =
            RandomScatter(random, dtype, reduce, 7, {block == 256 ? 70 : 1}, index);
        EXPECT_TRUE(OnEachMethod([&] { return ScatterMatchesReference(args); }));
        if (block > 256) continue;
        EXPECT_TRUE(ScatterMatchesReference(args, {.out_strides = {1, 7}}));
      }
    }
  }
}

// The last tile is narrower than the others, and some slots of each fill a block.
TEST(ScatterPaths, TilesOfColumns) {
  const WithMethod method("scatter.accumulate");
  Random random(1);
  const Dims shape = {700, 301};
  for (const DType dtype : {kBFloat16, kFloat32}) {
    ScatterArgs args =
        RandomScatter(random, dtype, SKATTER_REDUCE_SUM, 5, {shape[1]}, Dims(shape[0]));
    args.at.form = Form::kElements;
    args.at.index = Indices(SkewedIndices(random, Product(shape), 5)).View(shape);
    EXPECT_TRUE(ScatterMatchesReference(args));
    args.include_self = false;
    EXPECT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
  }
}

TEST(ScatterPaths, AnAccumulationLeavesTheBitsOfOtherElements) {
  const WithMethod method("scatter.accumulate");
  std::vector<int64_t> index(3000, 0);
  index[0] = index[1500] = 2;
  const std::vector<uint16_t> signalling_nans(3, 0xFF81);
  const Array target(kBFloat16, {3});
  target.Write(signalling_nans.data());
  const IndexArgs at = {.index = Indices(index)};
  for (const skatter_reduce reduce : ScatterReductions(kBFloat16)) {
    const ScatterArgs args = {target, at, Broadcast(kBFloat16, {3000}, 1), reduce};
    EXPECT_EQ(Scatter(args).ToVector<uint16_t>()[1], signalling_nans[1]) << reduce;
  }
}

TEST(ScatterPaths, SlotsThatRiseWithTheEntries) {
  const WithMethod method("scatter.owner_computes");
  Random random(1);
  const Dims shape = {50, 4000};
  ScatterArgs args =
      RandomScatter(random, kFloat32, SKATTER_REDUCE_SUM, shape[0], {shape[1]}, Dims(shape[0]));
  args.at.form = Form::kElements;
  args.at.index = Indices(SkewedIndices(random, Product(shape), shape[1])).View(shape);
  args.at.axis = 1;
  EXPECT_TRUE(ScatterMatchesReference(args));
}

TEST(ScatterPaths, MoreThreadsThanRangesOfSlots) {
  Random random(1);
  const std::vector<int64_t> index = UniformIndices(random, 40'000, 20'000);
  for (const skatter_reduce reduce : ScatterReductions(kFloat64)) {
    const ScatterArgs args = RandomScatter(random, kFloat64, reduce, 20'000, {8}, index);
    const std::vector<double> expected = Scatter(args).ToVector<double>();
    EXPECT_EQ(Scatter(args, {.num_threads = 48}).ToVector<double>(), expected) << reduce;
  }
}

}  // namespace
}  // namespace skatter::test
