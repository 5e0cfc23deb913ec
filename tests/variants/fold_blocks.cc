// The Halide pipelines fold the whole blocks of long, dense segments that are a vector wide or
// more.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"
#include "tests/variants/fold_cases.h"

namespace skatter::test {

void CheckFoldBlocks(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  FoldCases cases(variant);

  const WithMethod method("fold.pipeline");

  // From one vector of the widest kind, to either side of where the schedule changes.
  const int64_t least = 16;
  const int64_t narrow = 512 / cases.dtype().bytes;
  for (const int64_t width : {least, least + 1, narrow, narrow + 3}) {
    const MustRun each("fold.pipeline");
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {512, 3, 257}, .width = width})));
  }
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {768}, .width = 1031})));

  for (const int64_t row_stride : {least + 3, -least, int64_t{0}}) {
    SegmentArgs args = cases.Make({.lengths = {300}, .width = least});
    args.data = args.data.WithStrides({row_stride, 1});
    ASSERT_TRUE(MatchesReference(args));
  }

  for (const int64_t special_one_in : {20, 400}) {
    ASSERT_TRUE(MatchesReference(
        cases.Make({.lengths = {300}, .width = least, .special_one_in = special_one_in})));
  }
  for (const Values values : {Values::kMixed, Values::kTiny}) {
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {300}, .width = least, .values = values})));
  }

  // Columns of zeros: all negative, all positive, or all but one of either sign.
  SegmentArgs args = cases.Make({.lengths = {512}, .width = least});
  std::vector<Number> zeros;
  for (int64_t row = 0; row < 512; ++row) {
    for (int64_t column = 0; column < least; ++column) {
      const bool odd_one_out = column >= 2 && row == 8 * (column - 2) % 511;
      zeros.push_back((column % 2 == 0) != odd_one_out ? -0.0 : 0.0);
    }
  }
  args.data = Tensor(cases.dtype(), args.data.shape(), zeros);
  ASSERT_TRUE(MatchesReference(args));
}

}  // namespace skatter::test
