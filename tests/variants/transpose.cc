// The copy, transpose and transpose_tiles kernels, all through skatter_transpose.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/transpose_call.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

void CheckMatrices(const Variant& variant, const std::vector<int64_t>& extents) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  for (const int64_t rows : extents) {
    for (const int64_t columns : extents) {
      const Dims strides = {random.Pick({columns, columns, columns + 1, -columns}), 1};
      const Array data = RandomBits(random, dtype, {rows, columns}, strides);
      ASSERT_TRUE(TransposeMatches({data, {1, 0}}, {}, {random.Between(1, 2)}));
    }
  }
}

}  // namespace

// Cells of each length up to the long ones, evenly spaced and through each kind of table.
void CheckCopy(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  const bool conjugate = variant.op == "conjugate";
  const int64_t step = variant.op == "fill" ? 0 : 1;
  for (int64_t n = 1; n * dtype.bytes <= 200; ++n) {
    const Array data = RandomBits(random, dtype, {2, 5, 3, n}, {15 * n, 3 * n, n, step});
    const int64_t gap = n + 1;
    ASSERT_TRUE(TransposeMatches({data, {0, 2, 1, 3}, conjugate}, {}, {1}));
    ASSERT_TRUE(
        TransposeMatches({data, {2, 1, 0, 3}, conjugate}, {16 * gap, 3 * gap, gap, 1}, {2}));
  }

  // Enough to stream, in cells that start and end all over a cache line.
  const int64_t n = 4096 / dtype.bytes + 1;
  const Array row = RandomBits(random, dtype, {n});
  EXPECT_TRUE(
      TransposeMatches({row.View({4100, n}, {0, step}), {0, 1}, conjugate}, {n + 2, 1}, {2}));
}

// Thin, thinner than a block, between a block and a vector, and past a tile.
void CheckTranspose(const Variant& variant) {
  CheckMatrices(variant, {2, 3, 4, 5, 7, 15, 16, 17, 33, 67, 131, 259});
}

// Whole blocks and ragged edges, in one tile and in several.
void CheckTransposeTiles(const Variant& variant) {
  CheckMatrices(variant, {8, 16, 21, 24, 64, 137, 264});
}

}  // namespace skatter::test
