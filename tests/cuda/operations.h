// The catalogue's calls on device memory, for the tests of what all CUDA calls promise.
#ifndef SKATTER_TESTS_CUDA_OPERATIONS_H_
#define SKATTER_TESTS_CUDA_OPERATIONS_H_

#include <cstdint>
#include <functional>
#include <ostream>
#include <span>
#include <string_view>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/twins.h"
#include "tests/support/catalogue.h"

namespace skatter::test {

struct BindToTwins {
  using Type = TwinCall;

  // Takes the arrays by reference, since choosing the options may replace them.
  static TwinCall Bind(auto run, auto query, const auto&... args) {
    return {run, query, Argument(args)...};
  }
  static const DLTensor* Argument(const Array& array) { return array.tensor(); }
  static auto Argument(const auto& other) { return other; }
};

using Operation = catalogue::Entry<BindToTwins>;

namespace catalogue {
inline void PrintTo(const Operation& operation, std::ostream* out) { *out << operation.name; }
}  // namespace catalogue

std::span<const Operation> Operations();
const Operation& OperationNamed(std::string_view name);

// An operation with twins of its operands on the device.
struct Sample {
  // `prepare` may change the operands before they are bound.
  explicit Sample(const Operation& kind, const Extents& extents = {},
                  const std::function<void(Operands&)>& prepare = {});

  // Gives both sides other values.
  void Draw(uint64_t seed);

  // The twins have what the CPU makes of the operands. The device must have finished.
  testing::AssertionResult MatchesCpu() const;

  // Runs it, waits, and then does the same.
  testing::AssertionResult Runs(const Caller& caller) const;

  const Operation& operation;
  Operands operands;
  TwinCall call;
};

// A fixture for TEST_P. Instantiate it with SKATTER_TEST_EACH_OPERATION.
using OperationTest = testing::TestWithParam<Operation>;

#define SKATTER_TEST_EACH_OPERATION(Suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(Operations().begin(), Operations().end()), \
                           testing::PrintToStringParamName())

}  // namespace skatter::test

#endif  // SKATTER_TESTS_CUDA_OPERATIONS_H_
