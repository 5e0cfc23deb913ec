#include "tests/support/samples.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kEntries = 100'000;
constexpr int64_t kSlots = 3000;
constexpr int64_t kWidth = 12;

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
  const Array table = RandomArray(random, kFloat32, {kSlots, kWidth}, values);
  const Array entries = RandomArray(random, kFloat32, {kEntries, kWidth}, values);
  const Array scalars = RandomArray(random, kFloat32, {kEntries}, values);
  const Array ids = Indices(SkewedIndices(random, kEntries, kSlots));
  const Array rows = Indices(UniformIndices(random, kEntries, kSlots));
  const Array cells = Indices(SkewedIndices(random, entries.size(), kSlots)).View(entries.shape());
  const Array coordinates = cells.View({kEntries, 3});
  const auto plan = std::make_shared<Plan>(ids, kSlots);

  std::vector<Sample> samples;
  const auto add = [&](const char* name, Outputs like, decltype(Sample::run) run) {
    Sample& sample = samples.emplace_back(Sample{name, std::move(like), std::move(run)});
    sample.expected = sample.NewOutputs();
    const skatter_context context = {.num_threads = 1};
    EXPECT_TRUE(IsOk(sample.run(&context, sample.expected))) << name;
  };
  const auto by_ids = [=](skatter_reduce reduce) -> skatter_segment_reduce_options {
    return {.ids = {ids.tensor()}, .num_segments = kSlots, .reduce = reduce};
  };
  using Context = const skatter_context*;
  static constexpr skatter_scatter_options kSum = {.reduce = SKATTER_REDUCE_SUM};
  static constexpr skatter_scatter_options kMax = {.reduce = SKATTER_REDUCE_MAX};

  add("plan", {ids}, [=](Context context, const Outputs& out) {
    const GuardedBuffer storage(4 << 20, Edge::kStart);
    skatter_plan built = {};
    const skatter_status status = skatter_plan_build(context, ids.tensor(), kSlots, nullptr,
                                                     storage.data(), storage.size(), &built);
    if (status.code == SKATTER_OK) std::copy_n(built.order, kEntries, out[0].origin<int32_t>());
    return status;
  });
  add("segment_reduce", {table}, [=](Context context, const Outputs& out) {
    skatter_segment_reduce_options options = by_ids(SKATTER_REDUCE_MEAN);
    options.rows = {rows.tensor()};
    return skatter_segment_reduce(context, table.tensor(), &options, out[0].tensor(), nullptr);
  });
  add("segment_reduce by a plan", {table}, [=](Context context, const Outputs& out) {
    const skatter_segment_reduce_options options = {.ids = {nullptr, plan->get()}};
    return skatter_segment_reduce(context, entries.tensor(), &options, out[0].tensor(), nullptr);
  });
  add("segment_reduce_backward", {table, scalars}, [=](Context context, const Outputs& out) {
    skatter_segment_reduce_options options = by_ids(SKATTER_REDUCE_SUM);
    options.rows = {rows.tensor()};
    options.weights = scalars.tensor();
    return skatter_segment_reduce_backward(context, table.tensor(), table.tensor(), &options,
                                           SKATTER_RULE_EXACT, out[0].tensor(), out[1].tensor());
  });
  add("segment_softmax", {entries}, [=](Context context, const Outputs& out) {
    const skatter_segment_softmax_options options = {.ids = {ids.tensor()}, .num_segments = kSlots};
    return skatter_segment_softmax(context, entries.tensor(), &options, out[0].tensor());
  });
  add("segment_softmax_backward", {entries}, [=](Context context, const Outputs& out) {
    const skatter_segment_softmax_options options = {.ids = {nullptr, plan->get()}};
    return skatter_segment_softmax_backward(context, entries.tensor(), entries.tensor(), &options,
                                            out[0].tensor());
  });
  add("sparse_softmax", {scalars}, [=](Context context, const Outputs& out) {
    return skatter_sparse_softmax(context, coordinates.tensor(), scalars.tensor(), nullptr,
                                  out[0].tensor(), nullptr);
  });
  add("sparse_softmax_backward", {scalars}, [=](Context context, const Outputs& out) {
    return skatter_sparse_softmax_backward(context, scalars.tensor(), scalars.tensor(),
                                           coordinates.tensor(), nullptr, out[0].tensor());
  });
  add("scatter", {table}, [=](Context context, const Outputs& out) {
    return skatter_scatter(context, table.tensor(), {ids.tensor()}, entries.tensor(), &kSum,
                           out[0].tensor());
  });
  add("scatter by a plan", {table}, [=](Context context, const Outputs& out) {
    return skatter_scatter(context, table.tensor(), {nullptr, plan->get()}, entries.tensor(), &kMax,
                           out[0].tensor());
  });
  add("scatter_elements", {table}, [=](Context context, const Outputs& out) {
    return skatter_scatter_elements(context, table.tensor(), cells.tensor(), entries.tensor(),
                                    &kSum, out[0].tensor());
  });
  add("scatter_backward", {table, entries}, [=](Context context, const Outputs& out) {
    return skatter_scatter_backward(context, table.tensor(), table.tensor(), {ids.tensor()},
                                    entries.tensor(), &kMax, SKATTER_RULE_EXACT, out[0].tensor(),
                                    out[1].tensor());
  });
  add("gather", {entries}, [=](Context context, const Outputs& out) {
    return skatter_gather(context, table.tensor(), {ids.tensor()}, nullptr, out[0].tensor());
  });
  add("gather_backward", {table}, [=](Context context, const Outputs& out) {
    return skatter_gather_backward(context, entries.tensor(), table.tensor(), {ids.tensor()},
                                   nullptr, out[0].tensor());
  });
  add("gather_dot", {scalars}, [=](Context context, const Outputs& out) {
    return skatter_gather_dot(context, table.tensor(), table.tensor(), {ids.tensor()},
                              {rows.tensor()}, nullptr, out[0].tensor());
  });
  add("gather_dot_backward", {table, table}, [=](Context context, const Outputs& out) {
    return skatter_gather_dot_backward(context, scalars.tensor(), table.tensor(), table.tensor(),
                                       {nullptr, plan->get()}, {rows.tensor()}, nullptr,
                                       out[0].tensor(), out[1].tensor());
  });
  add("transpose", {entries.View({kWidth, kEntries})}, [=](Context context, const Outputs& out) {
    return skatter_transpose(context, entries.tensor(), nullptr, out[0].tensor());
  });
  add("unique", {scalars, Array(kInt64, {kEntries}), Array(kInt64, {})},
      [=](Context context, const Outputs& out) {
        const skatter_unique_options options = {.return_inverse = 1};
        return skatter_unique(context, scalars.tensor(), &options, out[0].tensor(), nullptr,
                              out[1].tensor(), nullptr, out[2].tensor());
      });
  return samples;
}

}  // namespace skatter::test
