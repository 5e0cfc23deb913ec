#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "gtest/gtest.h"
#include "tests/fuzz/operations.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace skatter::test::fuzz;
  AnyOperation({bytes, size}, Mode::SKATTER_FUZZ_MODE);
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}
