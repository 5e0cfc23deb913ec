// Which device a call runs on, and what it refuses to mix.
#include <cstddef>
#include <iterator>
#include <thread>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/cuda/operations.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr skatter_code kInvalid = SKATTER_INVALID_ARGUMENT;

// The second need not exist to be refused.
constexpr DLDevice kElsewhere[] = {{kDLCPU, 0}, {kDLCUDA, 1}};

TEST(Devices, EveryTensorOfEveryCallMustBeOnTheSameOne) {
  for (const Operation& operation : Operations()) {
    SCOPED_TRACE(operation.name);
    Sample sample(operation, {.entries = 5});
    const Caller caller(sample.call.WorkspaceBytes());
    for (DLTensor* tensor : sample.call.twins.tensors()) {
      for (const DLDevice device : kElsewhere) {
        tensor->device = device;
        EXPECT_TRUE(IsError(sample.call.on_device(caller.context()), kInvalid, {"cuda:0"}));
      }
      tensor->device = {kDLCUDA, 0};
    }
    caller.stream().Synchronize();
    EXPECT_TRUE(sample.call.twins.Download());
  }
}

TEST(Devices, OneThatTheBuildHasNoCodeForNamesTheFlag) {
  if (!IsEmulated()) GTEST_SKIP() << "it looks inside the emulator";
  const Sample sample(OperationNamed("gather"));
  const Caller caller(sample.call.WorkspaceBytes());
  LackCode(true);
  EXPECT_TRUE(IsError(sample.call.on_device(caller.context()), SKATTER_DEVICE_ERROR,
                      {"cuda:0", "--//:cuda_architectures", "no kernel image"}));
  LackCode(false);
  EXPECT_TRUE(sample.Runs(caller));
}

TEST(Devices, TheOddOneIsNamed) {
  Sample sample(OperationNamed("weighted_rows"));
  const Caller caller(sample.call.WorkspaceBytes());
  const char* const names[] = {"data", "ids", "rows", "weights", "out"};
  const auto tensors = sample.call.twins.tensors();
  ASSERT_EQ(tensors.size(), std::size(names));
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i]->device = {kDLCPU, 0};
    EXPECT_TRUE(IsError(sample.call.on_device(caller.context()), kInvalid, {names[i], "CPU"}));
    tensors[i]->device = {kDLCUDA, 1};
    EXPECT_TRUE(IsError(sample.call.on_device(caller.context()), kInvalid, {names[i], "cuda:1"}));
    tensors[i]->device = {kDLCUDA, 0};
  }
}

TEST(Devices, APlanServesOnlyItsOwn) {
  const Array ids = Indices({1, 0});
  const Array data = Vector(kInt32, {5, 6});
  const Array out(kInt32, {2});
  const DeviceArray device_ids(ids);
  const DeviceArray device_data(data);
  const DeviceArray device_out(out);
  const Plan on_cpu(ids, 2);
  DevicePlan on_device(device_ids, 2);
  const Caller caller(on_device.workspace_bytes);
  ASSERT_TRUE(IsOk(caller.Finish(on_device.Build(caller.context()))));
  skatter_plan on_second = on_device.plan;
  on_second.device.device_id = 1;

  const auto gather = [&](const auto& from, const skatter_plan* plan, const auto& to) {
    return caller.Finish(
        skatter_gather(caller.context(), from.tensor(), {nullptr, plan}, nullptr, to.tensor()));
  };
  EXPECT_TRUE(IsError(gather(device_data, on_cpu.get(), device_out), kInvalid, {"index", "CPU"}));
  EXPECT_TRUE(IsError(gather(device_data, &on_second, device_out), kInvalid, {"index", "cuda:1"}));
  EXPECT_TRUE(IsError(gather(data, &on_device.plan, out), kInvalid, {"index", "cuda:0"}));
  EXPECT_TRUE(out.IsUntouched());
  EXPECT_TRUE(SameBits(device_out.Read(), out));
}

TEST(Devices, NeverAllocateAWorkspace) {
  for (const Operation& operation : Operations()) {
    SCOPED_TRACE(operation.name);
    const Sample sample(operation, {.entries = 5});
    const Caller caller(sample.call.WorkspaceBytes());
    skatter_context context = *caller.context();
    context.workspace = nullptr;
    const skatter_status status = caller.Finish(sample.call.on_device(&context));
    if (operation.name == "transpose") {  // It needs none.
      EXPECT_TRUE(IsOk(status));
      EXPECT_TRUE(sample.MatchesCpu());
      continue;
    }
    EXPECT_TRUE(IsError(status, kInvalid, {"workspace"}));
    EXPECT_TRUE(sample.call.twins.Download());
  }
}

TEST(Devices, OneThatIsNotThereIsAnErrorThatHarmsNoLaterCall) {
  Sample sample(OperationNamed("scatter"));
  const Caller caller(sample.call.WorkspaceBytes());
  for (DLTensor* tensor : sample.call.twins.tensors()) tensor->device.device_id = DeviceCount();
  EXPECT_TRUE(IsError(sample.call.on_device(caller.context()), SKATTER_DEVICE_ERROR, {}));
  EXPECT_EQ(CurrentDevice(), 0);
  for (DLTensor* tensor : sample.call.twins.tensors()) tensor->device.device_id = 0;
  EXPECT_TRUE(sample.Runs(caller));
}

TEST(Devices, AStreamOfAnotherOneGetsCudasError) {
  if (DeviceCount() < 2) GTEST_SKIP() << "there is only one device";
  SelectDevice(1);
  const Stream foreign;
  SelectDevice(0);
  const Sample sample(Operations().front(), {.entries = 5});
  const Caller caller(sample.call.WorkspaceBytes());
  skatter_context context = *caller.context();
  context.stream = foreign.get();
  EXPECT_TRUE(IsError(sample.call.on_device(&context), SKATTER_DEVICE_ERROR, {"failed on cuda:0"}));
  EXPECT_FALSE(TakeLastError()) << "the host would take the failed launch for one of its own";
}

TEST(Devices, AnErrorThatTheHostHandledHarmsNoCall) {
  for (const Operation& operation : Operations()) {
    SCOPED_TRACE(operation.name);
    const Sample sample(operation, {.entries = 5});
    FailAnAllocation();
    const Caller caller(sample.call.WorkspaceBytes());
    FailAnAllocation();
    EXPECT_TRUE(sample.Runs(caller));
  }
  TakeLastError();
}

// Such a thread reports GPU 0 as its current one, but to select that would create a context there.
TEST(Devices, AThreadWithoutAContextIsLeftWithout) {
  if (DeviceCount() < 2) GTEST_SKIP() << "there is only one device";
  SelectDevice(1);
  const DeviceArray ids(Indices({2, 0, 2}));
  DevicePlan plan(ids, 3);
  const Caller caller(plan.workspace_bytes);
  std::thread([&] {
    EXPECT_TRUE(IsOk(plan.Build(caller.context())));
    EXPECT_FALSE(HasContext());
    EXPECT_EQ(CurrentDevice(), 0);
  }).join();
  EXPECT_TRUE(IsOk(caller.Finish()));
  EXPECT_TRUE(HasContext());
  SelectDevice(0);
}

TEST(Devices, TheCurrentOneIsRestored) {
  if (DeviceCount() < 2) GTEST_SKIP() << "there is only one device";
  const Sample sample(OperationNamed("scatter"));
  const Caller caller(sample.call.WorkspaceBytes());
  skatter_context too_small = *caller.context();
  too_small.workspace_bytes = 0;

  SelectDevice(1);
  EXPECT_EQ(sample.call.WorkspaceBytes(), caller.context()->workspace_bytes);
  EXPECT_EQ(CurrentDevice(), 1);
  EXPECT_TRUE(IsError(sample.call.on_device(&too_small), kInvalid, {"workspace"}));
  EXPECT_EQ(CurrentDevice(), 1);
  EXPECT_TRUE(IsOk(sample.call.on_device(caller.context())));
  EXPECT_EQ(CurrentDevice(), 1);
  SelectDevice(0);
  EXPECT_TRUE(IsOk(caller.Finish()));
  EXPECT_TRUE(sample.MatchesCpu());
}

}  // namespace
}  // namespace skatter::test
