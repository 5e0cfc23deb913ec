// Replaces the C library's allocator, and so operator new's, to count allocations and to fail them.
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iterator>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace {

std::atomic<int64_t> num_allocations = 0;
std::atomic<bool> out_of_memory = false;

bool MayAllocate() {
  ++num_allocations;
  if (out_of_memory) errno = ENOMEM;
  return !out_of_memory;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

void* LibcMalloc(size_t bytes) asm("__libc_malloc");
void* LibcCalloc(size_t count, size_t bytes) asm("__libc_calloc");
void* LibcRealloc(void* memory, size_t bytes) asm("__libc_realloc");
void* LibcMemalign(size_t alignment, size_t bytes) asm("__libc_memalign");

void* malloc(size_t bytes) noexcept { return MayAllocate() ? LibcMalloc(bytes) : nullptr; }

void* calloc(size_t count, size_t bytes) noexcept {
  return MayAllocate() ? LibcCalloc(count, bytes) : nullptr;
}

void* realloc(void* memory, size_t bytes) noexcept {
  return MayAllocate() ? LibcRealloc(memory, bytes) : nullptr;
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return MayAllocate() ? LibcMemalign(alignment, bytes) : nullptr;
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace skatter::test {
namespace {

int64_t NumThreadsInProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

void InOrder(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

// Needs a sort, packing and partial results.
SegmentArgs LargeArgs() {
  constexpr int64_t kCount = 200'000;
  Random random(1);
  return {.data = RandomArray(random, kFloat32, {100, 9}, Values::kMixed).WithStrides({1, 100}),
          .ids = Indices(SkewedIndices(random, kCount, 3000)),
          .num_segments = 3000,
          .rows = Indices(UniformIndices(random, kCount, 100))};
}

// This comes first, so that it would also see what the library sets up on its first call.
TEST(Allocation, NoneWithAHookAndAWorkspace) {
  SegmentCall call(LargeArgs(), {.num_threads = 7});
  call.context.parallel_for = InOrder;
  const DLTensor* ids = call.args.ids.tensor();
  const auto workspace = MakeWorkspace(32 << 20);
  const auto storage = MakeWorkspace(8 << 20);
  call.context.workspace = workspace->data();
  call.context.workspace_bytes = workspace->size();

  const int64_t threads_before = NumThreadsInProcess();
  const int64_t allocations_before = num_allocations;
  size_t bytes = 0;
  int64_t num_segments = 0;
  skatter_plan plan = {};
  const skatter_status statuses[] = {
      skatter_infer_num_segments(&call.context, ids, &num_segments),
      skatter_segment_reduce_workspace(&call.context, call.args.data.tensor(), &call.options,
                                       &bytes),
      call.Run(),
      skatter_plan_build(&call.context, ids, 3000, nullptr, storage->data(), storage->size(),
                         &plan),
  };
  EXPECT_EQ(num_allocations - allocations_before, 0);
  EXPECT_EQ(NumThreadsInProcess(), threads_before);
  for (const skatter_status& status : statuses) EXPECT_TRUE(IsOk(status));
  EXPECT_TRUE(SameBits(call.out, reference::SegmentReduce(call.args).out));
}

// This also shows that the library's allocations do pass through the functions above.
TEST(Allocation, ThatFailsIsAnError) {
  const SegmentCall call(LargeArgs());
  out_of_memory = true;
  const skatter_status status = call.Run();
  out_of_memory = false;
  EXPECT_TRUE(IsError(status, SKATTER_OUT_OF_MEMORY, {"workspace"}));
  EXPECT_TRUE(call.out.IsUntouched());
}

TEST(Allocation, ThePoolDoesWithoutTheThreadsThatItCannotStart) {
  SegmentCall call(LargeArgs(), {.num_threads = 7});
  const auto workspace = MakeWorkspace(call.WorkspaceBytes());
  call.context.workspace = workspace->data();
  call.context.workspace_bytes = workspace->size();
  out_of_memory = true;
  const skatter_status status = call.Run();
  out_of_memory = false;
  ASSERT_TRUE(IsOk(status));
  EXPECT_TRUE(SameBits(call.out, reference::SegmentReduce(call.args).out));
}

}  // namespace
}  // namespace skatter::test
