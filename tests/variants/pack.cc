// The pack kernels copy strided data into dense panels, and unpack copies results back out.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// Slices that are narrow, as wide as a vector, wider than a panel, and of several axes.
std::vector<Dims> SliceShapes(DType dtype) {
  return {{}, {2}, {7}, {33}, {4096 / dtype.bytes + 3}, {3, 5}, {2, 1, 3, 2}, {37, 41}};
}

// Layouts whose slices are not contiguous.
std::vector<Dims> Layouts(Random& random, const Dims& shape) {
  Dims spaced = RowMajorStrides(shape);
  for (int64_t& stride : spaced) stride *= 3;
  Dims mirrored = RowMajorStrides(shape);
  mirrored.back() *= -1;
  const Dims reversed = RowMajorStrides({shape.rbegin(), shape.rend()});
  const Dims column_major(reversed.rbegin(), reversed.rend());
  return {spaced, mirrored, column_major, RandomOutputStrides(random, shape)};
}

SegmentArgs MakeSum(Random& random, DType dtype, const Dims& slice) {
  // Only narrow slices can afford a long segment.
  const std::vector<int64_t> offsets =
      OffsetsOf({2, 0, 1, Product(slice) < 100 ? 4500 : 20, 0, 5, 0});
  Dims shape = slice;
  shape.insert(shape.begin(), offsets.back());
  return {.data = RandomArray(random, dtype, shape, Values::kMixed), .offsets = Indices(offsets)};
}

void CheckStridedData(Random& random, DType dtype, const Dims& slice) {
  SegmentArgs args = MakeSum(random, dtype, slice);
  const Array dense = args.data;
  std::vector<Dims> layouts = Layouts(random, dense.shape());
  layouts.push_back(dense.strides());
  layouts.back().back() = 0;

  const int64_t n = dense.shape()[0];
  for (const Dims& strides : layouts) {
    args.data = dense.WithStrides(strides);
    for (const Array& rows : {Array(), Indices(UniformIndices(random, n, n))}) {
      args.rows = rows;
      ASSERT_TRUE(MatchesReference(args));
    }
  }
}

void CheckStridedOutputs(Random& random, DType dtype, const Dims& slice) {
  SegmentArgs args = MakeSum(random, dtype, slice);
  args.empty_value = RandomArray(random, dtype, {}, Values::kMixed);
  ASSERT_TRUE(MatchesReference(args));
  for (const Dims& strides : Layouts(random, reference::SegmentReduceShape(args))) {
    ASSERT_TRUE(MatchesReference(args, {.out_strides = strides}));
    if (dtype.bytes != kInt64.bytes) continue;
    SegmentArgs argmax = args;
    argmax.reduce = SKATTER_REDUCE_MAX;
    argmax.return_arg = true;
    ASSERT_TRUE(MatchesReference(argmax, {.arg_strides = strides}));
  }
}

}  // namespace

void CheckPack(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  const auto check = variant.op == "pack" ? CheckStridedData : CheckStridedOutputs;
  for (const Dims& slice : SliceShapes(dtype)) check(random, dtype, slice);
}

}  // namespace skatter::test
