// The slopes of one result's terms, as docs/determinism.md defines them. T is float or double.
#ifndef SKATTER_TESTS_REFERENCE_SLOPES_H_
#define SKATTER_TESTS_REFERENCE_SLOPES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "skatter.h"
#include "tests/reference/definitions.h"
#include "tests/reference/fold.h"

namespace skatter::test::reference {

// A number whose exponent has no limit.
template <typename T>
struct Unbounded {
  Unbounded(T value = 1, int64_t scale = 0) {
    int own = 0;
    mantissa = std::frexp(value, &own);
    exponent = std::isfinite(value) ? scale + own : 0;
  }

  Unbounded operator*(Unbounded b) const { return {mantissa * b.mantissa, exponent + b.exponent}; }
  Unbounded operator/(Unbounded b) const { return {mantissa / b.mantissa, exponent - b.exponent}; }

  // Each side takes half of the exponent, so that only the multiplication rounds.
  T RoundedTimes(Unbounded b) const {
    constexpr int64_t kLimit = 2 * std::numeric_limits<T>::max_exponent - 20;
    const auto total = static_cast<int>(std::clamp(exponent + b.exponent, -kLimit, kLimit));
    return std::ldexp(mantissa, total / 2) * std::ldexp(b.mantissa, total - total / 2);
  }

  T mantissa;
  int64_t exponent;
};

// Between the factors of a product, zero times infinity is zero.
template <typename T>
Unbounded<T> Times(Unbounded<T> a, Unbounded<T> b) {
  const bool is_invalid =
      (a.mantissa == 0 && std::isinf(b.mantissa)) || (b.mantissa == 0 && std::isinf(a.mantissa));
  return is_invalid ? Unbounded<T>(0) : a * b;
}

// One column of a group. A scatter's target, if it is included, comes first.
template <typename T>
struct Terms {
  // It counts for no place in the first block.
  template <typename State>
  State Folded(std::vector<State> states) const {
    if (has_target && states.size() > 1) {
      states[1] = states[0] + states[1];
      states.erase(states.begin());
    }
    return Fold<State>(states, Add());
  }

  T operator[](size_t i) const { return values[i] * weights[i]; }
  size_t size() const { return values.size(); }

  std::vector<T> values;
  std::vector<T> weights;
  bool has_target = false;
};

template <typename T>
std::vector<Unbounded<T>> ProductSlopes(const Terms<T>& terms, T grad) {
  using Number = Unbounded<T>;
  const size_t self = terms.has_target ? 1 : 0;
  const auto block_of = [&](size_t i) { return i < self ? 0 : (i - self) / 256; };
  const auto factor = [&](size_t i) { return Number(terms.values[i]) * Number(terms.weights[i]); };
  const size_t blocks = block_of(terms.size() - 1) + 1;

  std::vector<Number> slopes(terms.size());
  std::vector<Number> products(blocks);
  for (size_t i = 0; i < terms.size(); ++i) {
    slopes[i] = products[block_of(i)];
    products[block_of(i)] = Times(slopes[i], factor(i));
  }
  std::vector<Number> after(blocks);
  Number passed;
  for (size_t b = 0; b < blocks; passed = Times(passed, products[b++])) after[b] = passed;
  passed = 1;
  for (size_t b = blocks; b-- > 0; passed = Times(passed, products[b])) {
    after[b] = Times(after[b], passed);
  }
  for (size_t i = terms.size(); i-- > 0;) {
    slopes[i] = Number(grad) * Times(slopes[i], after[block_of(i)]);
    after[block_of(i)] = Times(after[block_of(i)], factor(i));
  }
  if (terms.has_target) {
    std::vector<Number> scattered(terms.values.begin(), terms.values.end());
    scattered[0] = grad;
    slopes[0] = Fold<Number>(scattered, Times<T>);
  }
  return slopes;
}

template <typename T>
std::vector<Unbounded<T>> QuotientSlopes(const Terms<T>& terms, T grad) {
  std::vector<Unbounded<T>> slopes(terms.size(), grad);
  Unbounded<T> quotient = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    quotient = quotient / terms[i];
    slopes[0] = slopes[0] / terms[i];
  }
  for (size_t i = 1; i < terms.size(); ++i) slopes[i] = Unbounded<T>(-grad) * (quotient / terms[i]);
  return slopes;
}

template <typename T>
std::vector<T> ExtremumSlopes(const Terms<T>& terms, T grad, bool max, skatter_rule rule) {
  T best = terms[0];
  for (size_t i = 0; i < terms.size(); ++i)
    best = max ? Max()(best, terms[i]) : Min()(best, terms[i]);
  std::vector<T> slopes;
  slopes.reserve(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) slopes.push_back(Ties(terms[i], best) ? 1 : 0);
  if (rule == SKATTER_RULE_FIRST) std::fill(std::ranges::find(slopes, 1) + 1, slopes.end(), 0);
  const T share = grad / terms.Folded(slopes);
  for (T& slope : slopes) slope = slope == 1 ? share : 0;
  return slopes;
}

template <typename T>
std::vector<T> LogsumexpSlopes(const Terms<T>& terms, T grad) {
  std::vector<Exponentials<T>> states;
  states.reserve(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) states.push_back({terms[i]});
  const auto [max, rest] = terms.Folded(states);
  std::vector<T> slopes(terms.size(), max < 0 ? 0 : std::numeric_limits<T>::quiet_NaN());
  for (size_t i = 0; i < terms.size() && std::isfinite(max); ++i) {
    slopes[i] = grad / (rest + 1) * Exp(terms[i] - max);
  }
  return slopes;
}

template <typename T>
std::vector<T> DispersionSlopes(const Terms<T>& terms, T grad, bool root, T correction) {
  std::vector<Moments<T>> states;
  states.reserve(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) states.push_back(Moments<T>::Of(terms[i]));
  const auto [origin, mean, squares, count] = terms.Folded(states);
  const T freedom = count - correction;
  const T deviation = std::sqrt(squares / freedom);
  T factor = root ? grad / (freedom * deviation) : (grad + grad) / freedom;
  if (freedom <= 0 || (root && deviation == 0)) factor = 0;
  std::vector<T> slopes(terms.size());
  for (size_t i = 0; i < terms.size() && factor != 0; ++i) {
    slopes[i] = factor * (terms[i] - origin - mean);
  }
  return slopes;
}

// The slopes of all the terms, which must be at least one.
template <typename T>
class Slopes {
 public:
  Slopes(skatter_reduce reduce, skatter_rule rule, const Terms<T>& terms, T grad,
         T correction = 0) {
    if (reduce == SKATTER_REDUCE_PROD || reduce == SKATTER_REDUCE_DIV) {
      unbounded_ =
          (reduce == SKATTER_REDUCE_PROD ? ProductSlopes<T> : QuotientSlopes<T>)(terms, grad);
    } else if (reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX) {
      plain_ = ExtremumSlopes(terms, grad, reduce == SKATTER_REDUCE_MAX, rule);
    } else if (reduce == SKATTER_REDUCE_LOGSUMEXP) {
      plain_ = LogsumexpSlopes(terms, grad);
    } else if (reduce == SKATTER_REDUCE_VAR || reduce == SKATTER_REDUCE_STD) {
      plain_ = DispersionSlopes(terms, grad, reduce == SKATTER_REDUCE_STD, correction);
    } else {
      is_linear_ = true;
      plain_.assign(terms.size(), grad);
      if (reduce == SKATTER_REDUCE_MEAN) std::ranges::fill(plain_, grad / T(terms.size()));
      if (reduce == SKATTER_REDUCE_SUB) std::fill(plain_.begin() + 1, plain_.end(), -grad);
      if (reduce == SKATTER_REDUCE_ASSIGN) std::fill(plain_.begin(), plain_.end() - 1, 0);
    }
  }

  T Times(size_t i, T factor) const {
    if (plain_.empty()) return unbounded_[i].RoundedTimes(factor);
    return plain_[i] == 0 && !is_linear_ ? 0 : plain_[i] * factor;
  }

 private:
  std::vector<T> plain_;
  std::vector<Unbounded<T>> unbounded_;
  bool is_linear_ = false;
};

}  // namespace skatter::test::reference

#endif  // SKATTER_TESTS_REFERENCE_SLOPES_H_
