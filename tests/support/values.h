// Arrays from numbers, and numbers from arrays.
#ifndef SKATTER_TESTS_SUPPORT_VALUES_H_
#define SKATTER_TESTS_SUPPORT_VALUES_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "tests/support/array.h"
#include "tests/support/dtype.h"

namespace skatter::test {

// Holds every real value of every dtype exactly. A complex element is two of these.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

inline constexpr Number kInf = std::numeric_limits<Number>::infinity();
inline constexpr Number kNaN = std::numeric_limits<Number>::quiet_NaN();

// `values` are in row-major order.
Array Tensor(DType dtype, const Dims& shape, const std::vector<Number>& values);
Array Vector(DType dtype, const std::vector<Number>& values);
// One element in memory, broadcast to `shape`. Its imaginary part is 0.
Array Broadcast(DType dtype, const Dims& shape, Number value);
Array Indices(const std::vector<int64_t>& values, DType dtype = kInt32);

std::vector<Number> ToNumbers(const Array& array);
std::vector<int64_t> ToIndices(const Array& array);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_VALUES_H_
