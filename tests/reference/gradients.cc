#include "tests/reference/gradients.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "tests/reference/index.h"
#include "tests/reference/slopes.h"

namespace skatter::test::reference {
namespace {

using Numbers = std::vector<Number>;

Numbers ProductDerivatives(const Numbers& terms) {
  const int64_t zeros = std::ranges::count(terms, 0);
  Number product = 1;  // Of the rest. It has the range to be divided again.
  for (const Number term : terms) product *= term == 0 ? 1 : term;
  Numbers derivatives;
  for (const Number term : terms) {
    derivatives.push_back(zeros == 0 ? product / term : zeros == 1 && term == 0 ? product : 0);
  }
  return derivatives;
}

Number Extremum(const Numbers& terms, bool max) {
  const auto below = [](Number a, Number b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  };
  Number best = terms[0];
  for (const Number term : terms) {
    if (std::isnan(term) || (max ? below(best, term) : below(term, best))) best = term;
  }
  return best;
}

Numbers ExtremumDerivatives(const Numbers& terms, bool max, skatter_rule rule) {
  const Number best = Extremum(terms, max);
  Numbers ties;
  Number count = 0;
  for (const Number term : terms) {
    const bool tie = std::isnan(term) || (term == best && std::signbit(term) == std::signbit(best));
    ties.push_back(tie && (rule == SKATTER_RULE_EXACT || count == 0) ? 1 : 0);
    count += ties.back();
  }
  for (Number& tie : ties) tie /= count;
  return ties;
}

Numbers LogsumexpDerivatives(Numbers terms) {
  const Number max = Extremum(terms, true);
  if (!std::isfinite(max)) return Numbers(terms.size(), max == -kInf ? 0 : kNaN);
  for (Number& term : terms) term = std::exp(term - max);
  const Number sum = std::accumulate(terms.begin(), terms.end(), Number{0});
  for (Number& term : terms) term /= sum;
  return terms;
}

Numbers QuotientDerivatives(Numbers terms) {
  Number reciprocal = 1;
  for (size_t i = 1; i < terms.size(); ++i) reciprocal /= terms[i];
  const Number quotient = std::exchange(terms[0], reciprocal) * reciprocal;
  for (size_t i = 1; i < terms.size(); ++i) terms[i] = -quotient / terms[i];
  return terms;
}

// `scale` gets the derivative of a term that lay the terms' whole range from their mean, which is
// what the rounding of that mean is relative to.
Numbers DispersionDerivatives(Numbers terms, bool root, Number correction, Number* scale) {
  const auto [least, greatest] = std::ranges::minmax(terms);
  const auto count = static_cast<Number>(terms.size());
  for (Number& term : terms) term -= least;
  const Number mean = std::accumulate(terms.begin(), terms.end(), Number{0}) / count;
  for (Number& term : terms) term -= mean;
  const Number squares = std::inner_product(terms.begin(), terms.end(), terms.begin(), Number{0});
  if (count <= correction || squares == 0) return Numbers(terms.size(), 0);
  const Number factor =
      root ? 1 / std::sqrt(squares * (count - correction)) : 2 / (count - correction);
  for (Number& term : terms) term *= factor;
  *scale = factor * (greatest - least);
  return terms;
}

// Of one result, by each of its terms.
Numbers Derivatives(skatter_reduce reduce, const Numbers& terms, skatter_rule rule) {
  if (terms.empty()) return {};
  Numbers derivatives(terms.size(), reduce == SKATTER_REDUCE_SUB ? -1 : 0);
  switch (reduce) {
    case SKATTER_REDUCE_ASSIGN:
    case SKATTER_REDUCE_SUB:
      (reduce == SKATTER_REDUCE_SUB ? derivatives.front() : derivatives.back()) = 1;
      return derivatives;
    case SKATTER_REDUCE_DIV:
      return QuotientDerivatives(terms);
    case SKATTER_REDUCE_PROD:
      return ProductDerivatives(terms);
    case SKATTER_REDUCE_MIN:
    case SKATTER_REDUCE_MAX:
      return ExtremumDerivatives(terms, reduce == SKATTER_REDUCE_MAX, rule);
    case SKATTER_REDUCE_LOGSUMEXP:
      return LogsumexpDerivatives(terms);
    case SKATTER_REDUCE_MEAN:
      return Numbers(terms.size(), 1 / static_cast<Number>(terms.size()));
    default:
      return Numbers(terms.size(), 1);
  }
}

// The entries of each segment, where rows[k] may drop entry k.
std::vector<std::vector<int64_t>> Members(const SegmentArgs& args, int64_t segments,
                                          const std::vector<int64_t>& rows) {
  std::vector<int64_t> ids(rows.size(), kDropped);
  if (args.ids) {
    ids = Resolve(args.ids, segments, args.wrap_negative, args.out_of_range);
  } else {
    const std::vector<int64_t> offsets = ToIndices(args.offsets);
    for (int64_t s = 0; s < segments; ++s) {
      std::fill(ids.begin() + offsets[s], ids.begin() + offsets[s + 1], s);
    }
  }
  std::vector<std::vector<int64_t>> members(segments);
  for (int64_t k = 0; k < std::ssize(ids); ++k) {
    if (ids[k] != kDropped && rows[k] != kDropped) members[ids[k]].push_back(k);
  }
  return members;
}

// What each element of a gradient is the sum of, by the number of the entry that gave it.
template <typename T>
class Addends {
 public:
  explicit Addends(const ExactGradient& of) : addends_(of.values.size()) {}

  void Add(int64_t position, int64_t entry, T addend) {
    addends_[position].emplace_back(entry, addend);
  }

  // Sets each element that has any to sum(its addends, in order).
  template <typename F>
  void Define(ExactGradient& gradient, F sum) {
    for (size_t i = 0; i < addends_.size(); ++i) {
      std::ranges::stable_sort(addends_[i], {}, &std::pair<int64_t, T>::first);
      std::vector<T> terms;
      for (const auto& [entry, addend] : addends_[i]) terms.push_back(addend);
      if (!terms.empty()) gradient.defined[i] = sum(i, terms);
    }
  }

 private:
  std::vector<std::vector<std::pair<int64_t, T>>> addends_;
};

template <typename T>
T SumOfSpans(std::span<const T> products) {
  constexpr size_t kSpan = 4096;
  T total = 0;
  for (size_t c = 0; c < products.size(); c += kSpan) {
    total += RowSum(products.subspan(c, std::min(kSpan, products.size() - c)));
  }
  return total;
}

template <typename T>
ExactGradients OfSegments(const Array& grad, const SegmentArgs& args, skatter_rule rule) {
  const Dims& shape = args.data.shape();
  const int64_t axis = args.axis + (args.axis < 0 ? std::ssize(shape) : 0);
  const int64_t outer = Product({shape.begin(), shape.begin() + axis});
  const int64_t inner = Product({shape.begin() + axis + 1, shape.end()});
  const int64_t segments = grad.shape()[axis];
  std::vector<int64_t> rows(shape[axis]);
  std::iota(rows.begin(), rows.end(), 0);
  if (args.rows) rows = Resolve(args.rows, shape[axis], args.wrap_negative, args.out_of_range);
  const auto members = Members(args, segments, rows);
  const int64_t heads = args.weights && args.weights.shape().size() == 2 ? shape[1] : 1;
  const Numbers data = ToNumbers(args.data);
  const Numbers upstream = ToNumbers(grad);
  const Numbers weights = args.weights ? ToNumbers(args.weights) : Numbers(rows.size(), 1);

  ExactGradients exact = {ExactGradient(args.data), ExactGradient(args.weights)};
  Addends<T> of_data(exact[0]);
  Addends<T> of_weights(exact[1]);
  const bool is_mean = args.reduce == SKATTER_REDUCE_MEAN;
  const bool is_linear = is_mean || args.reduce == SKATTER_REDUCE_SUM;
  std::vector<T> divisors(rows.size(), 1);
  for (int64_t result = 0; result < outer * segments * inner; ++result) {
    const int64_t column = result % inner;
    const std::vector<int64_t>& entries = members[result / inner % segments];
    const auto value_of = [&](int64_t k) {
      return (result / inner / segments * shape[axis] + rows[k]) * inner + column;
    };
    const auto weight_of = [&](int64_t k) { return k * heads + column / (inner / heads); };
    if (entries.empty()) continue;

    Terms<T> factors;
    for (const int64_t k : entries) {
      factors.values.push_back(static_cast<T>(data[value_of(k)]));
      factors.weights.push_back(static_cast<T>(weights[weight_of(k)]));
    }
    const auto g = static_cast<T>(upstream[result]);
    const Slopes<T> slopes(args.reduce, rule, factors, g, static_cast<T>(args.correction));
    for (size_t i = 0; i < entries.size(); ++i) {
      const int64_t k = entries[i];
      const T weight = factors.weights[i];
      if (is_mean) divisors[k] = static_cast<T>(entries.size());
      of_data.Add(value_of(k), k,
                  is_mean && args.rows ? g * (weight / divisors[k]) : slopes.Times(i, weight));
      if (!args.weights) continue;
      const T value = factors.values[i];
      of_weights.Add(weight_of(k), k, is_mean ? g * value : slopes.Times(i, value));
    }

    Numbers terms;
    for (const int64_t k : entries) {
      if (args.reduce == SKATTER_REDUCE_PROD) {
        terms.push_back(data[value_of(k)] * weights[weight_of(k)]);
        continue;
      }
      // Rounded as the forward call rounds it, which decides the ties.
      const auto value = static_cast<double>(data[value_of(k)]);
      const double term = value * static_cast<double>(weights[weight_of(k)]);
      terms.push_back(args.data.dtype() == kFloat64 ? term : static_cast<float>(term));
    }
    Number scale = 0;
    const bool root = args.reduce == SKATTER_REDUCE_STD;
    const Numbers derivatives = root || args.reduce == SKATTER_REDUCE_VAR
                                    ? DispersionDerivatives(terms, root, args.correction, &scale)
                                    : Derivatives(args.reduce, terms, rule);
    for (size_t i = 0; i < entries.size(); ++i) {
      const int64_t k = entries[i];
      if (scale != 0) {
        const Number size = std::abs(upstream[result] * scale);
        exact[0].magnitudes[value_of(k)] += size * std::abs(weights[weight_of(k)]);
        if (args.weights) exact[1].magnitudes[weight_of(k)] += size * std::abs(data[value_of(k)]);
      }
      if (derivatives[i] == 0) continue;
      const Number slope = upstream[result] * derivatives[i];
      exact[0].Add(value_of(k), slope * weights[weight_of(k)]);
      if (args.weights) exact[1].Add(weight_of(k), slope * data[value_of(k)]);
    }
  }
  of_data.Define(exact[0], [&](int64_t /*position*/, const std::vector<T>& terms) {
    const T sum = Fold<T>(terms, Add());
    return args.rows && !is_linear ? sum + 0 : sum;
  });
  of_weights.Define(exact[1], [&](int64_t position, const std::vector<T>& products) {
    return SumOfSpans<T>(products) / divisors[position / heads];
  });
  return exact;
}

template <typename T>
ExactGradients OfScatter(const Array& grad, const ScatterArgs& args, skatter_rule rule) {
  const bool passes = rule == SKATTER_RULE_PASSTHROUGH;
  const Numbers upstream = ToNumbers(grad);
  const Numbers target = ToNumbers(args.target);
  const Numbers updates = ToNumbers(args.updates);

  // Broadcasting the updates' own positions tells which of them each entry is.
  std::vector<int64_t> own(updates.size());
  std::iota(own.begin(), own.end(), 0);
  ScatterArgs numbered = args;
  numbered.updates = Indices(own).View(args.updates.shape());
  own = ToIndices(BroadcastUpdates(numbered));
  const std::vector<int64_t> positions = TablePositions(args.target.shape(), args.at);
  std::vector<std::vector<int64_t>> members(target.size());
  ExactGradients exact = {ExactGradient(args.target), ExactGradient(args.updates)};
  Addends<T> of_updates(exact[1]);
  for (int64_t k = 0; k < std::ssize(positions); ++k) {
    if (positions[k] == kDropped) {
      of_updates.Add(own[k], k, 0);
    } else {
      members[positions[k]].push_back(k);
    }
  }

  const skatter_reduce reduce = passes ? SKATTER_REDUCE_SUM : args.reduce;
  for (int64_t i = 0; i < std::ssize(target); ++i) {
    const int self = args.include_self || passes || members[i].empty() ? 1 : 0;
    Numbers terms(self, target[i]);
    for (const int64_t k : members[i]) terms.push_back(updates[own[k]]);
    const Numbers derivatives = Derivatives(reduce, terms, rule);
    const Terms<T> factors = {
        {terms.begin(), terms.end()}, std::vector<T>(terms.size(), 1), self == 1};
    const Slopes<T> slopes(members[i].empty() ? SKATTER_REDUCE_SUM : reduce, rule, factors,
                           static_cast<T>(upstream[i]));
    if (self == 1) {
      exact[0].Add(i, upstream[i] * derivatives[0]);
      exact[0].defined[i] = slopes.Times(0, 1);
    }
    for (int t = self; t < std::ssize(terms); ++t) {
      const int64_t k = members[i][t - self];
      exact[1].Add(own[k], upstream[i] * derivatives[t]);
      of_updates.Add(own[k], k, slopes.Times(t, 1));
    }
  }
  of_updates.Define(exact[1], [](int64_t /*position*/, const std::vector<T>& terms) {
    return Fold<T>(terms, Add());
  });
  return exact;
}

template <typename T>
ExactGradients OfGather(const Array& grad, const Array& data, const IndexArgs& at) {
  const Numbers upstream = ToNumbers(grad);
  const std::vector<int64_t> positions = TablePositions(data.shape(), at);
  ExactGradients exact = {ExactGradient(data), ExactGradient(Array())};
  Addends<T> of_data(exact[0]);
  for (int64_t k = 0; k < std::ssize(positions); ++k) {
    if (positions[k] == kDropped) continue;
    exact[0].Add(positions[k], upstream[k]);
    of_data.Add(positions[k], k, static_cast<T>(upstream[k]));
  }
  of_data.Define(exact[0], [](int64_t /*position*/, std::vector<T> terms) {
    terms.insert(terms.begin(), 0);
    return Fold<T>(terms, Add());
  });
  return exact;
}

}  // namespace

ExactGradients SegmentReduceBackward(const Array& grad, const SegmentArgs& args,
                                     skatter_rule rule) {
  return (grad.dtype() == kFloat64 ? OfSegments<double> : OfSegments<float>)(grad, args, rule);
}

ExactGradients ScatterBackward(const Array& grad, const ScatterArgs& args, skatter_rule rule) {
  return (grad.dtype() == kFloat64 ? OfScatter<double> : OfScatter<float>)(grad, args, rule);
}

ExactGradients GatherBackward(const Array& grad, const Array& data, const IndexArgs& at) {
  return (grad.dtype() == kFloat64 ? OfGather<double> : OfGather<float>)(grad, data, at);
}

}  // namespace skatter::test::reference
