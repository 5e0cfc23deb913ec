// What the three index forms mean, element by element. It shares no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_ADDRESSING_H_
#define SKATTER_TESTS_REFERENCE_ADDRESSING_H_

#include <cstdint>
#include <vector>

#include "skatter.h"
#include "tests/reference/index.h"
#include "tests/support/array.h"
#include "tests/support/values.h"

namespace skatter::test {

enum class Form { kSlices, kElements, kNd };

// The index of a gather or a scatter, with its options.
struct IndexArgs {
  Form form = Form::kSlices;
  Array index = {};
  int32_t axis = 0;
  int32_t batch_dims = 0;
  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
};

namespace reference {

// The axes of the table that the index's values run along.
struct IndexedAxes {
  IndexedAxes(const Dims& table, const IndexArgs& args)
      : begin(args.form == Form::kNd ? args.batch_dims
                                     : args.axis + (args.axis < 0 ? std::ssize(table) : 0)),
        end(begin + (args.form == Form::kNd ? args.index.shape().back() : 1)) {}

  int64_t begin;
  int64_t end;
};

// The shape that gather returns, and that scatter's updates broadcast to.
inline Dims EntriesShape(const Dims& table, const IndexArgs& args) {
  const Dims& index = args.index.shape();
  if (args.form == Form::kElements) return index;
  const IndexedAxes indexed(table, args);
  Dims shape(table.begin(), table.begin() + indexed.begin);
  shape.insert(shape.end(), index.begin() + args.batch_dims,
               index.end() - (args.form == Form::kNd ? 1 : 0));
  shape.insert(shape.end(), table.begin() + indexed.end, table.end());
  return shape;
}

// For each element of that shape in row-major order, the row-major position of the table's element
// that it goes with, or kDropped. Throws on a bad index.
inline std::vector<int64_t> TablePositions(const Dims& table, const IndexArgs& args) {
  const Dims shape = EntriesShape(table, args);
  const Dims& index_shape = args.index.shape();
  const Dims index_strides = RowMajorStrides(index_shape);
  const Dims table_strides = RowMajorStrides(table);
  const std::vector<int64_t> values = ToIndices(args.index);
  const IndexedAxes indexed(table, args);
  const int64_t index_rank = std::ssize(index_shape) - (args.form == Form::kNd ? 1 : 0);
  const int64_t paired = args.form == Form::kElements ? index_rank : args.batch_dims;

  std::vector<int64_t> positions(Product(shape));
  Dims at(shape.size());
  for (int64_t& position : positions) {
    int64_t in_index = 0;
    for (int64_t i = 0; i < index_rank; ++i) {
      if (index_shape[i] == 1) continue;
      in_index += at[i < paired ? i : indexed.begin + i - paired] * index_strides[i];
    }
    for (int64_t i = 0; i < std::ssize(table) && position != kDropped; ++i) {
      int64_t coordinate = 0;
      if (i < indexed.begin) {
        coordinate = at[i];
      } else if (i >= indexed.end) {
        coordinate = at.end()[i - std::ssize(table)];
      } else {
        coordinate = Resolve(values[in_index + i - indexed.begin], table[i], args.wrap_negative,
                             args.out_of_range);
      }
      position = coordinate == kDropped ? kDropped : position + coordinate * table_strides[i];
    }
    for (int64_t i = std::ssize(shape) - 1; i >= 0 && ++at[i] == shape[i]; --i) at[i] = 0;
  }
  return positions;
}

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_ADDRESSING_H_
