// gather_dot and its gradient as plain loops. They share no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_GATHER_DOT_H_
#define SKATTER_TESTS_REFERENCE_GATHER_DOT_H_

#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

struct DotArgs {
  Array a = {};
  Array b = {};
  Array a_index = {};
  Array b_index = {};
  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
};

struct DotGradients {
  Array grad_a;
  Array grad_b;
};

namespace reference {

// `args` must be valid. All three give the very bits that the library must.
Dims GatherDotShape(const DotArgs& args);
Array GatherDot(const DotArgs& args);
DotGradients GatherDotBackward(const Array& grad, const DotArgs& args);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_GATHER_DOT_H_
