// segment_reduce_backward: worked cases, seeded properties, bad input and the C++ API.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.hpp"
#include "tests/support/backward_call.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/reductions.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Numbers = std::vector<Number>;

constexpr skatter_reduce kReductions[] = {
    SKATTER_REDUCE_SUM,  SKATTER_REDUCE_PROD,      SKATTER_REDUCE_MIN, SKATTER_REDUCE_MAX,
    SKATTER_REDUCE_MEAN, SKATTER_REDUCE_LOGSUMEXP, SKATTER_REDUCE_VAR, SKATTER_REDUCE_STD};

// The gradient of one segment's terms, where that of its result is `grad`.
Numbers OfOneSegment(DType dtype, skatter_reduce reduce, const Numbers& terms, Number grad = 1,
                     skatter_rule rule = SKATTER_RULE_EXACT) {
  const SegmentArgs args = {
      .data = Vector(dtype, terms), .offsets = Indices({0, std::ssize(terms)}), .reduce = reduce};
  const Array out(dtype, args.data.shape());
  EXPECT_TRUE(RunGuarded(SegmentBackward(Vector(dtype, {grad}), args, rule), {out}));
  return ToNumbers(out);
}

using SegmentBackwardTest = IsaTest;
SKATTER_TEST_ON_EACH_ISA(SegmentBackwardTest);

TEST_P(SegmentBackwardTest, WorkedCases) {
  constexpr auto kMin = SKATTER_REDUCE_MIN;
  constexpr auto kMax = SKATTER_REDUCE_MAX;
  constexpr auto kProd = SKATTER_REDUCE_PROD;
  constexpr auto kLogsumexp = SKATTER_REDUCE_LOGSUMEXP;
  constexpr auto kFirst = SKATTER_RULE_FIRST;
  for (const DType dtype : kFloatDTypes) {
    SCOPED_TRACE(dtype.name);
    EXPECT_EQ(OfOneSegment(dtype, kMax, {2, 8, 8, 8}, 6), Numbers({0, 2, 2, 2}));
    EXPECT_EQ(OfOneSegment(dtype, kMax, {2, 8, 8, 8}, 6, kFirst), Numbers({0, 6, 0, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kMax, {2, 8}, kInf), Numbers({0, kInf}));
    EXPECT_EQ(OfOneSegment(dtype, kMax, {-0.0, 0.0, -0.0}), Numbers({0, 1, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kMin, {-0.0, 0.0, -0.0}), Numbers({0.5, 0, 0.5}));
    EXPECT_EQ(OfOneSegment(dtype, kMin, {4, kNaN, 9, -kNaN}), Numbers({0, 0.5, 0, 0.5}));
    EXPECT_EQ(OfOneSegment(dtype, kMax, {4, kNaN, 9, kNaN}, 1, kFirst), Numbers({0, 1, 0, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kMax, {-kInf, -kInf}), Numbers({0.5, 0.5}));
    EXPECT_EQ(OfOneSegment(dtype, kMin, {kInf, kInf}, 1, kFirst), Numbers({1, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kProd, {4, 0, 5}), Numbers({0, 20, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kProd, {0, 0, 5}), Numbers({0, 0, 0}));
    EXPECT_EQ(OfOneSegment(dtype, kProd, {kInf, 2}), Numbers({2, kInf}));
    EXPECT_EQ(OfOneSegment(dtype, kLogsumexp, {-kInf, 800, 800}), Numbers({0, 0.5, 0.5}));
    EXPECT_EQ(OfOneSegment(dtype, kLogsumexp, {-kInf, -kInf}), Numbers({0, 0}));
    EXPECT_TRUE(std::isnan(OfOneSegment(dtype, kLogsumexp, {1, kInf})[0]));
    EXPECT_TRUE(std::isnan(OfOneSegment(dtype, kLogsumexp, {1, kNaN})[0]));
    // The count is too large for 16 bits.
    const Numbers ones(1 << 17, 1);
    EXPECT_EQ(OfOneSegment(dtype, SKATTER_REDUCE_MEAN, ones, 1 << 15)[5], 0.25);
    EXPECT_EQ(OfOneSegment(dtype, kMax, ones, 1 << 15)[5], 0.25);
  }
  EXPECT_EQ(OfOneSegment(kFloat32, kProd, {1e-30f, 1e-30f}), Numbers({1e-30f, 1e-30f}));
}

// Replaces a few values by ones that the options have a remedy for.
Array SpoiltIndex(Random& random, std::vector<int64_t> values, int64_t bound,
                  const SegmentArgs& args) {
  for (int64_t& value : values) {
    if (args.wrap_negative && random.OneIn(4)) value -= bound;
    if (args.out_of_range != SKATTER_OUT_OF_RANGE_ERROR && random.OneIn(9)) value = bound + 3;
  }
  return Indices(values, random.Pick(kIndexDTypes));
}

SegmentArgs RandomArgs(Random& random) {
  const DType dtype = random.Pick(kFloatDTypes);
  SegmentArgs args = {.reduce = random.Pick(kReductions),
                      .wrap_negative = random.OneIn(4),
                      .out_of_range = static_cast<skatter_out_of_range>(random.Below(3))};
  const int64_t entries = random.Pick<int64_t>({0, 1, 9, 60, 300, 2500});
  const auto draw = [&](int64_t bound) {
    return (random.OneIn(2) ? SkewedIndices : UniformIndices)(random, entries, bound);
  };
  Dims shape = entries > 300 ? random.Pick<Dims>({{}, {3}, {2, 5}})
               : entries > 9 ? random.Pick<Dims>({{}, {0}, {2, 0}, {17}, {3, 8}, {2, 3, 4}, {70}})
                             : random.Pick<Dims>({{}, {5}, {2, 1100}, {3, 2, 40}});
  args.axis = random.OneIn(2) ? 0 : static_cast<int32_t>(random.Between(0, std::ssize(shape)));
  const int64_t rows = random.OneIn(2) ? random.Pick<int64_t>({1, 7, 400}) : 0;
  if (rows > 0) args.rows = SpoiltIndex(random, draw(rows), rows, args);
  shape.insert(shape.begin() + args.axis, rows > 0 ? rows : entries);

  const int64_t segments = random.Pick<int64_t>({1, 5, 40});
  if (random.OneIn(2)) {
    args.ids = SpoiltIndex(random, draw(segments), segments, args);
    args.num_segments = segments;
  } else {
    std::vector<int64_t> offsets =
        UniformIndices(random, random.Between(1, segments + 1), entries + 1);
    std::ranges::sort(offsets);
    args.offsets = Indices(offsets, random.Pick(kIndexDTypes));
  }

  const bool is_prod = args.reduce == SKATTER_REDUCE_PROD;
  args.data = RandomArray(random, dtype, shape, ValuesFor(args.reduce, dtype));
  if (random.OneIn(2)) args.data = args.data.WithStrides(RandomOutputStrides(random, shape));
  if (random.OneIn(2)) {
    const bool has_heads = args.axis == 0 && shape.size() > 1 && random.OneIn(2);
    const Dims dims = has_heads ? Dims{entries, shape[1]} : Dims{entries};
    const DType weights = dtype.is_half() && random.OneIn(2) ? kFloat32 : dtype;
    args.weights =
        RandomArray(random, weights, dims, Values::kFactors)
            .WithStrides((is_prod ? RandomOutputStrides : RandomInputStrides)(random, dims));
  }
  return args;
}

TEST_P(SegmentBackwardTest, MatchesTheReference) {
  for (int seed = 0; seed < Seeds(400); ++seed) {
    Random random(1000 * GetParam() + seed);
    const SegmentArgs args = RandomArgs(random);
    const Choices choices = {.plan_ids = args.ids && random.OneIn(3),
                             .plan_rows = args.rows && random.OneIn(3)};
    const skatter_rule rule = random.Pick({SKATTER_RULE_EXACT, SKATTER_RULE_FIRST});
    ASSERT_TRUE(MatchesSegmentGradients(random, args, rule, choices, random.OneIn(2)))
        << "seed " << seed;
  }
}

size_t WorkspaceBytes(skatter_reduce reduce, int64_t edges, int64_t features) {
  const SegmentArgs args = {.data = Array::Zeros(kFloat32, {100, features}),
                            .ids = Array::Zeros(kInt32, {edges}),
                            .num_segments = 100,
                            .rows = Array::Zeros(kInt32, {edges}),
                            .weights = Array::Zeros(kFloat32, {edges}),
                            .reduce = reduce};
  const skatter_context context = {.struct_size = sizeof(context), .num_threads = 2};
  size_t bytes = 0;
  EXPECT_TRUE(IsOk(SegmentBackward(args.data, args)(&context, args.data.tensor(),
                                                    args.weights.tensor(), &bytes)));
  return bytes;
}

TEST(SegmentBackward, OnlyProdHasAnEntriesByFeaturesTemporary) {
  constexpr int64_t kEdges = 1 << 22;
  for (const skatter_reduce reduce : kReductions) {
    // The state of var and std is twice the size of the others'.
    const size_t most = (TakesCorrection(reduce) ? 128 : 64) * kEdges;
    EXPECT_EQ(WorkspaceBytes(reduce, kEdges, 256) < most, reduce != SKATTER_REDUCE_PROD);
    size_t smaller = 0;
    for (int64_t edges = 0; edges < kEdges; edges = edges * 3 / 2 + 1) {
      const size_t bytes = WorkspaceBytes(reduce, edges, 40);
      EXPECT_GE(bytes, smaller) << edges;
      smaller = bytes;
    }
  }
}

TEST(SegmentBackward, UnusedValuesMayBeNull) {
  SegmentArgs args = {.data = Vector(kFloat32, {1, 10, 100}),
                      .ids = Indices({0, 0, 1, 1}),
                      .num_segments = 2,
                      .rows = Indices({2, 0, 1, 2}),
                      .weights = Vector(kFloat32, {1, 2, 3, 4})};
  const Backward call = SegmentBackward(Vector(kFloat32, {1, 2}), args);
  const Array grad_data(kFloat32, {3});
  const Array grad_weights(kFloat32, {4});
  void* data = std::exchange(args.data.tensor()->data, nullptr);
  EXPECT_TRUE(RunGuarded(call, {grad_data, Array()}));
  EXPECT_EQ(ToNumbers(grad_data), Numbers({2, 6, 9}));
  EXPECT_TRUE(IsError(call(nullptr, nullptr, grad_weights.tensor(), nullptr),
                      SKATTER_INVALID_ARGUMENT, {"data", "null"}));

  args.data.tensor()->data = data;
  args.weights.tensor()->data = nullptr;
  EXPECT_TRUE(RunGuarded(call, {Array(), grad_weights}));
  EXPECT_EQ(ToNumbers(grad_weights), Numbers({100, 1, 20, 200}));
}

TEST(SegmentBackward, RefusesBadInputAndWritesNothing) {
  const SegmentArgs good = {
      .data = Vector(kFloat32, {1, 2, 4}), .ids = Indices({1, 0, 1}), .num_segments = 2};
  const Array grad = Vector(kFloat32, {1, 2});
  const Array out(kFloat32, {3});
  const auto run = [](const Backward& call, const Array& first, const Array& second = {}) {
    return call(nullptr, first.tensor(), second.tensor(), nullptr);
  };
  constexpr auto kInvalid = SKATTER_INVALID_ARGUMENT;
  EXPECT_TRUE(IsError(run(SegmentBackward(good.data, good), out), kInvalid, {"grad", "(2,)"}));
  EXPECT_TRUE(IsError(run(SegmentBackward(Vector(kFloat64, {1, 2}), good), out),
                      SKATTER_INVALID_DTYPE, {"grad", "float64"}));
  EXPECT_TRUE(IsError(run(SegmentBackward(grad, good, SKATTER_RULE_PASSTHROUGH), out), kInvalid,
                      {"rule", "passthrough"}));
  EXPECT_TRUE(IsError(run(SegmentBackward(grad, good, static_cast<skatter_rule>(3)), out), kInvalid,
                      {"rule", "3"}));
  const Backward call = SegmentBackward(grad, good);
  EXPECT_TRUE(IsError(run(call, out.View({2})), kInvalid, {"grad_data", "(3,)"}));
  EXPECT_TRUE(IsError(run(call, good.data), kInvalid, {"grad_data", "overlaps", "data"}));
  EXPECT_TRUE(IsError(run(call, {}, out), kInvalid, {"grad_weights"}));

  SegmentArgs args = good;
  args.data = Vector(kInt32, {1, 2, 4});
  EXPECT_TRUE(IsError(run(SegmentBackward(grad, args), out), SKATTER_INVALID_DTYPE, {"int32"}));
  args = good;
  args.rows = Indices({0, 3, 1});
  EXPECT_TRUE(IsError(run(SegmentBackward(grad, args), out), SKATTER_INDEX_OUT_OF_RANGE,
                      {"rows[1]", "[0, 3)"}));
  EXPECT_TRUE(out.IsUntouched());
}

TEST(SegmentBackward, NumbersTheFirstTieIn32Bits) {
  const SegmentArgs args = {.data = Broadcast(kFloat32, {int64_t{1} << 31}, 1),
                            .offsets = Indices({0, 1}),
                            .reduce = SKATTER_REDUCE_MAX};
  const Backward call = SegmentBackward(Vector(kFloat32, {1}), args, SKATTER_RULE_FIRST);
  size_t bytes = 0;
  EXPECT_TRUE(IsError(call(nullptr, nullptr, nullptr, &bytes), SKATTER_INVALID_ARGUMENT,
                      {"2147483648", "rule first"}));
}

TEST(SegmentBackward, CppApi) {
  const std::vector<float> grad = {6}, data = {4, 8, 8}, weights = {2, 1, 1};
  const std::vector<int32_t> ids = {0, 0, 0};
  const SegmentReduceOptions options = {.ids = ids, .reduce = Reduce::kMax, .weights = weights};
  std::vector<float> grad_data(3), grad_weights(3);
  EXPECT_TRUE(
      SegmentReduceBackward(grad, data, options, Rule::kExact, grad_data, grad_weights).ok());
  EXPECT_EQ(grad_data, std::vector<float>({4, 2, 2}));
  EXPECT_EQ(grad_weights, std::vector<float>({8, 16, 16}));
  EXPECT_TRUE(
      SegmentReduceBackward(grad, data, options, Rule::kFirst, grad_data, std::nullopt).ok());
  EXPECT_EQ(grad_data, std::vector<float>({12, 0, 0}));
  EXPECT_GT(*SegmentReduceBackwardWorkspace(grad, data, options, Rule::kExact, grad_data, {}), 0u);
}

}  // namespace
}  // namespace skatter::test
