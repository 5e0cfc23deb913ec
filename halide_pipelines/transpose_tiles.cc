// Transposes a tile that is made of whole blocks. templates/cpu/transpose_tiles/kernels.h calls it.
//
// The plain output(x, y) = input(y, x) reaches LLVM as one long shuffle, which it lowers to several
// times the instructions needed. So the algorithm spells out the rounds of zips, each row of which
// is one instruction.
#include <vector>

#include "Halide.h"
#include "templates/cpu/transpose/interface.h"

namespace skatter::internal {
namespace {

class TransposeTiles : public Halide::Generator<TransposeTiles> {
 public:
  enum class Op { kTranspose };
  GeneratorParam<Op> op{"op", Op::kTranspose, {{"transpose", Op::kTranspose}}};

  Input<Buffer<void, 2>> input{"input"};     // (column, row)
  Output<Buffer<void, 2>> output{"output"};  // (row, column)

  void generate() {
    const int n = side();
    Func block("block");
    block(x_, y_, across_, down_) = input(across_ * n + x_, down_ * n + y_);
    rounds_ = {block};

    // Rows 2i and 2i + 1 become the zip of rows i and i + n/2, which rotates the bits of (y, x) by
    // one place. Half a turn swaps y and x.
    for (int turned = 1; turned < n; turned *= 2) {
      const auto half = [&](int which) {
        return rounds_.back()(y_ % 2 * (n / 2) + x_ / 2, y_ / 2 + which * (n / 2), across_, down_);
      };
      Func zipped;
      zipped(x_, y_, across_, down_) = select(x_ % 2 == 0, half(0), half(1));
      rounds_.push_back(zipped);
    }
    output(row_, column_) = rounds_.back()(row_ % n, column_ % n, column_ / n, row_ / n);
  }

  void schedule() {
    for (Halide::OutputImageParam matrix :
         {Halide::OutputImageParam(ImageParam(input)), Func(output).output_buffer()}) {
      matrix.dim(0).set_min(0);
      matrix.dim(1).set_min(0);
    }

    // It goes along the rows of a block, which are few enough to stay in cache at any stride.
    const int n = side();
    output.tile(row_, column_, down_, across_, x_, y_, n, n, Halide::TailStrategy::RoundUp)
        .reorder(x_, y_, across_, down_)
        .vectorize(x_)
        .unroll(y_);
    for (Func& round : rounds_) {
      round.compute_at(output, across_).store_in(Halide::MemoryType::Register);
      round.bound(x_, 0, n).bound(y_, 0, n).vectorize(x_).unroll(y_);
    }
  }

 private:
  int side() const { return kTransposeBlock / input.type().bytes(); }

  Var row_{"row"};
  Var column_{"column"};
  Var x_{"x"};  // Within a block.
  Var y_{"y"};
  Var across_{"across"};  // Which block.
  Var down_{"down"};
  std::vector<Func> rounds_;
};

}  // namespace
}  // namespace skatter::internal

HALIDE_REGISTER_GENERATOR(skatter::internal::TransposeTiles, transpose_tiles)
