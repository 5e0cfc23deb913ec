#include "tests/cuda/operations.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/compare.h"
#include "tests/support/random.h"

namespace skatter::test {
namespace {

Array Floats(const Dims& shape, int far_axis) {
  Dims strides = RowMajorStrides(shape);
  if (far_axis >= 0) strides[far_axis] = (int64_t{1} << 30) / (shape[far_axis] - 1) + 64;
  return Array::Zeros(kFloat32, shape, strides);
}

const skatter_scatter_options* Scatter(Operands& o, skatter_reduce reduce, bool nd = false) {
  o.scatter.reduce = reduce;
  (nd ? o.scatter.batch_dims : o.scatter.axis) = 1;
  return &o.scatter;
}

const skatter_gather_options* Gather(Operands& o, bool nd = false) {
  (nd ? o.gather.batch_dims : o.gather.axis) = 1;
  return &o.gather;
}

// gather_dot indexes the first axis. Its scores are those with a rank of 2, which leaves out
// `inner`.
const Array& MiddleAxisFirst(Operands& o, const Array& array, size_t rank = 3) {
  Dims shape = array.shape();
  Dims strides = array.strides();
  for (Dims* dims : {&shape, &strides}) {
    std::swap((*dims)[0], (*dims)[1]);
    dims->resize(rank);
  }
  return o.views.emplace_back(array.View(shape, strides));
}

const skatter_segment_reduce_options* ByIds(Operands& o, skatter_reduce reduce) {
  o.segments.ids = o.ids;
  o.segments.num_segments = o.extents.slots;
  o.segments.reduce = reduce;
  o.segments.axis = 1;
  return &o.segments;
}

const skatter_segment_reduce_options* WeightedRows(Operands& o, skatter_reduce reduce) {
  o.segments.rows.tensor = o.rows.tensor();
  o.segments.weights = o.values.tensor();
  return ByIds(o, reduce);
}

const skatter_segment_reduce_options* ArgmaxByOffsets(Operands& o) {
  o.segments = {
      .offsets = o.offsets.tensor(), .reduce = SKATTER_REDUCE_MAX, .axis = 1, .return_arg = 1};
  return &o.segments;
}

// Logarithms keep the results of a long segment far above the tolerance.
const skatter_segment_softmax_options* Softmax(Operands& o, bool log) {
  o.softmax.ids = o.ids;
  o.softmax.num_segments = o.extents.slots;
  o.softmax.axis = 1;
  o.softmax.log = log;
  return &o.softmax;
}

const skatter_sparse_softmax_options* Sparse(Operands& o, bool forward) {
  o.sparse.log = o.sparse.return_permutation = forward;
  return &o.sparse;
}

// Flat, the elements are the items, and otherwise their slices along the middle axis.
const skatter_unique_options* Unique(Operands& o, bool flat) {
  o.unique = {.order = flat ? SKATTER_UNIQUE_ORDER_SORTED : SKATTER_UNIQUE_ORDER_FIRST,
              .has_axis = !flat,
              .axis = !flat,
              .return_index = 1,
              .return_inverse = 1,
              .return_counts = 1};
  const Dims items = {flat ? o.elements.size() : o.extents.entries};
  o.distinct = Array(kInt32, flat ? items : o.elements.shape());
  o.inverse = Array(kInt64, flat ? o.elements.shape() : items);
  o.positions = Array(kInt64, items);
  o.counts = Array(kInt64, items);
  return &o.unique;
}

// Lets a row of the table below name arrays where the ABI takes tensors.
const DLTensor* Argument(const Array& array) { return array.tensor(); }
auto Argument(const auto& other) { return other; }

// Takes the arrays by reference, since choosing the options may replace them.
TwinCall Bind(auto run, auto query, const auto&... args) { return {run, query, Argument(args)...}; }

#define SKATTER_CALL(name, ...) \
  [](Operands& o) { return Bind(skatter_##name, skatter_##name##_workspace, __VA_ARGS__); }

constexpr double kSameBits = 0;
constexpr double kNear = 1e-3;  // The values are near 1, so a missing term shows.
constexpr int32_t kExact = SKATTER_RULE_EXACT;
using enum Operation::Input;

constexpr Operation kOperations[] = {
    {"assign", kIndexOrPlan, kSameBits,
     SKATTER_CALL(scatter, o.table, o.ids, o.entries, Scatter(o, SKATTER_REDUCE_ASSIGN),
                  o.table_out)},
    {"scatter", kIndexOrPlan, kSameBits,
     SKATTER_CALL(scatter, o.table, o.ids, o.entries, Scatter(o, SKATTER_REDUCE_SUM), o.table_out)},
    {"divide", kIndexOrPlan, kSameBits,
     SKATTER_CALL(scatter, o.dividends, o.ids, o.divisors, Scatter(o, SKATTER_REDUCE_DIV),
                  o.quotients)},
    {"scatter_elements", kIndex, kSameBits,
     SKATTER_CALL(scatter_elements, o.table, o.elements, o.entries, Scatter(o, SKATTER_REDUCE_MAX),
                  o.table_out)},
    {"scatter_nd", kIndex, kSameBits,
     SKATTER_CALL(scatter_nd, o.table, o.tuples, o.entries, Scatter(o, SKATTER_REDUCE_MEAN, true),
                  o.table_out)},
    {"gather", kIndexOrPlan, kSameBits,
     SKATTER_CALL(gather, o.table, o.ids, Gather(o), o.entries_out)},
    {"gather_elements", kIndex, kSameBits,
     SKATTER_CALL(gather_elements, o.table, o.elements, Gather(o), o.entries_out)},
    {"gather_nd", kIndex, kSameBits,
     SKATTER_CALL(gather_nd, o.table, o.tuples, Gather(o, true), o.entries_out)},
    {"gather_dot", kIndexOrPlan, kSameBits,
     SKATTER_CALL(gather_dot, MiddleAxisFirst(o, o.table), MiddleAxisFirst(o, o.table_grad), o.ids,
                  skatter_index{o.rows.tensor()}, &o.dot, MiddleAxisFirst(o, o.entries_out, 2))},
    {"weighted_rows", kIndexOrPlan, kSameBits,
     SKATTER_CALL(segment_reduce, o.table, WeightedRows(o, SKATTER_REDUCE_SUM), o.table_out,
                  nullptr)},
    {"argmax", kIndex, kSameBits,
     SKATTER_CALL(segment_reduce, o.entries, ArgmaxByOffsets(o), o.table_out, o.arg)},
    {"logsumexp", kIndexOrPlan, kNear,
     SKATTER_CALL(segment_reduce, o.entries, ByIds(o, SKATTER_REDUCE_LOGSUMEXP), o.table_out,
                  nullptr)},
    {"segment_softmax", kIndexOrPlan, kNear,
     SKATTER_CALL(segment_softmax, o.entries, Softmax(o, true), o.entries_out)},
    {"sparse_softmax", kIndex, kNear,
     SKATTER_CALL(sparse_softmax, o.coordinates, o.values, Sparse(o, true), o.values_out,
                  o.positions)},
    {"transpose", kPlain, kSameBits,
     SKATTER_CALL(transpose, o.entries, &o.transpose, o.transposed)},
    {"unique", kPlain, kSameBits,
     SKATTER_CALL(unique, o.elements, Unique(o, true), o.distinct, o.positions, o.inverse, o.counts,
                  o.count)},
    {"unique_slices", kPlain, kSameBits,
     SKATTER_CALL(unique, o.elements, Unique(o, false), o.distinct, o.positions, o.inverse,
                  o.counts, o.count)},

    {"scatter_backward", kIndexOrPlan, kNear,
     SKATTER_CALL(scatter_backward, o.table_grad, o.table, o.ids, o.entries,
                  Scatter(o, SKATTER_REDUCE_MAX), kExact, o.table_out, o.entries_out)},
    {"scatter_elements_backward", kIndex, kNear,
     SKATTER_CALL(scatter_elements_backward, o.table_grad, o.table, o.elements, o.entries,
                  Scatter(o, SKATTER_REDUCE_ASSIGN), kExact, o.table_out, o.entries_out)},
    {"scatter_nd_backward", kIndex, kNear,
     SKATTER_CALL(scatter_nd_backward, o.table_grad, o.table, o.tuples, o.entries,
                  Scatter(o, SKATTER_REDUCE_PROD, true), kExact, o.table_out, o.entries_out)},
    {"gather_backward", kIndexOrPlan, kNear,
     SKATTER_CALL(gather_backward, o.entries_grad, o.table, o.ids, Gather(o), o.table_out)},
    {"gather_elements_backward", kIndex, kNear,
     SKATTER_CALL(gather_elements_backward, o.entries_grad, o.table, o.elements, Gather(o),
                  o.table_out)},
    {"gather_nd_backward", kIndex, kNear,
     SKATTER_CALL(gather_nd_backward, o.entries_grad, o.table, o.tuples, Gather(o, true),
                  o.table_out)},
    {"gather_dot_backward", kIndexOrPlan, kSameBits,
     SKATTER_CALL(gather_dot_backward, MiddleAxisFirst(o, o.entries_grad, 2),
                  MiddleAxisFirst(o, o.table), MiddleAxisFirst(o, o.table), o.ids,
                  skatter_index{o.rows.tensor()}, &o.dot, MiddleAxisFirst(o, o.table_out),
                  MiddleAxisFirst(o, o.table_grad))},
    {"segment_reduce_backward", kIndexOrPlan, kNear,
     SKATTER_CALL(segment_reduce_backward, o.table_grad, o.table,
                  WeightedRows(o, SKATTER_REDUCE_MEAN), kExact, o.table_out, o.values_out)},
    {"max_backward", kIndexOrPlan, kNear,
     SKATTER_CALL(segment_reduce_backward, o.table_grad, o.table,
                  WeightedRows(o, SKATTER_REDUCE_MAX), kExact, o.table_out, o.values_out)},
    {"segment_softmax_backward", kIndexOrPlan, kNear,
     SKATTER_CALL(segment_softmax_backward, o.entries_grad, o.entries, Softmax(o, false),
                  o.entries_out)},
    {"sparse_softmax_backward", kIndex, kNear,
     SKATTER_CALL(sparse_softmax_backward, o.values_grad, o.values, o.coordinates, Sparse(o, false),
                  o.values_out)},
};

TwinCall BindPrepared(const Operation& operation, Operands& operands,
                      const std::function<void(Operands&)>& prepare) {
  if (prepare) prepare(operands);
  return operation.bind(operands);
}

}  // namespace

Operands::Operands(const Extents& sizes) : extents(sizes) {
  const auto [outer, n, slots, inner, far_axis] = extents;
  for (Array* array : {&table, &table_grad, &table_out})
    *array = Floats({outer, slots, inner}, far_axis);
  for (Array* array : {&entries, &entries_grad, &entries_out})
    *array = Floats({outer, n, inner}, far_axis);
  for (Array* array : {&values, &values_grad, &values_out})
    *array = Floats({n}, far_axis == 1 ? 0 : -1);
  transposed = Floats({inner, n, outer}, far_axis);
  for (Array* array : {&index, &rows}) *array = Array(kInt32, {n});
  for (Array* array : {&elements, &divisors}) *array = Array(kInt32, entries.shape());
  for (Array* array : {&dividends, &quotients}) *array = Array(kInt32, table.shape());
  tuples = Array(kInt32, {outer, n, 1});
  coordinates = Array(kInt32, {n, 2});
  offsets = Array(kInt32, {slots + 1});
  arg = Array(kInt64, table.shape());
  positions = Array(kInt64, {n});
  count = Array(kInt64, {});
  ids = {index.tensor(), nullptr};
  Draw(0);
}

void Operands::Draw(uint64_t seed) {
  Random random(seed);
  const auto fill = [](const Array& array, auto next) {
    std::vector<decltype(next())> drawn(array.size());
    std::ranges::generate(drawn, next);
    array.Write(drawn.data());
  };
  const auto below = [&](int64_t end) {
    return [&random, end] { return static_cast<int32_t>(random.Below(end)); };
  };
  // The outputs too, so that they do not hold a right answer from before.
  for (const Array& array : {table, table_grad, table_out, entries, entries_grad, entries_out,
                             values, values_grad, values_out, transposed}) {
    fill(array,
         [&] { return static_cast<float>(random.Uniform(0.8, 1.2)) * random.Pick({-1.0F, 1.0F}); });
  }
  for (const Array& array : {index, rows, elements, tuples, coordinates})
    fill(array, below(extents.slots));
  fill(offsets, below(extents.entries + 1));
  std::sort(offsets.origin<int32_t>(), offsets.origin<int32_t>() + offsets.size());
  fill(dividends, below(INT32_MAX));
  fill(divisors, [&] { return random.OneIn(8) ? -2 : 1; });
}

std::span<const Operation> Operations() { return kOperations; }

const Operation& OperationNamed(std::string_view name) {
  for (const Operation& operation : kOperations) {
    if (operation.name == name) return operation;
  }
  throw std::invalid_argument("the tests know no operation " + std::string(name));
}

Sample::Sample(const Operation& kind, const Extents& extents,
               const std::function<void(Operands&)>& prepare)
    : operation(kind), operands(extents), call(BindPrepared(kind, operands, prepare)) {
  call.twins.Allocate();
  call.twins.Upload();
}

void Sample::Draw(uint64_t seed) {
  operands.Draw(seed);
  call.twins.Upload();
}

testing::AssertionResult Sample::MatchesCpu() const {
  const testing::AssertionResult ran = IsOk(call.RunOnCpu());
  return ran ? call.twins.Download(operation.tolerance) : ran;
}

testing::AssertionResult Sample::Runs(const Caller& caller) const {
  const testing::AssertionResult ran = IsOk(caller.Finish(call.on_device(caller.context())));
  return ran ? MatchesCpu() : ran;
}

}  // namespace skatter::test
