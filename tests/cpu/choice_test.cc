// Pins the method that each kind of call takes. A change to the tuning table or to a chooser that
// moves one of these should come with figures from //benchmarks:methods.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/cpu/platform/caches.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/reductions.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

enum Index : uint8_t { kUniform, kSorted, kPlanned };

using Call = std::function<skatter_status(const skatter_context*)>;

// The first method of `step` that the call takes, without the step's name.
std::string_view MethodOf(std::string_view step, int64_t threads, const Call& call) {
  internal::cpu::SetNearBytesForTesting(4 << 20);
  const Recorder recorder;
  const skatter_context context = {.num_threads = threads};
  EXPECT_TRUE(IsOk(call(&context)));
  for (const std::string_view method : recorder.methods()) {
    if (method.starts_with(step)) return method.substr(step.size());
  }
  return "none";
}

Array Floats(const Dims& shape) { return Array::Zeros(kFloat32, shape); }

Array MakeIndex(int64_t entries, int64_t slots, Index kind = kUniform) {
  Random random(1);
  std::vector<int64_t> index = UniformIndices(random, entries, slots);
  if (kind == kSorted) std::ranges::sort(index);
  return Indices(index, kInt64);
}

struct ScatterRow {
  // A scatter's reduction. "alone" leaves the target out, and "by ids" is a segment reduction.
  std::string_view call;
  int64_t entries;
  int64_t slots;
  int64_t width;
  Index index;
  std::string_view methods[3];  // On 1, 2 and 16 threads.
};

constexpr std::string_view kSerial = "serial";
constexpr std::string_view kAccumulate = "accumulate";
constexpr std::string_view kPrivatize = "privatize";
constexpr std::string_view kPartition = "radix_partition";
constexpr std::string_view kLast = "last_writer";
constexpr std::string_view kTwoPasses = "assign_then_fold";
constexpr std::string_view kOwner = "owner_computes";
constexpr std::string_view kSort = "sort_and_fold";

constexpr ScatterRow kScatters[] = {
    {"sum", 100, 10, 1, kUniform, {kSerial, kSerial, kSerial}},
    {"sum", 3000, 1000, 1, kUniform, {kOwner, kOwner, kOwner}},
    {"sum", 10'000, 1000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum", 2048, 1'000'000, 1, kUniform, {kSerial, kSerial, kSerial}},
    {"sum", 31'000, 1'000'000, 1, kUniform, {kOwner, kOwner, kOwner}},
    {"sum", 400'000, 40'000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum", 4'000'000, 4'000'000, 1, kUniform, {kPartition, kPartition, kPartition}},
    {"sum", 300'000, 1'800'000, 1, kUniform, {kOwner, kOwner, kOwner}},
    {"sum", 400'000, 40'000, 4, kUniform, {kAccumulate, kAccumulate, kPartition}},
    {"sum", 10'000, 1000, 64, kUniform, {kOwner, kOwner, kSort}},
    {"sum", 400'000, 1333, 64, kUniform, {kOwner, kOwner, kSort}},
    {"sum", 400'000, 40'000, 64, kUniform, {kSort, kSort, kSort}},
    {"sum", 400'000, 40'000, 1, kSorted, {kOwner, kOwner, kSort}},
    {"sum", 400'000, 1333, 1, kSorted, {kSort, kSort, kSort}},
    {"sum", 400'000, 40'000, 4, kSorted, {kSort, kSort, kSort}},
    {"sum", 400'000, 40'000, 1, kPlanned, {kAccumulate, kAccumulate, kSort}},
    {"sum", 10'000, 1000, 64, kPlanned, {kOwner, kOwner, kSort}},
    {"max", 10'000, 1000, 1, kUniform, {kOwner, kOwner, kOwner}},
    {"max", 400'000, 40'000, 1, kUniform, {kAccumulate, kPrivatize, kPrivatize}},
    {"max", 400'000, 40'000, 4, kUniform, {kAccumulate, kPrivatize, kPrivatize}},
    {"max alone", 100, 10, 1, kUniform, {kTwoPasses, kTwoPasses, kTwoPasses}},
    {"max alone", 10'000, 1000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"max alone", 10'000, 1000, 64, kUniform, {kSort, kSort, kSort}},
    {"assign", 10'000, 1000, 1, kUniform, {kOwner, kOwner, kOwner}},
    {"assign", 400'000, 40'000, 1, kUniform, {kAccumulate, kLast, kLast}},
    {"assign", 400'000, 40'000, 4, kUniform, {kLast, kLast, kLast}},
    {"assign", 10'000, 1000, 64, kUniform, {kLast, kLast, kSort}},
    {"mean by ids", 100, 10, 1, kUniform, {kSort, kSort, kSort}},
    {"mean by ids", 10'000, 1000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"mean by ids", 400'000, 40'000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"mean by ids", 400'000, 40'000, 1, kSorted, {kSort, kSort, kSort}},
    {"sum by ids", 1000, 1'000'000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum by ids", 1000, 1'000'000, 1, kSorted, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum by ids", 10'000, 30'000, 2, kSorted, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum by ids", 170'000, 560'000, 2, kSorted, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum by ids", 400'000, 1000, 9, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"sum by ids", 100'000, 1000, 32, kUniform, {kSort, kSort, kSort}},
    {"mean", 2000, 50'000, 1, kUniform, {kAccumulate, kAccumulate, kAccumulate}},
    {"mean", 2000, 50'000, 3, kUniform, {kSort, kSort, kSort}},
    {"mean", 100'000, 3'000'000, 1, kUniform, {kSort, kSort, kSort}},
    {"mean by ids", 10'000, 1000, 64, kUniform, {kSort, kSort, kSort}},
};

TEST(Choice, OfAScatter) {
  for (const ScatterRow& row : kScatters) {
    const skatter_reduce reduce = ReductionNamed(row.call.substr(0, row.call.find(' '))).value;
    const Array table = Floats({row.slots, row.width});
    const Array updates = Floats({row.entries, row.width});
    const Array values = MakeIndex(row.entries, row.slots, row.index);
    const Plan plan(row.index == kPlanned ? values : Indices({}), row.slots);
    const skatter_index index =
        row.index == kPlanned ? skatter_index{nullptr, plan.get()} : skatter_index{values.tensor()};
    const skatter_scatter_options scatter = {.reduce = reduce,
                                             .exclude_self = row.call.ends_with("alone")};
    const skatter_segment_reduce_options segments = {
        .ids = index, .num_segments = row.slots, .reduce = reduce};
    const Call call = [&](const skatter_context* context) {
      return row.call.ends_with("by ids")
                 ? skatter_segment_reduce(context, updates.tensor(), &segments, table.tensor(),
                                          nullptr)
                 : skatter_scatter(context, table.tensor(), index, updates.tensor(), &scatter,
                                   table.tensor());
    };
    const std::string_view* expected = row.methods;
    for (const int64_t threads : {1, 2, 16}) {
      EXPECT_EQ(MethodOf("scatter.", threads, call), *expected++)
          << "row " << &row - kScatters << " on " << threads << " threads";
    }
  }
}

TEST(Choice, OfAReductionByIdsWithOptions) {
  const auto method = [](std::string_view option, int64_t segments, int64_t width) {
    constexpr int64_t kEntries = 100'000;
    const Array ids = MakeIndex(kEntries, segments);
    const Array weights = option == "weights" ? Floats({kEntries}) : Array();
    const Array rows = option == "rows" ? MakeIndex(kEntries, kEntries) : Array();
    const Array arg = option == "arg" ? Array::Zeros(kInt64, {segments, width}) : Array();
    const skatter_segment_reduce_options options = {
        .ids = {ids.tensor()},
        .num_segments = segments,
        .rows = {rows.tensor()},
        .weights = weights.tensor(),
        .reduce = arg ? SKATTER_REDUCE_MAX : SKATTER_REDUCE_SUM,
        .return_arg = arg ? 1 : 0};
    return MethodOf("scatter.", 2, [&](const skatter_context* context) {
      return skatter_segment_reduce(context, Floats({kEntries, width}).tensor(), &options,
                                    Floats({segments, width}).tensor(), arg.tensor());
    });
  };
  EXPECT_EQ(method("weights", 1000, 2), kAccumulate);
  EXPECT_EQ(method("weights", 1000, 3), kSort);
  EXPECT_EQ(method("rows", 1000, 8), kAccumulate);
  EXPECT_EQ(method("rows", 1000, 9), kSort);
  EXPECT_EQ(method("arg", 40, 1), kAccumulate);
  EXPECT_EQ(method("arg", 40, 2), kSort);
  EXPECT_EQ(method("arg", 1000, 1), kSort);
}

TEST(Choice, OfAScatterOfElements) {
  const Array table = Floats({256, 256});
  const Array updates = Floats({256, 256});
  const Array index = MakeIndex(table.size(), 256).View(table.shape());
  for (const int32_t axis : {0, 1}) {
    const skatter_scatter_options options = {.reduce = SKATTER_REDUCE_SUM, .axis = axis};
    const Call call = [&](const skatter_context* context) {
      return skatter_scatter_elements(context, table.tensor(), index.tensor(), updates.tensor(),
                                      &options, table.tensor());
    };
    EXPECT_EQ(MethodOf("scatter.", 2, call), kAccumulate);
  }
}

TEST(Choice, OfAGrouping) {
  const auto method = [](int64_t entries, int64_t segments, Index kind) {
    const Array ids = MakeIndex(entries, segments, kind);
    const skatter_segment_softmax_options options = {.ids = {ids.tensor()},
                                                     .num_segments = segments};
    return MethodOf("group.", 2, [&](const skatter_context* context) {
      return skatter_segment_softmax(context, Floats({entries}).tensor(), &options,
                                     Floats({entries}).tensor());
    });
  };
  EXPECT_EQ(method(3000, 300, kSorted), "search");
  EXPECT_EQ(method(3000, 300, kUniform), "counting_sort");
  EXPECT_EQ(method(3000, 12'000, kUniform), "counting_sort");
  EXPECT_EQ(method(3000, 12'001, kUniform), "radix_sort");
  EXPECT_EQ(method(60'000, 30'000, kUniform), "bucket_sort");
  EXPECT_EQ(method(100'000, 3000, kUniform), "none");  // The softmax partitions its terms.
}

TEST(Choice, OfAGather) {
  const auto method = [](int64_t entries, int64_t slots, int64_t width) {
    return MethodOf("gather.", 2, [&](const skatter_context* context) {
      return skatter_gather(context, Floats({slots, width}).tensor(),
                            {MakeIndex(entries, slots).tensor()}, nullptr,
                            Floats({entries, width}).tensor());
    });
  };
  EXPECT_EQ(method(200, 1000, 64), "serial");
  EXPECT_EQ(method(20'000, 1000, 64), "tiles");
  EXPECT_EQ(method(16'500, 4100, 1024), "bands");
  EXPECT_EQ(method(8000, 4100, 1024), "tiles");

  const auto in_fortran_order = [](int64_t entries) {
    return MethodOf("gather.", 2, [&](const skatter_context* context) {
      return skatter_gather(context, Array::Zeros(kFloat32, {1000, 64}, {1, 1000}).tensor(),
                            {MakeIndex(entries, 1000).tensor()}, nullptr,
                            Floats({entries, 64}).tensor());
    });
  };
  EXPECT_EQ(in_fortran_order(2000), "tiles");
  EXPECT_EQ(in_fortran_order(3000), "staged");

  const Dims shape = {100, 8};
  const skatter_gather_options options = {.axis = 1};
  const Call call = [&](const skatter_context* context) {
    return skatter_gather_elements(context, Floats(shape).tensor(),
                                   MakeIndex(800, 8).View(shape).tensor(), &options,
                                   Floats(shape).tensor());
  };
  EXPECT_EQ(MethodOf("gather.", 2, call), "lines");
}

TEST(Choice, OfAFold) {
  const auto method = [](std::string_view op, int64_t entries, int64_t heads, int64_t width) {
    const Array offsets = Indices({0, entries / 2, entries});
    const Array weights = heads > 1 ? Floats({entries, heads}) : Array();
    const skatter_segment_reduce_options options = {.offsets = offsets.tensor(),
                                                    .weights = weights.tensor(),
                                                    .reduce = ReductionNamed(op).value};
    return MethodOf("fold.", 2, [&](const skatter_context* context) {
      return skatter_segment_reduce(context, Floats({entries, heads, width}).tensor(), &options,
                                    Floats({2, heads, width}).tensor(), nullptr);
    });
  };
  EXPECT_EQ(method("sum", 200, 1, 16), "serial");
  EXPECT_EQ(method("sum", 5000, 1, 4), "batches");
  EXPECT_EQ(method("sum", 5000, 1, 16), "pipeline");
  EXPECT_EQ(method("sum", 5000, 1, 24), "batches");
  EXPECT_EQ(method("mean", 5000, 1, 100), "pipeline");
  EXPECT_EQ(method("max", 5000, 1, 64), "batches");
  EXPECT_EQ(method("sum", 5000, 8, 8), "heads");
}

TEST(Choice, OfAGradient) {
  const auto method = [](std::string_view op, int64_t entries, int64_t width) {
    const Array offsets = Indices({0, entries});
    const Array weights = op == "sum" ? Floats({entries}) : Array();
    const skatter_segment_reduce_options options = {.offsets = offsets.tensor(),
                                                    .weights = weights.tensor(),
                                                    .reduce = ReductionNamed(op).value};
    return MethodOf("gradient.", 2, [&](const skatter_context* context) {
      return skatter_segment_reduce_backward(
          context, Floats({1, width}).tensor(), Floats({entries, width}).tensor(), &options,
          SKATTER_RULE_EXACT, Floats({entries, width}).tensor(), nullptr);
    });
  };
  EXPECT_EQ(method("sum", 1000, 1), "scalars");
  EXPECT_EQ(method("sum", 1000, 2), "terms");
  EXPECT_EQ(method("max", 1000, 1), "runs");
  EXPECT_EQ(method("max", 1000, 32), "runs");
  EXPECT_EQ(method("max", 1000, 33), "terms");
  // Past this, float32 would round the number of ties.
  EXPECT_EQ(method("max", (1 << 24) + 1, 1), "terms");
}

TEST(Choice, OfUnique) {
  const auto method = [](int64_t keys, int64_t distinct, int64_t spread) {
    const Array data = MakeIndex(keys, distinct);
    std::for_each_n(data.origin<int64_t>(), keys, [=](int64_t& key) { key *= spread; });
    return MethodOf("unique.", 2, [&](const skatter_context* context) {
      return skatter_unique(context, data.tensor(), nullptr, Array::Zeros(kInt64, {keys}).tensor(),
                            nullptr, nullptr, nullptr, Array(kInt64, {}).tensor());
    });
  };
  constexpr int64_t kWide = 1'000'003;
  EXPECT_EQ(method(100'000, 50'000, 1), "direct");
  EXPECT_EQ(method(1000, 100, kWide), "sort");
  EXPECT_EQ(method(100'000, 1000, kWide), "hash");
  EXPECT_EQ(method(100'000, 100'000, kWide), "sort");
  EXPECT_EQ(method(800'000, 150'000, kWide), "partitioned_hash");
}

}  // namespace
}  // namespace skatter::test
