// Calls skatter_unique on guarded arrays.
#ifndef SKATTER_TESTS_SUPPORT_UNIQUE_CALL_H_
#define SKATTER_TESTS_SUPPORT_UNIQUE_CALL_H_

#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/unique.h"
#include "tests/support/array.h"
#include "tests/support/random.h"

namespace skatter::test {

// A call that asks for every output. Tests may change any part of it before they run it.
struct UniqueCall {
  explicit UniqueCall(const UniqueArgs& inputs, int64_t num_threads = 1);

  skatter_status Run() const;
  // In exactly the workspace that the query asks for. Expects no stray write.
  skatter_status RunGuarded(Edge edge = Edge::kEnd) const;
  size_t WorkspaceBytes() const;

  UniqueArgs args;
  skatter_context context;
  skatter_unique_options options;
  UniqueResult out;
};

// On 1, 2 and 7 threads. With `vary`, the later calls have random strides and subsets of outputs.
testing::AssertionResult UniqueMatchesReference(const UniqueArgs& args, Random* vary = nullptr);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_UNIQUE_CALL_H_
