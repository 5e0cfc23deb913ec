// Calls skatter_segment_reduce in guarded memory, and holds it to the reference.
#ifndef SKATTER_TESTS_SUPPORT_SEGMENT_CALL_H_
#define SKATTER_TESTS_SUPPORT_SEGMENT_CALL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/reference/segment_reduce.h"
#include "tests/support/array.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/reductions.h"

namespace skatter::test {

// What may differ between two calls that must give the same result.
struct Choices {
  int64_t num_threads = 1;
  Edge edge = Edge::kEnd;
  Dims out_strides = {};
  Dims arg_strides = {};
  bool plan_ids = false;
  bool plan_rows = false;
};

// The C arguments of a valid call, with poisoned outputs. Tests change them before they run it.
struct SegmentCall {
  explicit SegmentCall(const SegmentArgs& inputs, const Choices& choices = {});
  SegmentCall(const SegmentCall&) = delete;
  SegmentCall& operator=(const SegmentCall&) = delete;

  // With `context` as it is.
  skatter_status Run() const;
  // With exactly the workspace that the query asks for. Checks the memory around what is written.
  skatter_status RunGuarded() const;
  size_t WorkspaceBytes() const;

  SegmentArgs args;
  Edge edge;
  std::optional<Plan> ids_plan;
  std::optional<Plan> rows_plan;
  skatter_context context = {};
  skatter_segment_reduce_options options = {};
  Array out;
  Array arg;
};

// Runs a call that has to succeed.
SegmentResult SegmentReduce(const SegmentArgs& args, const Choices& choices = {});

// The call gives the reference's result, and the same bits on 1, 2 and 7 threads. Its inputs are
// read-only, and its buffers take turns at each edge of their pages.
testing::AssertionResult MatchesReference(const SegmentArgs& args, Choices choices = {});

// The call fails as IsError() describes, and writes nothing.
testing::AssertionResult IsRefused(const SegmentCall& call, skatter_code code,
                                   const std::vector<std::string>& phrases);

// For consecutive segments of these lengths, the first of which starts at `first`.
std::vector<int64_t> OffsetsOf(const std::vector<int64_t>& lengths, int64_t first = 0);
std::vector<int64_t> SortedIdsOf(const std::vector<int64_t>& lengths);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_SEGMENT_CALL_H_
