// The gradient kernels take packs of columns or single ones, in teams of lanes whose size follows
// the shape, and join the pieces of long segments and of much-read rows level by level.
#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "templates/cuda/layout.h"
#include "tests/support/backward_call.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {
namespace {

constexpr int64_t kPiece = int64_t{1} << internal::cuda::kFoldShift;

class Cases {
 public:
  Cases(DType dtype, skatter_reduce reduce, skatter_rule rule)
      : dtype_(dtype), reduce_(reduce), rule_(rule), pack_(internal::cuda::PackOf(dtype.bytes)) {}

  // Each remainder of a batch, entries in no segment, and lengths on each side of a cut.
  void CheckSegments() {
    const std::vector<int64_t> offsets = OffsetsOf({1, 0, 2, 3, kPiece, kPiece + 1, 5}, 2);
    for (const int64_t width : {int64_t{1}, pack_}) {
      Check({.data = Operand({offsets.back() + 3, width}), .offsets = Indices(offsets)});
    }

    // So many segments that a team is one lane, with entries that lie along the columns or across.
    for (const int32_t axis : {0, 1}) {
      Dims shape = {3, 3 * pack_};
      shape[axis] = 21;
      Check({.data = Operand(shape),
             .ids = Indices(SkewedIndices(random_, 21, 9), kInt64),
             .num_segments = 8,
             .weights = Weights({21}, dtype_),
             .axis = axis,
             .out_of_range = SKATTER_OUT_OF_RANGE_DROP});
    }
  }

  // A weight has one column here, since the reference's sums do not overflow where float64's do.
  void CheckSpecialValues() {
    const Array ids = Indices(UniformIndices(random_, 90, 20));
    const auto data = [&](int64_t width) {
      return RandomArray(random_, dtype_, {90, width}, Values::kTies, /*special_one_in=*/4);
    };
    Check({.data = data(pack_), .ids = ids, .num_segments = 20});
    Check({.data = data(1), .ids = ids, .num_segments = 20, .weights = Weights({90}, dtype_)});
  }

  // Row 0 has more readers than a piece, row 1 has none, and row 4 is dropped.
  void CheckRows() {
    std::vector<int64_t> rows(kPiece + 40);
    for (int64_t& row : rows) row = random_.OneIn(20) ? random_.Between(2, 4) : 0;
    for (const Dims& shape : {Dims{4, 2}, Dims{4, 1, pack_}}) {
      Check({.data = Operand(shape),
             .ids = Indices(UniformIndices(random_, std::ssize(rows), 41)),
             .num_segments = 40,
             .rows = Indices(rows),
             .weights = Weights({std::ssize(rows), shape[1]}, dtype_.is_half() ? kFloat32 : dtype_),
             .out_of_range = SKATTER_OUT_OF_RANGE_DROP});
    }
  }

  // Heads that are so wide that they are shared out in parts, and heads that interleave in memory.
  void CheckHeads() {
    const int64_t wide = internal::cuda::kDotSpan + pack_;
    for (const Array& data : {Operand({3, 2, wide}), Operand({3, 2, 5}).WithStrides({10, 1, 2})}) {
      Check({.data = data, .offsets = Indices({0, 2}), .weights = Weights({3, 2}, dtype_)});
    }
  }

  void CheckTwoLevels() {
    const int64_t length = (kPiece + 2) * kPiece + 1;
    const std::vector<int64_t> offsets = OffsetsOf({kPiece + 9, length});
    Check({.data = Operand({offsets.back()}), .offsets = Indices(offsets)});
  }

  void CheckScatters() {
    // Slot 1 has pieces, and slot 4 is dropped.
    std::vector<int64_t> index(kPiece + 40);
    for (int64_t& slot : index) slot = random_.OneIn(20) ? random_.Between(2, 4) : 1;
    Check({Operand({4, pack_}),
           {.index = Indices(index), .out_of_range = SKATTER_OUT_OF_RANGE_DROP},
           Operand({std::ssize(index), pack_}),
           reduce_});

    // Sparse groups, and operands that each number their slices in their own way.
    const Array places = Indices(UniformIndices(random_, 12, 3)).View({3, 4});
    const ScatterArgs args = {Operand({3, 30}).WithStrides({1, 3}),
                              {.form = Form::kElements, .index = places, .axis = 1},
                              Operand({3, 4}).WithStrides({5, 1}),
                              reduce_};
    EXPECT_TRUE(MatchesScatterGradients(random_, args, rule_, /*plan=*/false, /*strided=*/true));
  }

 private:
  Array Operand(const Dims& shape) {
    const skatter_reduce like = reduce_ == SKATTER_REDUCE_DIV ? SKATTER_REDUCE_PROD : reduce_;
    return RandomArray(random_, dtype_, shape, ValuesFor(like, dtype_));
  }

  Array Weights(const Dims& shape, DType dtype) {
    return RandomArray(random_, dtype, shape, Values::kFactors);
  }

  void Check(SegmentArgs args) {
    args.reduce = reduce_;
    if (TakesCorrection(reduce_)) args.correction = random_.Pick({0.0, 1.0});
    EXPECT_TRUE(MatchesSegmentGradients(random_, args, rule_));
  }

  void Check(const ScatterArgs& args) {
    EXPECT_TRUE(MatchesScatterGradients(random_, args, rule_));
  }

  Random random_{1};
  DType dtype_;
  skatter_reduce reduce_;
  skatter_rule rule_;
  int64_t pack_;
};

}  // namespace

void CheckFoldGradOnCuda(const Variant& variant) {
  const Reduction& reduction = ReductionNamed(variant.op);
  const DType dtype = DTypeNamed(variant.dtype);
  const bool is_linear = variant.op == "sum" || variant.op == "mean";
  const skatter_reduce reduce = reduction.value;
  const skatter_rule rule = variant.op.starts_with("arg") ? SKATTER_RULE_FIRST : SKATTER_RULE_EXACT;
  if (reduction.use != Reduction::kSegments) {
    // A scatter that sums has a gather for its gradient. It is assign's that comes to a sum's row.
    Cases(dtype, variant.op == "sum" ? SKATTER_REDUCE_ASSIGN : reduce, rule).CheckScatters();
  }
  if (variant.op == "sub" || variant.op == "div") return;

  Cases cases(dtype, reduce, rule);
  cases.CheckSegments();
  cases.CheckRows();
  cases.CheckHeads();
  if (reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX) cases.CheckSpecialValues();
  // The 16-bit types join their partials with float32's kernels.
  if (!is_linear && !dtype.is_half()) cases.CheckTwoLevels();
}

}  // namespace skatter::test
