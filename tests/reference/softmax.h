// Both softmax operations and their gradients as plain loops. They share no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_SOFTMAX_H_
#define SKATTER_TESTS_REFERENCE_SOFTMAX_H_

#include <cstdint>
#include <vector>

#include "skatter.h"
#include "tests/support/array.h"
#include "tests/support/values.h"

namespace skatter::test {

// With `indices` it is a call of sparse_softmax, and else of segment_softmax. With `grad` it is the
// backward call, and `values` is the forward call's output.
struct SoftmaxArgs {
  Array values = {};
  Array grad = {};

  Array ids = {};
  int64_t num_segments = 0;
  Array offsets = {};
  int32_t axis = 0;
  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
  bool ids_sorted = false;

  Array indices = {};
  Dims shape = {};
  skatter_sparse_order order = SKATTER_SPARSE_ORDER_SORTED;
  bool return_permutation = false;

  bool log = false;
};

namespace reference {

struct SoftmaxResult {
  // In row-major order: the results as they are defined, before any rounding to 16 bits, and the
  // mathematical ones.
  std::vector<Number> defined;
  std::vector<Number> exact;
  // What an error is relative to. For a gradient, the size of the terms that cancel in it.
  std::vector<Number> scale;
  std::vector<int64_t> permutation;  // For sparse_softmax.
};

// `args` must be valid.
SoftmaxResult Softmax(const SoftmaxArgs& args);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_SOFTMAX_H_
