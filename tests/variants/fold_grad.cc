// Every entry point of a gradient kernel, at widths on each side of each vector size.
#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/backward_call.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/scatter_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

void CheckOnSegments(DType dtype, skatter_reduce reduce, skatter_rule rule) {
  Random random(1);
  const bool selects = reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX;
  for (const int64_t width : {1, 3, 8, 23, 32}) {
    // The long segment is cut into pieces, and so is the row that most entries read.
    const int64_t entries = width == 1 || width == 3 ? 1500 : 40;
    for (const bool with_rows : {false, true}) {
      SegmentArgs args = {.offsets = Indices({1, 4, 4, 5, entries - 9, entries - 2}),
                          .reduce = reduce};
      args.data = RandomArray(random, dtype, {with_rows ? 3 : entries, width},
                              ValuesFor(reduce, dtype), selects && width == 23 ? 20 : 0);
      if (TakesCorrection(reduce)) args.correction = random.Pick({0.0, 1.0});
      if (with_rows) args.rows = Indices(SkewedIndices(random, entries, 3));
      if (with_rows || width == 23 || reduce == SKATTER_REDUCE_SUM) {
        const DType weights = dtype.is_half() && width > 4 ? kFloat32 : dtype;
        args.weights = RandomArray(random, weights, {entries}, Values::kFactors);
      }
      ASSERT_TRUE(MatchesSegmentGradients(random, args, rule));
    }
  }
}

// A weight's gradient sums its row in row-major order, in spans, however the row lies in memory.
// And the partials of a very long segment are joined in two levels.
void CheckLongSums(DType dtype, skatter_reduce reduce, skatter_rule rule) {
  Random random(4);
  const auto check = [&](const Array& data) {
    const int64_t entries = data.shape()[0];
    const Array weights = RandomArray(random, dtype, {entries}, Values::kFactors);
    return MatchesSegmentGradients(
        random,
        {.data = data, .offsets = Indices({0, entries}), .weights = weights, .reduce = reduce},
        rule);
  };
  const Array rows = RandomArray(random, dtype, {3, 5, 1001}, ValuesFor(reduce, dtype));
  EXPECT_TRUE(check(rows));
  EXPECT_TRUE(check(rows.WithStrides({5050, 1010, 1})));
  EXPECT_TRUE(check(rows.WithStrides({1, 3, 15})));
  if (dtype != kFloat32) return;
  EXPECT_TRUE(check(RandomArray(random, dtype, {66'000}, ValuesFor(reduce, dtype))));
}

void CheckOnScatter(DType dtype, skatter_reduce reduce, skatter_rule rule) {
  Random random(2);
  const Values values =
      ValuesFor(reduce == SKATTER_REDUCE_DIV ? SKATTER_REDUCE_PROD : reduce, dtype);
  for (const int64_t width : {1, 3, 8, 23, 32}) {
    const int64_t entries = width == 1 ? 1500 : 12;
    const Array target = RandomArray(random, dtype, {5, width}, values);
    const IndexArgs at = {.index = Indices(SkewedIndices(random, entries, 4))};
    const ScatterArgs args = {target, at, RandomArray(random, dtype, {entries, width}, values),
                              reduce};
    ASSERT_TRUE(MatchesScatterGradients(random, args, rule));
  }
}

// The target's gradient is a scatter of the updates into `grad`. If that leaves the range on any
// thread, other kernels repeat it, and must keep its order through three levels of blocks.
void CheckTargetOutOfRange(DType dtype, skatter_reduce reduce) {
  constexpr int64_t kEntries = 140'000;
  constexpr int64_t kSlots = 1000;
  Random random(3);
  std::vector<int64_t> index = UniformIndices(random, kEntries, kSlots - 1);
  std::vector<Number> factors(kEntries);
  for (int64_t k = 0; k < kEntries; ++k) {
    if (k % 2 == 0) index[k] = 0;
    factors[k] = random.Uniform(0.99, 1.01);
  }
  // The last slot overflows, and comes back to 1.
  for (int k = 1; k <= 200; ++k) {
    index.end()[-k] = kSlots - 1;
    factors.end()[-k] = k > 100 ? 0x1p14 : 0x1p-14;
  }
  const Array grad = RandomArray(random, dtype, {kSlots}, Values::kFactors);
  const IndexArgs at = {.index = Indices(index)};
  const ScatterArgs args = {grad, at, Vector(dtype, factors), reduce};
  std::vector<Number> expected = ToNumbers(Scatter(args));
  ASSERT_NE(expected.back(), ToNumbers(grad).back());
  expected.back() = ToNumbers(grad).back();
  for (const int64_t num_threads : effort.thread_counts) {
    const Array out(dtype, {kSlots});
    ASSERT_TRUE(RunGuarded(ScatterBackward(grad, args), {out}, num_threads));
    EXPECT_TRUE(SameBits(out, Vector(dtype, expected))) << " on " << num_threads << " threads";
  }
}

}  // namespace

void CheckFoldGrad(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const Reduction& reduction = ReductionNamed(variant.op);
  const skatter_reduce reduce = reduction.value;
  const skatter_rule rule = variant.op.starts_with("arg") ? SKATTER_RULE_FIRST : SKATTER_RULE_EXACT;
  const DType dtype = DTypeNamed(variant.dtype);
  if (reduction.use != Reduction::kScatter) {
    CheckOnSegments(dtype, reduce, rule);
    CheckLongSums(dtype, reduce, rule);
  }
  if (reduction.use != Reduction::kSegments) CheckOnScatter(dtype, reduce, rule);
  if (variant.op == "prod" || variant.op == "div") CheckTargetOutOfRange(dtype, reduce);
}

}  // namespace skatter::test
