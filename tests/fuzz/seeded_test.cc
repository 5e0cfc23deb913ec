// The fuzzer's calls, from seeded bytes and with no guidance.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/fuzz/operations.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"

namespace skatter::test::fuzz {
namespace {

void RunSeeds(int seeds, Mode mode) {
  for (int seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    std::vector<uint8_t> bytes(300);
    for (uint8_t& byte : bytes) byte = random.Below(256);
    AnyOperation(bytes, mode);
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
}

TEST(Fuzz, SeededCallsMatchTheReferenceOrWriteNothing) {
  const Recorder recorder;
  RunSeeds(3000, Mode::kSpoilArguments);
  EXPECT_TRUE(recorder.RanEach(""));
}

TEST(Fuzz, SeededCallsStayInBoundsWhileTheirIndexChanges) { RunSeeds(2000, Mode::kChangeIndex); }

}  // namespace
}  // namespace skatter::test::fuzz
