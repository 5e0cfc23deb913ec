#include "tests/support/values.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

namespace skatter::test {
namespace {

int64_t PartsPerElement(DType dtype) { return dtype.is_complex() ? 2 : 1; }

}  // namespace

Array Tensor(DType dtype, const Dims& shape, const std::vector<Number>& values) {
  if (std::ssize(values) != Product(shape) * PartsPerElement(dtype)) {
    throw std::invalid_argument("the values do not fill the shape " + ToString(shape));
  }
  Array array(dtype, shape);
  Visit(PartOf(dtype), [&]<typename T>(T) {
    std::transform(values.begin(), values.end(), array.origin<T>(), [](Number value) {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(value);
      } else {
        return static_cast<T>(static_cast<double>(value));
      }
    });
  });
  return array;
}

Array Vector(DType dtype, const std::vector<Number>& values) {
  return Tensor(dtype, {std::ssize(values) / PartsPerElement(dtype)}, values);
}

Array Broadcast(DType dtype, const Dims& shape, Number value) {
  std::vector<Number> parts(PartsPerElement(dtype));
  parts[0] = value;
  return Vector(dtype, parts).View(shape, Dims(shape.size(), 0));
}

Array Indices(const std::vector<int64_t>& values, DType dtype) {
  Array array(dtype, {std::ssize(values)});
  if (dtype == kInt32) {
    std::copy(values.begin(), values.end(), array.origin<int32_t>());
  } else {
    array.Write(values.data());
  }
  return array;
}

std::vector<Number> ToNumbers(const Array& array) {
  std::vector<Number> numbers;
  Visit(PartOf(array.dtype()), [&]<typename T>(T) {
    for (const T value : array.ToVector<T>()) {
      if constexpr (kIsHalf<T>) {
        numbers.push_back(static_cast<float>(value));
      } else if constexpr (!kIsComplex<T>) {
        numbers.push_back(value);
      }
    }
  });
  return numbers;
}

std::vector<int64_t> ToIndices(const Array& array) {
  if (array.dtype() == kInt64) return array.ToVector<int64_t>();
  const std::vector<int32_t> narrow = array.ToVector<int32_t>();
  return {narrow.begin(), narrow.end()};
}

}  // namespace skatter::test
