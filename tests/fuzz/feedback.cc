// Tells libFuzzer which edges ran. GCC only calls a function in each basic block, which libFuzzer
// no longer takes, so this counts pairs of consecutive blocks in the section that it does read.
#include <cstdint>
#include <iterator>

#include "tests/support/checkpoint.h"

namespace {

[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[1 << 16];
thread_local uint32_t previous = 0;

}  // namespace

// A block's place relative to this function is the same in every run.
extern "C" void OnBlock() asm("__wrap___sanitizer_cov_trace_pc");
extern "C" void OnBlock() {
  const uintptr_t place = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) -
                          reinterpret_cast<uintptr_t>(&OnBlock);
  const uint32_t block = static_cast<uint32_t>(place * 0x9E3779B1) >> 16;
  uint8_t& counter = counters[(block ^ previous) % std::size(counters)];
  counter += counter != UINT8_MAX ? 1 : 0;
  previous = block >> 1;
  skatter::test::Checkpoint();
}
