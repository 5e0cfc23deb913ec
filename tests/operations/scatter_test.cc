// scatter's worked examples, the inputs that other libraries have got wrong, and bad input.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.hpp"
#include "tests/support/compare.h"
#include "tests/support/scatter_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

std::vector<Number> Count(Number first, int64_t count) {
  std::vector<Number> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Array Counting(DType dtype, const Dims& shape, Number first = 0) {
  return Tensor(dtype, shape, Count(first, Product(shape)));
}

// On several threads, in place and not.
void ExpectResult(const ScatterArgs& args, const std::vector<Number>& values) {
  const Array expected = Tensor(args.target.dtype(), args.target.shape(), values);
  EXPECT_TRUE(SameBits(Scatter(args), expected));
  EXPECT_TRUE(SameBits(Scatter(args, {.num_threads = 8, .in_place = true}), expected));
}

// ---- Worked examples ----------------------------------------------------------------------------

TEST(Scatter, RepeatedIndicesOfRank3) {
  for (const DType dtype : {kFloat16, kFloat32, kInt32}) {
    ScatterArgs args = {Counting(dtype, {3, 3}),
                        {.index = Indices({1, 0, 2, 2, 2, 0, 1, 0, 1, 2, 1, 2}).View({2, 2, 3})},
                        Counting(dtype, {2, 2, 3, 3}, 34)};
    ExpectResult(args, {55, 56, 57, 64, 65, 66, 67, 68, 69});
    args.reduce = SKATTER_REDUCE_MAX;
    ExpectResult(args, {55, 56, 57, 64, 65, 66, 67, 68, 69});
    args.reduce = SKATTER_REDUCE_MIN;
    ExpectResult(args, Count(0, 9));
  }
}

TEST(Scatter, ATargetOfRank4) {
  std::vector<Number> moved;
  for (const int first : {0, 72, 24, 48}) {
    for (const Number value : Count(first, 24)) moved.push_back(value);
  }
  for (const DType dtype : {kFloat32, kInt32}) {
    ScatterArgs args = {Broadcast(dtype, {4, 2, 3, 4}, 1),
                        {.index = Indices({0, 2, 3, 1}).View({2, 2})},
                        Counting(dtype, {2, 2, 2, 3, 4})};
    ExpectResult(args, moved);
    std::vector<Number> largest = moved;
    std::vector<Number> smallest(96, 1);
    std::swap(largest[0], smallest[0]);
    args.reduce = SKATTER_REDUCE_MAX;
    ExpectResult(args, largest);
    args.reduce = SKATTER_REDUCE_MIN;
    ExpectResult(args, smallest);
  }
}

TEST(Scatter, VmapOverIndices) {
  ExpectResult({Counting(kFloat32, {2, 3}).View({3, 2, 3}, {0, 3, 1}),
                {.index = Indices({0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 0}).View({3, 2, 2}),
                 .axis = 1,
                 .batch_dims = 1},
                Tensor(kFloat32, {2, 2, 3}, {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4})},
               {1, 1, 1, 4, 4, 4, 3, 3, 3, 4, 4, 4, 4, 4, 4, 3, 3, 3});
}

TEST(Scatter, VmapOverUpdatesAndNested) {
  const Array target = Tensor(kFloat32, {2, 3}, {0.1, 1, 2.2, 3, 4.3, 5.5});
  const Array updates = Tensor(kFloat32, {2, 2}, {1, 0.1, 1.2, 1.3});
  ExpectResult({target, {.index = Indices({0, 1}), .axis = 1}, updates},
               {1, 0.1, 2.2, 1.2, 1.3, 5.5});
  ExpectResult({target.View({2, 2, 3}, {0, 3, 1}),
                {.index = Indices({0, 1}), .axis = 2},
                updates.View({2, 2, 2}, {0, 2, 1})},
               {1, 0.1, 2.2, 1.2, 1.3, 5.5, 1, 0.1, 2.2, 1.2, 1.3, 5.5});
}

TEST(Scatter, ElementsAlongEachAxis) {
  for (const DType dtype : {kFloat32, kFloat64, kInt32}) {
    ScatterArgs args = {Counting(dtype, {3, 3}, 1),
                        {Form::kElements, Indices({1, 0, 2, 0, 2, 1}).View({2, 3})},
                        Array::Zeros(dtype, {2, 3})};
    ExpectResult(args, {0, 0, 3, 0, 5, 0, 7, 0, 0});
    args.at.axis = 1;
    ExpectResult(args, {0, 0, 0, 0, 0, 0, 7, 8, 9});
  }
}

TEST(Scatter, EachReductionOfMoreUpdatesThanOutputs) {
  ScatterArgs args = {Vector(kInt32, {10, 20, 9}),
                      {.index = Indices({0, 1, 1, 0, 1})},
                      Vector(kInt32, {1, 2, 3, 4, 5})};
  const auto expect = [&](skatter_reduce reduce, const std::vector<Number>& values) {
    args.reduce = reduce;
    ExpectResult(args, values);
  };
  expect(SKATTER_REDUCE_DEFAULT, {4, 5, 9});
  expect(SKATTER_REDUCE_SUM, {15, 30, 9});
  expect(SKATTER_REDUCE_SUB, {5, 10, 9});
  expect(SKATTER_REDUCE_PROD, {40, 600, 9});
  expect(SKATTER_REDUCE_DIV, {2, 0, 9});
  expect(SKATTER_REDUCE_MEAN, {5, 7, 9});
  args.include_self = false;
  expect(SKATTER_REDUCE_MAX, {4, 5, 9});
  expect(SKATTER_REDUCE_MEAN, {2, 3, 9});
}

// ---- Edge cases ---------------------------------------------------------------------------------

Array Cycling(int64_t count, int64_t period) {
  std::vector<int64_t> index(count);
  for (int64_t i = 0; i < count; ++i) index[i] = i % period;
  return Indices(index);
}

TEST(Scatter, TheLastUpdateWinsWhole) {
  constexpr int64_t kCount = 300'000;
  const Array values = Counting(kInt32, {kCount});
  ExpectResult({Array::Zeros(kInt32, {3}), {.index = Cycling(kCount, 3)}, values},
               {299'997, 299'998, 299'999});
  const Array rows = Scatter(
      {Array::Zeros(kInt32, {3, 100}), {.index = Cycling(3000, 3)}, values.View({3000, 100})},
      {.num_threads = 8});
  EXPECT_TRUE(SameBits(rows, values.View({3, 100}, {}, kCount - 300)));
}

TEST(Scatter, NoUpdateIsLost) {
  ExpectResult({Array::Zeros(kInt32, {4}),
                {.index = Cycling(400'000, 4)},
                Broadcast(kInt32, {}, 1),
                SKATTER_REDUCE_SUM},
               std::vector<Number>(4, 100'000));
}

ScatterArgs IntoOneSlot(DType dtype, Number target, int64_t count, Number update,
                        skatter_reduce reduce = SKATTER_REDUCE_SUM) {
  return {Vector(dtype, {target}),
          {.index = Array::Zeros(kInt32, {count})},
          Broadcast(dtype, {}, update),
          reduce};
}

TEST(Scatter, ALongSumDoesNotStall) {
  const ScatterCall call(IntoOneSlot(kFloat32, 0, 20'000'000, 1));
  ASSERT_TRUE(IsOk(call.Run()));
  EXPECT_EQ(ToNumbers(call.out)[0], 20'000'000);
}

TEST(Scatter, TheTargetShiftsTheBlocks) {
  ExpectResult(IntoOneSlot(kFloat32, 1 << 24, 256, 1), {1 << 24});
  ExpectResult(IntoOneSlot(kFloat32, 1 << 24, 257, 1), {(1 << 24) + 2});
}

TEST(Scatter, LongDifferencesKeepTheSignOfZero) {
  for (const DType dtype : {kFloat16, kFloat32}) {
    ExpectResult(IntoOneSlot(dtype, -0.0, 600, 0, SKATTER_REDUCE_SUB), {-0.0});
    std::vector<Number> updates(257, 0);
    updates[255] = 1;
    updates[256] = -1;
    ScatterArgs args = IntoOneSlot(dtype, -0.0, 257, 0, SKATTER_REDUCE_SUB);
    args.updates = Vector(dtype, updates);
    ExpectResult(args, {0});
  }
}

TEST(Scatter, HalvesRoundOnce) {
  ExpectResult(IntoOneSlot(kFloat16, 2048, 4, 1), {2052});
  ExpectResult(IntoOneSlot(kFloat16, 1, 70'000, 1, SKATTER_REDUCE_MEAN), {1});
  ExpectResult({Vector(kFloat16, {60'000}),
                {.index = Indices({0, 0})},
                Vector(kFloat16, {0.5, 2}),
                SKATTER_REDUCE_DIV},
               {60'000});
}

TEST(Scatter, IntegersStayIntegers) {
  ExpectResult(IntoOneSlot(kInt64, 0x1p53L, 1, 1), {0x1p53L + 1});
  ExpectResult(IntoOneSlot(kInt32, -7, 1, 2, SKATTER_REDUCE_DIV), {-3});
  ExpectResult(IntoOneSlot(kInt32, -0x1p31L, 1, -1, SKATTER_REDUCE_DIV), {-0x1p31L});
  ExpectResult(IntoOneSlot(kInt64, -0x1p63L, 1, -1, SKATTER_REDUCE_DIV), {-0x1p63L});
}

TEST(Scatter, AHotRow) {
  std::vector<Number> expected(8 * size_t{64});
  std::fill_n(expected.begin() + 5 * ptrdiff_t{64}, 64, 65'536);
  ExpectResult({Array::Zeros(kFloat32, {8, 64}),
                {.index = Broadcast(kInt64, {65'536}, 5)},
                Broadcast(kFloat32, {}, 1),
                SKATTER_REDUCE_SUM},
               expected);
}

// In place in a target that nothing may walk over: most of its pages do not exist.
Array InHugeTarget(const ScatterArgs& args, const Array& target) {
  ScatterCall call(args);
  call.args.target = call.out = target;
  EXPECT_LT(call.WorkspaceBytes(), 1U << 20);
  EXPECT_TRUE(IsOk(call.Run()));
  return target;
}

TEST(Scatter, OffsetsPast32Bits) {
  constexpr int64_t kWidth = 32'768;
  for (const skatter_reduce reduce : {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_MEAN}) {
    const Array target = InHugeTarget({Array(kUint8, {0}),
                                       {.index = Indices({65'536})},
                                       Broadcast(kUint8, {}, 7),
                                       reduce,
                                       reduce == SKATTER_REDUCE_ASSIGN},
                                      Array::Zeros(kUint8, {65'537, kWidth}));
    EXPECT_TRUE(
        SameBits(target.View({kWidth}, {}, 65'536 * kWidth), Broadcast(kUint8, {kWidth}, 7)));
    EXPECT_TRUE(SameBits(target.View({kWidth}), Broadcast(kUint8, {kWidth}, 0)));
  }
}

TEST(Scatter, SlotsPast32Bits) {
  constexpr int64_t kSlot = (int64_t{1} << 32) + 1;
  for (const int64_t count : {3, 1000}) {
    const Array target = InHugeTarget({Array(kFloat32, {0}),
                                       {.index = Broadcast(kInt64, {count}, kSlot)},
                                       Broadcast(kFloat32, {}, 1),
                                       SKATTER_REDUCE_SUM},
                                      Array::Zeros(kFloat32, {kSlot + 1}));
    EXPECT_EQ(target.origin<float>()[kSlot], count);
    EXPECT_EQ(target.origin<float>()[1], 0);
  }
}

TEST(Scatter, NothingToDo) {
  ExpectResult({Vector(kInt8, {1, 2}), {.index = Indices({})}, Array(kInt8, {0})}, {1, 2});
  ExpectResult({Array(kInt8, {2, 0}), {.index = Indices({1})}, Array(kInt8, {1, 0})}, {});
  const IndexArgs dropped = {.index = Indices({0}), .out_of_range = SKATTER_OUT_OF_RANGE_DROP};
  ExpectResult({Array(kInt8, {0}), dropped, Vector(kInt8, {1})}, {});
}

TEST(Scatter, ATargetOfRank0) {
  ExpectResult({Tensor(kInt8, {}, {1}),
                {Form::kNd, Array(kInt32, {2, 0})},
                Vector(kInt8, {2, 4}),
                SKATTER_REDUCE_SUM},
               {7});
}

TEST(Scatter, AWorkspaceServesSmallerCalls) {
  for (const skatter_reduce reduce : ScatterReductions(kFloat32)) {
    const auto bytes = [&](int64_t slots, int64_t entries, int64_t width) {
      ScatterCall call({Array(kFloat32, {0}),
                        {.index = Array::Zeros(kInt64, {entries})},
                        Broadcast(kFloat32, {}, 1),
                        reduce},
                       {.num_threads = 7});
      call.args.target = Broadcast(kFloat32, {slots, width}, 0);
      return call.WorkspaceBytes();
    };
    for (int64_t size = 1; size < 1'000'000; size *= 4) {
      EXPECT_LE(bytes(size, 3000, 5), bytes(4 * size, 3000, 5));
      EXPECT_LE(bytes(3000, size, 5), bytes(3000, 4 * size, 5));
      EXPECT_LE(bytes(3000, 3000, size), bytes(3000, 3000, 4 * size));
    }
    // The slots' numbers may need twice the bits, but nothing else follows the target's size.
    EXPECT_LE(bytes(int64_t{1} << 40, 3000, 5), 2 * bytes(1'000'000, 3000, 5));
  }
}

// ---- Bad input ----------------------------------------------------------------------------------

ScatterArgs Valid(DType dtype = kInt32, skatter_reduce reduce = SKATTER_REDUCE_SUM) {
  return {
      Broadcast(dtype, {3, 2}, 1), {.index = Indices({2, 0})}, Broadcast(dtype, {2, 2}, 1), reduce};
}

void ExpectRefused(const ScatterCall& call, skatter_code code,
                   const std::vector<std::string>& phrases) {
  EXPECT_TRUE(IsError(call.Run(), code, phrases));
  EXPECT_TRUE(call.out.IsUntouched());
}

TEST(ScatterRefuses, AnIndexOutOfRange) {
  ScatterArgs args = Valid();
  args.at.index = Indices({0, int64_t{1} << 32}, kInt64);
  ExpectRefused(ScatterCall(args), SKATTER_INDEX_OUT_OF_RANGE,
                {"index[1]", "4294967296", "[0, 3)"});
  args.at = {Form::kElements, Indices({0, 1, -1, 2}).View({2, 2})};
  ExpectRefused(ScatterCall(args), SKATTER_INDEX_OUT_OF_RANGE, {"index", "-1", "[0, 3)"});
}

// So many updates are accumulated, which checks the index by itself, before it copies the target.
TEST(ScatterRefuses, AnIndexOutOfRangeAmongMany) {
  std::vector<int64_t> index(6000, 1);
  index[4500] = 3;
  const IndexArgs at = {Form::kElements, Indices(index).View({2, 3000}), /*axis=*/1};
  const ScatterArgs args = {Broadcast(kFloat32, {2, 3}, 1), at, Broadcast(kFloat32, {2, 3000}, 1),
                            SKATTER_REDUCE_SUM};
  ExpectRefused(ScatterCall(args), SKATTER_INDEX_OUT_OF_RANGE, {"index[1, 1500]", "3", "[0, 3)"});
}

TEST(ScatterRefuses, AZeroDivisorUnlessItIsDropped) {
  for (const DType dtype : {kInt8, kUint16, kInt32, kUint64}) {
    ScatterArgs args = Valid(dtype, SKATTER_REDUCE_DIV);
    args.updates = Tensor(dtype, {2, 2}, {1, 2, 1, 0});
    ExpectRefused(ScatterCall(args), SKATTER_DIVISION_BY_ZERO, {"updates", "entry 1"});
    args.updates = args.updates.WithStrides({1, 2});
    ExpectRefused(ScatterCall(args), SKATTER_DIVISION_BY_ZERO, {"updates", "entry 1"});
    args.at = {.index = Indices({2, 3}), .out_of_range = SKATTER_OUT_OF_RANGE_DROP};
    ExpectResult(args, {1, 1, 1, 1, 1, 0});
  }
  ExpectResult(IntoOneSlot(kFloat32, 1, 1, 0, SKATTER_REDUCE_DIV), {kInf});
}

TEST(ScatterRefuses, WhatIsNotInTheMatrix) {
  for (const skatter_reduce reduce :
       {SKATTER_REDUCE_SUB, SKATTER_REDUCE_DIV, SKATTER_REDUCE_MEAN}) {
    ExpectRefused(ScatterCall(Valid(kBool, reduce)), SKATTER_INVALID_DTYPE, {"target", "bool"});
  }
  for (const skatter_reduce reduce : {SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX, SKATTER_REDUCE_DIV}) {
    ExpectRefused(ScatterCall(Valid(kComplex64, reduce)), SKATTER_INVALID_DTYPE, {"complex64"});
  }
  ExpectRefused(ScatterCall(Valid(kFloat32, SKATTER_REDUCE_LOGSUMEXP)), SKATTER_INVALID_ARGUMENT,
                {"reduce"});
  for (const skatter_reduce reduce :
       {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_SUB, SKATTER_REDUCE_DIV}) {
    ScatterArgs args = Valid(kInt32, reduce);
    args.include_self = false;
    ExpectRefused(ScatterCall(args), SKATTER_INVALID_ARGUMENT, {"include_self"});
  }
}

TEST(ScatterRefuses, UpdatesThatDoNotFit) {
  ScatterArgs args = Valid();
  args.updates = Array::Zeros(kInt32, {3, 2});
  ExpectRefused(ScatterCall(args), SKATTER_INVALID_ARGUMENT, {"updates", "(3, 2)", "(2, 2)"});
  args.updates = Array::Zeros(kUint32, {2, 2});
  ExpectRefused(ScatterCall(args), SKATTER_INVALID_DTYPE, {"updates", "uint32", "int32"});
}

TEST(ScatterRefuses, AnyOverlapButTheTargetItself) {
  ScatterCall call(Valid());
  call.args.target = call.out.View({3, 2}, {1, 3});
  ExpectRefused(call, SKATTER_INVALID_ARGUMENT, {"out", "overlaps", "target"});
  call.args.target = call.out;
  call.args.updates = call.out.View({2, 2});
  ExpectRefused(call, SKATTER_INVALID_ARGUMENT, {"out", "overlaps", "updates"});
  call.args.updates = Valid().updates;
  call.args.target = call.out = call.out.View({3, 2}, {0, 1});
  ExpectRefused(call, SKATTER_INVALID_ARGUMENT, {"out", "overlaps itself"});
}

// ---- The queries, and C++ -----------------------------------------------------------------------

TEST(Scatter, TheShapeIsTheTargets) {
  const ScatterCall call(Valid());
  const DLTensor* target = call.args.target.tensor();
  const Array one = Broadcast(kInt32, {}, 1);
  const Array pairs = Indices({0, 1}).View({1, 2});
  skatter_shape shapes[3] = {};
  EXPECT_TRUE(IsOk(skatter_scatter_shape(target, call.index, one.tensor(), nullptr, &shapes[0])));
  EXPECT_TRUE(IsOk(
      skatter_scatter_elements_shape(target, pairs.tensor(), one.tensor(), nullptr, &shapes[1])));
  EXPECT_TRUE(
      IsOk(skatter_scatter_nd_shape(target, pairs.tensor(), one.tensor(), nullptr, &shapes[2])));
  for (const skatter_shape& shape : shapes) {
    EXPECT_EQ(Dims(shape.extents, shape.extents + shape.ndim), Dims({3, 2}));
  }
}

TEST(Scatter, FromCpp) {
  std::vector<float> table = {1, 2, 3, 4};
  const std::vector<int32_t> index = {1, 1};
  const std::vector<float> updates = {10, 20};
  const auto plan = skatter::Plan::Create(index, 4);
  ASSERT_TRUE(plan.ok());
  EXPECT_TRUE(skatter::Scatter(table, *plan, updates, {.reduce = Reduce::kSum}, table).ok());
  EXPECT_EQ(table, std::vector<float>({1, 32, 3, 4}));

  const MutableTensorView square(table, {2, 2});
  const ScatterOptions mean = {.reduce = Reduce::kMean, .axis = 1, .include_self = false};
  EXPECT_TRUE(ScatterElements(square, {index, {1, 2}}, updates, mean, square).ok());
  EXPECT_TRUE(ScatterNd(square, {index, {2, 1}}, updates, {.reduce = Reduce::kSub}, square).ok());
  EXPECT_EQ(table, std::vector<float>({1, 15, -17, -36}));

  EXPECT_TRUE(ScatterWorkspace(table, index, updates, {}).ok());
  EXPECT_TRUE(ScatterElementsWorkspace(table, index, updates, {}).ok());
  EXPECT_FALSE(ScatterNdWorkspace(table, index, updates, {}).ok());
}

}  // namespace
}  // namespace skatter::test
