#include "tests/support/catalogue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "tests/support/random.h"

namespace skatter::test {

static Array Floats(const Dims& shape, int far_axis) {
  Dims strides = RowMajorStrides(shape);
  if (far_axis >= 0) strides[far_axis] = (int64_t{1} << 30) / (shape[far_axis] - 1) + 64;
  return Array::Zeros(kFloat32, shape, strides);
}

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
  bytes = Array(kUint8, table.shape());
  for (Array* array : {&scale, &bias}) *array = Floats({slots}, -1);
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
                             values, values_grad, values_out, transposed, scale, bias}) {
    fill(array,
         [&] { return static_cast<float>(random.Uniform(0.8, 1.2)) * random.Pick({-1.0F, 1.0F}); });
  }
  for (const Array& array : {index, rows, elements, tuples, coordinates})
    fill(array, below(extents.slots));
  fill(offsets, below(extents.entries + 1));
  std::sort(offsets.origin<int32_t>(), offsets.origin<int32_t>() + offsets.size());
  fill(bytes, [&] { return static_cast<uint8_t>(random.Below(256)); });
  fill(dividends, below(INT32_MAX));
  fill(divisors, [&] { return random.OneIn(8) ? -2 : 1; });
}

namespace catalogue {

const skatter_scatter_options* Scatter(Operands& o, skatter_reduce reduce, bool nd) {
  o.scatter.reduce = reduce;
  (nd ? o.scatter.batch_dims : o.scatter.axis) = 1;
  return &o.scatter;
}

const skatter_gather_options* Gather(Operands& o, bool nd) {
  (nd ? o.gather.batch_dims : o.gather.axis) = 1;
  return &o.gather;
}

// gather_dot indexes the first axis. Its scores are those with a rank of 2, which leaves out
// `inner`.
const Array& MiddleAxisFirst(Operands& o, const Array& array, size_t rank) {
  Dims shape = array.shape();
  Dims strides = array.strides();
  for (Dims* dims : {&shape, &strides}) {
    std::swap((*dims)[0], (*dims)[1]);
    dims->resize(rank);
  }
  return o.views.emplace_back(array.View(shape, strides));
}

const skatter_segment_reduce_options* ByIds(Operands& o, skatter_reduce reduce) {
  o.segments.struct_size = sizeof(o.segments);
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

const skatter_segment_reduce_options* QuantizedBags(Operands& o) {
  o.segments.dtype = kFloat32.dlpack();
  o.segments.scale = o.scale.tensor();
  o.segments.bias = o.bias.tensor();
  return WeightedRows(o, SKATTER_REDUCE_MEAN);
}

const skatter_segment_reduce_options* ArgmaxByOffsets(Operands& o) {
  o.segments = {
      .offsets = o.offsets.tensor(), .reduce = SKATTER_REDUCE_MAX, .axis = 1, .return_arg = 1};
  return &o.segments;
}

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

}  // namespace catalogue
}  // namespace skatter::test
