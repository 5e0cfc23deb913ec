// gather, gather_elements and gather_nd through the C ABI: worked cases, properties and bad input.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/gather_call.h"
#include "tests/support/isa.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using testing::AssertionResult;

constexpr auto kDrop = SKATTER_OUT_OF_RANGE_DROP;
constexpr auto kClamp = SKATTER_OUT_OF_RANGE_CLAMP;

// 0, 1, 2 and so on.
Array Counting(const Dims& shape) {
  std::vector<Number> values(Product(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = i;
  return Tensor(kFloat32, shape, values);
}

Array Index(const Dims& shape, const std::vector<Number>& values) {
  return Tensor(kInt64, shape, values);
}

AssertionResult Gives(const GatherCall& call, const Dims& shape,
                      const std::vector<Number>& values) {
  const Array out(call.data.dtype(), shape);
  const AssertionResult ran = IsOk(call.Run(out, 2));
  return ran ? SameBits(out, Tensor(call.data.dtype(), shape, values)) : ran;
}

AssertionResult Refuses(const GatherCall& call, skatter_code code,
                        const std::vector<std::string>& phrases) {
  Dims shape;
  call.QueryShape(&shape);
  const Array out(call.data.dtype(), shape);
  const AssertionResult result = IsError(call.Run(out, 7), code, phrases);
  if (result && !out.IsUntouched()) return testing::AssertionFailure() << "it wrote to out";
  return result;
}

TEST(Gather, SelectsSlices) {
  EXPECT_TRUE(Gives({Counting({2, 2, 4}), {.index = Indices({0, 1})}}, {2, 2, 4},
                    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}));
  const Array data = Counting({2, 3});
  EXPECT_TRUE(Gives({data, {.index = Index({1, 2}, {2, 0}), .axis = -1}}, {2, 1, 2}, {2, 0, 5, 3}));
  EXPECT_TRUE(Gives({data, {.index = Index({}, {1})}}, {3}, {3, 4, 5}));
  EXPECT_TRUE(Gives({Counting({3}), {.index = Index({}, {2})}}, {}, {2}));
}

TEST(Gather, PairsOrSharesBatches) {
  const Array data = Counting({2, 3});
  EXPECT_TRUE(Gives({data, {.index = Indices({2, 0}), .axis = 1, .batch_dims = 1}}, {2}, {2, 3}));
  EXPECT_TRUE(Gives({data, {.index = Indices({1}), .axis = 1, .batch_dims = 1}}, {2}, {1, 4}));
  EXPECT_TRUE(Refuses({data, {.index = Indices({3, 0}), .axis = 1, .batch_dims = 1}},
                      SKATTER_INDEX_OUT_OF_RANGE, {"index[0] is 3", "[0, 3)"}));
}

TEST(Gather, SelectsElements) {
  const Array data = Counting({3, 3});
  EXPECT_TRUE(Gives({data, {Form::kElements, Index({2, 2}, {1, 2, 2, 0})}}, {2, 2}, {3, 7, 6, 1}));
  EXPECT_TRUE(
      Gives({data, {Form::kElements, Index({1, 4}, {1, 2, 2, 0}), 1}}, {1, 4}, {1, 2, 2, 0}));
}

TEST(Gather, SelectsByCoordinates) {
  const Array data = Counting({2, 2, 2});
  EXPECT_TRUE(Gives({data, {Form::kNd, Index({2, 2}, {0, 1, 1, 0})}}, {2, 2}, {2, 3, 4, 5}));
  EXPECT_TRUE(Gives({data, {Form::kNd, Index({2, 1}, {1, 0}), 0, 1}}, {2, 2}, {2, 3, 4, 5}));
  EXPECT_TRUE(Gives({data, {Form::kNd, Indices({1, 0, 1})}}, {}, {5}));
  EXPECT_TRUE(Gives({Tensor(kInt8, {}, {7}), {Form::kNd, Index({2, 0}, {})}}, {2}, {7, 7}));
}

TEST(Gather, TreatsPaddingAsAsked) {
  const Array data = Vector(kInt8, {3, 4, 5});
  const Array index = Indices({1, -1, int64_t{1} << 32}, kInt64);
  EXPECT_TRUE(Gives({data, {.index = index, .out_of_range = kDrop}}, {3}, {4, 0, 0}));
  EXPECT_TRUE(Gives({data, {.index = index, .out_of_range = kClamp}}, {3}, {4, 3, 5}));
  EXPECT_TRUE(Gives({data, {.index = index, .wrap_negative = true, .out_of_range = kDrop}}, {3},
                    {4, 5, 0}));
  EXPECT_TRUE(Refuses({data, {.index = index}}, SKATTER_INDEX_OUT_OF_RANGE, {"index[1] is -1"}));
  EXPECT_TRUE(Refuses({data, {.index = index, .wrap_negative = true}}, SKATTER_INDEX_OUT_OF_RANGE,
                      {"index[2] is 4294967296", "[-3, 3)"}));
}

TEST(Gather, TakesEmptyTensors) {
  const Array index = Indices({0});
  EXPECT_TRUE(Gives({Counting({0, 2}), {.index = Indices({})}}, {0, 2}, {}));
  EXPECT_TRUE(Gives({Counting({0, 2}), {.index = index, .out_of_range = kDrop}}, {1, 2}, {0, 0}));
  EXPECT_TRUE(Refuses({Counting({0, 2}), {.index = index, .out_of_range = kClamp}},
                      SKATTER_INDEX_OUT_OF_RANGE, {"index[0] is 0", "[0, 0)"}));
  EXPECT_TRUE(Refuses({Counting({2, 0}), {.index = Indices({2})}}, SKATTER_INDEX_OUT_OF_RANGE,
                      {"index[0] is 2"}));
}

TEST(Gather, ReadsPast32Bits) {
  const Array data = Array::Zeros(kUint8, {131'073, 32'768});
  data.origin<uint8_t>()[data.size() - 1] = 7;
  EXPECT_TRUE(
      Gives({data.View({131'073, 1}, {32'768, 1}, 32'767), {.index = Indices({131'072, 0})}},
            {2, 1}, {7, 0}));
  EXPECT_TRUE(Gives({data, {Form::kNd, Indices({131'072, 32'767})}}, {}, {7}));
}

TEST(Gather, SharesOneGiantRowBetweenThreads) {
  Random random(1);
  GatherCall call = {RandomArray(random, kInt16, {2, 150'001}, Values::kMixed),
                     {.index = Index({}, {1})}};
  EXPECT_TRUE(MatchesReference(call));
  EXPECT_TRUE(MatchesReference(call, {-1}));
}

TEST(Gather, SharesLinesBetweenThreads) {
  Random random(1);
  for (const Dims& shape : {Dims{20'000, 4}, {150, 500}, {2, 40'000}}) {
    IndexArgs args = {.form = Form::kElements, .axis = 1};
    args.index = RandomIndex(random, shape, shape, args, kInt64);
    const Array data = RandomArray(random, kInt32, shape, Values::kMixed);
    EXPECT_TRUE(MatchesReference({data.WithStrides({-shape[1] - 1, 1}), args}));
  }
}

TEST(Gather, TakesRank32) {
  Dims shape(SKATTER_MAX_RANK, 1);
  shape[0] = shape[13] = shape[31] = 2;
  Random random(1);
  for (const auto& [form, index_shape] :
       {std::pair(Form::kSlices, Dims{3}), {Form::kElements, shape}, {Form::kNd, {3, 32}}}) {
    IndexArgs args = {.form = form};
    args.index = RandomIndex(random, index_shape, shape, args, kInt32);
    EXPECT_TRUE(MatchesReference({Counting(shape), args}));
  }
  EXPECT_TRUE(Refuses({Counting(shape), {.index = Index({1, 1}, {0})}}, SKATTER_INVALID_ARGUMENT,
                      {"index", "rank 33"}));
}

TEST(Gather, LimitsEntriesButNotSharedAxes) {
  constexpr int64_t kMany = int64_t{1} << 31;
  const Array data = Broadcast(kInt8, {kMany, 3}, 1);
  const Array index = Broadcast(kInt32, {kMany, 2}, 0);
  Dims shape;
  EXPECT_TRUE(IsOk((GatherCall{data, {Form::kSlices, index, 1, 1}}).QueryShape(&shape)));
  EXPECT_TRUE(IsOk((GatherCall{data, {Form::kElements, index, 1}}).QueryShape(&shape)));
  EXPECT_TRUE(
      IsOk((GatherCall{data, {Form::kNd, index.View({kMany - 1, 2}, {0, 0})}}).QueryShape(&shape)));
  for (const Form form : {Form::kSlices, Form::kElements, Form::kNd}) {
    EXPECT_TRUE(Refuses({data, {form, index}}, SKATTER_INVALID_ARGUMENT, {"index", "2147483647"}));
  }
}

TEST(Gather, NamesTheFirstBadPosition) {
  const Array index = Array::Zeros(kInt32, {300, 400}, {1, 300});
  index.origin<int32_t>()[150 + 300 * 399] = 9;
  index.origin<int32_t>()[151] = index.origin<int32_t>()[299] = -1;
  const Array data = Counting({300, 5});
  for (const Form form : {Form::kSlices, Form::kElements}) {
    EXPECT_TRUE(Refuses({data, {form, index, 1, form == Form::kSlices}}, SKATTER_INDEX_OUT_OF_RANGE,
                        {"index[150, 399] is 9", "[0, 5)"}));
  }
  EXPECT_TRUE(Refuses({data, {Form::kElements, Indices({0, 5}).View({300, 2}, {0, 1}), 1}},
                      SKATTER_INDEX_OUT_OF_RANGE, {"index[0, 1] is 5"}));
  EXPECT_TRUE(Refuses({data, {Form::kNd, Index({2, 2}, {7, 7, 300, 0})}},
                      SKATTER_INDEX_OUT_OF_RANGE, {"index[0, 1] is 7", "[0, 5)"}));
  EXPECT_TRUE(
      Refuses({data, {.index = Index({}, {300})}}, SKATTER_INDEX_OUT_OF_RANGE, {"index is 300"}));
}

TEST(Gather, RefusesBadArguments) {
  const Array data = Counting({2, 3});
  const auto zeros = [](const Dims& shape) { return Array::Zeros(kInt32, shape); };
  const std::pair<IndexArgs, std::string> cases[] = {
      {{}, "index is null"},
      {{Form::kSlices, zeros({2}), 2}, "axis"},
      {{Form::kSlices, zeros({2}), 0, 1}, "batch_dims"},
      {{Form::kSlices, zeros({2}), 1, -1}, "batch_dims"},
      {{Form::kSlices, zeros({}), 1, 1}, "batch_dims"},
      {{Form::kSlices, zeros({3}), 1, 1}, "batch axis 0"},
      {{Form::kElements, zeros({2})}, "rank 1"},
      {{Form::kElements, zeros({2, 4})}, "axis 1"},
      {{Form::kElements, zeros({2, 3}), 1, 1}, "batch_dims"},
      {{Form::kNd, zeros({})}, "rank 0"},
      {{Form::kNd, zeros({3})}, "3 coordinates"},
      {{Form::kNd, zeros({2}), 1}, "axis"},
      {{Form::kNd, zeros({2}), 0, 1}, "batch_dims"},
  };
  for (const auto& [args, phrase] : cases) {
    EXPECT_TRUE(Refuses({data, args}, SKATTER_INVALID_ARGUMENT, {phrase}));
  }
  EXPECT_TRUE(Refuses({data, {.index = data}}, SKATTER_INVALID_DTYPE, {"index", "float32"}));
  const Plan plan(zeros({4}), 3);
  EXPECT_TRUE(Refuses({data, {}, plan.get()}, SKATTER_INVALID_ARGUMENT, {"plan for 3 segments"}));
}

TEST(Gather, RefusesBadOutputs) {
  const GatherCall call = {Vector(kInt32, {5, 6}), {.index = Indices({1, 0})}};
  EXPECT_TRUE(IsError(call.Run(Array(kInt32, {3})), SKATTER_INVALID_ARGUMENT, {"out", "(2,)"}));
  EXPECT_TRUE(IsError(call.Run(Array(kFloat32, {2})), SKATTER_INVALID_DTYPE, {"out"}));
  EXPECT_TRUE(IsError(call.Run(Array(kInt32, {2}, {0})), SKATTER_INVALID_ARGUMENT, {"itself"}));
  EXPECT_TRUE(IsError(call.Run(call.data), SKATTER_INVALID_ARGUMENT, {"out overlaps data"}));
  EXPECT_TRUE(IsError(call.Run(call.args.index), SKATTER_INVALID_ARGUMENT, {"out overlaps index"}));
}

// Draws one valid call. One axis of the table and one of the index may be up to `longest`.
class RandomCall {
 public:
  RandomCall(uint64_t seed, int64_t longest) : random_(seed), longest_(longest) {
    args_.form = random_.Pick({Form::kSlices, Form::kElements, Form::kNd});
    args_.wrap_negative = random_.OneIn(3);
    args_.out_of_range =
        random_.Pick({SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_ERROR, kDrop, kClamp});
    table_ = DrawShape(random_.Between(1, 4), longest_ / 40);
    const Dims index_shape = args_.form == Form::kElements ? DrawElements() : DrawSlices();
    args_.index = RandomIndex(random_, index_shape, table_, args_, random_.Pick(kIndexDTypes));
    if (random_.OneIn(2)) {
      Dims strides = RandomInputStrides(random_, index_shape);
      // One value would not suit all coordinates.
      if (args_.form == Form::kNd && strides.back() == 0) strides.clear();
      args_.index = args_.index.WithStrides(strides);
    }
  }

  AssertionResult Check() {
    const Dims shape = reference::EntriesShape(table_, args_);
    GatherCall call = {RandomArray(random_, random_.Pick(kAllDTypes), table_, Values::kMixed, 9),
                       args_};
    if (random_.OneIn(2)) call.data = call.data.WithStrides(RandomInputStrides(random_, table_));
    std::optional<Plan> plan;
    if (args_.form == Form::kSlices && args_.index.shape().size() == 1 && random_.OneIn(2)) {
      plan.emplace(args_.index, table_[reference::IndexedAxes(table_, args_).begin],
                   skatter_plan_options{0, args_.wrap_negative, args_.out_of_range, 0, 0});
      call.plan = plan->get();
    }
    return MatchesReference(call, random_.OneIn(2) ? RandomOutputStrides(random_, shape) : Dims());
  }

 private:
  Dims DrawShape(int64_t rank, int64_t longest) {
    Dims shape(rank);
    for (int64_t& extent : shape) extent = random_.OneIn(40) ? 0 : random_.Between(1, 3);
    if (rank > 0) shape[random_.Below(rank)] += random_.Below(longest + 1);
    return shape;
  }

  // Only a dropped entry can index an empty axis.
  void MakeIndexable(int64_t axis) {
    if (args_.out_of_range != kDrop) table_[axis] = std::max<int64_t>(table_[axis], 1);
  }

  void DrawAxis() {
    args_.axis = static_cast<int32_t>(random_.Below(std::ssize(table_)));
    MakeIndexable(args_.axis);
  }

  Dims DrawElements() {
    DrawAxis();
    Dims shape = table_;
    for (int64_t& extent : shape) extent = random_.OneIn(3) ? (extent + 1) / 2 : extent;
    shape[args_.axis] = DrawShape(1, longest_)[0];
    if (random_.OneIn(2)) args_.axis -= static_cast<int32_t>(table_.size());
    return shape;
  }

  Dims DrawSlices() {
    const bool nd = args_.form == Form::kNd;
    if (!nd) DrawAxis();
    args_.batch_dims =
        static_cast<int32_t>(random_.Between(0, nd ? std::ssize(table_) : args_.axis));
    Dims shape(table_.begin(), table_.begin() + args_.batch_dims);
    for (int64_t& extent : shape) extent = random_.OneIn(4) ? 1 : extent;
    for (const int64_t extent : DrawShape(random_.Between(0, 2), longest_)) shape.push_back(extent);
    if (nd) {
      const int64_t most = std::ssize(table_) - args_.batch_dims;
      shape.push_back(most == 0 || random_.OneIn(20) ? 0 : random_.Between(1, most));
      for (int64_t c = 0; c < shape.back(); ++c) MakeIndexable(args_.batch_dims + c);
    }
    return shape;
  }

  Random random_;
  int64_t longest_;
  IndexArgs args_;
  Dims table_;
};

using GatherProperty = IsaTest;
SKATTER_TEST_ON_EACH_ISA(GatherProperty);

TEST_P(GatherProperty, SmallCalls) {
  for (int seed = 0; seed < Seeds(400); ++seed) {
    ASSERT_TRUE(RandomCall(seed, 40).Check()) << "\n  seed " << seed;
  }
}

TEST_P(GatherProperty, EachMethodThatApplies) {
  const Recorder recorder;
  for (int seed = 1000; seed < 1000 + Seeds(400); ++seed) {
    ASSERT_TRUE(OnEachMethod([&] { return RandomCall(seed, 40).Check(); })) << "\n  seed " << seed;
  }
  if (!effort.forces_methods) return;
  EXPECT_TRUE(recorder.RanEach("gather."));
}

TEST_P(GatherProperty, CallsOfManyTiles) {
  for (int seed = 0; seed < Seeds(60); ++seed) {
    ASSERT_TRUE(RandomCall(seed, 3000).Check()) << "\n  seed " << seed;
  }
}

}  // namespace
}  // namespace skatter::test
