// An index that changes during a call gives an error or some result, and never an access out of
// bounds. Every buffer ends at an inaccessible page, so such an access crashes the test.
//
// The fuzzer draws small calls. The shapes here are large enough for the CPU's other methods.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/backward_call.h"
#include "tests/support/changes.h"
#include "tests/support/compare.h"
#include "tests/support/dot_call.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/softmax_call.h"
#include "tests/support/trace.h"
#include "tests/support/unique_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kMany = 70'001;

// A call that has to succeed while nothing changes. Given `bytes`, it is the workspace query.
using Call = std::function<skatter_status(const skatter_context*, size_t* bytes)>;

// Makes each kind of change at each checkpoint of the call.
void ChangeBetweenSteps(const Array& index, const Call& call, int64_t num_threads) {
  skatter_context context = {.parallel_for = TasksInReverse, .num_threads = num_threads};
  ASSERT_TRUE(IsOk(call(&context, &context.workspace_bytes)));
  const auto workspace = MakeWorkspace(context.workspace_bytes);
  context.workspace = workspace->data();
  skatter_status status;
  const auto run = [&] { status = call(&context, nullptr); };
  const int64_t checkpoints = RunWithChanges(index, {}, run);
  ASSERT_TRUE(IsOk(status));
  ASSERT_GT(checkpoints, 0);

  // A call on many threads passes hundreds, and then each kind of change takes its own few.
  const int64_t step = checkpoints / 12 + 1;
  for (const Change change : kChanges) {
    const std::vector<std::byte> changed = Changed(index, change, index.size() / 2);
    for (int64_t at = static_cast<int64_t>(change) % step; at < checkpoints; at += step) {
      RunWithChanges(index, {{at, changed}}, run);
      EXPECT_TRUE(status.code == SKATTER_OK || status.message[0] != '\0');
    }
  }
  EXPECT_TRUE(workspace->SlackIsPoisoned());
}

// Another thread keeps spoiling and restoring a few values, which also reaches inside the steps.
template <typename Bits>
void ChangeFromAnotherThread(const Array& index, const Call& call) {
  std::atomic<bool> started = false;
  const std::jthread writer([&](const std::stop_token& stop) {
    Random random(1);
    volatile Bits* values = index.origin<Bits>();
    const int64_t positions[] = {0, index.size() / 3, index.size() - 1};
    for (started = true; !stop.stop_requested();) {
      const int64_t position = random.Pick(positions);
      const Bits original = values[position];
      values[position] = random.OneIn(2) ? Bits{1} << (8 * sizeof(Bits) - 2) : values[1];
      values[position] = original;
    }
  });
  while (!started) std::this_thread::yield();
  const skatter_context context = {.num_threads = 1};
  for (int i = 0; i < 10; ++i) {
    const skatter_status status = call(&context, nullptr);
    EXPECT_TRUE(status.code == SKATTER_OK || status.message[0] != '\0');
  }
}

// `index` is row-major.
void ExpectInBounds(const Array& index, const Call& call) {
  for (const int64_t num_threads : {1, 3, 12}) ChangeBetweenSteps(index, call, num_threads);
  if (index.dtype().bytes == 4) ChangeFromAnotherThread<uint32_t>(index, call);
  if (index.dtype().bytes == 8) ChangeFromAnotherThread<uint64_t>(index, call);
}

template <typename TestCall>
Call Of(TestCall& call) {
  return [&call](const skatter_context* context, size_t* bytes) {
    call.context = *context;
    if (bytes == nullptr) {
      if constexpr (requires { call.Run(); }) {
        return call.Run();
      } else {
        return call.Run(*context);
      }
    }
    *bytes = call.WorkspaceBytes();
    return skatter_status();
  };
}

Call Of(const Backward& call, const Array& first, const Array& second) {
  return [=](const skatter_context* context, size_t* bytes) {
    return call(context, first.tensor(), second.tensor(), bytes);
  };
}

class ChangingIndex : public testing::Test {
 protected:
  // The two dtypes take turns.
  Array Index(const Dims& shape, int64_t bound, bool sorted = false) {
    std::vector<int64_t> values = UniformIndices(random_, Product(shape), bound);
    if (sorted) std::ranges::sort(values);
    return Indices(values, kIndexDTypes[++indices_ % 2]).View(shape);
  }

  Array Data(const Dims& shape, DType dtype = kFloat32) {
    return RandomArray(random_, dtype, shape, Values::kFactors);
  }

  Random random_{1};
  int64_t indices_ = 0;
};

TEST_F(ChangingIndex, Gather) {
  struct Case {
    Dims table;
    Dims index;
    Dims out;
    decltype(&skatter_gather_elements) function = nullptr;
    skatter_gather_options options = {};
  };
  for (const Case& one : std::vector<Case>{
           {{50}, {100}, {100}},
           {{50, 3}, {100}, {100, 3}},
           {{3000}, {kMany}, {kMany}},
           {{3000, 40}, {5000}, {5000, 40}},
           {{3000}, {kMany}, {kMany}, nullptr, {.wrap_negative = 1}},
           {{200, 200}, {200, 200}, {200, 200}, skatter_gather_elements, {.axis = 0}},
           {{200, 200}, {200, 200}, {200, 200}, skatter_gather_elements, {.axis = 1}},
           {{200, 200}, {kMany, 2}, {kMany}, skatter_gather_nd},
       }) {
    SCOPED_TRACE(ToString(one.table) + ToString(one.index));
    const Array table = Data(one.table);
    const Array index = Index(one.index, one.table[0]);
    const Array out(kFloat32, one.out);
    ExpectInBounds(index, [&](const skatter_context* context, size_t* bytes) {
      const DLTensor* data = table.tensor();
      if (bytes != nullptr) {
        *bytes = SKATTER_WORKSPACE_ALIGNMENT;  // A gather needs none.
        return skatter_status();
      }
      return one.function != nullptr
                 ? one.function(context, data, index.tensor(), &one.options, out.tensor())
                 : skatter_gather(context, data, {index.tensor()}, &one.options, out.tensor());
    });
  }
}

TEST_F(ChangingIndex, GatherDot) {
  constexpr int64_t kEntries = 5000;
  const Array scores = Data({kEntries, 2});
  const DotGradients gradients = {Data({300, 2, 5}), Data({40, 2, 5})};
  for (const auto out_of_range : {SKATTER_OUT_OF_RANGE_ERROR, SKATTER_OUT_OF_RANGE_DROP}) {
    const DotCall call = {{Data({300, 2, 5}), Data({40, 2, 5}), Index({kEntries}, 300),
                           Index({kEntries}, 40), false, out_of_range}};
    for (const Array& index : {call.args.a_index, call.args.b_index}) {
      ExpectInBounds(index, [&](const skatter_context* context, size_t* bytes) {
        return call.Forward(context, scores, bytes);
      });
      const Call backward = [&](const skatter_context* context, size_t* bytes) {
        return call.Backward(context, scores, gradients, bytes);
      };
      ChangeBetweenSteps(index, backward, 3);
    }
  }
}

TEST_F(ChangingIndex, Scatter) {
  struct Case {
    skatter_reduce reduce;
    int64_t entries;
    int64_t slots;
    int64_t width = 1;
    bool sorted = false;
    DType dtype = kFloat32;
  };
  constexpr auto kSum = SKATTER_REDUCE_SUM;
  for (const Case& one : std::vector<Case>{
           {kSum, 100, 50},
           {kSum, 100, 50, 3},
           {kSum, 3000, 5},
           {kSum, kMany, 3001},
           {kSum, kMany, 3001, 3},
           {kSum, kMany, 100'000},
           {kSum, kMany, 100'000, 1, true},
           {kSum, 3000, 200'000},
           {kSum, 10'000, 300, 20},
           {kSum, 10'000, 300, 3, true},
           {SKATTER_REDUCE_MAX, kMany, 300},
           {SKATTER_REDUCE_MAX, 3000, 200'000},
           {SKATTER_REDUCE_ASSIGN, kMany, 300},
           {SKATTER_REDUCE_ASSIGN, 10'000, 300, 20},
           {SKATTER_REDUCE_ASSIGN, 10'000, 10'000, 20},
           {SKATTER_REDUCE_ASSIGN, kMany, 100, 1, true},
           {SKATTER_REDUCE_MEAN, 20'000, 20'000, 9},
           {SKATTER_REDUCE_DIV, 5000, 300, 2, false, kFloat16},
       }) {
    SCOPED_TRACE(testing::Message() << one.reduce << ": " << one.entries << " x " << one.width
                                    << " into " << one.slots);
    const Array index = Index({one.entries}, one.slots, one.sorted);
    ScatterCall call({Data({one.slots, one.width}, one.dtype),
                      {.index = index},
                      Data({one.entries, one.width}, one.dtype),
                      one.reduce},
                     {.in_place = true});
    ExpectInBounds(index, Of(call));
  }
}

TEST_F(ChangingIndex, ScatterOfElements) {
  for (const int32_t axis : {0, 1}) {
    const Array index = Index({300, 300}, 300);
    ScatterCall call(
        {Data({300, 300}), {Form::kElements, index, axis}, Data({300, 300}), SKATTER_REDUCE_SUM});
    ExpectInBounds(index, Of(call));
  }
}

TEST_F(ChangingIndex, IntegerDivisors) {
  const Array divisors = Data({5000, 8}, kInt32);
  ScatterCall call(
      {Data({300, 8}, kInt32), {.index = Index({5000}, 300)}, divisors, SKATTER_REDUCE_DIV});
  ExpectInBounds(divisors, Of(call));
}

TEST_F(ChangingIndex, ScatterBackward) {
  for (const auto reduce :
       {SKATTER_REDUCE_ASSIGN, SKATTER_REDUCE_MEAN, SKATTER_REDUCE_MAX, SKATTER_REDUCE_PROD}) {
    const ScatterArgs args = {
        Data({3000, 2}), {.index = Index({10'000}, 3000)}, Data({10'000, 2}), reduce};
    ExpectInBounds(args.at.index, Of(test::ScatterBackward(args.target, args),
                                     Array(kFloat32, {3000, 2}), Array(kFloat32, {10'000, 2})));
  }
}

// Each index of a reduction changes in turn, forwards and backwards.
TEST_F(ChangingIndex, SegmentReduce) {
  constexpr int64_t kEntries = 33'000;
  const auto weighted = [&](SegmentArgs args, skatter_reduce reduce) {
    args.reduce = reduce;
    args.weights = Data({kEntries});
    return args;
  };
  const SegmentArgs by_offsets = {.data = Data({500, 2}),
                                  .offsets = Index({1001}, kEntries + 1, true),
                                  .rows = Index({kEntries}, 500)};
  const SegmentArgs by_ids = {.data = Data({500}),
                              .ids = Index({kEntries}, 1000),
                              .num_segments = 1000,
                              .rows = Index({kEntries}, 500)};
  for (const SegmentArgs& args : std::vector<SegmentArgs>{
           {.data = Data({50, 3}), .offsets = Index({11}, 101, true), .rows = Index({100}, 50)},
           {.data = Data({kMany}), .offsets = Index({21}, kMany + 1, true)},
           {.data = Data({2000, 20}), .ids = Index({2000}, 100), .num_segments = 100},
           {.data = Data({kMany}),
            .ids = Index({kMany}, 50'000, true),
            .num_segments = 50'000,
            .wrap_negative = false,
            .out_of_range = SKATTER_OUT_OF_RANGE_CLAMP,
            .ids_sorted = true},
           {.data = Data({kMany}),
            .ids = Index({kMany}, 50),
            .num_segments = 50,
            .reduce = SKATTER_REDUCE_MEAN},
           {.data = Data({3000}), .ids = Index({3000}, 90'000), .num_segments = 90'000},
           weighted(by_offsets, SKATTER_REDUCE_MEAN),
           weighted(by_ids, SKATTER_REDUCE_MAX),
       }) {
    SegmentCall call(args);
    const Call backward =
        Of(SegmentBackward(Data(call.out.shape()), args), Array(kFloat32, args.data.shape()),
           args.weights ? Array(kFloat32, args.weights.shape()) : Array());
    for (const Array& index : {args.ids, args.offsets, args.rows}) {
      if (!index) continue;
      SCOPED_TRACE(Describe(args.data) + ", " + Describe(index));
      ExpectInBounds(index, Of(call));
      ChangeBetweenSteps(index, backward, 3);
    }
  }
}

TEST_F(ChangingIndex, SoftmaxThatPartitionsItsTerms) {
  const MustRun method("softmax.partition");
  SoftmaxArgs args;
  args.values = Data({kMany});
  args.ids = Index({kMany}, 100);
  args.num_segments = 100;
  SoftmaxCall call(args);
  ExpectInBounds(args.ids, Of(call));
}

// A plan that was built from changing ids must be as safe to use as any other.
TEST_F(ChangingIndex, Plan) {
  const Array data = Data({kMany});
  const Array out(kFloat32, {3000});
  const auto storage = MakeWorkspace(1 << 20);
  for (const int32_t sorted : {0, 1}) {
    const Array ids = Index({kMany}, 3000, sorted != 0);
    const skatter_plan_options options = {.ids_sorted = sorted};
    ExpectInBounds(ids, [&](const skatter_context* context, size_t* bytes) {
      size_t needed = 0;
      if (bytes != nullptr)
        return skatter_plan_workspace(context, ids.tensor(), 3000, &options, &needed, bytes);
      skatter_plan plan = {};
      const skatter_status status = skatter_plan_build(context, ids.tensor(), 3000, &options,
                                                       storage->data(), storage->size(), &plan);
      if (status.code != SKATTER_OK) return status;
      const skatter_segment_reduce_options by_plan = {.ids = {nullptr, &plan}};
      EXPECT_TRUE(
          IsOk(skatter_segment_reduce(nullptr, data.tensor(), &by_plan, out.tensor(), nullptr)));
      return status;
    });
  }
}

TEST_F(ChangingIndex, Softmax) {
  constexpr int64_t kEntries = 30'000;
  const Array values = Data({kEntries});
  for (const SoftmaxArgs& args : std::vector<SoftmaxArgs>{
           {.values = values, .ids = Index({kEntries}, 5000), .num_segments = 5000},
           {.values = values, .ids = Index({kEntries}, 1 << 20), .num_segments = 1 << 20},
           {.values = values, .offsets = Index({5}, kEntries + 1, true)},
           {.values = values, .indices = Index({kEntries, 2}, 300)},
           {.values = values, .indices = Index({kEntries, 2}, 300, true)},
           {.values = values, .indices = Index({kEntries, 5}, 1 << 20)},
       }) {
    SoftmaxCall call(args);
    ExpectInBounds(args.ids ? args.ids : args.offsets ? args.offsets : args.indices, Of(call));
  }
}

TEST_F(ChangingIndex, Unique) {
  // Keys for a table, a hash table and a sort, and then rows.
  const auto spread = [&](int64_t distinct) {
    std::vector<int64_t> keys = UniformIndices(random_, 20'000, distinct);
    for (int64_t& key : keys) key <<= 40;
    return Indices(keys, kInt64);
  };
  for (const UniqueArgs& args : std::vector<UniqueArgs>{
           {Index({kMany}, 3000), SKATTER_UNIQUE_ORDER_SORTED},
           {Index({kMany}, kMany), SKATTER_UNIQUE_ORDER_FIRST},
           {spread(50), SKATTER_UNIQUE_ORDER_FIRST},
           {spread(1 << 20), SKATTER_UNIQUE_ORDER_SORTED},
           {Index({5000, 3}, 20), SKATTER_UNIQUE_ORDER_SORTED, 0},
       }) {
    UniqueCall call(args);
    const Call run = Of(call);
    ExpectInBounds(args.data, [&](const skatter_context* context, size_t* bytes) {
      const skatter_status status = run(context, bytes);
      if (bytes != nullptr || status.code != SKATTER_OK) return status;
      // Callers index the values by the inverse, often with no check of their own.
      const int64_t* inverse = call.out.inverse.origin<int64_t>();
      const auto [least, greatest] =
          std::minmax_element(inverse, inverse + call.out.inverse.size());
      EXPECT_TRUE(*least >= 0 && *greatest < *call.out.count.origin<int64_t>());
      return status;
    });
  }
}

}  // namespace
}  // namespace skatter::test
