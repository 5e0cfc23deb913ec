// One valid call of every operation, at any extents. The tests of what all calls promise, on the
// CPU and on CUDA, go through this one list.
#ifndef SKATTER_TESTS_SUPPORT_CATALOGUE_H_
#define SKATTER_TESTS_SUPPORT_CATALOGUE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>

#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

// Indices send the entries to the slots of a table, along the middle one of three axes.
struct Extents {
  int64_t outer = 2;
  int64_t entries = 700;
  int64_t slots = 9;
  int64_t inner = 4;
  // Along this axis, the last float of a table or of the entries is 2^32 bytes past the first.
  int far_axis = -1;
};

// All that any of the calls takes, on the host. A copy shares the arrays, and has options of its
// own.
struct Operands {
  explicit Operands(const Extents& sizes);

  // Fills the same memory with other valid values.
  void Draw(uint64_t seed);

  // The plan stands for `index`, in the calls that take one.
  void Use(const skatter_plan* plan) { ids = {nullptr, plan}; }

  Extents extents;
  Array table, table_grad, table_out;        // [outer, slots, inner]
  Array entries, entries_grad, entries_out;  // [outer, entries, inner]
  Array values, values_grad, values_out;     // [entries]
  Array transposed;
  Array bytes;              // uint8, in the shape of the table.
  Array scale, bias;        // [slots]
  std::deque<Array> views;  // Of the arrays above, for calls that need other shapes.

  // These are int32.
  Array index;        // [entries]
  Array rows;         // [entries]
  Array elements;     // [outer, entries, inner]
  Array tuples;       // [outer, entries, 1]
  Array coordinates;  // [entries, 2]
  Array offsets;      // [slots + 1]
  Array dividends, divisors, quotients, distinct;

  // These are int64, and outputs.
  Array arg, positions, inverse, counts, count;

  skatter_index ids;
  skatter_scatter_options scatter = {};
  skatter_gather_options gather = {};
  skatter_gather_dot_options dot = {};
  skatter_segment_reduce_options segments = {};
  skatter_segment_softmax_options softmax = {};
  skatter_sparse_softmax_options sparse = {};
  skatter_transpose_options transpose = {};
  skatter_unique_options unique = {};
};

enum Input : uint8_t { kPlain, kIndex, kIndexOrPlan };

namespace catalogue {

// Call::Bind(the function, its workspace query, arguments...) makes a call of a test's own kind. It
// gets tensors as Arrays, of which those after the options are outputs.
template <class Call>
struct Entry {
  std::string_view name;
  Input input;
  typename Call::Type (*bind)(Operands&);
};

// These set the options, and may add or replace arrays.
const skatter_scatter_options* Scatter(Operands& o, skatter_reduce reduce, bool nd = false);
const skatter_gather_options* Gather(Operands& o, bool nd = false);
const Array& MiddleAxisFirst(Operands& o, const Array& array, size_t rank = 3);
const skatter_segment_reduce_options* ByIds(Operands& o, skatter_reduce reduce);
const skatter_segment_reduce_options* WeightedRows(Operands& o, skatter_reduce reduce);
const skatter_segment_reduce_options* QuantizedBags(Operands& o);
const skatter_segment_reduce_options* ArgmaxByOffsets(Operands& o);
const skatter_segment_softmax_options* Softmax(Operands& o, bool log);
const skatter_sparse_softmax_options* Sparse(Operands& o, bool forward);
const skatter_unique_options* Unique(Operands& o, bool flat);

#define SKATTER_CALL(name, ...) \
  [](Operands& o) { return Call::Bind(skatter_##name, skatter_##name##_workspace, __VA_ARGS__); }

constexpr int32_t kExact = SKATTER_RULE_EXACT;

template <class Call>
constexpr Entry<Call> kEntries[] = {
    {"assign", kIndexOrPlan,
     SKATTER_CALL(scatter, o.table, o.ids, o.entries, Scatter(o, SKATTER_REDUCE_ASSIGN),
                  o.table_out)},
    {"scatter", kIndexOrPlan,
     SKATTER_CALL(scatter, o.table, o.ids, o.entries, Scatter(o, SKATTER_REDUCE_SUM), o.table_out)},
    {"divide", kIndexOrPlan,
     SKATTER_CALL(scatter, o.dividends, o.ids, o.divisors, Scatter(o, SKATTER_REDUCE_DIV),
                  o.quotients)},
    {"scatter_elements", kIndex,
     SKATTER_CALL(scatter_elements, o.table, o.elements, o.entries, Scatter(o, SKATTER_REDUCE_MAX),
                  o.table_out)},
    {"scatter_nd", kIndex,
     SKATTER_CALL(scatter_nd, o.table, o.tuples, o.entries, Scatter(o, SKATTER_REDUCE_MEAN, true),
                  o.table_out)},
    {"gather", kIndexOrPlan, SKATTER_CALL(gather, o.table, o.ids, Gather(o), o.entries_out)},
    {"gather_elements", kIndex,
     SKATTER_CALL(gather_elements, o.table, o.elements, Gather(o), o.entries_out)},
    {"gather_nd", kIndex,
     SKATTER_CALL(gather_nd, o.table, o.tuples, Gather(o, true), o.entries_out)},
    {"gather_dot", kIndexOrPlan,
     SKATTER_CALL(gather_dot, MiddleAxisFirst(o, o.table), MiddleAxisFirst(o, o.table_grad), o.ids,
                  skatter_index{o.rows.tensor()}, &o.dot, MiddleAxisFirst(o, o.entries_out, 2))},
    {"weighted_rows", kIndexOrPlan,
     SKATTER_CALL(segment_reduce, o.table, WeightedRows(o, SKATTER_REDUCE_SUM), o.table_out,
                  nullptr)},
    {"argmax", kIndex,
     SKATTER_CALL(segment_reduce, o.entries, ArgmaxByOffsets(o), o.table_out, o.arg)},
    {"logsumexp", kIndexOrPlan,
     SKATTER_CALL(segment_reduce, o.entries, ByIds(o, SKATTER_REDUCE_LOGSUMEXP), o.table_out,
                  nullptr)},
    {"std", kIndexOrPlan,
     SKATTER_CALL(segment_reduce, o.entries, ByIds(o, SKATTER_REDUCE_STD), o.table_out, nullptr)},
    {"quantized_bags", kIndexOrPlan,
     SKATTER_CALL(segment_reduce, o.bytes, QuantizedBags(o), o.table_out, nullptr)},
    {"segment_softmax", kIndexOrPlan,
     SKATTER_CALL(segment_softmax, o.entries, Softmax(o, true), o.entries_out)},
    {"sparse_softmax", kIndex,
     SKATTER_CALL(sparse_softmax, o.coordinates, o.values, Sparse(o, true), o.values_out,
                  o.positions)},
    {"transpose", kPlain, SKATTER_CALL(transpose, o.entries, &o.transpose, o.transposed)},
    {"unique", kPlain,
     SKATTER_CALL(unique, o.elements, Unique(o, true), o.distinct, o.positions, o.inverse, o.counts,
                  o.count)},
    {"unique_slices", kPlain,
     SKATTER_CALL(unique, o.elements, Unique(o, false), o.distinct, o.positions, o.inverse,
                  o.counts, o.count)},

    {"scatter_backward", kIndexOrPlan,
     SKATTER_CALL(scatter_backward, o.table_grad, o.table, o.ids, o.entries,
                  Scatter(o, SKATTER_REDUCE_MAX), kExact, o.table_out, o.entries_out)},
    {"scatter_elements_backward", kIndex,
     SKATTER_CALL(scatter_elements_backward, o.table_grad, o.table, o.elements, o.entries,
                  Scatter(o, SKATTER_REDUCE_ASSIGN), kExact, o.table_out, o.entries_out)},
    {"scatter_nd_backward", kIndex,
     SKATTER_CALL(scatter_nd_backward, o.table_grad, o.table, o.tuples, o.entries,
                  Scatter(o, SKATTER_REDUCE_PROD, true), kExact, o.table_out, o.entries_out)},
    {"gather_backward", kIndexOrPlan,
     SKATTER_CALL(gather_backward, o.entries_grad, o.table, o.ids, Gather(o), o.table_out)},
    {"gather_elements_backward", kIndex,
     SKATTER_CALL(gather_elements_backward, o.entries_grad, o.table, o.elements, Gather(o),
                  o.table_out)},
    {"gather_nd_backward", kIndex,
     SKATTER_CALL(gather_nd_backward, o.entries_grad, o.table, o.tuples, Gather(o, true),
                  o.table_out)},
    {"gather_dot_backward", kIndexOrPlan,
     SKATTER_CALL(gather_dot_backward, MiddleAxisFirst(o, o.entries_grad, 2),
                  MiddleAxisFirst(o, o.table), MiddleAxisFirst(o, o.table), o.ids,
                  skatter_index{o.rows.tensor()}, &o.dot, MiddleAxisFirst(o, o.table_out),
                  MiddleAxisFirst(o, o.table_grad))},
    {"segment_reduce_backward", kIndexOrPlan,
     SKATTER_CALL(segment_reduce_backward, o.table_grad, o.table,
                  WeightedRows(o, SKATTER_REDUCE_MEAN), kExact, o.table_out, o.values_out)},
    {"max_backward", kIndexOrPlan,
     SKATTER_CALL(segment_reduce_backward, o.table_grad, o.table,
                  WeightedRows(o, SKATTER_REDUCE_MAX), kExact, o.table_out, o.values_out)},
    {"std_backward", kIndexOrPlan,
     SKATTER_CALL(segment_reduce_backward, o.table_grad, o.table,
                  WeightedRows(o, SKATTER_REDUCE_STD), kExact, o.table_out, o.values_out)},
    {"segment_softmax_backward", kIndexOrPlan,
     SKATTER_CALL(segment_softmax_backward, o.entries_grad, o.entries, Softmax(o, false),
                  o.entries_out)},
    {"sparse_softmax_backward", kIndex,
     SKATTER_CALL(sparse_softmax_backward, o.values_grad, o.values, o.coordinates, Sparse(o, false),
                  o.values_out)},
};

#undef SKATTER_CALL

}  // namespace catalogue

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_CATALOGUE_H_
