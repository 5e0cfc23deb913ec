// Sums and means with a weight for each head, and their gradients.
#include <cstdint>
#include <utility>

#include "gtest/gtest.h"
#include "tests/support/backward_call.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {

void CheckHeads(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const DType dtype = DTypeNamed(variant.dtype);
  const MustRun method("fold.heads");
  Random random(1);
  // Heads that are narrower and wider than a vector, odd and even, and on each side of the limits.
  constexpr std::pair<int64_t, int64_t> kShapes[] = {{2, 1},  {3, 1},  {2, 3},  {3, 4},
                                                     {5, 6},  {17, 1}, {8, 8},  {7, 10},
                                                     {3, 33}, {64, 8}, {65, 1}, {2, 257}};
  for (int turn = 0; const auto& [heads, width] : kShapes) {
    for (const skatter_reduce reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN}) {
      SCOPED_TRACE(testing::Message() << heads << " heads of " << width);
      // One segment is longer than a block, and with 17 heads than a batch.
      const int64_t entries = heads == 17 ? 1300 : heads * width < 16 ? 300 : 40;
      const bool with_rows = ++turn % 3 != 0;
      SegmentArgs args = {
          .data =
              RandomArray(random, dtype, {with_rows ? 9 : entries, heads, width}, Values::kMixed),
          .reduce = reduce};
      if (turn / 2 % 2 == 0) {
        args.offsets = Indices({1, 4, 4, 5, entries - 9, entries - 2});
      } else {
        args.ids = Indices(SkewedIndices(random, entries, 6));
        args.num_segments = 7;
      }
      if (with_rows) args.rows = Indices(UniformIndices(random, entries, 9));
      const DType weights = dtype.is_half() && turn % 5 < 2 ? kFloat32 : dtype;
      args.weights = RandomArray(random, weights, {entries, heads}, Values::kFactors);
      ASSERT_TRUE(MatchesReference(args));
      args.data = RandomArray(random, dtype, args.data.shape(), ValuesFor(reduce, dtype));
      ASSERT_TRUE(MatchesSegmentGradients(random, args, SKATTER_RULE_EXACT));
    }
  }
}

}  // namespace skatter::test
