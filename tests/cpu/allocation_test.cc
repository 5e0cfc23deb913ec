// Replaces the C library's allocator and pthread_create, to count their calls and to fail them.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/samples.h"
#include "tests/support/values.h"

namespace {

// Allocations and new threads are numbered together. Those in [first_refused, last_refused] fail.
std::atomic<int64_t> requests = 0;
int64_t first_refused = INT64_MAX;
int64_t last_refused = INT64_MAX;

// Leaves out what glibc keeps for a thread.
std::atomic<int64_t> live_blocks = 0;

bool Grant() {
  const int64_t number = requests++;
  return number < first_refused || number > last_refused;
}

template <typename Allocate>
void* Counted(Allocate allocate) {
  if (!Grant()) {
    errno = ENOMEM;
    return nullptr;
  }
  ++live_blocks;
  return allocate();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

void* LibcMalloc(size_t bytes) asm("__libc_malloc");
void* LibcCalloc(size_t count, size_t bytes) asm("__libc_calloc");
void* LibcRealloc(void* memory, size_t bytes) asm("__libc_realloc");
void* LibcMemalign(size_t alignment, size_t bytes) asm("__libc_memalign");
void LibcFree(void* memory) asm("__libc_free");

void* malloc(size_t bytes) noexcept {
  return Counted([=] { return LibcMalloc(bytes); });
}

void* calloc(size_t count, size_t bytes) noexcept {
  return Counted([=] { return LibcCalloc(count, bytes); });
}

void* realloc(void* memory, size_t bytes) noexcept {
  return Counted([=] {
    if (memory != nullptr) --live_blocks;
    return LibcRealloc(memory, bytes);
  });
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return Counted([=] { return LibcMemalign(alignment, bytes); });
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}

void free(void* memory) noexcept {
  if (memory != nullptr) --live_blocks;
  LibcFree(memory);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  if (!Grant()) return EAGAIN;
  const int64_t before = live_blocks;
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  const int error = real(thread, attributes, start, argument);
  live_blocks = before;
  return error;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace skatter::test {
namespace {

void InOrder(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

// This comes first, so that it would also see what the library sets up on its first call.
TEST(Allocation, NoneToInferNumSegments) {
  const Array ids = Indices(std::vector<int64_t>(1 << 20, 4));
  const skatter_context context = {.parallel_for = InOrder, .num_threads = 7};
  int64_t num_segments = 0;
  const int64_t before = requests;
  const skatter_status status = skatter_infer_num_segments(&context, ids.tensor(), &num_segments);
  EXPECT_EQ(requests - before, 0);
  EXPECT_TRUE(IsOk(status));
  EXPECT_EQ(num_segments, 5);
}

TEST(Allocation, NoneAndNoThreadWithAHookAndAWorkspace) {
  const auto workspace = MakeWorkspace(128 << 20);
  const skatter_context context = {.parallel_for = InOrder,
                                   .workspace = workspace->data(),
                                   .workspace_bytes = workspace->size(),
                                   .num_threads = 7};
  for (const Sample& sample : Samples()) {
    const Outputs outputs = sample.NewOutputs();
    const int64_t before = requests;
    const skatter_status status = sample.run(&context, outputs);
    EXPECT_EQ(requests - before, 0) << sample.name;
    EXPECT_TRUE(sample.IsRight(status, outputs));
  }
}

TEST(Allocation, AWorkspaceThatCannotBeHadIsAnError) {
  const skatter_context context = {.parallel_for = InOrder, .num_threads = 7};
  for (const Sample& sample : Samples()) {
    const Outputs outputs = sample.NewOutputs();
    const int64_t before = requests;
    first_refused = before;
    const skatter_status status = sample.run(&context, outputs);
    first_refused = INT64_MAX;
    if (requests == before) continue;
    EXPECT_TRUE(IsError(status, SKATTER_OUT_OF_MEMORY, {"cannot allocate a workspace of"}))
        << sample.name;
  }
}

enum Outcome { kWrong = 1, kNothingRefused, kDidWithout, kOutOfMemory };

// Refuses the call's requests from `first` to `last`.
Outcome RunRefusing(const Sample& sample, int64_t first, int64_t last) {
  const skatter_context context = {.num_threads = 4};
  const Outputs outputs = sample.NewOutputs();
  const int64_t blocks_before = live_blocks;
  requests = 0;
  first_refused = first;
  last_refused = last;
  const skatter_status status = sample.run(&context, outputs);
  first_refused = INT64_MAX;
  const bool refused = requests > first;
  if (live_blocks != blocks_before) return kWrong;

  if (!sample.Passes(context)) return kWrong;
  if (sample.IsRight(status, outputs)) return refused ? kDidWithout : kNothingRefused;
  const bool clean = IsError(status, SKATTER_OUT_OF_MEMORY, {"workspace"}) &&
                     std::ranges::all_of(outputs, &Array::IsUntouched);
  return clean ? kOutOfMemory : kWrong;
}

// A child's pool has no threads yet.
int InAChild(const Sample& sample, int64_t first, int64_t last) {
  const pid_t child = fork();
  if (child == 0) _exit(RunRefusing(sample, first, last));
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : kWrong;
}

TEST(Allocation, EachThatFailsGivesAnErrorOrTheResultAndLeaksNothing) {
  int outcomes[kOutOfMemory + 1] = {};
  for (const Sample& sample : Samples()) {
    for (int outcome = 0, number = 0; outcome != kNothingRefused; ++number) {
      for (const int64_t last : {int64_t{number}, INT64_MAX}) {
        outcome = InAChild(sample, number, last);
        ASSERT_NE(outcome, kWrong) << sample.name << ", requests " << number << " to " << last;
        ++outcomes[outcome];
      }
    }
  }
  EXPECT_GT(outcomes[kDidWithout], 0);
  EXPECT_GT(outcomes[kOutOfMemory], 0);
}

}  // namespace
}  // namespace skatter::test
