// Most CUDA tests would pass on the CPU too, so this shows that the mirror is there and can fail.
#include <cstddef>
#include <stdexcept>
#include <utility>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/device.h"
#include "tests/cuda/twins.h"
#include "tests/support/compare.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// Whether the twin of `device` passes for `cpu`, which is then the host's value.
bool Passes(DType dtype, Number device, Number cpu, bool is_output = true) {
  const Array array = Vector(dtype, {1, device});
  const skatter_gather_options options = {};
  Twins twins;
  if (is_output) twins.Add(&options);
  twins.Add(static_cast<const DLTensor*>(array.tensor()));
  twins.Allocate();
  twins.Upload();
  array.Write(Vector(dtype, {1, cpu}).origin());
  const bool passes = twins.Download();
  EXPECT_TRUE(SameBits(array, Vector(dtype, {1, is_output ? device : cpu})));
  return passes;
}

TEST(Mirror, SeesAnyDifferenceButThatOfNaNs) {
  for (const DType dtype : kFloatDTypes) {
    EXPECT_TRUE(Passes(dtype, 2, 2));
    EXPECT_TRUE(Passes(dtype, kNaN, -kNaN));
    EXPECT_FALSE(Passes(dtype, -0.0, 0.0));
    EXPECT_FALSE(Passes(dtype, kNaN, 2));
    EXPECT_FALSE(Passes(dtype, kNaN, -kNaN, /*is_output=*/false));
  }
  EXPECT_FALSE(Passes(kFloat32, 1 + 0x1p-23, 1));
  EXPECT_FALSE(Passes(kInt64, 101, 100));
}

// It leaves pinned memory to the CPU, whose workspace has another size.
TEST(Mirror, AnswersForTheDevice) {
  const Array ids = Broadcast(kInt32, {1'000'000}, 0);
  const auto workspace_bytes = [&] {
    size_t storage_bytes = 0;
    size_t bytes = 0;
    EXPECT_TRUE(
        IsOk(skatter_plan_workspace(nullptr, ids.tensor(), 9, nullptr, &storage_bytes, &bytes)));
    return bytes;
  };
  const size_t mirrored = workspace_bytes();
  ids.tensor()->device = {kDLCUDA, 0};
  EXPECT_EQ(mirrored, workspace_bytes());
  ids.tensor()->device = {kDLCUDAHost, 0};
  EXPECT_NE(mirrored, workspace_bytes());
}

// Only what the device could never hold is skipped. Any other want of memory fails the test.
TEST(Mirror, DoesNotSkipACallThatIsStarved) {
  const Array data = Vector(kInt32, {1, 2});
  const Array out(kInt32, {2});
  const size_t share = std::exchange(share_of_memory, 0);
  EXPECT_THROW(skatter_transpose(nullptr, data.tensor(), nullptr, out.tensor()),
               std::runtime_error);
  share_of_memory = share;
  EXPECT_THROW(AllocateOnDevice(size_t{1} << 50), DeviceTooSmall);
}

}  // namespace
}  // namespace skatter::test
