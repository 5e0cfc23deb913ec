// Calls the three forms of gather in guarded memory, and holds them to the reference.
#ifndef SKATTER_TESTS_SUPPORT_GATHER_CALL_H_
#define SKATTER_TESTS_SUPPORT_GATHER_CALL_H_

#include <cstdint>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/addressing.h"
#include "tests/support/array.h"
#include "tests/support/random.h"

namespace skatter::test {

struct GatherCall {
  // In exactly the workspace that the query asks for. Checks the memory around what is written.
  skatter_status Run(const Array& out, int64_t num_threads = 1) const;
  skatter_status QueryShape(Dims* shape) const;

  Array data;
  IndexArgs args;
  const skatter_plan* plan = nullptr;  // Stands in for args.index.
};

// The call gives the reference's shape and bytes on 1, 2 and 7 threads. Its inputs are read-only,
// and its buffers take turns at each edge of their pages.
testing::AssertionResult MatchesReference(const GatherCall& call, const Dims& out_strides = {});

// A valid index of this shape for a table of that one. About a quarter of its values need the
// options, if there are any.
Array RandomIndex(Random& random, const Dims& shape, const Dims& table, const IndexArgs& options,
                  DType dtype);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_GATHER_CALL_H_
