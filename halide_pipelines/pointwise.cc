// Dense passes over adjacent values: conjugation, and rounding float32 to 16 bits.
// templates/cpu/pointwise/kernels.h calls it.
#include "Halide.h"

namespace skatter::internal {
namespace {

using Halide::Expr;

// Without F16C, Halide's own cast makes an infinity of a NaN.
Expr RoundToFloat16(const Expr& value) {
  const Expr rounded = Halide::reinterpret<uint16_t>(cast(Halide::Float(16), value));
  return reinterpret(Halide::Float(16), select(is_nan(value), Expr(uint16_t{0x7e00}), rounded));
}

// Halide's own cast can carry a NaN's payload into its sign, and so make it a zero.
Expr RoundToBFloat16(const Expr& value) {
  const Expr bits = Halide::reinterpret<uint32_t>(value);
  const Expr rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return reinterpret(Halide::BFloat(16),
                     Halide::cast<uint16_t>(select(is_nan(value), 0x7fc0, rounded)));
}

class Pointwise : public Halide::Generator<Pointwise> {
 public:
  enum class Op { kConjugate, kNarrow };
  GeneratorParam<Op> op{
      "op", Op::kConjugate, {{"conjugate", Op::kConjugate}, {"narrow", Op::kNarrow}}};

  // Each is one row. Complex values come as the bits of their parts.
  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> output{"output"};

  void generate() {
    const Expr value = input(column_, row_);
    const Halide::Type type = output.type();
    if (op == Op::kConjugate) {
      output(column_, row_) = value ^ (cast(type, column_ % 2) << (type.bits() - 1));
    } else {
      output(column_, row_) = type.is_bfloat() ? RoundToBFloat16(value) : RoundToFloat16(value);
    }
  }

  // A value is stored only where it was loaded, and once, so a conjugate may work in place.
  void schedule() {
    for (Halide::OutputImageParam matrix :
         {Halide::OutputImageParam(ImageParam(input)), Func(output).output_buffer()}) {
      matrix.dim(0).set_min(0);
      matrix.dim(1).set_bounds(0, 1);
    }
    output.vectorize(column_, 2 * natural_vector_size(input.type()),
                     Halide::TailStrategy::GuardWithIf);
  }

 private:
  Var column_{"column"};
  Var row_{"row"};
};

}  // namespace
}  // namespace skatter::internal

HALIDE_REGISTER_GENERATOR(skatter::internal::Pointwise, pointwise)
