#include "tests/reference/gradients.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/reference/index.h"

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

}  // namespace

ExactGradients SegmentReduceBackward(const Array& grad, const SegmentArgs& args,
                                     skatter_rule rule) {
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
  for (int64_t result = 0; result < outer * segments * inner; ++result) {
    const int64_t column = result % inner;
    const std::vector<int64_t>& entries = members[result / inner % segments];
    const auto value_of = [&](int64_t k) {
      return (result / inner / segments * shape[axis] + rows[k]) * inner + column;
    };
    const auto weight_of = [&](int64_t k) { return k * heads + column / (inner / heads); };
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
    const Numbers derivatives = Derivatives(args.reduce, terms, rule);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (derivatives[i] == 0) continue;
      const int64_t k = entries[i];
      const Number slope = upstream[result] * derivatives[i];
      exact[0].Add(value_of(k), slope * weights[weight_of(k)]);
      if (args.weights) exact[1].Add(weight_of(k), slope * data[value_of(k)]);
    }
  }
  return exact;
}

ExactGradients ScatterBackward(const Array& grad, const ScatterArgs& args, skatter_rule rule) {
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
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] != kDropped) members[positions[i]].push_back(own[i]);
  }

  ExactGradients exact = {ExactGradient(args.target), ExactGradient(args.updates)};
  for (int64_t i = 0; i < std::ssize(target); ++i) {
    const int self = args.include_self || passes || members[i].empty() ? 1 : 0;
    Numbers terms(self, target[i]);
    for (const int64_t k : members[i]) terms.push_back(updates[k]);
    const Numbers derivatives = Derivatives(passes ? SKATTER_REDUCE_SUM : args.reduce, terms, rule);
    for (int t = 0; t < std::ssize(terms); ++t) {
      exact[t < self ? 0 : 1].Add(t < self ? i : members[i][t - self],
                                  upstream[i] * derivatives[t]);
    }
  }
  return exact;
}

ExactGradients GatherBackward(const Array& grad, const Array& data, const IndexArgs& at) {
  const Numbers upstream = ToNumbers(grad);
  const std::vector<int64_t> positions = TablePositions(data.shape(), at);
  ExactGradients exact = {ExactGradient(data), ExactGradient(Array())};
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] != kDropped) exact[0].Add(positions[i], upstream[i]);
  }
  return exact;
}

}  // namespace skatter::test::reference
