// Makes backward calls in guarded memory, and holds them to the reference.
#ifndef SKATTER_TESTS_SUPPORT_BACKWARD_CALL_H_
#define SKATTER_TESTS_SUPPORT_BACKWARD_CALL_H_

#include <array>
#include <cstddef>
#include <functional>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/gradients.h"
#include "tests/support/array.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"

namespace skatter::test {

// A backward call with its inputs bound. Given `bytes`, it is the workspace query.
using Backward = std::function<skatter_status(const skatter_context*, const DLTensor* first,
                                              const DLTensor* second, size_t* bytes)>;

Backward SegmentBackward(const Array& grad, const SegmentArgs& args,
                         skatter_rule rule = SKATTER_RULE_EXACT, const Choices& choices = {});

Backward ScatterBackward(const Array& grad, const ScatterArgs& args,
                         skatter_rule rule = SKATTER_RULE_EXACT, bool plan = false);

// A plan stands in for `at.index`. The call has only a first output.
Backward GatherBackward(const Array& grad, const Array& data, const IndexArgs& at,
                        const skatter_plan* plan = nullptr);

// Runs it with exactly the workspace that its query asks for. Either output may be absent.
testing::AssertionResult RunGuarded(const Backward& call, const std::array<Array, 2>& outputs,
                                    int64_t num_threads = 1);

// The gradients have the defined bits, together and each alone, on 1, 2 and 7 threads, and those
// are right to within rounding. With `layouts`, the outputs get random strides.
testing::AssertionResult MatchesGradients(const Backward& call, const ExactGradients& exact,
                                          Random* layouts = nullptr);

// The same for a random gradient of the forward result. With `strided`, that and the
// outputs get random strides.
testing::AssertionResult MatchesSegmentGradients(Random& random, const SegmentArgs& args,
                                                 skatter_rule rule, const Choices& choices = {},
                                                 bool strided = false);
testing::AssertionResult MatchesScatterGradients(Random& random, const ScatterArgs& args,
                                                 skatter_rule rule, bool plan = false,
                                                 bool strided = false);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_BACKWARD_CALL_H_
