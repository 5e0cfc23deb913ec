// The gradients of gather and scatter: worked cases, seeded properties, bad input and the C++ API.
#include <algorithm>
#include <array>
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
#include "tests/support/gather_call.h"
#include "tests/support/isa.h"
#include "tests/support/scatter_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Numbers = std::vector<Number>;
using Pair = std::pair<Numbers, Numbers>;

// grad_target and grad_updates.
Pair Gradients(const Numbers& grad, const ScatterArgs& args,
               skatter_rule rule = SKATTER_RULE_EXACT) {
  const DType dtype = args.target.dtype();
  const std::array out = {Array(dtype, args.target.shape()), Array(dtype, args.updates.shape())};
  EXPECT_TRUE(
      RunGuarded(ScatterBackward(Tensor(dtype, args.target.shape(), grad), args, rule), out));
  return {ToNumbers(out[0]), ToNumbers(out[1])};
}

using IndexBackwardTest = IsaTest;
SKATTER_TEST_ON_EACH_ISA(IndexBackwardTest);

TEST_P(IndexBackwardTest, WorkedCases) {
  for (const DType dtype : kFloatDTypes) {
    SCOPED_TRACE(dtype.name);
    // The updates all go to the middle one of three elements, whose gradient is 12.
    const auto at_one = [&](skatter_reduce reduce, Number target, const Numbers& updates,
                            bool include_self = true, skatter_rule rule = SKATTER_RULE_EXACT) {
      const ScatterArgs args = {Vector(dtype, {kNaN, target, 0}),
                                {.index = Broadcast(kInt32, {std::ssize(updates)}, 1)},
                                Vector(dtype, updates),
                                reduce,
                                include_self};
      return Gradients({1, 12, 3}, args, rule);
    };
    EXPECT_EQ(at_one(SKATTER_REDUCE_ASSIGN, 4, {5, 6}), Pair({1, 0, 3}, {0, 12}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_SUM, 4, {5, 6}, false), Pair({1, 0, 3}, {12, 12}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_SUB, 4, {5, 6}), Pair({1, 12, 3}, {-12, -12}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MEAN, 4, {5, 6}), Pair({1, 4, 3}, {4, 4}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MEAN, 4, {5, 6}, false), Pair({1, 0, 3}, {6, 6}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MAX, 8, {8, 2, 8}), Pair({1, 4, 3}, {4, 0, 4}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MAX, 9, {8, 2, 8}, false), Pair({1, 0, 3}, {6, 0, 6}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MAX, 8, {8, 8}, true, SKATTER_RULE_FIRST),
              Pair({1, 12, 3}, {0, 0}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MIN, 0.0, {-0.0, 0.0}), Pair({1, 0, 3}, {12, 0}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_MIN, kNaN, {1, kNaN}), Pair({1, 6, 3}, {0, 6}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_PROD, 4, {0, 5}), Pair({1, 0, 3}, {240, 0}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_PROD, 0, {4, 5}), Pair({1, 240, 3}, {0, 0}));
    EXPECT_EQ(at_one(SKATTER_REDUCE_DIV, 16, {2, 4}), Pair({1, 1.5, 3}, {-12, -6}));
  }
}

// MindSpore's cases for ScatterUpdate, ScatterMax and ScatterMin.
TEST_P(IndexBackwardTest, PassthroughGathersWhateverTheReduction) {
  const Numbers grad = {11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  const std::vector<int64_t> index = {0, 1, 2, 2, 1, 0, 0, 0, 0, 2, 2, 2};
  Numbers target, updates, gathered;
  for (const Number value : grad) target.push_back(34 + value);
  for (int i = 0; i < 48; ++i) {
    updates.push_back(63 + i);
    gathered.push_back(grad[4 * index[i / 4] + i % 4]);
  }
  for (const DType dtype : {kFloat16, kFloat32, kInt32, kUint8}) {
    for (const auto reduce : {SKATTER_REDUCE_MAX, SKATTER_REDUCE_MIN, SKATTER_REDUCE_ASSIGN}) {
      ScatterArgs args = {Tensor(dtype, {3, 4}, target),
                          {.index = Indices(index).View({2, 2, 3})},
                          Tensor(dtype, {2, 2, 3, 4}, updates),
                          reduce};
      EXPECT_EQ(Gradients(grad, args, SKATTER_RULE_PASSTHROUGH), Pair(grad, gathered));
      args.updates = Vector(dtype, {1, 2, 3, 4});
      EXPECT_EQ(Gradients(grad, args, SKATTER_RULE_PASSTHROUGH), Pair(grad, {84, 72, 60, 48}));
    }
  }
}

// A table of at most three axes, and an index into it of any form.
struct Drawn {
  explicit Drawn(Random& random) : table(random.Between(1, 3)) {
    const auto extent = [&] { return random.OneIn(40) ? 0 : random.Between(1, 4); };
    const int64_t rank = std::ssize(table);
    at.form = random.Pick({Form::kSlices, Form::kElements, Form::kNd});
    at.wrap_negative = random.OneIn(3);
    at.out_of_range = static_cast<skatter_out_of_range>(random.Below(3));
    const bool may_be_empty = at.out_of_range == SKATTER_OUT_OF_RANGE_DROP;
    for (int64_t& n : table) n = std::max<int64_t>(extent(), may_be_empty ? 0 : 1);
    table[random.Below(rank)] *= random.Pick({1, 1, 5, 40});
    const int64_t length = Product(table) <= 16 && random.OneIn(4) ? 700 : extent() * extent();

    Dims shape;
    if (at.form != Form::kNd) at.axis = static_cast<int32_t>(random.Below(rank));
    if (at.form == Form::kElements) {
      for (const int64_t n : table) shape.push_back(random.Between(n / 2, n));
      shape[at.axis] = length;
    } else {
      at.batch_dims =
          static_cast<int32_t>(random.Between(0, at.form == Form::kNd ? rank - 1 : at.axis));
      for (int i = 0; i < at.batch_dims; ++i) shape.push_back(random.OneIn(4) ? 1 : table[i]);
      if (random.OneIn(4)) shape.push_back(2);
      shape.push_back(length);
      if (at.form == Form::kNd) shape.push_back(random.Between(1, rank - at.batch_dims));
    }
    at.index = RandomIndex(random, shape, table, at, random.Pick(kIndexDTypes));
    entries = reference::EntriesShape(table, at);
    plan = at.form == Form::kSlices && shape.size() == 1 && random.OneIn(2);
  }

  Dims table;
  IndexArgs at;
  Dims entries;
  bool plan;
};

Array Strided(Random& random, const Array& array) {
  return random.OneIn(2) ? array : array.WithStrides(RandomOutputStrides(random, array.shape()));
}

TEST_P(IndexBackwardTest, ScatterMatchesTheReference) {
  for (int seed = 0; seed < Seeds(800); ++seed) {
    Random random(1000 * GetParam() + seed);
    const Drawn drawn(random);
    const DType dtype = random.Pick(kFloatDTypes);
    ScatterArgs args = {.at = drawn.at, .reduce = random.Pick(ScatterReductions(dtype))};
    args.include_self = args.reduce >= SKATTER_REDUCE_ASSIGN || !random.OneIn(3);
    Dims shape = drawn.entries;
    // A repeated factor near 1 is soon far from it.
    if (random.OneIn(3) && Product(shape) < 300) {
      shape.erase(shape.begin(), shape.begin() + random.Between(0, std::ssize(shape)));
      for (int64_t& extent : shape) extent = random.OneIn(2) ? 1 : extent;
    }
    const Values values =
        ValuesFor(args.reduce == SKATTER_REDUCE_DIV ? SKATTER_REDUCE_PROD : args.reduce, dtype);
    args.target = Strided(random, RandomArray(random, dtype, drawn.table, values));
    args.updates = Strided(random, RandomArray(random, dtype, shape, values));
    const auto rule = random.Pick(
        {SKATTER_RULE_EXACT, SKATTER_RULE_EXACT, SKATTER_RULE_FIRST, SKATTER_RULE_PASSTHROUGH});
    ASSERT_TRUE(MatchesScatterGradients(random, args, rule, drawn.plan, random.OneIn(2)))
        << "seed " << seed;
  }
}

TEST_P(IndexBackwardTest, GatherMatchesTheReference) {
  for (int seed = 0; seed < Seeds(300); ++seed) {
    Random random(1000 * GetParam() + seed);
    const Drawn drawn(random);
    const IndexArgs& at = drawn.at;
    const Array data(random.Pick(kFloatDTypes), drawn.table);
    data.tensor()->data = nullptr;
    const Array grad = RandomArray(random, data.dtype(), drawn.entries, Values::kLogits)
                           .WithStrides(RandomInputStrides(random, drawn.entries));
    std::optional<Plan> plan;
    if (drawn.plan) {
      plan.emplace(at.index, drawn.table[at.axis],
                   skatter_plan_options{0, at.wrap_negative, at.out_of_range, 0, 0});
    }
    ASSERT_TRUE(MatchesGradients(GatherBackward(grad, data, at, plan ? plan->get() : nullptr),
                                 reference::GatherBackward(grad, data, at), &random))
        << "seed " << seed;
  }
}

TEST(IndexBackward, UnusedValuesMayBeNull) {
  ScatterArgs args = {Vector(kFloat32, {2, 3}),
                      {.index = Indices({1, 1})},
                      Vector(kFloat32, {4, 5}),
                      SKATTER_REDUCE_PROD};
  const Backward call = ScatterBackward(Vector(kFloat32, {1, 2}), args);
  const Array out(kFloat32, {2});
  args.target.tensor()->data = nullptr;
  EXPECT_TRUE(RunGuarded(call, {out, Array()}));
  EXPECT_EQ(ToNumbers(out), Numbers({1, 40}));
  EXPECT_TRUE(IsError(call(nullptr, nullptr, out.tensor(), nullptr), SKATTER_INVALID_ARGUMENT,
                      {"target", "null"}));

  args.updates.tensor()->data = nullptr;
  args.reduce = SKATTER_REDUCE_ASSIGN;
  EXPECT_EQ(Gradients({1, 2}, args), Pair({1, 0}, {0, 2}));
}

TEST(IndexBackward, GradUpdatesTakesNoMemoryForTheTarget) {
  for (const skatter_reduce reduce : ScatterReductions(kFloat32)) {
    const auto bytes_for = [&](int64_t rows) {
      const ScatterArgs args = {Array::Zeros(kFloat32, {rows, 4}),
                                {.index = Array::Zeros(kInt32, {100})},
                                Array::Zeros(kFloat32, {100, 4}),
                                reduce};
      size_t bytes = 0;
      EXPECT_TRUE(IsOk(
          ScatterBackward(args.target, args)(nullptr, nullptr, args.updates.tensor(), &bytes)));
      return bytes;
    };
    EXPECT_EQ(bytes_for(1000), bytes_for(100000));
  }
}

TEST(IndexBackward, RefusesBadInputAndWritesNothing) {
  const Array table = Vector(kFloat32, {1, 2, 3});
  const Array entries = Vector(kFloat32, {4, 5});
  const Array first(kFloat32, {3});
  const Array second(kFloat32, {2});
  const auto run = [](const Backward& call, const Array& a, const Array& b = {}) {
    return call(nullptr, a.tensor(), b.tensor(), nullptr);
  };
  const IndexArgs bad = {.index = Indices({0, 3})};
  const auto names_the_index = [](const skatter_status& status) {
    return IsError(status, SKATTER_INDEX_OUT_OF_RANGE, {"index[1]", "[0, 3)"});
  };
  for (const skatter_reduce reduce : ScatterReductions(kFloat32)) {
    const Backward call = ScatterBackward(table, {table, bad, entries, reduce});
    EXPECT_TRUE(names_the_index(run(call, first, second)));
    EXPECT_TRUE(names_the_index(run(call, first)));
    EXPECT_TRUE(names_the_index(run(call, {}, second)));
  }
  EXPECT_TRUE(names_the_index(run(GatherBackward(entries, table, bad), first)));

  const IndexArgs good = {.index = Indices({0, 2})};
  constexpr auto kInvalid = SKATTER_INVALID_ARGUMENT;
  EXPECT_TRUE(IsError(run(GatherBackward(table, table, good), first), kInvalid, {"grad", "(2,)"}));
  const Backward call = ScatterBackward(table, {table, good, entries});
  EXPECT_TRUE(IsError(run(call, second), kInvalid, {"grad_target", "(3,)"}));
  EXPECT_TRUE(IsError(run(call, first, first.View({2})), kInvalid, {"grad_updates", "overlaps"}));
  const Array integers = Vector(kInt32, {1, 2, 3});
  EXPECT_TRUE(IsError(run(ScatterBackward(integers, {integers, good, good.index}), first),
                      SKATTER_INVALID_DTYPE, {"target", "int32"}));
  EXPECT_TRUE(first.IsUntouched());
  EXPECT_TRUE(second.IsUntouched());
}

TEST(IndexBackward, CannotSumABroadcastUpdateOfADTypeThatIsOnlyMoved) {
  const Array grad = Vector(kUint8, {1, 2, 3});
  const Array target = Vector(kUint8, {4, 5, 6});
  const Array update = Vector(kUint8, {7});
  const Array out(kUint8, {1});
  const Backward call =
      ScatterBackward(grad, {target, {.index = Indices({0, 2})}, update}, SKATTER_RULE_PASSTHROUGH);
  for (const Array& array : {grad, target, update, out})
    array.tensor()->dtype.code = kDLFloat8_e5m2;
  EXPECT_TRUE(IsError(call(nullptr, nullptr, out.tensor(), nullptr), SKATTER_INVALID_DTYPE,
                      {"updates is broadcast"}));
  EXPECT_TRUE(out.IsUntouched());
}

TEST(IndexBackward, CppApi) {
  using Floats = std::vector<float>;
  const Floats grad = {1, 2, 3}, target = {0, 0, 0}, updates = {5, 6};
  const std::vector<int32_t> index = {1, 1};
  const TensorView tuples(index, {2, 1});
  Floats table(3), entries(2);
  const auto gave = [&](const absl::Status& status, const Floats& wanted) {
    return status.ok() && std::exchange(table, Floats(3)) == wanted;
  };
  constexpr Rule kExact = Rule::kExact;
  EXPECT_TRUE(
      gave(skatter::ScatterBackward(grad, target, index, updates, {}, kExact, table, entries),
           {1, 0, 3}));
  EXPECT_EQ(entries, Floats({0, 2}));
  EXPECT_TRUE(
      gave(ScatterElementsBackward(grad, target, index, updates, {}, Rule::kPassthrough, table, {}),
           grad));
  EXPECT_TRUE(
      gave(ScatterNdBackward(grad, target, tuples, updates, {Reduce::kProd}, kExact, table, {}),
           {1, 60, 3}));
  EXPECT_TRUE(gave(skatter::GatherBackward(updates, target, index, {}, table), {0, 11, 0}));
  EXPECT_TRUE(gave(GatherElementsBackward(updates, target, index, {}, table), {0, 11, 0}));
  EXPECT_TRUE(gave(GatherNdBackward(updates, target, tuples, {}, table), {0, 11, 0}));
  EXPECT_GT(*ScatterBackwardWorkspace(grad, target, index, updates, {}, kExact, table, {}), 0u);
  EXPECT_GT(*GatherBackwardWorkspace(updates, target, index, {}, table), 0u);
}

}  // namespace
}  // namespace skatter::test
