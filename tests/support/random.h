// Seeded inputs. They are the same with every standard library, so a seed reproduces a failure.
#ifndef SKATTER_TESTS_SUPPORT_RANDOM_H_
#define SKATTER_TESTS_SUPPORT_RANDOM_H_

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

#include "tests/support/array.h"
#include "tests/support/dtype.h"

namespace skatter::test {

// SplitMix64, by Steele, Lea and Flood.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  // In [0, end).
  int64_t Below(int64_t end) {
    return static_cast<int64_t>((static_cast<__uint128_t>(Bits()) * end) >> 64);
  }
  // In [first, last].
  int64_t Between(int64_t first, int64_t last) { return first + Below(last - first + 1); }
  bool OneIn(int64_t n) { return Below(n) == 0; }
  double Uniform(double low, double high) {
    return low + (high - low) * 0x1p-53 * static_cast<double>(Below(int64_t{1} << 53));
  }

  template <typename Range>
  auto Pick(const Range& choices) {
    return std::begin(choices)[Below(std::ssize(choices))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  void Shuffle(std::vector<int64_t>& values) {
    for (int64_t i = std::ssize(values); i > 1; --i) std::swap(values[i - 1], values[Below(i)]);
  }

 private:
  uint64_t state_;
};

// bool is false throughout, or true as kFactors; its special value is the other one.
enum class Values {
  // Floats of mixed sign and magnitude, so that their order changes a sum's bits. Any integer.
  kMixed,
  // Floats of magnitude near 1 and odd integers, so that long products reach neither 0 nor inf.
  kFactors,
  // Few distinct values, the extreme ones rarest, so that a winner and its ties may be anywhere.
  // Unsigned ones straddle the sign bit.
  kTies,
  // Floats in [-20, 20], which stay within 80 of each other when doubled.
  kLogits,
  // Zeros of both signs and subnormals.
  kTiny,
};

// With `special_one_in`, about one value in that many is NaN, infinite, a zero, a subnormal or the
// largest float, or at a limit of the integers.
Array RandomArray(Random& random, DType dtype, const Dims& shape, Values values,
                  int64_t special_one_in = 0);

// `count` values in [0, end). Skewed ones follow a power law, so a few values take most places.
std::vector<int64_t> UniformIndices(Random& random, int64_t count, int64_t end);
std::vector<int64_t> SkewedIndices(Random& random, int64_t count, int64_t end);

// Axes in any order, padded or reversed. Only an input's strides may also be 0.
Dims RandomOutputStrides(Random& random, const Dims& shape);
Dims RandomInputStrides(Random& random, const Dims& shape);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_RANDOM_H_
