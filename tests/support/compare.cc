#include "tests/support/compare.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <sstream>
#include <string_view>

#include "tests/support/values.h"

namespace skatter::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

constexpr int kMismatchesShown = 5;

Dims Coordinates(int64_t position, const Dims& shape) {
  Dims coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    coordinates[axis] = position % shape[axis];
  }
  return coordinates;
}

template <typename Predicate>
AssertionResult EachMatches(const Array& actual, const Array& expected, Predicate matches) {
  if (actual.shape() != expected.shape()) {
    return AssertionFailure() << "got " << Describe(actual) << ", expected " << Describe(expected);
  }
  Dims shape = actual.shape();
  if (actual.dtype().is_complex()) shape.push_back(2);
  const std::vector<Number> got = ToNumbers(actual);
  const std::vector<Number> wanted = ToNumbers(expected);

  std::ostringstream report;
  report << std::setprecision(20);
  int64_t mismatches = 0;
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (std::isnan(wanted[i]) ? std::isnan(got[i]) : matches(got[i], wanted[i])) continue;
    if (++mismatches > kMismatchesShown) continue;
    report << "\n  at " << ToString(Coordinates(i, shape)) << ": got " << got[i] << ", expected "
           << wanted[i];
  }
  if (mismatches == 0) return AssertionSuccess();
  return AssertionFailure() << mismatches << " of " << got.size() << " values differ in "
                            << Describe(actual) << report.str();
}

Number LogTolerance(DType dtype, Number exact) {
  const Number scale = std::max<Number>(1, std::fabs(exact));
  if (dtype == kFloat64) return 1e-13L * scale;
  if (dtype == kFloat32) return 1e-5L * scale;
  // One ulp. Near 0 the maximum and the logarithm cancel, and float32's own bound is the larger.
  const int exponent = std::max(std::ilogb(exact), dtype.min_exponent - 1);
  return std::max(std::ldexp(Number{1}, exponent - dtype.digits + 1), 1e-5L * scale);
}

bool HasPhrase(std::string_view text, std::string_view phrase) {
  const auto joins = [&](size_t i) {
    return i < text.size() && (std::isalnum(text[i]) != 0 || text[i] == '_' || text[i] == '-');
  };
  for (size_t at = text.find(phrase); at != text.npos; at = text.find(phrase, at + 1)) {
    if (!joins(at - 1) && !joins(at + phrase.size())) return true;
  }
  return false;
}

}  // namespace

AssertionResult SameBits(const Array& actual, const Array& expected) {
  if (actual.dtype() != expected.dtype()) {
    return AssertionFailure() << "got " << Describe(actual) << ", expected " << Describe(expected);
  }
  if (actual.shape() == expected.shape() &&
      actual.ToVector<uint8_t>() == expected.ToVector<uint8_t>()) {
    return AssertionSuccess();
  }
  return EachMatches(actual, expected, [](Number got, Number wanted) {
    return got == wanted && std::signbit(got) == std::signbit(wanted);
  });
}

AssertionResult WithinLogBounds(const Array& actual, const Array& exact) {
  return EachMatches(actual, exact, [dtype = actual.dtype()](Number got, Number wanted) {
    if (std::isinf(wanted)) return got == wanted;
    // Infinity is right for a value that is too large for the dtype.
    const Number limit = std::ldexp(Number{1}, 3 - dtype.min_exponent);
    return std::fabs(std::clamp(got, -limit, limit) - std::clamp(wanted, -limit, limit)) <=
           LogTolerance(dtype, wanted);
  });
}

AssertionResult IsOk(const skatter_status& status) {
  if (status.code == SKATTER_OK && status.message[0] == '\0') return AssertionSuccess();
  return AssertionFailure() << "code " << status.code << ": " << status.message;
}

AssertionResult IsError(const skatter_status& status, skatter_code code,
                        const std::vector<std::string>& phrases) {
  if (std::memchr(status.message, '\0', sizeof(status.message)) == nullptr) {
    return AssertionFailure() << "the message is not terminated";
  }
  if (status.code != code) {
    return AssertionFailure() << "expected code " << code << ", got " << status.code << ": "
                              << status.message;
  }
  for (const std::string& phrase : phrases) {
    if (!HasPhrase(status.message, phrase)) {
      return AssertionFailure() << "no '" << phrase << "' in: " << status.message;
    }
  }
  return AssertionSuccess();
}

}  // namespace skatter::test
