// Calls skatter_gather_dot and its gradient in guarded memory, and holds them to the reference.
#ifndef SKATTER_TESTS_SUPPORT_DOT_CALL_H_
#define SKATTER_TESTS_SUPPORT_DOT_CALL_H_

#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/gather_dot.h"
#include "tests/support/array.h"
#include "tests/support/random.h"

namespace skatter::test {

struct DotCall {
  // Given `bytes`, these two are the workspace queries.
  skatter_status Forward(const skatter_context* context, const Array& out,
                         size_t* bytes = nullptr) const;
  skatter_status Backward(const skatter_context* context, const Array& grad,
                          const DotGradients& out, size_t* bytes = nullptr) const;
  skatter_status QueryShape(skatter_shape* shape) const;

  DotArgs args;
  // These stand in for the indices.
  const skatter_plan* a_plan = nullptr;
  const skatter_plan* b_plan = nullptr;
};

// Tables of the shape [rows, ...] and [rows + 2, ...], an int32 index and an int64 one.
DotArgs RandomDotArgs(Random& random, DType dtype, const Dims& a_shape, int64_t entries,
                      Values values = Values::kMixed, int64_t special_one_in = 0);

// The call gives the reference's bits on 1, 2 and 7 threads, in exactly the workspace that the
// query asks for. Its inputs are read-only, and its buffers take turns at each edge of their pages.
testing::AssertionResult MatchesReference(const DotCall& call, const Dims& out_strides = {});

// The same for both gradients.
testing::AssertionResult MatchesReferenceBackward(const DotCall& call, const Array& grad,
                                                  const Dims& grad_a_strides = {},
                                                  const Dims& grad_b_strides = {});

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_DOT_CALL_H_
