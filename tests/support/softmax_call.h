// Calls the softmax operations in guarded memory, and holds them to the reference.
#ifndef SKATTER_TESTS_SUPPORT_SOFTMAX_CALL_H_
#define SKATTER_TESTS_SUPPORT_SOFTMAX_CALL_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/softmax.h"
#include "tests/support/array.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"

namespace skatter::test {

// The C arguments of a call, with poisoned outputs. `Choices::arg_strides` are the permutation's.
struct SoftmaxCall {
  explicit SoftmaxCall(const SoftmaxArgs& inputs, const Choices& choices = {});
  SoftmaxCall(const SoftmaxCall&) = delete;
  SoftmaxCall& operator=(const SoftmaxCall&) = delete;

  skatter_status Run(const skatter_context& with) const;
  // With exactly the workspace that the query asks for. Checks the memory around what is written.
  skatter_status RunGuarded() const;
  size_t WorkspaceBytes() const;

  SoftmaxArgs args;
  Edge edge;
  std::optional<Plan> plan;
  skatter_context context = {};
  skatter_segment_softmax_options segment_options = {};
  skatter_sparse_softmax_options sparse_options = {};
  Array out;
  Array permutation;
};

// Runs a call that has to succeed.
Array Softmax(const SoftmaxArgs& args, const Choices& choices = {});

// The backward call of a forward one, for a random `grad`.
SoftmaxArgs BackwardOf(SoftmaxArgs forward, Random& random);

// The call has the defined bits on 1, 2 and 7 threads, and those are within the promised bounds of
// the exact results.
testing::AssertionResult MatchesReference(const SoftmaxArgs& args, Choices choices = {});

// The call fails as IsError() describes, and writes nothing.
testing::AssertionResult IsRefused(const SoftmaxCall& call, skatter_code code,
                                   const std::vector<std::string>& phrases);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_SOFTMAX_CALL_H_
