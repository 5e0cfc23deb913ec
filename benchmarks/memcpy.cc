#include "benchmarks/memcpy.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kSamples = 5;

// A sample repeats a small copy until it has moved this much, which hides the threads' wake-up.
constexpr int64_t kBytesPerSample = int64_t{128} << 20;
constexpr int64_t kMaxRepeats = 10'000;

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

}  // namespace

double MemcpySeconds(int64_t bytes, int64_t num_threads) {
  const size_t lines = bytes / 2 / num_threads / sizeof(CacheLine) + 1;
  const int64_t repeats = std::min(kBytesPerSample / (bytes + 1) + 1, kMaxRepeats);

  std::vector<Clock::time_point> marks;
  marks.reserve(kSamples + 1);
  std::barrier mark(num_threads, [&]() noexcept { marks.push_back(Clock::now()); });

  const auto copy_share = [&] {
    // Each thread touches its own pages first, which places them on its NUMA node.
    std::vector<CacheLine> from(lines, CacheLine{std::byte{1}});
    std::vector<CacheLine> to(lines);
    // The first pass ends at the first mark, so it is an untimed warm-up.
    for (size_t pass = 0; pass <= kSamples; ++pass) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        std::memcpy(to.data(), from.data(), lines * sizeof(CacheLine));
        asm volatile("" : : "r"(to.data()) : "memory");  // Nothing else reads the copy.
      }
      mark.arrive_and_wait();
    }
  };
  std::vector<std::thread> threads(num_threads);
  for (std::thread& thread : threads) thread = std::thread(copy_share);
  for (std::thread& thread : threads) thread.join();

  std::chrono::duration<double> samples[kSamples];
  for (size_t i = 0; i < kSamples; ++i) samples[i] = marks[i + 1] - marks[i];
  std::ranges::sort(samples);
  return samples[kSamples / 2].count() / static_cast<double>(repeats);
}
