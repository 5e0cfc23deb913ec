// The main() of the CUDA test programs: //tests/cuda:cuda_gpu on a GPU, and
// //tests/cuda:cuda_emulated.
//
// Values for --gtest_filter:
//
//   the table's rows        *_cuda_baseline
//   those of one dtype      *_float32_cuda_baseline
//   graphs and streams      Graph.*:Streams.*
//   a missing GPU           NoGpu.*
//   all else                -*_cuda_baseline:Graph.*:Streams.*:NoGpu.*
//   for compute-sanitizer Graph.*:StatusRecord.*:CudaMethods.*:Acceptance.*:*_float32_cuda_baseline
//
// SKATTER_TEST_DEVICE_BYTES is the process's share of the GPU's memory. The default is all of it.
#include <fnmatch.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tests/cuda/device.h"
#include "tests/cuda/twins.h"
#include "tests/support/effort.h"

namespace skatter::test {
namespace {

struct Omission {
  const char* tests;  // A pattern of their names.
  const char* reason;
};

constexpr Omission kOnlyForCpu[] = {
    {"Unique.KeysChosenToCollide", "it is about the CPU's hash table"},
    {"ScatterPaths.MoreThreadsThanRangesOfSlots", "it is about the CPU's threads"},
    {"*PastHalidesStrides*", "it spans more memory than a GPU has"},
    {"Workspace.ForAggregationHardly*", "a GPU keeps the partials of all blocks at once"},
    {"Workspace.ForAggregationIsBounded*", "a GPU keeps the partials of all blocks at once"},
};

constexpr Omission kTooLargeToEmulate[] = {
    {"*.ALongSumDoesNotStall*", "20 million terms"},
    {"Gather.ReadsPast32Bits", "gigabytes to copy; see GridLimits"},
    {"Scatter.*Past32Bits", "gigabytes to copy; see GridLimits"},
    {"Large.*", "millions of elements, or gigabytes to copy; see GridLimits"},
    {"TransposeProperty.Streams*", "millions of elements"},
    {"Unique.ManyDistinctKeys*", "600,000 keys"},
};

class Gatekeeper : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& test) override {
    const std::string name = std::string(test.test_suite_name()) + "." + test.name();
    const auto covers = [&](const char* tests) { return fnmatch(tests, name.c_str(), 0) == 0; };
    if (!why_no_device_.empty() && !covers("NoGpu.*")) GTEST_SKIP() << "no GPU: " << why_no_device_;
    for (const auto& [tests, reason] : kOnlyForCpu) {
      if (covers(tests)) GTEST_SKIP() << "only for the CPU: " << reason;
    }
    for (const auto& [tests, reason] : kTooLargeToEmulate) {
      if (IsEmulated() && covers(tests)) GTEST_SKIP() << "too large to emulate: " << reason;
    }
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override { ForgetPlans(); }

 private:
  const std::string why_no_device_ = WhyNoDevice();
};

}  // namespace
}  // namespace skatter::test

int main(int argc, char** argv) {
  using namespace skatter::test;
  // A device has no instruction sets or thread counts. Two runs remain, which differ in alignment.
  effort = {.num_isas = 1,
            .thread_counts = effort.thread_counts.first(2),
            .seed_divisor = IsEmulated() ? 8 : 1,
            .forces_methods = false};
  if (const char* bytes = std::getenv("SKATTER_TEST_DEVICE_BYTES"))
    share_of_memory = std::stoull(bytes);
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Gatekeeper);
  return RUN_ALL_TESTS();
}
