#include "tests/reference/softmax.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tests/reference/definitions.h"
#include "tests/reference/index.h"

namespace skatter::test::reference {
namespace {

// Where a term is read from, and where its result goes.
struct Term {
  int64_t from;
  int64_t to;
};
using Group = std::vector<Term>;

void Forward(const Group& group, const std::vector<Number>& x, bool log, SoftmaxResult& result) {
  const Term* top = group.data();
  bool undefined = false;
  for (const Term& term : group) {
    undefined |= std::isnan(x[term.from]) || x[term.from] == kInf;
    if (x[term.from] > x[top->from]) top = &term;
  }
  const Number max = x[top->from];
  if (!undefined && max == -kInf) return;

  Number rest = undefined ? kNaN : 0;
  for (const Term& term : group) {
    result.exact[term.to] = undefined ? kNaN : std::exp(x[term.from] - max);
    if (&term != top) rest += result.exact[term.to];
  }
  const Number log_of_sum = std::log1p(rest);
  for (const auto& [from, to] : group) {
    result.exact[to] = log ? x[from] - max - log_of_sum : result.exact[to] / (1 + rest);
    result.scale[to] = std::max<Number>(std::fabs(result.exact[to]), log ? 1 : 0);
  }
}

void Backward(const Group& group, const std::vector<Number>& y, const std::vector<Number>& grad,
              bool log, SoftmaxResult& result) {
  const auto is_masked = [&](const Term& term) { return y[term.from] == (log ? -kInf : 0); };
  if (std::ranges::all_of(group, is_masked)) return;

  Number sum = 0;
  Number magnitude = 0;
  for (const auto& [from, to] : group) {
    const Number term = log ? grad[from] : grad[from] * y[from];
    sum += term;
    magnitude += std::fabs(term);
  }
  for (const auto& [from, to] : group) {
    const Number softmax = log ? std::exp(y[from]) : y[from];
    const Number own = log ? grad[from] : grad[from] * softmax;
    result.exact[to] = own - softmax * sum;
    result.scale[to] = std::fabs(own) + softmax * magnitude;
  }
}

// `grad` is empty for the forward call.
template <typename T>
void Define(const Group& group, const std::vector<Number>& values, const std::vector<Number>& grad,
            bool log, SoftmaxResult& result) {
  const auto terms_of = [&](const std::vector<Number>& all) {
    std::vector<T> terms;
    for (const Term& term : group) terms.push_back(static_cast<T>(all[term.from]));
    return terms;
  };
  const std::vector<T> results = grad.empty()
                                     ? reference::Softmax(terms_of(values), log)
                                     : SoftmaxBackward(terms_of(grad), terms_of(values), log);
  for (size_t i = 0; i < group.size(); ++i) result.defined[group[i].to] = results[i];
}

std::vector<Group> SegmentGroups(const SoftmaxArgs& args) {
  const Dims& shape = args.values.shape();
  const auto axis = (args.axis < 0 ? shape.end() : shape.begin()) + args.axis;
  const int64_t outer = Product({shape.begin(), axis});
  const int64_t inner = Product({axis + 1, shape.end()});

  std::vector<int64_t> ids(*axis, kDropped);
  if (args.ids) {
    ids = Resolve(args.ids, args.num_segments, args.wrap_negative, args.out_of_range);
  } else {
    const std::vector<int64_t> offsets = ToIndices(args.offsets);
    for (int64_t s = 0; s + 1 < std::ssize(offsets); ++s) {
      std::fill(ids.begin() + offsets[s], ids.begin() + offsets[s + 1], s);
    }
  }
  std::map<int64_t, std::vector<int64_t>> segments;
  for (int64_t k = 0; k < *axis; ++k) {
    if (ids[k] != kDropped) segments[ids[k]].push_back(k);
  }

  std::vector<Group> groups;
  for (const auto& [id, entries] : segments) {
    for (int64_t column = 0; column < outer * inner; ++column) {
      Group& group = groups.emplace_back();
      for (const int64_t k : entries) {
        const int64_t element = (column / inner * *axis + k) * inner + column % inner;
        group.push_back({element, element});
      }
    }
  }
  return groups;
}

std::vector<Group> SparseGroups(const SoftmaxArgs& args, std::vector<int64_t>& permutation) {
  const std::vector<int64_t> indices = ToIndices(args.indices);
  const int64_t rank = args.indices.shape()[1];
  const auto row = [&](int64_t k) { return indices.begin() + k * rank; };
  permutation.resize(args.indices.shape()[0]);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::vector<int64_t> sorted = permutation;
  std::ranges::stable_sort(sorted, [&](int64_t a, int64_t b) {
    return std::lexicographical_compare(row(a), row(a + 1), row(b), row(b + 1));
  });
  const bool sorts_output = args.order == SKATTER_SPARSE_ORDER_SORTED;
  if (sorts_output) permutation = sorted;

  // A group's terms are in the order of their coordinates, whatever that of the output.
  std::map<Dims, Group> rows;
  for (int64_t place = 0; place < std::ssize(sorted); ++place) {
    const int64_t k = sorted[place];
    const int64_t p = sorts_output ? place : k;
    rows[Dims(row(k), row(k + 1) - 1)].push_back(args.grad ? Term{p, k} : Term{k, p});
  }
  std::vector<Group> groups;
  const Dims& shape = args.values.shape();
  const int64_t width = Product({shape.begin() + 1, shape.end()});
  for (const auto& [prefix, entries] : rows) {
    for (int64_t column = 0; column < width; ++column) {
      for (Term& term : groups.emplace_back(entries)) {
        term = {term.from * width + column, term.to * width + column};
      }
    }
  }
  return groups;
}

}  // namespace

SoftmaxResult Softmax(const SoftmaxArgs& args) {
  const std::vector<Number> values = ToNumbers(args.values);
  const std::vector<Number> grad = args.grad ? ToNumbers(args.grad) : std::vector<Number>();
  SoftmaxResult result;
  result.exact.assign(values.size(), args.log && !args.grad ? -kInf : 0);
  result.defined = result.exact;
  result.scale.assign(values.size(), 0);
  for (const Group& group :
       args.indices ? SparseGroups(args, result.permutation) : SegmentGroups(args)) {
    (args.values.dtype() == kFloat64 ? Define<double> : Define<float>)(group, values, grad,
                                                                       args.log, result);
    if (args.grad) {
      Backward(group, values, grad, args.log, result);
    } else {
      Forward(group, values, args.log, result);
    }
  }
  return result;
}

}  // namespace skatter::test::reference
