// Runs the tests' calls on the device. The linker hands this file every call of the ABI that takes
// a tensor. One on host arrays runs on twins of them too, and fails the test unless it does there
// what it does on the CPU. The test then sees the device's status, outputs and workspace sizes.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/twins.h"

// Sends calls of skatter_<name> to `...`, which becomes a function of that type.
#define SKATTER_WRAP(name, ...)                                                 \
  extern "C" decltype(&skatter_##name) Resolve_##name() { return __VA_ARGS__; } \
  extern "C" [[gnu::ifunc("Resolve_" #name)]] decltype(skatter_##name) __wrap_skatter_##name

#define SKATTER_REAL(name) extern "C" decltype(skatter_##name) __real_skatter_##name

SKATTER_REAL(plan_build);
SKATTER_REAL(plan_workspace);
SKATTER_REAL(infer_num_segments);

namespace skatter::test {
namespace {

bool Mentions(const skatter_status& status, std::string_view phrase) {
  return std::string_view(status.message).find(phrase) != std::string_view::npos;
}

// With a clear record. One serves all calls, since a driver is slow to make streams.
const Caller& SharedCaller() {
  static const auto* const caller = new Caller;
  caller->ClearRecord();
  return *caller;
}

skatter_status RunOnBoth(TwinCall& call, skatter_context given) {
  // With no room to work in, the CPU checks the arguments and stops. What it refuses may have no
  // memory to copy, and the device must refuse it too, with the host's addresses.
  alignas(SKATTER_WORKSPACE_ALIGNMENT) std::byte nowhere;
  const skatter_context idle = {.workspace = &nowhere, .num_threads = given.num_threads};
  const skatter_status checked = call.RunOnCpu(idle);
  if (checked.code != SKATTER_OK && !Mentions(checked, "workspace has 0 bytes")) {
    const skatter_status refused = call.on_device(&idle);
    EXPECT_TRUE(SameStatus(refused, checked));
    return refused;
  }

  const bool has_workspace = given.workspace != nullptr;
  if (has_workspace) call.twins.AddWorkspace(&given);
  call.twins.Allocate();
  call.twins.Upload();
  const Caller& caller = SharedCaller();
  skatter_context context = *caller.context();
  context.workspace_bytes = has_workspace ? given.workspace_bytes : call.WorkspaceBytes();
  const DeviceMemory own = has_workspace ? nullptr : AllocateOnDevice(context.workspace_bytes);
  context.workspace = has_workspace ? given.workspace : own.get();
  const skatter_status status = caller.Finish(call.on_device(&context));

  // The CPU brings its own workspace, and has sizes of its own.
  const bool unfit =
      status.code == SKATTER_INVALID_ARGUMENT &&
      ((has_workspace && Mentions(status, "workspace")) || Mentions(status, "storage"));
  if (!unfit) {
    EXPECT_TRUE(SameStatus(status, call.RunOnCpu({.num_threads = given.num_threads})));
  }
  EXPECT_TRUE(call.twins.Download());
  return status;
}

skatter_status Mirror(TwinCall& call, const skatter_context* context) {
  const skatter_context given = context != nullptr ? *context : skatter_context{};
  if (!call.twins.complete() || given.pool == &stay_on_cpu) return call.on_host(context);
  try {
    return RunOnBoth(call, given);
  } catch (const DeviceTooSmall& error) {
    [&] { GTEST_SKIP() << error.what(); }();
    return call.RunOnCpu();
  }
}

template <auto kRun, auto kQuery, typename... Args>
skatter_status Call(const skatter_context* context, Args... args) {
  TwinCall call(kRun, kQuery, args...);
  return Mirror(call, context);
}

// The shapes among a query's arguments, as they are now.
std::vector<std::vector<int64_t>> Shapes(const auto&... args) {
  std::vector<std::vector<int64_t>> shapes;
  const auto note = [&]<typename T>(T shape) {
    if constexpr (std::is_same_v<T, skatter_shape*>) {
      if (shape != nullptr) shapes.emplace_back(shape->extents, shape->extents + shape->ndim);
    }
  };
  (note(args), ...);
  return shapes;
}

// The device answers last, so its answer stands.
template <auto kQuery, typename... Args>
skatter_status Query(Args... args) {
  Twins twins;
  const std::tuple<Args...> twin{twins.Add(args)...};
  const skatter_status expected = kQuery(args...);
  if (!twins.complete()) return expected;
  std::vector<std::vector<int64_t>> shapes;
  if (expected.code == SKATTER_OK) shapes = Shapes(args...);
  const skatter_status status = std::apply(kQuery, twin);
  EXPECT_TRUE(SameStatus(status, expected));
  if (status.code == SKATTER_OK) {
    EXPECT_EQ(Shapes(args...), shapes);
  }
  return status;
}

testing::AssertionResult SameValues(const int32_t* device, const int32_t* cpu, int64_t count) {
  std::vector<int32_t> values(count);
  if (count > 0) Download(device, count * sizeof(int32_t), values.data());
  const auto [got, wanted] = std::mismatch(values.begin(), values.end(), cpu);
  if (got == values.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the device has " << *got << " and the CPU " << *wanted << " at " << wanted - cpu;
}

// The test gets the CPU's plan, which it can read. Later calls find the twin from that.
skatter_status BuildPlan(const skatter_context* context, const DLTensor* ids, int64_t num_segments,
                         const skatter_plan_options* options, void* storage, size_t bytes,
                         skatter_plan* plan) {
  TwinCall call;
  const DLTensor* twin_ids = call.twins.Add(ids);
  call.on_host = [&](const skatter_context* with) {
    return __real_skatter_plan_build(with, ids, num_segments, options, storage, bytes, plan);
  };
  if (!call.twins.complete()) return call.on_host(context);

  const size_t misalignment = reinterpret_cast<uintptr_t>(storage) % SKATTER_WORKSPACE_ALIGNMENT;
  const DeviceMemory memory = AllocateOnDevice(misalignment + bytes);
  skatter_plan twin = {};
  call.on_device = [&](const skatter_context* with) {
    return __real_skatter_plan_build(with, twin_ids, num_segments, options,
                                     storage != nullptr ? memory.get() + misalignment : nullptr,
                                     bytes, plan != nullptr ? &twin : nullptr);
  };
  call.measure = [&](size_t* workspace_bytes) {
    size_t storage_bytes = 0;
    return __real_skatter_plan_workspace(nullptr, twin_ids, num_segments, options, &storage_bytes,
                                         workspace_bytes);
  };
  const skatter_status status = Mirror(call, context);
  if (status.code != SKATTER_OK || twin.offsets == nullptr || plan->offsets == nullptr)
    return status;

  EXPECT_EQ(twin.device.device_type, kDLCUDA);
  EXPECT_EQ(twin.num_entries, plan->num_entries);
  EXPECT_EQ(twin.num_segments, plan->num_segments);
  EXPECT_TRUE(SameValues(twin.offsets, plan->offsets, plan->num_segments + 1));
  EXPECT_TRUE(SameValues(twin.order, plan->order, plan->num_entries));
  RememberPlan(*plan, twin, memory);
  return status;
}

skatter_status InferNumSegments(const skatter_context* context, const DLTensor* ids,
                                int64_t* num_segments) {
  Twins twins;
  const DLTensor* twin_ids = twins.Add(ids);
  const skatter_status expected = __real_skatter_infer_num_segments(context, ids, num_segments);
  if (!twins.complete()) return expected;
  if (expected.code == SKATTER_OK || Mentions(expected, "has the value")) {
    twins.Allocate();
    twins.Upload();
  }
  int64_t inferred = 0;
  const skatter_status status = __real_skatter_infer_num_segments(
      SharedCaller().context(), twin_ids, num_segments != nullptr ? &inferred : nullptr);
  EXPECT_TRUE(SameStatus(status, expected));
  if (expected.code == SKATTER_OK) {
    EXPECT_EQ(inferred, *num_segments);
  }
  return status;
}

}  // namespace

#define SKATTER_MIRROR_QUERY(name) \
  SKATTER_REAL(name);              \
  SKATTER_WRAP(name, Query<__real_skatter_##name>)

#define SKATTER_MIRROR_CALL(name)         \
  SKATTER_MIRROR_QUERY(name##_workspace); \
  SKATTER_REAL(name);                     \
  SKATTER_WRAP(name, Call<__real_skatter_##name, __real_skatter_##name##_workspace>)

#define SKATTER_MIRROR(name)          \
  SKATTER_MIRROR_QUERY(name##_shape); \
  SKATTER_MIRROR_CALL(name)

#define SKATTER_MIRROR_WITH_BACKWARD(name) \
  SKATTER_MIRROR(name);                    \
  SKATTER_MIRROR_CALL(name##_backward)

SKATTER_MIRROR_WITH_BACKWARD(scatter);
SKATTER_MIRROR_WITH_BACKWARD(scatter_elements);
SKATTER_MIRROR_WITH_BACKWARD(scatter_nd);
SKATTER_MIRROR_WITH_BACKWARD(gather);
SKATTER_MIRROR_WITH_BACKWARD(gather_elements);
SKATTER_MIRROR_WITH_BACKWARD(gather_nd);
SKATTER_MIRROR_WITH_BACKWARD(segment_reduce);
SKATTER_MIRROR_WITH_BACKWARD(segment_softmax);
SKATTER_MIRROR_WITH_BACKWARD(sparse_softmax);
SKATTER_MIRROR_WITH_BACKWARD(gather_dot);
SKATTER_MIRROR(transpose);
SKATTER_MIRROR(unique);
SKATTER_WRAP(plan_workspace, Query<__real_skatter_plan_workspace>);
SKATTER_WRAP(plan_build, BuildPlan);
SKATTER_WRAP(infer_num_segments, InferNumSegments);

}  // namespace skatter::test
