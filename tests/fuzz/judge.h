// What every call owes: the reference's result, or a message and outputs as they were.
#ifndef SKATTER_TESTS_FUZZ_JUDGE_H_
#define SKATTER_TESTS_FUZZ_JUDGE_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/fuzz/draw.h"
#include "tests/support/array.h"
#include "tests/support/plan.h"

namespace skatter::test::fuzz {

struct Call {
  // `invoke` passes their DLTensors, which the judge spoils in place. Any may be absent.
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<skatter_plan*> plans = {};
  bool may_be_in_place = false;  // The first output may be the first input.
  std::span<const std::byte> options;

  // Given `bytes`, it is the workspace query.
  std::function<skatter_status(const skatter_context*, const void* options, size_t* bytes)> invoke;
  // Only for a call that was accepted.
  std::function<testing::AssertionResult()> matches_reference;
};

template <typename Options>
std::span<const std::byte> BytesOf(const Options& options) {
  return std::as_bytes(std::span(&options, 1));
}

// Makes the call, and then again as the draw's mode says.
void Judge(Draw& draw, const Call& call);

// Whether a query or a plan's build passed. If not, it must have had cause, and say so.
bool Passed(const Draw& draw, const skatter_status& status);

// The shape that a query gave, or any if it failed.
Dims ShapeFrom(const Draw& draw, const std::function<skatter_status(skatter_shape*)>& query);

// A plan whose struct may be spoilt.
class LoosePlan {
 public:
  // Leaves a tensor in `index` if the plan is not wanted, or cannot be built.
  LoosePlan(Draw& draw, bool wanted, const Array& ids, int64_t extent, const IndexRules& rules);
  LoosePlan(const LoosePlan&) = delete;

  skatter_plan* get() { return index.plan != nullptr ? &copy_ : nullptr; }

  skatter_index index;

 private:
  std::optional<Plan> plan_;
  skatter_plan copy_ = {};
};

}  // namespace skatter::test::fuzz

#endif  // SKATTER_TESTS_FUZZ_JUDGE_H_
