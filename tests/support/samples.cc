#include "tests/support/samples.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <type_traits>

#include "tests/support/catalogue.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr Extents kExtents = {.outer = 2, .entries = 20'000, .slots = 1500, .inner = 12};

// Makes a Sample, as yet with no name and with outputs of the right shapes.
struct BindToHost {
  using Type = Sample;

  template <typename... Args>
  static Sample Bind(auto run, auto /*query*/, const Args&... args) {
    Sample sample;
    // Calls f(array, whether it is an output) on the arrays, and returns the arguments.
    const auto visit = [=](auto f) {
      bool is_past_options = false;
      const auto one = [&]<typename T>(const T& argument) {
        if constexpr (std::is_same_v<T, Array>) {
          return f(argument, is_past_options);
        } else {
          is_past_options |= std::is_pointer_v<T>;
          return argument;
        }
      };
      return std::tuple{one(args)...};
    };
    visit([&](const Array& array, bool is_output) {
      if (is_output) sample.expected.push_back(array);
      return 0;
    });
    sample.run = [=](const skatter_context* context, const Outputs& outputs) {
      size_t next = 0;
      return std::apply(std::bind_front(run, context),
                        visit([&](const Array& array, bool is_output) {
                          return is_output ? outputs[next++].tensor() : array.tensor();
                        }));
    };
    return sample;
  }
};

Sample PlanSample(const Array& ids) {
  const auto run = [=](const skatter_context* context, const Outputs& out) {
    const GuardedBuffer storage(4 << 20, Edge::kStart);
    skatter_plan built = {};
    const skatter_status status = skatter_plan_build(context, ids.tensor(), kExtents.slots, nullptr,
                                                     storage.data(), storage.size(), &built);
    if (status.code == SKATTER_OK) std::copy_n(built.order, ids.size(), out[0].origin<int32_t>());
    return status;
  };
  return {"plan", {ids}, run};
}

}  // namespace

Outputs Sample::NewOutputs() const {
  Outputs outputs;
  for (const Array& one : expected) outputs.emplace_back(one.dtype(), one.shape());
  return outputs;
}

testing::AssertionResult Sample::IsRight(const skatter_status& status,
                                         const Outputs& outputs) const {
  testing::AssertionResult result = IsOk(status);
  for (size_t i = 0; i < outputs.size() && result; ++i) result = SameBits(outputs[i], expected[i]);
  return result << " in " << name;
}

testing::AssertionResult Sample::Passes(const skatter_context& context) const {
  const Outputs outputs = NewOutputs();
  return IsRight(run(&context, outputs), outputs);
}

std::vector<Sample> Samples(Values values) {
  Random random(1);
  Operands shared(kExtents);
  for (Array* floats : {&shared.table, &shared.table_grad, &shared.entries, &shared.entries_grad,
                        &shared.values, &shared.values_grad}) {
    *floats = RandomArray(random, kFloat32, floats->shape(), values);
  }
  shared.index = Indices(SkewedIndices(random, kExtents.entries, kExtents.slots), kInt32);
  const auto plan = std::make_shared<Plan>(shared.index, kExtents.slots);

  std::vector<Sample> samples = {PlanSample(shared.index)};
  bool by_plan = false;
  for (const auto& entry : catalogue::kEntries<BindToHost>) {
    // Every other call that can take a plan gets one.
    by_plan ^= entry.input == kIndexOrPlan;
    const auto own = std::make_shared<Operands>(shared);
    own->ids = {shared.index.tensor(), nullptr};
    if (entry.input == kIndexOrPlan && by_plan) own->Use(plan->get());
    Sample& sample = samples.emplace_back(entry.bind(*own));
    sample.name = entry.name;
    sample.owned = {own, plan};
  }
  for (Sample& sample : samples) {
    sample.expected = sample.NewOutputs();
    const skatter_context context = {.num_threads = 1};
    EXPECT_TRUE(IsOk(sample.run(&context, sample.expected))) << sample.name;
  }
  return samples;
}

}  // namespace skatter::test
