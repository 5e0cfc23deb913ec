// The fuzzer's calls, from seeded bytes and with no guidance.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/fuzz/operations.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"

namespace skatter::test::fuzz {
namespace {

void RunSeeds(int first, int end, Mode mode) {
  for (int seed = first; seed < end; ++seed) {
    Random random(seed);
    std::vector<uint8_t> bytes(300);
    for (uint8_t& byte : bytes) byte = random.Below(256);
    AnyOperation(bytes, mode);
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
}

TEST(Fuzz, SeededCallsMatchTheReferenceOrWriteNothing) {
  const Recorder recorder;
  RunSeeds(0, 3000, Mode::kSpoilArguments);
  // Few calls suit some of the methods, and any change to the draws moves those to other seeds.
  const std::vector<std::string_view> on_cuda = MethodsOf("cuda_");
  for (int seed = 3000; seed < 30'000 && !recorder.RanEach("", on_cuda); seed += 500) {
    RunSeeds(seed, seed + 500, Mode::kSpoilArguments);
  }
  EXPECT_TRUE(recorder.RanEach("", on_cuda));
}

TEST(Fuzz, SeededCallsStayInBoundsWhileTheirIndexChanges) { RunSeeds(0, 2000, Mode::kChangeIndex); }

}  // namespace
}  // namespace skatter::test::fuzz
