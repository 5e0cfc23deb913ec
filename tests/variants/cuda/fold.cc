// A CUDA fold reads packs of columns, single columns, or windows of one column, and merges the
// partials of long segments level by level. Scatters reach the same kernels, with a term more.
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/tuning.h"
#include "tests/support/compare.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"
#include "tests/variants/fold_cases.h"

namespace skatter::test {
namespace {

using internal::cuda::PackOf;
using internal::cuda::Tuning;

// Runs that cross a window's end, warps with nothing but empty segments, and a long segment that
// leaves a gap between a warp's short ones.
void CheckWindows(FoldCases& cases) {
  std::vector<int64_t> lengths(41);
  std::iota(lengths.begin(), lengths.end(), 0);
  lengths.insert(lengths.end(), {200, 255, 256, 257, 512, Tuning::Fold::kWindow + 1});
  for (const Route& route : Routes(cases.dtype())) {
    cases.random().Shuffle(lengths);
    std::vector<int64_t> with_empty = lengths;
    with_empty.insert(with_empty.begin() + 40, 64, 0);
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = with_empty, .route = route})));
  }

  // Several columns, each of which lies along the axis.
  SegmentArgs args = cases.Make({.lengths = {3, 0, 300, 40}, .width = 5});
  args.data = args.data.WithStrides({1, args.data.shape()[0]});
  ASSERT_TRUE(MatchesReference(args));
}

// Each remainder of a batch of loads, and long segments that start on and beside a cut.
void CheckRows(FoldCases& cases) {
  const int64_t pack = PackOf(cases.dtype().bytes);
  for (const Route& route : Routes(cases.dtype())) {
    for (const int64_t width : {int64_t{3}, 3 * pack}) {
      ASSERT_TRUE(MatchesReference(
          cases.Make({.lengths = {1, 0, 2, 3, 4, 5, 9, 257, 0}, .width = width, .route = route})));
    }
  }
  ASSERT_TRUE(MatchesReference(
      cases.Make({.lengths = {256, 511, 1, 513, 254, 257, 257, 2400}, .width = 2 * pack})));
  // The output's layout alone may rule out packs.
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {2, 260}, .width = 2 * pack}),
                               {.out_strides = {2 * pack + 1, 1}}));
}

void CheckTwoLevels(FoldCases& cases) {
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {3, 65537}})));
}

// The workspace is sized for the entries that the offsets leave out too, so these few get panels.
void CheckPanels(FoldCases& cases) {
  const int64_t width = Tuning::Fold::kMinPanelBytes / cases.dtype().bytes + 4;
  const int64_t entries = Tuning::Fold::kPartialsBytes / Tuning::Fold::kMinPanelBytes * 128;
  SegmentArgs args = cases.Make({.lengths = {300, 5}, .width = width});
  args.data = args.data.View({305, width}, {0, 1});
  const Array expected = reference::SegmentReduce(args).out;
  args.data = args.data.View({entries, width}, {0, 1});
  ASSERT_TRUE(SameBits(SegmentReduce(args).out, expected));
}

// With the target as its first term, a slot's blocks end one update sooner. Few slots get a group
// each, and many are grouped by their runs.
void CheckScatters(DType dtype, skatter_reduce reduce) {
  Random random(1);
  std::vector<int64_t> index = SortedIdsOf({1, 255, 0, 256, 4, 512});
  random.Shuffle(index);
  for (const int64_t width : {1, 3, 2 * PackOf(dtype.bytes)}) {
    const int64_t slots = width == 3 ? 4 * std::ssize(index) : 7;
    ScatterArgs args = RandomScatter(random, dtype, reduce, slots, {width}, index);
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));

    args = RandomScatter(random, dtype, reduce, 9, {width}, UniformIndices(random, 30, 8), true);
    args.include_self = reduce == SKATTER_REDUCE_SUB || reduce == SKATTER_REDUCE_DIV || width == 3;
    ASSERT_TRUE(ScatterMatchesReference(args, {.in_place = true}));
  }
}

// Many entries meet in a few slots, and wrap there. Wider rows have more cells than a block's
// cache.
void CheckAtomics(DType dtype, skatter_reduce reduce) {
  const WithMethod method("cuda_scatter.atomics");
  Random random(1);
  for (const bool with_specials : {false, true}) {
    const int64_t slots = with_specials ? 300 : 5;
    const Dims slice = with_specials ? Dims{7} : Dims{};
    ScatterArgs args = RandomScatter(random, dtype, reduce, slots, slice,
                                     SkewedIndices(random, 1500, slots + 1), with_specials);
    args.at.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
    args.include_self = reduce == SKATTER_REDUCE_SUB || with_specials == (dtype.bytes % 4 == 0);
    ASSERT_TRUE(SameBits(Scatter(args, {.in_place = true}), reference::Scatter(args)));
  }
}

bool IgnoresOrder(std::string_view op, DType dtype) {
  if (op == "min" || op == "max") return true;
  return dtype == kBool ? op == "sum" || op == "prod"
                        : dtype.is_integer() && (op == "sum" || op == "sub");
}

// The first zero is named, and one of a dropped entry is none.
void CheckZeroDivisors(DType dtype) {
  const ScatterArgs args = {
      Tensor(dtype, {2, 2}, {8, 8, 8, 8}),
      {.index = Indices({0, 5, 1, 0}), .out_of_range = SKATTER_OUT_OF_RANGE_DROP},
      Tensor(dtype, {4, 2}, {1, 2, 0, 0, 4, 0, 0, 1}),
      SKATTER_REDUCE_DIV};
  ScatterCall call(args);
  EXPECT_TRUE(IsError(call.RunGuarded(), SKATTER_DIVISION_BY_ZERO, {"updates", "entry 2"}));
  EXPECT_TRUE(call.out.IsUntouched());
}

}  // namespace

void CheckFoldOnCuda(const Variant& variant) {
  const Reduction& reduction = ReductionNamed(variant.op);
  const DType dtype = DTypeNamed(variant.dtype);
  if (reduction.use != Reduction::kSegments && reduction.name == variant.op)
    CheckScatters(dtype, reduction.value);
  if (IgnoresOrder(variant.op, dtype)) CheckAtomics(dtype, reduction.value);
  if (variant.op == "div" && dtype.is_integer()) CheckZeroDivisors(dtype);
  if (reduction.use == Reduction::kScatter) return;

  FoldCases cases(variant);
  CheckWindows(cases);
  CheckRows(cases);
  CheckTwoLevels(cases);
  CheckArithmetic(cases, 2 * PackOf(dtype.bytes));
  // The loop over panels is the same for every reduction, and costly to reach.
  if (variant.op == "sum" && dtype == kFloat64) CheckPanels(cases);
}

}  // namespace skatter::test
