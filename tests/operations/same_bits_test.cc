// Every call gives the same bits however its groups are spelled: as an index or ids of either type,
// as offsets, or as a plan.
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/backward_call.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/gather_call.h"
#include "tests/support/isa.h"
#include "tests/support/plan.h"
#include "tests/support/scatter_call.h"
#include "tests/support/softmax_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using Results = std::vector<Array>;

// One way to tell a call its groups. It has either ids or offsets.
struct Spelling {
  const char* name;
  Array ids = {};
  Array offsets = {};
  bool as_plan = false;
};

// Groups on each side of the fold's block of 256 terms, and values in which any change to the order
// or the blocks shows.
class Case {
 public:
  explicit Case(uint64_t seed) : random(seed) {
    std::vector<int64_t> lengths(random.Between(1, 4));
    for (int64_t& length : lengths) length = random.Pick({0, 1, 2, 9, 255, 256, 257, 1100});
    // So many empty groups that a call leaves them out.
    if (random.OneIn(4)) lengths.insert(lengths.begin() + 1, 4 * OffsetsOf(lengths).back() + 20, 0);
    segments = std::ssize(lengths);

    const int64_t dropped = random.OneIn(2) ? random.Between(1, 300) : 0;
    if (dropped > 0) out_of_range = SKATTER_OUT_OF_RANGE_DROP;
    std::vector<int64_t> ids = SortedIdsOf(lengths);
    ids.insert(ids.begin(), dropped, -1);
    ids.insert(ids.end(), dropped / 2, segments);
    entries = std::ssize(ids);

    const bool sorted = random.OneIn(2);
    if (!sorted) random.Shuffle(ids);
    spellings_ = {{"int32", Indices(ids)},
                  {"strided int64", Indices(ids, kInt64).WithStrides({2})},
                  {"plan", Indices(ids), {}, /*as_plan=*/true}};
    if (sorted) spellings_.push_back({"offsets", {}, Indices(OffsetsOf(lengths, dropped))});
  }

  Array Slices(int64_t count, skatter_reduce reduce = SKATTER_REDUCE_SUM) {
    const Dims shape = {count, width_};
    if (reduce == SKATTER_REDUCE_DIV) reduce = SKATTER_REDUCE_PROD;
    if (reduce == SKATTER_REDUCE_PROD || random.OneIn(3)) {
      return RandomArray(random, dtype, shape, ValuesFor(reduce, dtype));
    }
    if (random.OneIn(3)) return Tensor(dtype, shape, std::vector<Number>(Product(shape), -0.0L));
    // After a large value, a sum loses each small one up to the end of the block.
    const Number large = dtype == kFloat16 ? 0x1p15 : dtype == kFloat64 ? 0x1p53 : 0x1p24;
    std::vector<Number> values(Product(shape));
    for (Number& value : values) {
      value = random.OneIn(200) ? random.Pick({large, -large}) : dtype == kFloat16 ? 0x1p-9 : 1;
    }
    return Tensor(dtype, shape, values);
  }

  IndexArgs At(const Spelling& spelling) const {
    return {.index = spelling.ids, .out_of_range = out_of_range};
  }

  std::optional<Plan> PlanOf(const Spelling& spelling) const {
    if (!spelling.as_plan) return std::nullopt;
    return Plan(spelling.ids, segments, {.out_of_range = out_of_range});
  }

  // A call that takes only an index passes `with_offsets` = false.
  void ExpectSameBits(bool with_offsets,
                      const std::function<Results(const Spelling&)>& call) const {
    const Results first = call(spellings_[0]);
    for (const Spelling& spelling : std::span(spellings_).subspan(1)) {
      if (spelling.offsets && !with_offsets) continue;
      const Results results = call(spelling);
      for (size_t i = 0; i < results.size(); ++i) {
        if (!first[i]) continue;
        EXPECT_TRUE(SameBits(results[i], first[i]))
            << " in result " << i << " by " << spelling.name;
      }
    }
  }

  Random random;
  DType dtype = random.Pick(kFloatDTypes);
  int64_t entries = 0;
  int64_t segments = 0;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;

 private:
  int64_t width_ = random.Pick({1, 1, 3, 18});
  std::vector<Spelling> spellings_;
};

// The gradients of `first` and of `second`, which need not be given.
std::array<Array, 2> Gradients(const Backward& call, const Array& first, const Array& second = {}) {
  const std::array gradients = {Array(first.dtype(), first.shape()),
                                second ? Array(second.dtype(), second.shape()) : Array()};
  EXPECT_TRUE(RunGuarded(call, gradients));
  return gradients;
}

class SameBitsTest : public IsaTest {
 protected:
  static void ForEachCase(int most, const std::function<void(Case&)>& check) {
    for (int seed = 0; seed < Seeds(most) && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      Case drawn(1000 * GetParam() + seed);
      check(drawn);
    }
  }
};
SKATTER_TEST_ON_EACH_ISA(SameBitsTest);

TEST_P(SameBitsTest, GatherAndItsGradient) {
  ForEachCase(100, [](Case& c) {
    const Array data = c.Slices(c.segments);
    const Array grad = c.Slices(c.entries);
    c.ExpectSameBits(/*with_offsets=*/false, [&](const Spelling& by) -> Results {
      const std::optional<Plan> built = c.PlanOf(by);
      const skatter_plan* plan = built.has_value() ? built->get() : nullptr;
      const Array out(c.dtype, grad.shape());
      EXPECT_TRUE(IsOk(GatherCall{data, c.At(by), plan}.Run(out)));
      return {out, Gradients(GatherBackward(grad, data, c.At(by), plan), data)[0]};
    });
  });
}

TEST_P(SameBitsTest, ScatterAndItsGradients) {
  ForEachCase(200, [](Case& c) {
    ScatterArgs args = {.reduce = c.random.Pick(ScatterReductions(c.dtype))};
    args.include_self = args.reduce >= SKATTER_REDUCE_ASSIGN || !c.random.OneIn(3);
    args.target = c.Slices(c.segments, args.reduce);
    args.updates = c.Slices(c.random.OneIn(3) ? 1 : c.entries, args.reduce);
    const Array grad = c.Slices(c.segments);
    const auto rule = c.random.Pick(
        {SKATTER_RULE_EXACT, SKATTER_RULE_EXACT, SKATTER_RULE_FIRST, SKATTER_RULE_PASSTHROUGH});
    c.ExpectSameBits(/*with_offsets=*/false, [&](const Spelling& by) -> Results {
      args.at = c.At(by);
      const auto [grad_target, grad_updates] =
          Gradients(ScatterBackward(grad, args, rule, by.as_plan), args.target, args.updates);
      return {Scatter(args, {.plan = by.as_plan}), grad_target, grad_updates};
    });
  });
}

TEST_P(SameBitsTest, SegmentReduceAndItsGradients) {
  ForEachCase(200, [](Case& c) {
    SegmentArgs args = {.num_segments = c.segments,
                        .reduce = c.random.Pick(ReductionsOf(Reduction::kSegments, c.dtype)),
                        .out_of_range = c.out_of_range};
    args.return_arg = args.reduce == SKATTER_REDUCE_MAX;
    const int64_t rows = c.random.Pick({0, 0, 3, 500});
    const int64_t dropped_rows = c.out_of_range == SKATTER_OUT_OF_RANGE_DROP ? 1 : 0;
    if (rows > 0) args.rows = Indices(SkewedIndices(c.random, c.entries, rows + dropped_rows));
    args.data = c.Slices(rows > 0 ? rows : c.entries, args.reduce);
    if (c.random.OneIn(2)) {
      args.weights = RandomArray(c.random, c.dtype, {c.entries}, Values::kFactors);
    }
    const Array grad = c.Slices(c.segments);
    const auto rule = c.random.Pick({SKATTER_RULE_EXACT, SKATTER_RULE_FIRST});
    c.ExpectSameBits(/*with_offsets=*/true, [&](const Spelling& by) -> Results {
      args.ids = by.ids;
      args.offsets = by.offsets;
      const Choices choices = {.plan_ids = by.as_plan, .plan_rows = by.as_plan && rows > 0};
      const auto [out, arg, exact] = SegmentReduce(args, choices);
      const auto [grad_data, grad_weights] =
          Gradients(SegmentBackward(grad, args, rule, choices), args.data, args.weights);
      return {out, arg, grad_data, grad_weights};
    });
  });
}

TEST_P(SameBitsTest, SoftmaxAndItsGradient) {
  ForEachCase(80, [](Case& c) {
    const Array data = c.Slices(c.entries, SKATTER_REDUCE_LOGSUMEXP);
    const Array grad = c.Slices(c.entries);
    const bool log = c.random.OneIn(2);
    c.ExpectSameBits(/*with_offsets=*/true, [&](const Spelling& by) -> Results {
      SoftmaxArgs args = {.values = data,
                          .ids = by.ids,
                          .num_segments = c.segments,
                          .offsets = by.offsets,
                          .out_of_range = c.out_of_range,
                          .log = log};
      args.values = Softmax(args, {.plan_ids = by.as_plan});
      args.grad = grad;
      return {args.values, Softmax(args, {.plan_ids = by.as_plan})};
    });
  });
}

// The gradient is a scatter that sums into zeros, and the zero is the first of a block's 256 terms.
TEST(SameBits, TheGradientOfAGatherStartsFromZero) {
  std::vector<Number> grad(258, 1);
  grad.front() = 0x1p24;
  grad.back() = -0.0L;
  std::vector<int64_t> index(grad.size(), 0);
  index.back() = 1;
  const Array expected = Vector(kFloat32, {0x1p24 + 2, 0});
  const IndexArgs at = {.index = Indices(index)};
  const Plan plan(at.index, 2);
  for (const skatter_plan* given : {plan.get(), static_cast<const skatter_plan*>(nullptr)}) {
    const Backward call = GatherBackward(Vector(kFloat32, grad), expected, at, given);
    EXPECT_TRUE(SameBits(Gradients(call, expected)[0], expected));
  }
}

}  // namespace
}  // namespace skatter::test
