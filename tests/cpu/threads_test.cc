// The thread hook, the built-in pool, and the state of the threads that call in.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#ifndef __aarch64__
#include <pmmintrin.h>
#endif

#include "gtest/gtest.h"
#include "runtime/cpu/platform/processor.h"
#include "tests/support/compare.h"
#include "tests/support/samples.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr int64_t kThreads = 7;
// Flushes subnormals and rounds towards zero. On x86-64, it also traps on every exception.
#ifdef __aarch64__
constexpr uint32_t kHostileMode = 1 << 24 | FE_TOWARDZERO;
#else
constexpr uint32_t kHostileMode = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON | _MM_ROUND_TOWARD_ZERO;
#endif

// Runs `work` in that mode, which it must leave as it is.
template <typename Work>
void InHostileMode(Work work) {
  using internal::cpu::FloatMode, internal::cpu::SetFloatMode;
  const uint32_t original = FloatMode();
  SetFloatMode(kHostileMode);
  work();
  const uint32_t after = FloatMode();
  SetFloatMode(original);
  EXPECT_EQ(after, kHostileMode);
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

void OnNewThreads(void* pool, int32_t count, skatter_task task, void* closure) {
  NoteCount(pool, count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    threads.emplace_back([=] { InHostileMode([&] { task(closure, i); }); });
  }
}

TEST(Hook, MayRunTasksInAnyOrderOnAnyThreads) {
  for (const Values values : {Values::kLogits, Values::kTiny}) {
    for (const Sample& sample : Samples(values)) {
      for (const skatter_parallel_for hook : {InReverse, OnNewThreads}) {
        int32_t largest_count = 0;
        EXPECT_TRUE(
            sample.Passes({.parallel_for = hook, .pool = &largest_count, .num_threads = kThreads}));
        EXPECT_GT(largest_count, 1) << sample.name;
        EXPECT_LE(largest_count, kThreads) << sample.name;
      }
    }
  }
}

TEST(Hook, MayBeGivenTheMostThreads) {
  int32_t largest_count = 0;
  for (const Sample& sample : Samples()) {
    EXPECT_TRUE(
        sample.Passes({.parallel_for = InReverse, .pool = &largest_count, .num_threads = 1024}));
  }
  EXPECT_GT(largest_count, kThreads);
}

// As in a pool whose waiting threads take other work.
TEST(Hook, MayMakeCallsBetweenTheTasksOfAnother) {
  const skatter_parallel_for hook = [](void* pool, int32_t count, skatter_task task,
                                       void* closure) {
    const auto& sample = *static_cast<const Sample*>(pool);
    task(closure, 0);
    std::jthread rest([=] {
      for (int32_t i = 1; i < count; ++i) task(closure, i);
    });
    int32_t largest_count = 0;
    EXPECT_TRUE(
        sample.Passes({.parallel_for = InReverse, .pool = &largest_count, .num_threads = 3}));
    EXPECT_TRUE(sample.Passes({.num_threads = 3}));
  };
  for (Sample& sample : Samples()) {
    EXPECT_TRUE(sample.Passes({.parallel_for = hook, .pool = &sample, .num_threads = 3}));
  }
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

// The fault is looked for in a pass after the one that noticed it.
TEST(Hook, ThatMendsABadIndexBetweenTwoPassesGetsAnError) {
  struct Mender {
    int64_t* value;
    int passes_left;
  };
  constexpr int64_t kEntries = 100'000;
  for (const int passes : {1, 2}) {
    const Array index = Array::Zeros(kInt64, {kEntries});
    Mender mender = {index.origin<int64_t>() + kEntries / 2, passes};
    *mender.value = -1;
    ScatterCall call({.target = Array::Zeros(kFloat32, {4, 16}),
                      .at = {.index = index},
                      .updates = Array::Zeros(kFloat32, {kEntries, 16})},
                     {.num_threads = kThreads});
    call.index.tensor = index.tensor();
    call.context.pool = &mender;
    call.context.parallel_for = [](void* pool, int32_t count, skatter_task task, void* closure) {
      while (count-- > 0) task(closure, count);
      Mender& own = *static_cast<Mender*>(pool);
      if (--own.passes_left == 0) *own.value = 0;
    };
    EXPECT_TRUE(IsError(call.Run(), SKATTER_INVALID_ARGUMENT, {"index changed during the call"}));
    EXPECT_TRUE(call.out.IsUntouched());
  }
}

TEST(Caller, KeepsItsFloatingPointModeWhichChangesNoBit) {
  for (const Values values : {Values::kLogits, Values::kTiny}) {
    for (const Sample& sample : Samples(values)) {
      for (const int64_t num_threads : {int64_t{1}, kThreads}) {
        const skatter_context context = {.num_threads = num_threads};
        const Outputs outputs = sample.NewOutputs();
        skatter_status status;
        InHostileMode([&] { status = sample.run(&context, outputs); });
        EXPECT_TRUE(sample.IsRight(status, outputs));
      }
    }
  }
}

TEST(Caller, GetsSubnormalsFromASmallCall) {
  const SegmentCall call(
      {.data = Vector(kFloat32, {0x1p-149, 0x1p-148}), .offsets = Indices({0, 2})});
  InHostileMode([&] { call.Run(); });
  EXPECT_TRUE(SameBits(call.out, Vector(kFloat32, {0x3p-149})));
}

TEST(Pool, ServesConcurrentCallersThatShareInputsAndAPlan) {
  const std::vector<Sample> samples = Samples();
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&, caller] {
      for (const Sample& sample : samples) EXPECT_TRUE(sample.Passes({.num_threads = 1 + caller}));
    });
  }
}

// The child inherits the pool's memory, perhaps in the middle of a call, but none of its threads.
TEST(Pool, SurvivesFork) {
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr) {
    GTEST_SKIP() << "ThreadSanitizer cannot start threads in the child of a threaded process";
  }
  if (std::getenv("TEST_UNDER_QEMU") != nullptr) {
    GTEST_SKIP() << "QEMU aborts when the child of a threaded process starts a thread";
  }
  const std::vector<Sample> samples = Samples();
  const skatter_context context = {.num_threads = kThreads};
  for (const Sample& sample : samples) {
    const Outputs outputs = sample.NewOutputs();
    std::atomic<int> calls = 0;
    const std::jthread busy([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++calls) sample.run(&context, outputs);
    });
    while (calls == 0) std::this_thread::yield();

    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);  // Turns a deadlock into a failure.
      _exit(sample.Passes(context) ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0) << sample.name;
  }
}

// The handler keeps the calling thread waiting, so that a thread of the pool takes the next task.
TEST(PoolDeathTest, LetsTheHostsCrashHandlerRunOnItsThreads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto read_a_truncated_file = [] {
    std::signal(SIGBUS, [](int /*signal*/) {
      if (syscall(SYS_gettid) != getpid()) _exit(42);
      sleep(60);
      _exit(1);
    });
    const Array out = Array::Zeros(kFloat32, {1000, 1000});
    DLTensor data = *out.tensor();
    data.data = mmap(nullptr, 8 << 20, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    data.byte_offset = 0;
    const skatter_context context = {.num_threads = 2};
    skatter_transpose(&context, &data, nullptr, out.tensor());
  };
  EXPECT_EXIT(read_a_truncated_file(), testing::ExitedWithCode(42), "");
}

TEST(Pool, BlocksSignalsFromOutsideButNotFaults) {
  for (const Sample& sample : Samples()) EXPECT_TRUE(sample.Passes({.num_threads = kThreads}));
  int workers = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string word;
    if (!(status >> word >> word) || word != "skatter") continue;
    while (status >> word && word != "SigBlk:") {
    }
    uint64_t blocked = 0;
    status >> std::hex >> blocked;
    // glibc blocks every signal, even 32, in a thread that has yet to run.
    if ((blocked >> 31 & 1) != 0) continue;
    ++workers;
    for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGUSR1}) {
      EXPECT_EQ(blocked >> (signal - 1) & 1, 1) << signal;
    }
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
      EXPECT_EQ(blocked >> (signal - 1) & 1, 0) << signal;
    }
  }
  EXPECT_GT(workers, 0);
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
  EXPECT_TRUE(Samples().back().Passes({.parallel_for = InReverse, .pool = &largest_count}));
  EXPECT_EQ(largest_count, 3);
}

}  // namespace
}  // namespace skatter::test
