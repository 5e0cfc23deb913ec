// The thread hook, the built-in pool, and the state of the threads that call in.
#include <pmmintrin.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kThreads = 7;
constexpr unsigned kFlushToZero = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

// Unsorted and skewed, and large enough that every step is shared among threads.
SegmentArgs LargeArgs(uint64_t seed, Values values = Values::kMixed) {
  constexpr int64_t kCount = 200'000;
  Random random(seed);
  return {.data = RandomArray(random, kFloat32, {1000, 9}, values),
          .ids = Indices(SkewedIndices(random, kCount, 3000)),
          .num_segments = 3000,
          .rows = Indices(UniformIndices(random, kCount, 1000))};
}

// `pool` points to the largest count so far.
void NoteCount(void* pool, int32_t count) {
  int32_t& largest = *static_cast<int32_t*>(pool);
  largest = std::max(largest, count);
}

void InReverse(void* pool, int32_t count, skatter_task task, void* closure) {
  NoteCount(pool, count);
  while (count-- > 0) task(closure, count);
}

// The threads flush subnormals, as those of some frameworks do.
void OnNewThreads(void* pool, int32_t count, skatter_task task, void* closure) {
  NoteCount(pool, count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    threads.emplace_back([=] {
      _mm_setcsr(_mm_getcsr() | kFlushToZero);
      task(closure, i);
      EXPECT_EQ(_mm_getcsr() & kFlushToZero, kFlushToZero);
    });
  }
}

TEST(Hook, MayRunTasksInAnyOrderOnAnyThreads) {
  for (const Values values : {Values::kMixed, Values::kTiny}) {
    const SegmentArgs args = LargeArgs(1, values);
    const Array expected = reference::SegmentReduce(args).out;
    for (const skatter_parallel_for hook : {InReverse, OnNewThreads}) {
      int32_t largest_count = 0;
      SegmentCall call(args, {.num_threads = kThreads});
      call.context.parallel_for = hook;
      call.context.pool = &largest_count;
      ASSERT_TRUE(IsOk(call.RunGuarded()));
      EXPECT_TRUE(SameBits(call.out, expected));
      EXPECT_GT(largest_count, 1);
      EXPECT_LE(largest_count, kThreads);
    }
  }
}

TEST(Hook, MayBeGivenTheMostThreads) {
  int32_t largest_count = 0;
  SegmentCall call(LargeArgs(1), {.num_threads = 1024});
  call.context.parallel_for = InReverse;
  call.context.pool = &largest_count;
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_TRUE(SameBits(call.out, reference::SegmentReduce(call.args).out));
  EXPECT_GT(largest_count, kThreads);
}

TEST(Hook, SharesOutASingleLongSegment) {
  int32_t largest_count = 0;
  SegmentCall call(
      {.data = Array::Zeros(kFloat32, {100'000, 16}), .offsets = Indices({0, 100'000})},
      {.num_threads = kThreads});
  call.context.parallel_for = InReverse;
  call.context.pool = &largest_count;
  ASSERT_TRUE(IsOk(call.Run()));
  EXPECT_EQ(largest_count, kThreads);
}

TEST(Hook, IsSparedSmallCalls) {
  int32_t largest_count = 0;
  SegmentCall call({.data = Vector(kFloat32, {1, 2}), .ids = Indices({1, 0}), .num_segments = 2},
                   {.num_threads = kThreads});
  call.context.parallel_for = InReverse;
  call.context.pool = &largest_count;
  ASSERT_TRUE(IsOk(call.Run()));
  EXPECT_EQ(largest_count, 0);
}

TEST(Caller, KeepsItsFlushModeAndGetsSubnormals) {
  const SegmentArgs small = {.data = Vector(kFloat32, {0x1p-149, 0x1p-148}),
                             .offsets = Indices({0, 2})};
  for (const SegmentArgs& args : {small, LargeArgs(1, Values::kTiny)}) {
    const Array expected = reference::SegmentReduce(args).out;
    for (const int64_t num_threads : {int64_t{1}, kThreads}) {
      const SegmentCall call(args, {.num_threads = num_threads});
      const unsigned original = _mm_getcsr();
      _mm_setcsr(original | kFlushToZero);
      const skatter_status status = call.Run();
      const unsigned after = _mm_getcsr();
      _mm_setcsr(original);

      ASSERT_TRUE(IsOk(status));
      EXPECT_EQ(after & kFlushToZero, kFlushToZero);
      EXPECT_TRUE(SameBits(call.out, expected));
    }
  }
}

TEST(Pool, ServesConcurrentCallersThatShareAPlan) {
  const SegmentArgs shared = LargeArgs(1);
  const Plan plan(shared.ids, shared.num_segments);
  ASSERT_TRUE(IsOk(plan.status()));

  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      SegmentArgs args = shared;
      args.data = LargeArgs(caller).data;
      const Array expected = reference::SegmentReduce(args).out;
      for (int round = 0; round < 20; ++round) {
        SegmentCall call(args, {.num_threads = 2 + caller});
        if (round % 2 == 0) call.options.ids = {nullptr, plan.get()};
        ASSERT_TRUE(IsOk(call.Run()));
        ASSERT_TRUE(SameBits(call.out, expected));
      }
    });
  }
}

// The child inherits the pool's memory, perhaps in the middle of a call, but none of its threads.
TEST(Pool, SurvivesFork) {
  const SegmentArgs args = LargeArgs(1);
  const Array expected = reference::SegmentReduce(args).out;
  const auto works = [&] {
    const SegmentCall call(args, {.num_threads = kThreads});
    return IsOk(call.Run()) && SameBits(call.out, expected);
  };
  ASSERT_TRUE(works());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(works());
  });

  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);  // Turns a deadlock into a failure.
      _exit(works() ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

TEST(Pool, HasADefaultThreadCount) {
  for (const int64_t count : {1024, 1, 3}) {
    ASSERT_TRUE(IsOk(skatter_set_num_threads(count)));
    for (const int64_t bad : {0, -1, 1025}) {
      EXPECT_TRUE(IsError(skatter_set_num_threads(bad), SKATTER_INVALID_ARGUMENT, {"num_threads"}));
    }
    int64_t current = 0;
    ASSERT_TRUE(IsOk(skatter_get_num_threads(&current)));
    EXPECT_EQ(current, count);
  }

  int32_t largest_count = 0;
  SegmentCall call(LargeArgs(1), {.num_threads = 0});
  call.context.parallel_for = InReverse;
  call.context.pool = &largest_count;
  ASSERT_TRUE(IsOk(call.Run()));
  EXPECT_EQ(largest_count, 3);
}

}  // namespace
}  // namespace skatter::test
