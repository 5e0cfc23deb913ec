// Calls the three forms of skatter_scatter in guarded memory, and holds them to the reference.
#ifndef SKATTER_TESTS_SUPPORT_SCATTER_CALL_H_
#define SKATTER_TESTS_SUPPORT_SCATTER_CALL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/scatter.h"
#include "tests/support/array.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/reductions.h"

namespace skatter::test {

// What may differ between two calls that must give the same result.
struct ScatterChoices {
  int64_t num_threads = 1;
  Edge edge = Edge::kEnd;
  Dims out_strides = {};
  bool in_place = false;  // In a copy of the target, with `out_strides`.
  bool plan = false;
};

// The C arguments of a valid call. Tests change them before they run it.
struct ScatterCall {
  explicit ScatterCall(const ScatterArgs& inputs, const ScatterChoices& choices = {});
  ScatterCall(const ScatterCall&) = delete;
  ScatterCall& operator=(const ScatterCall&) = delete;

  // With `context` as it is.
  skatter_status Run() const;
  // With exactly the workspace that the query asks for. Checks the memory around what is written.
  skatter_status RunGuarded();
  size_t WorkspaceBytes() const;

  ScatterArgs args;
  Edge edge;
  std::optional<Plan> plan;
  skatter_index index = {};
  skatter_context context = {};
  skatter_scatter_options options = {};
  Array out;
};

// Runs a call that has to succeed.
Array Scatter(const ScatterArgs& args, const ScatterChoices& choices = {});

// The call gives the reference's bits on 1, 2 and 7 threads. Its inputs are read-only, and its
// buffers take turns at each edge of their pages.
testing::AssertionResult ScatterMatchesReference(const ScatterArgs& args,
                                                 ScatterChoices choices = {});

std::vector<skatter_reduce> ScatterReductions(DType dtype);

// The values that show the most faults in a reduction. No integer divisor among them is 0.
Array RandomOperand(Random& random, DType dtype, const Dims& shape, skatter_reduce reduce,
                    bool with_specials = false);

// Random values for a target of `slots` slices along axis 0, and for one slice at each of `index`.
ScatterArgs RandomScatter(Random& random, DType dtype, skatter_reduce reduce, int64_t slots,
                          const Dims& slice, const std::vector<int64_t>& index,
                          bool with_specials = false);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_SCATTER_CALL_H_
