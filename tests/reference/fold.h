// The library's arithmetic, written to be read beside its definition.
#ifndef SKATTER_TESTS_REFERENCE_FOLD_H_
#define SKATTER_TESTS_REFERENCE_FOLD_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "tests/support/dtype.h"

namespace skatter::test::reference {

template <typename T>
using Accumulator = std::conditional_t<kIsHalf<T>, float, T>;

// `terms` is not empty.
template <typename T, typename Op>
T Fold(std::span<const T> terms, Op op) {
  constexpr size_t kBlock = 256;
  if (terms.size() <= kBlock) return std::accumulate(terms.begin() + 1, terms.end(), terms[0], op);
  std::vector<T> partials;
  for (size_t i = 0; i < terms.size(); i += kBlock) {
    partials.push_back(Fold(terms.subspan(i, std::min(kBlock, terms.size() - i)), op));
  }
  return Fold<T>(partials, op);
}

struct Add {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    } else {
      return a + b;
    }
  }
};

struct Multiply {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    } else if constexpr (kIsComplex<T>) {
      // std::complex would recover infinities.
      return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
    } else {
      return a * b;
    }
  }
};

// Orders -0 below +0.
template <typename T>
bool Less(T a, T b) {
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

// NaN ties with NaN, and zeros only with their own sign.
template <typename T>
bool Ties(T a, T b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

struct Min {
  template <typename T>
  T operator()(T a, T b) const {
    return std::isnan(b) || Less(b, a) ? b : a;
  }
};

struct Max {
  template <typename T>
  T operator()(T a, T b) const {
    return std::isnan(b) || Less(a, b) ? b : a;
  }
};

template <typename T>
T Mean(std::span<const T> terms) {
  if constexpr (std::is_integral_v<T>) {
    const __int128_t sum = std::accumulate(terms.begin(), terms.end(), __int128_t{0});
    return static_cast<T>(sum / std::ssize(terms));
  } else if constexpr (kIsComplex<T>) {
    const T sum = Fold(terms, Add());
    const auto count = static_cast<typename T::value_type>(terms.size());
    return {sum.real() / count, sum.imag() / count};
  } else {
    return Fold(terms, Add()) / static_cast<T>(terms.size());
  }
}

// Exact, as far as the bounds on float64 can tell.
template <typename T>
double LogSumExp(std::span<const T> terms) {
  const T max = Fold(terms, Max());
  if (!std::isfinite(max)) return max;
  long double sum = 0;
  for (const long double term : terms) sum += std::exp(term - max);
  return static_cast<double>(max + std::log(sum));
}

}  // namespace skatter::test::reference

#endif  // SKATTER_TESTS_REFERENCE_FOLD_H_
