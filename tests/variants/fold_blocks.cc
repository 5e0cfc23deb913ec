// The Halide pipelines fold the whole blocks of long, dense segments that are a vector wide or
// more.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"
#include "tests/variants/fold_cases.h"

namespace skatter::test {

void CheckFoldBlocks(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  FoldCases cases(variant);

  for (const int64_t width : {2, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 129, 200}) {
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {512, 3, 257, 768}, .width = width})));
  }
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {600}, .width = 1000})));
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {257}, .width = 1031})));
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {1, 66100}, .width = 17})));

  for (const int64_t row_stride : {40, -37, -41, 0}) {
    SegmentArgs args = cases.Make({.lengths = {1024, 300, 512}, .width = 37});
    args.data = args.data.WithStrides({row_stride, 1});
    ASSERT_TRUE(MatchesReference(args));
  }

  for (const int64_t special_one_in : {20, 400}) {
    ASSERT_TRUE(MatchesReference(
        cases.Make({.lengths = {512, 700}, .width = 70, .special_one_in = special_one_in})));
  }
  for (const Values values : {Values::kMixed, Values::kTiny}) {
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {512}, .width = 70, .values = values})));
  }

  // Columns of zeros: all negative, all positive, or all but one of either sign.
  SegmentArgs args = cases.Make({.lengths = {512}, .width = 68});
  std::vector<Number> zeros;
  for (int64_t row = 0; row < 512; ++row) {
    for (int64_t column = 0; column < 68; ++column) {
      const bool odd_one_out = column >= 2 && row == 8 * (column - 2) % 511;
      zeros.push_back((column % 2 == 0) != odd_one_out ? -0.0 : 0.0);
    }
  }
  args.data = Tensor(cases.dtype(), args.data.shape(), zeros);
  ASSERT_TRUE(MatchesReference(args));
}

}  // namespace skatter::test
