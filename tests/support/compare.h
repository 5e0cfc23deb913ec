// Assertions on arrays and statuses, for EXPECT_TRUE.
#ifndef SKATTER_TESTS_SUPPORT_COMPARE_H_
#define SKATTER_TESTS_SUPPORT_COMPARE_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

// The same dtype, shape and bits, except that any NaN equals any other.
testing::AssertionResult SameBits(const Array& actual, const Array& expected);

// Within the bounds promised for logsumexp and log-softmax of `exact`, which is float64.
testing::AssertionResult WithinLogBounds(const Array& actual, const Array& exact);

testing::AssertionResult IsOk(const skatter_status& status);

// `status` has the code, and its message has each phrase, not as part of a longer name or number.
testing::AssertionResult IsError(const skatter_status& status, skatter_code code,
                                 const std::vector<std::string>& phrases);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_COMPARE_H_
