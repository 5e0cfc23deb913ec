#include "tests/reference/unique.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <vector>

#include "tests/support/values.h"

namespace skatter::test::reference {
namespace {

bool Before(Number a, Number b) { return std::isnan(b) ? !std::isnan(a) : a < b; }

// A row-major tensor as (outer, items, inner).
struct Layout {
  int64_t width() const { return outer * inner; }
  int64_t At(int64_t item, int64_t column) const {
    return (column / inner * items + item) * inner + column % inner;
  }

  int64_t outer;
  int64_t items;
  int64_t inner;
};

Layout LayoutOf(const UniqueArgs& args) {
  if (!args.axis.has_value()) return {1, args.data.size(), 1};
  const Dims& shape = args.data.shape();
  const auto axis = (*args.axis < 0 ? shape.end() : shape.begin()) + *args.axis;
  return {Product({shape.begin(), axis}), *axis, Product({axis + 1, shape.end()})};
}

Array Int64s(const Dims& shape, const std::vector<int64_t>& values) {
  Array array(kInt64, shape);
  array.Write(values.data());
  return array;
}

Array Values(const UniqueArgs& args, const Layout& layout, const std::vector<int64_t>& index) {
  const DType dtype = args.data.dtype();
  const Array fill =
      args.fill_value ? args.fill_value : Vector(dtype, {dtype.code == kDLInt ? -1.0L : 0.0L});
  const std::vector<std::byte> from = args.data.ToVector<std::byte>();
  std::vector<std::byte> to(from.size());
  for (int64_t item = 0; item < layout.items; ++item) {
    for (int64_t column = 0; column < layout.width(); ++column) {
      const std::byte* element =
          index[item] < 0 ? fill.origin() : &from[layout.At(index[item], column) * dtype.bytes];
      std::copy_n(element, dtype.bytes, &to[layout.At(item, column) * dtype.bytes]);
    }
  }
  Array values(dtype, args.axis.has_value() ? args.data.shape() : Dims{layout.items});
  values.Write(to.data());
  return values;
}

}  // namespace

UniqueResult Unique(const UniqueArgs& args) {
  const Layout layout = LayoutOf(args);
  const std::vector<Number> numbers = ToNumbers(args.data);
  const auto less = [&](int64_t a, int64_t b) {
    for (int64_t column = 0; column < layout.width(); ++column) {
      const Number x = numbers[layout.At(a, column)];
      const Number y = numbers[layout.At(b, column)];
      if (Before(x, y) || Before(y, x)) return Before(x, y);
    }
    return false;
  };
  std::map<int64_t, std::vector<int64_t>, decltype(less)> occurrences(less);
  for (int64_t item = 0; item < layout.items; ++item) occurrences[item].push_back(item);

  std::vector<std::vector<int64_t>> classes;
  classes.reserve(occurrences.size());
  for (auto& [first, items] : occurrences) classes.push_back(std::move(items));
  if (args.order == SKATTER_UNIQUE_ORDER_FIRST) std::ranges::sort(classes);

  std::vector<int64_t> index(layout.items, -1);
  std::vector<int64_t> inverse(layout.items);
  std::vector<int64_t> counts(layout.items, 0);
  for (int64_t c = 0; c < std::ssize(classes); ++c) {
    index[c] = classes[c].front();
    counts[c] = std::ssize(classes[c]);
    for (const int64_t item : classes[c]) inverse[item] = c;
  }
  const Dims flat = {layout.items};
  return {Values(args, layout, index), Int64s(flat, index),
          Int64s(args.axis.has_value() ? flat : args.data.shape(), inverse), Int64s(flat, counts),
          Int64s({}, {std::ssize(classes)})};
}

}  // namespace skatter::test::reference
