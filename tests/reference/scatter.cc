#include "tests/reference/scatter.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "tests/reference/fold.h"

namespace skatter::test::reference {
namespace {

template <typename T>
T Negate(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(0 - static_cast<uint64_t>(value));
  } else {
    return -value;
  }
}

template <typename T>
T Divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) throw std::domain_error("the reference was given a zero divisor");
    return static_cast<T>(static_cast<__int128_t>(a) / b);
  } else {
    return a / b;
  }
}

template <typename T>
T Reduce(skatter_reduce reduce, std::vector<T>& terms) {
  if (reduce == SKATTER_REDUCE_SUB) {
    std::transform(terms.begin() + 1, terms.end(), terms.begin() + 1, Negate<T>);
    return Fold<T>(terms, Add());
  }
  if (reduce == SKATTER_REDUCE_SUM) return Fold<T>(terms, Add());
  if (reduce == SKATTER_REDUCE_PROD) return Fold<T>(terms, Multiply());
  if (reduce == SKATTER_REDUCE_MEAN) return Mean<T>(terms);
  if constexpr (!kIsComplex<T>) {
    if (reduce == SKATTER_REDUCE_MIN) return Fold<T>(terms, Min());
    if (reduce == SKATTER_REDUCE_MAX) return Fold<T>(terms, Max());
    if (reduce == SKATTER_REDUCE_DIV) {
      return std::accumulate(terms.begin() + 1, terms.end(), terms[0], Divide<T>);
    }
  }
  throw std::invalid_argument("the reference has no such reduction");
}

template <typename T>
Array ScatterAs(const ScatterArgs& args) {
  // On 0 and 1 the product is already "and", but "or" is the maximum.
  const bool is_or = args.target.dtype() == kBool && args.reduce == SKATTER_REDUCE_SUM;
  const skatter_reduce reduce = is_or ? SKATTER_REDUCE_MAX : args.reduce;
  const std::vector<T> updates = BroadcastUpdates(args).ToVector<T>();
  const std::vector<int64_t> positions = TablePositions(args.target.shape(), args.at);
  Array result = args.target.WithStrides({});
  T* out = result.origin<T>();

  std::vector<std::vector<Accumulator<T>>> contributions(result.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == kDropped) continue;
    if (reduce == SKATTER_REDUCE_ASSIGN) {
      out[positions[i]] = updates[i];
      continue;
    }
    auto& terms = contributions[positions[i]];
    if (terms.empty() && args.include_self) terms.emplace_back(out[positions[i]]);
    terms.emplace_back(updates[i]);
  }
  for (int64_t i = 0; i < result.size(); ++i) {
    if (!contributions[i].empty()) out[i] = static_cast<T>(Reduce(reduce, contributions[i]));
  }
  return result;
}

}  // namespace

Array BroadcastUpdates(const ScatterArgs& args) {
  const Dims shape = EntriesShape(args.target.shape(), args.at);
  const Dims& own = args.updates.shape();
  Dims strides(shape.size());
  for (int64_t i = 1; i <= std::ssize(own); ++i) {
    if (own.end()[-i] != 1) strides.end()[-i] = args.updates.strides().end()[-i];
  }
  return args.updates.View(shape, strides);
}

Array Scatter(const ScatterArgs& args) {
  return Visit(args.target.dtype(), [&]<typename T>(T) { return ScatterAs<T>(args); });
}

}  // namespace skatter::test::reference
