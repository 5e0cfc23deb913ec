// The gradients as plain loops: as they are defined, and exactly, in long double. It shares no code
// with the library.
#ifndef SKATTER_TESTS_REFERENCE_GRADIENTS_H_
#define SKATTER_TESTS_REFERENCE_GRADIENTS_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "skatter.h"
#include "tests/reference/scatter.h"
#include "tests/reference/segment_reduce.h"
#include "tests/support/array.h"
#include "tests/support/values.h"

namespace skatter::test {

// The gradient of `input` in row-major order, with the magnitudes that its rounding scales with.
struct ExactGradient {
  explicit ExactGradient(const Array& of)
      : input(of), values(of ? of.size() : 0), magnitudes(values.size()), defined(values.size()) {}

  void Add(int64_t position, Number addend) {
    values[position] += addend;
    magnitudes[position] += std::abs(addend);
  }

  Array input;  // Need not be given.
  std::vector<Number> values;
  std::vector<Number> magnitudes;
  std::vector<Number> defined;  // Before any rounding to 16 bits.
};

using ExactGradients = std::array<ExactGradient, 2>;

namespace reference {

// Of data and weights. The arguments must be valid, and for prod finite.
ExactGradients SegmentReduceBackward(const Array& grad, const SegmentArgs& args, skatter_rule rule);

// Of target and updates, likewise.
ExactGradients ScatterBackward(const Array& grad, const ScatterArgs& args, skatter_rule rule);

// Of data alone.
ExactGradients GatherBackward(const Array& grad, const Array& data, const IndexArgs& at);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_GRADIENTS_H_
