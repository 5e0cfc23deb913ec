// gather_dot and its gradient. The generated tests go through the widths and dtypes.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/dot_call.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

Array GradFor(Random& random, const DotArgs& args) {
  return RandomArray(random, args.a.dtype(), reference::GatherDotShape(args), Values::kMixed);
}

// The dot product of `terms` with ones.
Number SumOf(const std::vector<Number>& terms) {
  const Dims shape = {1, std::ssize(terms)};
  const DotCall call = {{Tensor(kFloat32, shape, terms),
                         Broadcast(kFloat32, shape, 1).WithStrides({}), Indices({0}),
                         Indices({0})}};
  const Array out(kFloat32, {1});
  EXPECT_TRUE(IsOk(call.Forward(nullptr, out)));
  return ToNumbers(out)[0];
}

using GatherDotOnEachIsa = IsaTest;
SKATTER_TEST_ON_EACH_ISA(GatherDotOnEachIsa);

// Beside 2^24 a float32 loses a 1. So the 1 survives only if the large terms cancel before it
// joins.
TEST_P(GatherDotOnEachIsa, AddsInThePublishedOrder) {
  const auto survives = [](size_t cancelling, size_t one) {
    std::vector<Number> terms(40);
    terms[0] = 0x1p24;
    terms[cancelling] = -0x1p24;
    terms[one] = 1;
    return SumOf(terms) == 1;
  };
  EXPECT_TRUE(survives(16, 32));
  EXPECT_FALSE(survives(32, 16));
  for (const size_t half : {8, 4, 2, 1}) {
    EXPECT_TRUE(survives(2 * half, half));
    EXPECT_FALSE(survives(half, 2 * half));
  }
}

TEST_P(GatherDotOnEachIsa, RoundsEachProductBeforeItIsAdded) {
  std::vector<Number> a(17);
  std::vector<Number> b(17);
  a[0] = -1;
  b[0] = 1 + 0x1p-11;
  a[16] = b[16] = 1 + 0x1p-12;  // Its square is 1 + 2^-11 + 2^-24, which rounds down.
  const DotCall call = {
      {Tensor(kFloat32, {1, 17}, a), Tensor(kFloat32, {1, 17}, b), Indices({0}), Indices({0})}};
  const Array out(kFloat32, {1});
  ASSERT_TRUE(IsOk(call.Forward(nullptr, out)));
  EXPECT_TRUE(SameBits(out, Vector(kFloat32, {0})));
}

TEST_P(GatherDotOnEachIsa, MatchesTheReferenceInAnyLayout) {
  for (int seed = 0; seed < Seeds(60); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Dims shape = {random.Between(1, 9)};
    for (int64_t axes = random.Below(4); axes > 0; --axes) shape.push_back(random.Between(1, 3));
    shape.push_back(random.Pick({1, 3, 8, 16, 19}));
    DotArgs args = RandomDotArgs(random, random.Pick(kFloatDTypes), shape, random.Below(40));
    Array grad = GradFor(random, args);
    for (Array* input : {&args.a, &args.b, &args.a_index, &args.b_index, &grad}) {
      if (random.OneIn(2)) *input = input->WithStrides(RandomInputStrides(random, input->shape()));
    }
    const auto strides = [&](const Array& like) {
      return random.OneIn(2) ? RandomOutputStrides(random, like.shape()) : Dims();
    };
    ASSERT_TRUE(MatchesReference({args}, strides(grad)));
    const Dims grad_a_strides = strides(args.a);
    ASSERT_TRUE(MatchesReferenceBackward({args}, grad, grad_a_strides, strides(args.b)));
  }
}

TEST(GatherDot, ServesAttentionWithTensorsOrPlans) {
  Random random(1);
  const DotArgs args = RandomDotArgs(random, kFloat32, {5, 4, 16}, 700);
  const Array grad = GradFor(random, args);
  const Plan a_plan(args.a_index, 5);
  const Plan b_plan(args.b_index, 7);
  for (const DotCall& call : {DotCall{args}, DotCall{args, a_plan.get(), b_plan.get()}}) {
    EXPECT_TRUE(MatchesReference(call));
    EXPECT_TRUE(MatchesReferenceBackward(call, grad));
  }
}

// A dropped entry counts for nothing, even beside infinities and NaN.
TEST(GatherDot, FollowsTheIndexOptions) {
  Random random(1);
  DotArgs args = RandomDotArgs(random, kFloat64, {3, 2, 5}, 8, Values::kMixed, 6);
  args.a_index = Indices({0, -1, 3, 2, -4, 1, INT32_MAX, 1});
  args.b_index = Indices({4, 0, 1, 5, -6, -5, 2, INT64_MIN}, kInt64);
  const Array grad = RandomArray(random, kFloat64, {8, 2}, Values::kMixed, 4);
  for (const bool wrap_negative : {false, true}) {
    for (const auto out_of_range : {SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP}) {
      args.wrap_negative = wrap_negative;
      args.out_of_range = out_of_range;
      const Plan plan(args.a_index, 3,
                      {.wrap_negative = wrap_negative, .out_of_range = out_of_range});
      for (const DotCall& call : {DotCall{args}, DotCall{args, plan.get()}}) {
        EXPECT_TRUE(MatchesReference(call));
        EXPECT_TRUE(MatchesReferenceBackward(call, grad));
      }
    }
  }
}

TEST(GatherDot, TakesEmptyTensors) {
  Random random(1);
  DotArgs no_rows = RandomDotArgs(random, kFloat32, {1, 2, 3}, 4);
  no_rows.a = Array(kFloat32, {0, 2, 3});
  no_rows.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
  for (const DotArgs& args : {no_rows, RandomDotArgs(random, kFloat32, {3, 2, 4}, 0),
                              RandomDotArgs(random, kFloat32, {3, 0, 4}, 5),
                              RandomDotArgs(random, kFloat32, {3, 2, 0}, 5)}) {
    EXPECT_TRUE(MatchesReference({args}));
    EXPECT_TRUE(MatchesReferenceBackward({args}, GradFor(random, args)));
  }
}

TEST(GatherDot, OneGradientNeedsOnlyTheOtherTablesValues) {
  Random random(1);
  const DotArgs args = RandomDotArgs(random, kFloat32, {3, 4}, 9);
  const Array grad = GradFor(random, args);
  const Array expected = reference::GatherDotBackward(grad, args).grad_a;
  args.a.tensor()->data = nullptr;
  const Array grad_a(kFloat32, {3, 4});
  ASSERT_TRUE(IsOk(DotCall{args}.Backward(nullptr, grad, {grad_a, {}})));
  EXPECT_TRUE(SameBits(grad_a, expected));
  EXPECT_TRUE(IsError(DotCall{args}.Backward(nullptr, grad, {{}, Array(kFloat32, {5, 4})}),
                      SKATTER_INVALID_ARGUMENT, {"a", "null"}));
}

TEST(GatherDot, TakesNoWorkspaceForEntriesTimesFeatures) {
  constexpr int64_t kEntries = 1 << 20;
  const Array table = Array::Zeros(kFloat32, {1000, 8, 16});
  const Array index = Array::Zeros(kInt64, {kEntries});
  const DotCall call = {{table, table, index, index}};
  const skatter_context context = {.num_threads = 4};
  size_t forward = 0;
  size_t backward = 0;
  ASSERT_TRUE(IsOk(call.Forward(&context, {}, &forward)));
  ASSERT_TRUE(IsOk(
      call.Backward(&context, Array::Zeros(kFloat32, {kEntries, 8}), {table, table}, &backward)));
  EXPECT_LE(forward, 9 * kEntries);  // A row has 512 bytes.
  EXPECT_LE(backward, 64 * kEntries);
}

TEST(GatherDot, RefusesBadArgumentsAndWritesNothing) {
  struct Case {
    std::function<void(DotCall&)> spoil;
    skatter_code code;
    std::vector<std::string> phrases;
  };
  const Plan plan(Indices({0, 1}), 9);
  for (const Case& one : std::vector<Case>{
           {[](DotCall& call) { call.args.a_index = Indices({0, 3}); },
            SKATTER_INDEX_OUT_OF_RANGE,
            {"a_index[1]", "3"}},
           {[](DotCall& call) { call.args.b_index = Indices({-1, 0}); },
            SKATTER_INDEX_OUT_OF_RANGE,
            {"b_index[0]", "-1"}},
           {[](DotCall& call) { call.args.b_index = Indices({0}); },
            SKATTER_INVALID_ARGUMENT,
            {"b_index", "1", "a_index", "2"}},
           {[](DotCall& call) { call.args.b_index = {}; },
            SKATTER_INVALID_ARGUMENT,
            {"b_index", "null"}},
           {[&](DotCall& call) { call.b_plan = plan.get(); },
            SKATTER_INVALID_ARGUMENT,
            {"b_index", "9", "5"}},
           {[](DotCall& call) { call.args.b = Array::Zeros(kFloat32, {5, 3}); },
            SKATTER_INVALID_ARGUMENT,
            {"(5, 3)", "(3, 4)"}},
           {[](DotCall& call) { call.args.b = Array::Zeros(kFloat32, {}); },
            SKATTER_INVALID_ARGUMENT,
            {"b", "()"}},
           {[](DotCall& call) { call.args.a = Array::Zeros(kFloat32, {3}); },
            SKATTER_INVALID_ARGUMENT,
            {"a", "features"}},
           {[](DotCall& call) { call.args.b = Array::Zeros(kFloat64, {5, 4}); },
            SKATTER_INVALID_DTYPE,
            {"b", "float64", "float32"}},
           {[](DotCall& call) { call.args.a = Array::Zeros(kInt32, {3, 4}); },
            SKATTER_INVALID_DTYPE,
            {"a", "int32"}},
       }) {
    Random random(1);
    DotCall call = {RandomDotArgs(random, kFloat32, {3, 4}, 2)};
    const Array grad = GradFor(random, call.args);
    one.spoil(call);
    const Array out(kFloat32, {2});
    const DotGradients gradients = {{kFloat32, {3, 4}}, {kFloat32, {5, 4}}};
    EXPECT_TRUE(IsError(call.Forward(nullptr, out), one.code, one.phrases));
    EXPECT_TRUE(IsError(call.Backward(nullptr, grad, gradients), one.code, one.phrases));
    EXPECT_TRUE(out.IsUntouched() && gradients.grad_a.IsUntouched() &&
                gradients.grad_b.IsUntouched());
  }
}

}  // namespace
}  // namespace skatter::test
