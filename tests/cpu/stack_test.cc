// Holds calls, and the tasks that they give to a hook, to the stack that the manual states.
#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/samples.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kCallBytes = 52 << 10;
constexpr int64_t kTaskBytes = 36 << 10;

using Call = std::function<skatter_status(const skatter_context*)>;

// Runs `work` on a new thread with a poisoned stack, and returns how far down the poison is gone.
// Overflowing a small stack would prove less, since a large frame can step over its guard page.
int64_t StackUsedBy(std::function<void()> work) {
  GuardedBuffer stack(128 << 10, Edge::kStart);
  stack.Poison();
  struct Start {
    std::function<void()>& work;
    std::byte* frame;
  } start = {work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread;
  const auto run = [](void* given) -> void* {
    static_cast<Start*>(given)->frame = static_cast<std::byte*>(__builtin_frame_address(0));
    static_cast<Start*>(given)->work();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, run, &start), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return start.frame -
         std::find_if(stack.data(), start.frame, [](std::byte b) { return b != kPoison; });
}

// `pool` points to the most stack that a task has used.
void MeasureTasks(void* pool, int32_t count, skatter_task task, void* closure) {
  int64_t& most = *static_cast<int64_t*>(pool);
  for (int32_t i = 0; i < count; ++i) most = std::max(most, StackUsedBy([&] { task(closure, i); }));
}

// The deepest that the caller goes, as when a pool's other threads are slow to wake.
void OnTheCaller(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

void ExpectFits(const Call& call) {
  skatter_status status = {};
  for (const int64_t num_threads : {1, 4}) {
    const skatter_context context = {.parallel_for = OnTheCaller, .num_threads = num_threads};
    EXPECT_LE(StackUsedBy([&] { status = call(&context); }), kCallBytes) << num_threads;
    EXPECT_TRUE(IsOk(status));
  }
  int64_t task_bytes = 0;
  const skatter_context context = {
      .parallel_for = MeasureTasks, .pool = &task_bytes, .num_threads = 4};
  EXPECT_TRUE(IsOk(call(&context)));
  EXPECT_GT(task_bytes, 0);
  EXPECT_LE(task_bytes, kTaskBytes);
}

Array ColumnMajor(int64_t rows, int64_t columns) {
  return Array::Zeros(kFloat32, {rows, columns}, {1, rows});
}

TEST(Stack, OfEachKindOfCall) {
  for (const Sample& sample : Samples()) {
    SCOPED_TRACE(sample.name);
    const Outputs outputs = sample.NewOutputs();
    ExpectFits([&](const skatter_context* context) { return sample.run(context, outputs); });
  }
}

// A copy between layouts has the largest frame, so the deepest calls are those that make one from
// within another step.
TEST(Stack, OfCallsThatCopyBetweenLayouts) {
  constexpr int64_t kEntries = 100'000;
  constexpr int64_t kSlots = 3000;
  Random random(1);
  const Array ids = Indices(UniformIndices(random, kEntries, kSlots));
  for (const int64_t width : {2, 3, 40}) {
    SCOPED_TRACE(width);
    const Array table = Array::Zeros(kFloat32, {kSlots, width});
    const Array entries = Array::Zeros(kFloat32, {kEntries, width});
    const Array out = ColumnMajor(kSlots, width);
    const Array grad_entries = ColumnMajor(kEntries, width);
    ExpectFits([&](const skatter_context* context) {
      return skatter_gather(context, out.tensor(), {ids.tensor()}, nullptr, entries.tensor());
    });
    // Accumulators copy a table whose slots lie apart, here within a gradient.
    const Array spaced = Array::Zeros(kFloat32, {kSlots, width}, {2 * width, 2});
    const skatter_segment_reduce_options through_rows = {
        .ids = {ids.tensor()}, .num_segments = kSlots, .rows = {ids.tensor()}};
    ExpectFits([&](const skatter_context* context) {
      return skatter_segment_reduce_backward(context, table.tensor(), table.tensor(), &through_rows,
                                             SKATTER_RULE_EXACT, spaced.tensor(), nullptr);
    });
    for (const skatter_reduce reduce :
         {SKATTER_REDUCE_SUM, SKATTER_REDUCE_MEAN, SKATTER_REDUCE_PROD}) {
      const skatter_segment_reduce_options segments = {
          .ids = {ids.tensor()}, .num_segments = kSlots, .reduce = reduce};
      const skatter_scatter_options scatter = {.reduce = reduce};
      ExpectFits([&](const skatter_context* context) {
        return skatter_segment_reduce(context, entries.tensor(), &segments, out.tensor(), nullptr);
      });
      ExpectFits([&](const skatter_context* context) {
        return skatter_segment_reduce_backward(context, out.tensor(), entries.tensor(), &segments,
                                               SKATTER_RULE_EXACT, grad_entries.tensor(), nullptr);
      });
      ExpectFits([&](const skatter_context* context) {
        return skatter_scatter(context, table.tensor(), {ids.tensor()}, entries.tensor(), &scatter,
                               out.tensor());
      });
      ExpectFits([&](const skatter_context* context) {
        return skatter_scatter_backward(context, table.tensor(), table.tensor(), {ids.tensor()},
                                        entries.tensor(), &scatter, SKATTER_RULE_EXACT,
                                        out.tensor(), grad_entries.tensor());
      });
    }
  }
}

// Its table is too large for the caches, so it sorts out batches of entries on the stack.
TEST(Stack, OfAGatherInBands) {
  constexpr int64_t kRows = 16'384;
  Random random(1);
  const Array table = Array::Zeros(kInt32, {kRows, 256});
  const Array index = Indices(UniformIndices(random, 4 * kRows, kRows));
  const Array out = Array::Zeros(kInt32, {4 * kRows, 256});
  ExpectFits([&](const skatter_context* context) {
    return skatter_gather(context, table.tensor(), {index.tensor()}, nullptr, out.tensor());
  });
}

}  // namespace
}  // namespace skatter::test
