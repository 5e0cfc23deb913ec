#include "tests/support/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace skatter::test {
namespace {

double Sign(Random& random) { return static_cast<double>(2 * random.Below(2) - 1); }

// 0 half of the time, 1 a quarter of the time, and so on.
int Geometric(Random& random) { return std::countr_zero(random.Bits()); }

double Subnormal(Random& random, DType dtype) {
  return std::ldexp(random.Uniform(0, 1), dtype.min_exponent - 1);
}

double Magnitude(Random& random, DType dtype, Values values) {
  switch (values) {
    case Values::kMixed: {
      const double scale = static_cast<double>(1 << random.Below(12)) / 64;
      return scale * random.Uniform(1, 2);
    }
    case Values::kFactors:
      return random.Uniform(63.0 / 64, 65.0 / 64);
    case Values::kTies:
      return Geometric(random);
    case Values::kLogits:
      return random.Uniform(0, 20);
    case Values::kTiny:
      break;
  }
  return random.OneIn(4) ? Subnormal(random, dtype) : 0;
}

double SpecialMagnitude(Random& random, DType dtype) {
  const double largest = std::ldexp(1 - std::ldexp(1.0, -dtype.digits), 3 - dtype.min_exponent);
  return random.Pick({std::numeric_limits<double>::quiet_NaN(),
                      std::numeric_limits<double>::infinity(), 0.0, Subnormal(random, dtype),
                      largest});
}

template <typename T>
T Draw(Random& random, DType dtype, Values values, bool special) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (dtype == kBool) return (values == Values::kFactors) != special;
    if (special) return random.Pick<T>({Limits::min(), Limits::max(), 0, 1, static_cast<T>(-1)});
    if (values == Values::kMixed) return static_cast<T>(random.Bits());
    if (values == Values::kFactors) return static_cast<T>(random.Bits() | 1);
    const uint64_t middle = Limits::is_signed ? 0 : Limits::max() / 2;
    const uint64_t distance = Geometric(random);
    return static_cast<T>(random.OneIn(2) ? middle + distance : middle - distance);
  } else if constexpr (kIsComplex<T>) {
    using Part = typename T::value_type;
    if (values == Values::kFactors && !special) {
      const double magnitude = Magnitude(random, dtype, values);
      return static_cast<T>(std::polar(magnitude, random.Uniform(-3, 3)));
    }
    const bool in_real_part = random.OneIn(2);
    return {Draw<Part>(random, dtype, values, special && in_real_part),
            Draw<Part>(random, dtype, values, special && !in_real_part)};
  } else {
    const double sign = Sign(random);
    return static_cast<T>(std::copysign(
        special ? SpecialMagnitude(random, dtype) : Magnitude(random, dtype, values), sign));
  }
}

}  // namespace

Array RandomArray(Random& random, DType dtype, const Dims& shape, Values values,
                  int64_t special_one_in) {
  Array array(dtype, shape);
  Visit(dtype, [&]<typename T>(T) {
    std::generate_n(array.origin<T>(), array.size(), [&] {
      return Draw<T>(random, dtype, values, special_one_in > 0 && random.OneIn(special_one_in));
    });
  });
  return array;
}

std::vector<int64_t> UniformIndices(Random& random, int64_t count, int64_t end) {
  std::vector<int64_t> indices(count);
  for (int64_t& index : indices) index = random.Below(end);
  return indices;
}

std::vector<int64_t> SkewedIndices(Random& random, int64_t count, int64_t end) {
  const int64_t hottest = random.Below(end);
  std::vector<int64_t> indices(count);
  for (int64_t& index : indices) {
    const auto rank = static_cast<int64_t>(1 / random.Uniform(1e-9, 1)) - 1;
    index = (hottest + rank) % end;
  }
  return indices;
}

Dims RandomOutputStrides(Random& random, const Dims& shape) {
  Dims innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (random.OneIn(2)) random.Shuffle(innermost_first);

  Dims strides(shape.size());
  int64_t step = 1;
  for (const int64_t axis : innermost_first) {
    if (random.OneIn(3)) step += random.Between(1, 2);
    strides[axis] = random.OneIn(4) ? -step : step;
    step *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Dims RandomInputStrides(Random& random, const Dims& shape) {
  Dims strides = RandomOutputStrides(random, shape);
  for (int64_t& stride : strides) {
    if (random.OneIn(10)) stride = 0;
  }
  return strides;
}

}  // namespace skatter::test
