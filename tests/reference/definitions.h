// The functions that docs/determinism.md prints, in the same words. T is float or double.
#ifndef SKATTER_TESTS_REFERENCE_DEFINITIONS_H_
#define SKATTER_TESTS_REFERENCE_DEFINITIONS_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

namespace skatter::test::reference {

template <typename T>
T Exp(T x, int scale = 0) {
  constexpr bool kSingle = sizeof(T) == 4;
  if (std::isnan(x) || x == std::numeric_limits<T>::infinity()) {
    return std::numeric_limits<T>::quiet_NaN();
  }
  if (x < T((kSingle ? -87 : -708) - (scale == 0 ? 0 : 33))) return 0;
  const T rounder = T(1.5) / std::numeric_limits<T>::epsilon() + 1;
  const T n = x * T(std::numbers::log2e) + rounder - rounder;
  const T r = x - n * T(0.693145751953125) - n * T(1.4286068203094173e-6);
  const auto coefficient = [](int k) {
    double factorial = 1;
    for (int i = 2; i <= k; ++i) factorial *= i;
    return T(1 / factorial);
  };
  const int degree = kSingle ? 6 : 12;
  T sum = coefficient(degree);
  for (int k = degree - 2; k >= 2; k -= 2) {
    sum = sum * (r * r) + (r * coefficient(k + 1) + coefficient(k));
  }
  return std::ldexp(sum * (r * r) + r + 1, static_cast<int>(n) + scale);
}

template <typename T>
T Log1p(T x) {
  T f = x;
  int k = 0;
  if (1 + x >= T(std::numbers::sqrt2)) {
    T m = std::frexp(1 + x, &k);
    if (m < T(std::numbers::sqrt2 / 2)) {
      m *= 2;
      --k;
    }
    f = m - 1;
  }
  const T s = f / (f + 2);
  T sum = 0;
  for (int j = sizeof(T) == 4 ? 4 : 9; j >= 0; --j) sum = sum * (s * s) + T(1.0 / (2 * j + 1));
  return T(k) * T(std::numbers::ln2) + (s + s) * sum;
}

template <typename T>
T Pairwise(std::span<const T> terms) {
  if (terms.size() == 1) return terms[0] + 0;
  const size_t half = std::bit_floor(terms.size() - 1);
  return Pairwise(terms.first(half)) + Pairwise(terms.subspan(half));
}

// The sum along a row, of products that are already rounded.
template <typename T>
T RowSum(std::span<const T> products) {
  T sums[16] = {};
  for (size_t c = 0; c < products.size(); ++c) sums[c % 16] += products[c];
  for (const int half : {8, 4, 2, 1}) {
    for (int j = 0; j < half; ++j) sums[j] += sums[j + half];
  }
  return sums[0];
}

template <typename T>
struct Exponentials {
  friend Exponentials operator+(Exponentials a, Exponentials b) {
    if (b.max > a.max || std::isnan(b.max)) std::swap(a, b);
    const T decay = a.max == b.max ? 1 : Exp(b.max - a.max);
    return {a.max, a.rest + decay * (b.rest + 1)};
  }

  T max;
  T rest = 0;
};

template <typename T>
struct Moments {
  static Moments Of(T x) {
    return {x, 0, std::isfinite(x) ? 0 : std::numeric_limits<T>::quiet_NaN(), 1};
  }

  friend Moments operator+(Moments a, Moments b) {
    const T count = a.count + b.count;
    const T gap = b.origin - a.origin + b.mean - a.mean;
    const T step = gap * (b.count / count);
    return {a.origin, a.mean + step, a.squares + (b.squares + gap * (gap - step) * b.count), count};
  }

  T origin;
  T mean;
  T squares;
  T count;
};

template <typename T>
std::vector<T> Softmax(std::vector<T> x, bool log) {
  T max = std::numeric_limits<T>::lowest();
  for (const T term : x) max = term > max ? term : max;
  if (log) {
    std::vector<T> ones;
    std::vector<T> rest;
    for (T& term : x) {
      term -= max;
      ones.push_back(Exp(term) == 1 ? 1 : 0);
      rest.push_back(Exp(term) == 1 ? 0 : Exp(term));
    }
    const T excess = Pairwise<T>(ones) - 1 + Pairwise<T>(rest);
    const T logarithm = Log1p(excess < 0 ? 0 : excess);
    for (T& term : x) term -= logarithm;
    return x;
  }
  for (T& term : x) term = Exp(term - (std::abs(max) <= 32 ? 0 : max), 48);
  const T sum = Pairwise<T>(x);
  for (T& term : x) term = term <= sum * std::numeric_limits<T>::min() ? 0 : term / sum;
  return x;
}

template <typename T>
std::vector<T> SoftmaxBackward(std::vector<T> grad, const std::vector<T>& y, bool log) {
  const auto weigh = [](T weight, T value) { return weight == 0 ? 0 : weight * value; };
  const auto is_masked = [](T value) { return value == -std::numeric_limits<T>::infinity(); };
  if (log && std::ranges::all_of(y, is_masked)) return std::vector<T>(y.size());
  std::vector<T> terms = grad;
  for (size_t i = 0; i < y.size() && !log; ++i) terms[i] = weigh(y[i], grad[i]);
  const T sum = Pairwise<T>(terms);
  for (size_t i = 0; i < y.size(); ++i) {
    grad[i] = log ? grad[i] - Exp(y[i]) * sum : weigh(y[i], grad[i] - sum);
  }
  return grad;
}

}  // namespace skatter::test::reference

#endif  // SKATTER_TESTS_REFERENCE_DEFINITIONS_H_
