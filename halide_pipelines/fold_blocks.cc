// Sums or multiplies each block of 256 rows into one row, in order.
// templates/cpu/fold_blocks/kernels.h calls it.
//
// It has no minimum or maximum. Under strict_float, each step of those is two comparisons and two
// blends, which took 1.2 to 2.8 times as long as the fold family does.
#include "Halide.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal {
namespace {

using Halide::Expr;

class FoldBlocks : public Halide::Generator<FoldBlocks> {
 public:
  enum class Op { kSum, kProd };
  GeneratorParam<Op> op{"op", Op::kSum, {{"sum", Op::kSum}, {"prod", Op::kProd}}};

  Input<Buffer<void, 2>> input{"input"};     // (column, row)
  Output<Buffer<void, 2>> output{"output"};  // (column, block)

  void generate() {
    const Expr first_row = block_ * static_cast<int>(kFoldBlock);
    const Expr term = input(column_, first_row + step_);
    output(column_, block_) = input(column_, first_row);
    const Expr so_far = output(column_, block_);
    output(column_, block_) = op == Op::kSum ? so_far + term : so_far * term;
  }

  // Rows are read in address order, a few at a time, and the running values wait in L1.
  void schedule() {
    for (Halide::OutputImageParam matrix :
         {Halide::OutputImageParam(ImageParam(input)), Func(output).output_buffer()}) {
      matrix.dim(0).set_min(0);
      matrix.dim(1).set_min(0);
    }

    const int lanes = natural_vector_size(input.type());
    const Var lane("lane");
    const Halide::RVar visit("visit");
    const Halide::RVar step("step_of_visit");
    output.vectorize(column_, lanes, Halide::TailStrategy::ShiftInwards);
    output.update().split(column_, column_, lane, lanes,
                          Halide::TailStrategy::ShiftInwardsAndBlend);
    const auto visit_rows = [&](Halide::Stage stage, int rows) {
      stage.split(step_, visit, step, rows)
          .reorder(lane, step, column_, visit, block_)
          .vectorize(lane)
          .unroll(step);
    };
    const Expr is_narrow = output.dim(0).extent() * input.type().bytes() <= kNarrowRowBytes;
    visit_rows(output.update().specialize(is_narrow), kNarrowRowsPerVisit);
    visit_rows(output.update(), kWideRowsPerVisit);
  }

 private:
  // A running value takes in this many rows before it leaves its register. They are separate
  // streams to the hardware prefetcher, unless they are narrow enough to share a page or two.
  static constexpr int kNarrowRowBytes = 512;
  static constexpr int kNarrowRowsPerVisit = 15;
  static constexpr int kWideRowsPerVisit = 5;
  static_assert((kFoldBlock - 1) % kNarrowRowsPerVisit == 0 &&
                (kFoldBlock - 1) % kWideRowsPerVisit == 0);

  Var column_{"column"};
  Var block_{"block"};
  RDom step_{1, static_cast<int>(kFoldBlock) - 1, "step"};
};

}  // namespace
}  // namespace skatter::internal

HALIDE_REGISTER_GENERATOR(skatter::internal::FoldBlocks, fold_blocks)
