// segment_softmax, sparse_softmax and their gradients, through the C ABI and the C++ API.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.hpp"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/softmax_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

void ExpectNear(const Array& actual, const std::vector<Number>& expected, Number tolerance) {
  const std::vector<Number> values = ToNumbers(actual);
  ASSERT_EQ(values.size(), expected.size());
  for (size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(values[i], expected[i], tolerance) << i;
}

// Each coordinate takes one of a few values below its extent, so that groups and repeats form.
Array RandomCoordinates(Random& random, int64_t count, const Dims& extents, bool sorted) {
  const int64_t choices = random.Pick<int64_t>({1, 3, 30});
  std::vector<Dims> rows(count);
  for (const int64_t extent : extents) {
    const std::vector<int64_t> values = UniformIndices(random, choices, extent);
    for (Dims& row : rows) row.push_back(random.Pick(values));
  }
  if (sorted) std::ranges::sort(rows);
  std::vector<int64_t> flat;
  for (const Dims& row : rows) flat.insert(flat.end(), row.begin(), row.end());
  const DType dtype = std::ranges::max(extents) > INT32_MAX ? kInt64 : random.Pick(kIndexDTypes);
  return Indices(flat, dtype).View({count, std::ssize(extents)});
}

SoftmaxArgs RandomSegments(Random& random, DType dtype, int64_t entries, Dims shape) {
  const int64_t axis = random.Between(0, std::ssize(shape));
  shape.insert(shape.begin() + axis, entries);
  SoftmaxArgs args = {
      .values = RandomArray(random, dtype, shape, Values::kLogits),
      .num_segments = random.Between(1, random.OneIn(2) ? 3 : entries + 1),
      .axis = static_cast<int32_t>(random.OneIn(2) ? axis : axis - std::ssize(shape)),
      .log = random.OneIn(2)};
  const DType index_dtype = random.Pick(kIndexDTypes);
  if (random.OneIn(3)) {
    std::vector<int64_t> offsets = UniformIndices(random, args.num_segments + 1, entries + 1);
    std::ranges::sort(offsets);
    args.offsets = Indices(offsets, index_dtype);
    return args;
  }
  std::vector<int64_t> ids = SkewedIndices(random, entries, args.num_segments);
  args.wrap_negative = random.OneIn(3);
  args.out_of_range = static_cast<skatter_out_of_range>(random.Below(3));
  for (int64_t& id : ids) {
    if (args.wrap_negative && random.OneIn(4)) id -= args.num_segments;
    if (args.out_of_range != SKATTER_OUT_OF_RANGE_ERROR && random.OneIn(8)) id += args.num_segments;
  }
  args.ids_sorted = random.OneIn(3);
  if (args.ids_sorted) std::ranges::sort(ids);
  args.ids = Indices(ids, index_dtype);
  return args;
}

SoftmaxArgs RandomSparse(Random& random, DType dtype, int64_t entries) {
  Dims extents(random.Pick({2, 2, 3, 3, 4, 7}));
  const int most_bits = random.Pick({4, 16, 31, 62});
  for (int64_t& extent : extents) extent = int64_t{1} << random.Between(most_bits / 2, most_bits);
  return {.values = RandomArray(random, dtype, {entries}, Values::kLogits),
          .indices = RandomCoordinates(random, entries, extents, random.OneIn(3)),
          .shape = random.OneIn(2) ? extents : Dims(),
          .order = static_cast<skatter_sparse_order>(random.Below(2)),
          .return_permutation = random.OneIn(2),
          .log = random.OneIn(2)};
}

// Makes it a backward call half of the time, and gives every tensor a layout of its own.
void CheckInRandomLayouts(Random& random, SoftmaxArgs args) {
  const Dims shape = args.values.shape();
  if (random.OneIn(2)) args = BackwardOf(args, random);
  for (Array* input : {&args.values, &args.grad, &args.indices}) {
    if (!*input || random.OneIn(2)) continue;
    // Broadcasting would make an output no softmax, or move coordinates out of the shape.
    const bool may_broadcast = !args.grad && args.shape.empty();
    const auto strides = may_broadcast ? RandomInputStrides : RandomOutputStrides;
    *input = input->WithStrides(strides(random, input->shape()));
  }
  EXPECT_TRUE(MatchesReference(
      args, {.out_strides = random.OneIn(2) ? RandomOutputStrides(random, shape) : Dims(),
             .arg_strides = RandomOutputStrides(random, shape),
             .plan_ids = args.ids && random.OneIn(3)}));
}

using SoftmaxOnIsa = IsaTest;
SKATTER_TEST_ON_EACH_ISA(SoftmaxOnIsa);

TEST_P(SoftmaxOnIsa, SegmentsMatchTheReference) {
  for (int seed = 0; seed < Seeds(160); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Dims slice = random.Pick<Dims>({{}, {}, {1}, {3}, {8}, {19}, {150}, {2, 5}, {4, 1, 33}});
    const int64_t entries = random.Between(0, (random.OneIn(5) ? 60000 : 2000) / Product(slice));
    CheckInRandomLayouts(random, RandomSegments(random, random.Pick(kFloatDTypes), entries, slice));
  }
}

TEST_P(SoftmaxOnIsa, CoordinatesMatchTheReference) {
  for (int seed = 0; seed < Seeds(100); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t entries = random.Between(1, random.OneIn(10) ? 40000 : 300);
    CheckInRandomLayouts(random, RandomSparse(random, random.Pick(kFloatDTypes), entries));
  }
}

// Every addition to the maximum's 1 loses the whole term, and x - max rounds by half an ulp of 80.
TEST_P(SoftmaxOnIsa, ErrorsAtTheirWorstStayWithinBounds) {
  for (const int64_t width : {1, 2}) {
    for (const int64_t length : {64, 1024, 4096, 100000}) {
      std::vector<Number> values(length * width, -16.64);
      std::fill_n(values.begin(), width, 3.8e-6);
      values.back() = -79.9;
      EXPECT_TRUE(MatchesReference(
          {.values = Tensor(kFloat32, {length, width}, values), .offsets = Indices({0, length})}));
    }
  }
}

TEST_P(SoftmaxOnIsa, CoversTheRangeOfExp) {
  std::vector<Number> values;
  for (int i = 0; i <= 8000; ++i) values.insert(values.end(), {1.7, 1.7 - 0.01 * i});
  values.insert(values.end(), {0, -200, 0, -1e4, -6e4, -6e4});
  const std::vector<int64_t> offsets = OffsetsOf(std::vector<int64_t>(values.size() / 2, 2));
  for (const DType dtype : kFloatDTypes) {
    for (const bool log : {false, true}) {
      EXPECT_TRUE(MatchesReference(
          {.values = Vector(dtype, values), .offsets = Indices(offsets), .log = log}));
    }
  }
}

// A maximum within 32 of 0 is not subtracted, and a batch of such terms has none found.
TEST_P(SoftmaxOnIsa, IsAsAccurateWhereverTheMaximumLies) {
  for (const Number max : {-90., -32.01, -32., -31.99, 0., 31.99, 32., 32.01, 90.}) {
    for (const Number least : {max, max - 0.5, max - 63.9, max - 79.9, -kInf}) {
      std::vector<Number> values(4096, max);
      values.insert(values.end(), {max, least, max, least, least});
      for (const DType dtype : kFloatDTypes) {
        EXPECT_TRUE(MatchesReference(
            {.values = Vector(dtype, values), .offsets = Indices({0, 4096, 4098, 4100, 4101})}))
            << max << ", " << least;
      }
    }
  }
}

// The units of a long segment have shifts of their own, which the merge has to reconcile.
TEST_P(SoftmaxOnIsa, UnitsMayLieFarApart) {
  const std::vector<Number> levels = {-kInf, -1000, -100, -33, -31, 31, 33, 100, kInf, kNaN};
  for (const Number first : levels) {
    for (const Number second : levels) {
      std::vector<Number> values(4096, first);
      values.insert(values.end(), {second, second - 1});
      EXPECT_TRUE(
          MatchesReference({.values = Vector(kFloat32, values), .offsets = Indices({0, 4098})}))
          << first << ", " << second;
    }
  }
}

TEST_P(SoftmaxOnIsa, OtherSegmentsChangeNoBit) {
  for (const DType dtype : kFloatDTypes) {
    const auto of_the_first_two = [&](Number neighbour) {
      const Array values = Vector(dtype, {0.3, -31.5, 7.25, 30, -2.5, neighbour, 1});
      const Array offsets = Indices({0, 4, 5, 7});
      std::vector<Number> result = ToNumbers(Softmax({.values = values, .offsets = offsets}));
      result.resize(5);
      return result;
    };
    EXPECT_EQ(of_the_first_two(0).back(), 1);
    for (const Number neighbour : {33.L, -1000.L, 1000.L, kInf, -kInf, kNaN}) {
      EXPECT_EQ(of_the_first_two(neighbour), of_the_first_two(0)) << neighbour;
    }
  }
}

TEST(Softmax, GradientsMatchFiniteDifferences) {
  constexpr Number kStep = 0x1p-17;
  for (int seed = 0; seed < Seeds(24); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SoftmaxArgs args = seed % 2 == 0 ? RandomSegments(random, kFloat64, 9, {2})
                                     : RandomSparse(random, kFloat64, 12);
    const Dims shape = args.values.shape();
    std::vector<Number> x = ToNumbers(args.values);
    for (Number& value : x) value /= 8;
    args.values = Tensor(kFloat64, shape, x);
    const SoftmaxArgs backward = BackwardOf(args, random);
    const std::vector<Number> grad = ToNumbers(backward.grad);

    const auto loss = [&](size_t i, Number step) {
      std::vector<Number> moved = x;
      moved[i] += step;
      args.values = Tensor(kFloat64, shape, moved);
      const std::vector<Number> y = ToNumbers(Softmax(args));
      Number sum = 0;
      for (size_t j = 0; j < y.size(); ++j) sum += y[j] == -kInf ? 0 : y[j] * grad[j];
      return sum;
    };
    std::vector<Number> slopes(x.size());
    for (size_t i = 0; i < x.size(); ++i)
      slopes[i] = (loss(i, kStep) - loss(i, -kStep)) / kStep / 2;
    ExpectNear(Softmax(backward), slopes, 1e-8);
  }
}

TEST(Softmax, SortsCoordinatesAsMindSporeDoes) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Array indices = Tensor(kInt64, {4, 3}, {0, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 1});
    ExpectNear(
        Softmax({.values = Vector(dtype, {1, 2, 3, 2}), .indices = indices, .shape = {0, 0, 0}}),
        {0.26894142, 0.73105858, 1, 1}, 1e-5);
  }
}

TEST(Softmax, KeysMayFillAWordOrOverflowIt) {
  constexpr Number k63 = INT64_MAX;
  constexpr Number k32 = UINT32_MAX;
  for (const std::vector<Number>& most : std::vector<std::vector<Number>>{{0, 0, k32},
                                                                          {0, 1, INT32_MAX},
                                                                          {0, k32, k32},
                                                                          {0, 1, k63},
                                                                          {1, 1, k63},
                                                                          {k63, k63, k63}}) {
    const auto [a, b, c] = std::tuple(most[0], most[1], most[2]);
    const Array indices = Tensor(kInt64, {5, 3}, {a, b, c, 0, b, c, a, 0, 0, 0, b, 0, a, b, 0});
    EXPECT_TRUE(MatchesReference({.values = Vector(kFloat32, {1, 2, 3, 4, 5}),
                                  .indices = indices,
                                  .return_permutation = true}));
  }
}

TEST_P(SoftmaxOnIsa, Int32CoordinatesMayNeedKeysOf64Bits) {
  Random random(1);
  std::vector<int64_t> coordinates = UniformIndices(random, 600, 8);
  for (int64_t& coordinate : coordinates) coordinate *= INT32_MAX / 7;
  EXPECT_TRUE(MatchesReference({.values = RandomArray(random, kFloat32, {300}, Values::kLogits),
                                .indices = Indices(coordinates, kInt32).View({300, 2}),
                                .return_permutation = true}));
}

TEST(Softmax, DoesNotOverflow) {
  for (const DType dtype : kFloatDTypes) {
    // bfloat16 has no 1001.
    if (dtype == kBFloat16) continue;
    ExpectNear(Softmax({.values = Vector(dtype, {1000, 1001}), .offsets = Indices({0, 2})}),
               {0.268941, 0.731059}, dtype.is_half() ? 5e-4 : 1e-6);
  }
}

TEST(Softmax, MaskedEntriesGetNoGradientEvenFromAnInfiniteOne) {
  for (const bool log : {false, true}) {
    const Number masked = log ? -kInf : 0;
    const SoftmaxArgs args = {.values = Vector(kFloat32, {masked, masked, masked}),
                              .grad = Vector(kFloat32, {kInf, 1, kNaN}),
                              .offsets = Indices({0, 2}),
                              .log = log};
    EXPECT_TRUE(SameBits(Softmax(args), Vector(kFloat32, {0, 0, 0})));
  }
}

TEST(Softmax, HasNothingToDoWithoutEntriesOrSegments) {
  const Array none = Vector(kFloat32, {});
  EXPECT_TRUE(MatchesReference({.values = none, .ids = Indices({}), .num_segments = 3}));
  EXPECT_TRUE(MatchesReference({.values = Array(kFloat32, {2, 0}), .offsets = Indices({0, 2})}));
  EXPECT_TRUE(MatchesReference(
      {.values = none, .indices = Array(kInt64, {0, 2}), .return_permutation = true}));
  EXPECT_TRUE(
      MatchesReference({.values = Vector(kFloat16, {1, 2}), .offsets = Indices({1}), .log = true}));
}

TEST(Softmax, EmptySegmentsCostNothing) {
  Random random(1);
  const std::vector<int64_t> ranks = SkewedIndices(random, 700, 41);  // 40 is dropped.
  const Array values = RandomArray(random, kFloat32, {700, 3}, Values::kLogits);
  for (const int64_t step : {int64_t{10'000'000}, int64_t{1} << 45}) {
    std::vector<int64_t> spread = ranks;
    for (int64_t& id : spread) id *= step;
    for (const bool log : {false, true}) {
      const SoftmaxArgs forward = {.values = values,
                                   .ids = Indices(ranks),
                                   .num_segments = 40,
                                   .out_of_range = SKATTER_OUT_OF_RANGE_DROP,
                                   .log = log};
      for (const SoftmaxArgs& dense : {forward, BackwardOf(forward, random)}) {
        SoftmaxArgs sparse = dense;
        sparse.ids = Indices(spread, step > INT32_MAX ? kInt64 : kInt32);
        sparse.num_segments *= step;
        ASSERT_LT(SoftmaxCall(sparse).WorkspaceBytes(), 4U << 20);
        EXPECT_TRUE(SameBits(Softmax(sparse), Softmax(dense)));
      }
    }
  }
}

// A call with fewer entries may have so many segments for each that it groups them another way.
TEST(Softmax, AWorkspaceServesFewerEntriesInAsManySegments) {
  constexpr int64_t kSegments = 40'000;
  Random random(2);
  const auto args_for = [&](int64_t entries) -> SoftmaxArgs {
    return {.values = RandomArray(random, kFloat32, {entries}, Values::kLogits),
            .ids = Indices(UniformIndices(random, entries, kSegments), kInt64),
            .num_segments = kSegments};
  };
  const auto workspace = MakeWorkspace(SoftmaxCall(args_for(kSegments / 4)).WorkspaceBytes());
  SoftmaxCall call(args_for(kSegments / 4 - 1));
  call.context.workspace = workspace->data();
  call.context.workspace_bytes = workspace->size();
  ASSERT_TRUE(IsOk(call.Run(call.context)));
  EXPECT_TRUE(SameBits(call.out, Softmax(call.args)));
}

TEST(Softmax, WorkspaceNeverShrinksAsAnExtentGrows) {
  const auto bytes = [](int64_t entries, int64_t width, bool sparse) {
    SoftmaxCall call({.values = Vector(kFloat32, {}), .num_segments = 5}, {.num_threads = 7});
    call.args.values = Broadcast(kFloat32, sparse ? Dims{entries} : Dims{entries, width}, 0);
    if (sparse) call.args.indices = Broadcast(kInt64, {entries, width + 1}, 0);
    call.args.ids = Broadcast(kInt64, {entries}, 0);
    call.segment_options.ids.tensor = call.args.ids.tensor();
    return call.WorkspaceBytes();
  };
  for (const bool sparse : {false, true}) {
    for (int64_t n = 1; n < 1 << 24; n += n / 2 + 1) {
      for (const int64_t width : {1, 15}) {
        EXPECT_LE(bytes(n, width, sparse), bytes(n + n / 2 + 1, width, sparse)) << n;
        EXPECT_LE(bytes(n, width, sparse), bytes(n, width * (sparse ? 2 : 15), sparse)) << n;
      }
    }
  }
}

TEST(Softmax, RefusesBadSegments) {
  const Array x = Vector(kFloat32, {1, 2, 3});
  const Array ids = Indices({1, 0, 2});
  const auto refused = [](const SoftmaxArgs& args, skatter_code code,
                          const std::vector<std::string>& phrases) {
    return IsRefused(SoftmaxCall(args), code, phrases);
  };
  EXPECT_TRUE(refused({.values = x, .ids = ids, .num_segments = 2}, SKATTER_INDEX_OUT_OF_RANGE,
                      {"ids[2]", "[0, 2)"}));
  EXPECT_TRUE(refused({.values = x, .ids = ids, .num_segments = 3, .ids_sorted = true},
                      SKATTER_INVALID_ARGUMENT, {"ids[1]", "ids_sorted"}));
  EXPECT_TRUE(refused({.values = x, .grad = x, .offsets = Indices({0, 4})},
                      SKATTER_INDEX_OUT_OF_RANGE, {"offsets[1]"}));
  EXPECT_TRUE(refused({.values = x, .ids = ids, .axis = 1}, SKATTER_INVALID_ARGUMENT, {"axis"}));
  EXPECT_TRUE(refused({.values = ids, .ids = ids}, SKATTER_INVALID_DTYPE, {"data", "int32"}));
  EXPECT_TRUE(refused({.values = x, .grad = Vector(kFloat64, {1, 2, 3}), .ids = ids},
                      SKATTER_INVALID_DTYPE, {"grad", "float64"}));
  EXPECT_TRUE(refused({.values = x, .grad = Vector(kFloat32, {1}), .ids = ids},
                      SKATTER_INVALID_ARGUMENT, {"grad", "(1,)"}));

  SoftmaxCall call({.values = x, .grad = x.WithStrides({1}), .ids = ids, .num_segments = 3});
  call.out = call.args.grad;
  EXPECT_TRUE(IsError(call.Run({}), SKATTER_INVALID_ARGUMENT, {"grad_data", "overlaps", "grad"}));
  call.out = {};
  EXPECT_TRUE(IsOk(call.Run({})));
  call.segment_options.reserved = 1;
  EXPECT_TRUE(IsRefused(call, SKATTER_INVALID_ARGUMENT, {"reserved"}));
}

TEST(Softmax, RefusesBadCoordinates) {
  const auto refused = [](const Array& indices, const Dims& shape, skatter_code code,
                          const std::vector<std::string>& phrases) {
    const SoftmaxCall call({.values = Vector(kFloat32, {1, 2}),
                            .indices = indices,
                            .shape = shape,
                            .return_permutation = true});
    return IsRefused(call, code, phrases);
  };
  const Array good = Tensor(kInt32, {2, 2}, {0, 5, 4, 1});
  EXPECT_TRUE(refused(good, {4, 5}, SKATTER_INDEX_OUT_OF_RANGE, {"indices[0, 1]", "5", "[0, 5)"}));
  EXPECT_TRUE(refused(good, {4, 0}, SKATTER_INDEX_OUT_OF_RANGE, {"indices[1, 0]", "[0, 4)"}));
  EXPECT_TRUE(refused(Tensor(kInt32, {2, 2}, {0, 0, 0, -1}), {}, SKATTER_INDEX_OUT_OF_RANGE,
                      {"indices[1, 1]", "-1"}));
  EXPECT_TRUE(refused(good, {9}, SKATTER_INVALID_ARGUMENT, {"shape"}));
  EXPECT_TRUE(refused(good, {9, -1}, SKATTER_INVALID_ARGUMENT, {"shape[1]"}));
  EXPECT_TRUE(refused(good.View({2, 1}), {}, SKATTER_INVALID_ARGUMENT, {"indices", "(2, 1)"}));
  EXPECT_TRUE(
      refused(good.View({1, 4}), {}, SKATTER_INVALID_ARGUMENT, {"values", "(2,)", "extent 1"}));
  EXPECT_TRUE(refused(Array(kFloat32, {2, 2}), {}, SKATTER_INVALID_DTYPE, {"indices"}));
  EXPECT_TRUE(refused(Broadcast(kInt32, {int64_t{1} << 31, 2}, 0), {}, SKATTER_INVALID_ARGUMENT,
                      {"indices", "limit"}));

  SoftmaxCall call({.values = Vector(kFloat32, {1, 2}), .indices = good});
  call.sparse_options.return_permutation = 1;
  EXPECT_TRUE(IsRefused(call, SKATTER_INVALID_ARGUMENT, {"permutation"}));
  call.sparse_options.order = 2;
  EXPECT_TRUE(IsRefused(call, SKATTER_INVALID_ARGUMENT, {"order"}));
}

TEST(SoftmaxInCpp, Segments) {
  const std::vector<float> data = {3, 7, 3};
  const std::vector<int32_t> ids = {0, 1, 0};
  const std::vector<float> grad = {1, 1, 0};
  std::vector<float> out(3);
  std::vector<float> grad_data(3);
  ASSERT_TRUE(SegmentSoftmax(data, {.ids = ids}, out).ok());
  EXPECT_EQ(out, (std::vector<float>{0.5, 1, 0.5}));
  ASSERT_TRUE(SegmentSoftmaxBackward(grad, out, {.ids = ids}, grad_data).ok());
  EXPECT_EQ(grad_data, (std::vector<float>{0.25, 0, -0.25}));
  EXPECT_GT(SegmentSoftmaxWorkspace(data, {.ids = ids}).value(), 0);
  EXPECT_GT(SegmentSoftmaxBackwardWorkspace(grad, out, {.ids = ids}).value(), 0);
  EXPECT_TRUE(absl::IsOutOfRange(SegmentSoftmax(data, {.ids = ids, .num_segments = 1}, out)));
}

TEST(SoftmaxInCpp, Coordinates) {
  const std::vector<int64_t> coordinates = {1, 0, 0, 2, 0, 1};
  const TensorView indices(coordinates, {3, 2});
  const std::vector<float> values = {7, 3, 3};
  const std::vector<float> grad = {1, 0, 1};
  std::vector<float> out(3);
  std::vector<float> grad_values(3);
  std::vector<int64_t> permutation(3);
  ASSERT_TRUE(SparseSoftmax(indices, values, {.return_permutation = true}, out, permutation).ok());
  EXPECT_EQ(out, (std::vector<float>{0.5, 0.5, 1}));
  EXPECT_EQ(permutation, (std::vector<int64_t>{2, 1, 0}));
  ASSERT_TRUE(SparseSoftmaxBackward(grad, out, indices, {}, grad_values).ok());
  EXPECT_EQ(grad_values, (std::vector<float>{0, -0.25, 0.25}));
  EXPECT_GT(SparseSoftmaxWorkspace(indices, values, {}).value(), 0);
  EXPECT_GT(SparseSoftmaxBackwardWorkspace(grad, out, indices, {}).value(), 0);
  EXPECT_TRUE(absl::IsOutOfRange(SparseSoftmax(indices, values, {.shape = {2, 2}}, out)));
}

}  // namespace
}  // namespace skatter::test
