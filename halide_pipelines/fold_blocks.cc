// Folds each block of 256 rows into one row, in order. templates/cpu/fold_blocks/kernels.h calls
// it.
#include <cstdint>

#include "Halide.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal {
namespace {

using Halide::Expr;

// NaN if either is NaN, and -0 below +0: where the two selects disagree, one has each operand.
Expr Minimum(const Expr& a, const Expr& b) {
  const Halide::Type bits = Halide::UInt(a.type().bits());
  return reinterpret(
      a.type(), reinterpret(bits, select(a < b, a, b)) | reinterpret(bits, select(b < a, b, a)));
}

Expr FlipSign(const Expr& value) {
  const Halide::Type bits = Halide::UInt(value.type().bits());
  const Expr sign = Halide::Internal::make_const(bits, uint64_t{1} << (bits.bits() - 1));
  return reinterpret(value.type(), reinterpret(bits, value) ^ sign);
}

class FoldBlocks : public Halide::Generator<FoldBlocks> {
 public:
  enum class Op { kSum, kProd, kMin, kMax };
  GeneratorParam<Op> op{
      "op",
      Op::kSum,
      {{"sum", Op::kSum}, {"prod", Op::kProd}, {"min", Op::kMin}, {"max", Op::kMax}}};

  Input<Buffer<void, 2>> input{"input"};     // (column, row)
  Output<Buffer<void, 2>> output{"output"};  // (column, block)

  void generate() {
    // The maximum is the negated minimum of the negated terms.
    const auto flip = [&](const Expr& value) { return op == Op::kMax ? FlipSign(value) : value; };
    const Expr first_row = block_ * static_cast<int>(kFoldBlock);

    fold_(column_, block_) = flip(input(column_, first_row));
    const Expr state = fold_(column_, block_);
    const Expr term = flip(input(column_, first_row + step_));
    fold_(column_, block_) = op == Op::kSum    ? state + term
                             : op == Op::kProd ? state * term
                                               : Minimum(state, term);
    output(column_, block_) = flip(fold_(column_, block_));
  }

  void schedule() {
    for (Halide::OutputImageParam matrix :
         {Halide::OutputImageParam(ImageParam(input)), Func(output).output_buffer()}) {
      matrix.dim(0).set_min(0);
      matrix.dim(1).set_min(0);
    }

    // A tile of columns stays in registers for a whole block. It is the widest of 8, 4, 2 or 1
    // vectors that fits the row, and the last one shifts inwards.
    const int lanes = natural_vector_size(input.type());
    const Var tile("tile");
    const auto split = [&](Halide::Stage stage, int vectors) {
      stage.split(column_, tile, column_, vectors * lanes, Halide::TailStrategy::ShiftInwards)
          .vectorize(column_, lanes)
          .unroll(column_);
    };
    for (const int vectors : {8, 4, 2}) {
      split(output.specialize(output.dim(0).extent() >= vectors * lanes), vectors);
    }
    split(Func(output), 1);

    fold_.compute_at(output, tile).store_in(Halide::MemoryType::Register);
    fold_.vectorize(column_, lanes, Halide::TailStrategy::RoundUp).unroll(column_);
    fold_.update()
        .reorder(column_, step_)
        .vectorize(column_, lanes, Halide::TailStrategy::RoundUp)
        .unroll(column_)
        .prefetch(input, step_, step_, kRowsAhead, Halide::PrefetchBoundStrategy::NonFaulting);
  }

 private:
  // A tile walks down the rows, a pattern that hardware prefetchers lose on wide ones.
  static constexpr int kRowsAhead = 16;

  Var column_{"column"};
  Var block_{"block"};
  RDom step_{1, static_cast<int>(kFoldBlock) - 1, "step"};
  Func fold_{"fold"};
};

}  // namespace
}  // namespace skatter::internal

HALIDE_REGISTER_GENERATOR(skatter::internal::FoldBlocks, fold_blocks)
