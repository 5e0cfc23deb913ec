// Dot products of every width that changes how their partial sums are held.
#include <cstdint>

#include "gtest/gtest.h"
#include "tests/support/dot_call.h"
#include "tests/support/isa.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {

void CheckDot(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const DType dtype = DTypeNamed(variant.dtype);
  Random random(1);
  for (const int64_t width : {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,  13,
                              14, 15, 16, 17, 20, 24, 31, 32, 40, 47, 64, 72, 136, 259}) {
    const int64_t heads = 1 + width % 5;
    DotArgs args = RandomDotArgs(random, dtype, {6, heads, width}, 23);
    ASSERT_TRUE(MatchesReference({args}));
    // The columns of either table are not adjacent, and nor are the results.
    Array& strided = width % 2 == 0 ? args.a : args.b;
    strided = strided.WithStrides({heads, 1, heads * strided.shape()[0]});
    ASSERT_TRUE(MatchesReference({args}, {1, 23}));
  }

  // Signed zeros, subnormals, infinities and NaN, which must not spread to the next head.
  for (const int64_t width : {1, 3, 8, 16, 21}) {
    ASSERT_TRUE(MatchesReference({RandomDotArgs(random, dtype, {9, 2, width}, 20, Values::kTiny)}));
    ASSERT_TRUE(
        MatchesReference({RandomDotArgs(random, dtype, {9, 2, width}, 20, Values::kMixed, 30)}));
  }

  // More than a batch of entries, of which each index drops some.
  for (const int64_t width : {3, 16}) {
    DotArgs args = RandomDotArgs(random, dtype, {7, width}, 300);
    args.a_index = Indices(UniformIndices(random, 300, 9));
    args.b_index = Indices(UniformIndices(random, 300, 11));
    args.out_of_range = SKATTER_OUT_OF_RANGE_DROP;
    ASSERT_TRUE(MatchesReference({args}));
  }
}

}  // namespace skatter::test
