// One valid call of every operation, at any extents, for the tests of what all CUDA calls promise.
#ifndef SKATTER_TESTS_CUDA_OPERATIONS_H_
#define SKATTER_TESTS_CUDA_OPERATIONS_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <ostream>
#include <span>
#include <string_view>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/twins.h"
#include "tests/support/array.h"

namespace skatter::test {

// Indices send the entries to the slots of a table, along the middle one of three axes.
struct Extents {
  int64_t outer = 2;
  int64_t entries = 700;
  int64_t slots = 9;
  int64_t inner = 4;
  // Along this axis, the last float of a table or of the entries is 2^32 bytes past the first.
  int far_axis = -1;
};

// All that any of the calls takes, on the host.
struct Operands {
  explicit Operands(const Extents& sizes);
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;

  // Fills the same memory with other valid values.
  void Draw(uint64_t seed);

  // The plan stands for `index`, in the calls that take one.
  void Use(const skatter_plan* plan) { ids = {nullptr, plan}; }

  Extents extents;
  Array table, table_grad, table_out;        // [outer, slots, inner]
  Array entries, entries_grad, entries_out;  // [outer, entries, inner]
  Array values, values_grad, values_out;     // [entries]
  Array transposed;
  std::deque<Array> views;  // Of the arrays above, for calls that need other shapes.

  // These are int32.
  Array index;        // [entries]
  Array rows;         // [entries]
  Array elements;     // [outer, entries, inner]
  Array tuples;       // [outer, entries, 1]
  Array coordinates;  // [entries, 2]
  Array offsets;      // [slots + 1]
  Array dividends, divisors, quotients, distinct;

  // These are int64, and outputs.
  Array arg, positions, inverse, counts, count;

  skatter_index ids;
  skatter_scatter_options scatter = {};
  skatter_gather_options gather = {};
  skatter_gather_dot_options dot = {};
  skatter_segment_reduce_options segments = {};
  skatter_segment_softmax_options softmax = {};
  skatter_sparse_softmax_options sparse = {};
  skatter_transpose_options transpose = {};
  skatter_unique_options unique = {};
};

struct Operation {
  enum Input { kPlain, kIndex, kIndexOrPlan };

  std::string_view name;
  Input input;
  double tolerance;  // For Twins::Download().
  TwinCall (*bind)(Operands&);
};

inline void PrintTo(const Operation& operation, std::ostream* out) { *out << operation.name; }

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
