// Random numbers that are the same everywhere, which <random>'s distributions are not.
#ifndef SKATTER_EXAMPLES_RANDOM_H_
#define SKATTER_EXAMPLES_RANDOM_H_

#include <cstdint>

namespace examples {

// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // In [0, bound). The bias is negligible for bounds far below 2^64.
  template <typename Integer>
  Integer Below(Integer bound) {
    return static_cast<Integer>(Next() % static_cast<uint64_t>(bound));
  }

  // In [-1, 1), with no rounding.
  float Signed() { return static_cast<float>(Below(1 << 24) - (1 << 23)) * 0x1p-23f; }

 private:
  uint64_t Next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t state_;
};

}  // namespace examples

#endif  // SKATTER_EXAMPLES_RANDOM_H_
