#include "tests/reference/gather_dot.h"

#include <cstdint>
#include <vector>

#include "tests/reference/definitions.h"
#include "tests/reference/fold.h"
#include "tests/reference/index.h"

namespace skatter::test::reference {
namespace {

template <typename T>
T Dot(const T* x, const T* y, int64_t width) {
  std::vector<T> products(width);
  for (int64_t c = 0; c < width; ++c) products[c] = x[c] * y[c];
  return RowSum<T>(products);
}

template <typename T>
std::vector<Accumulator<T>> Widen(const Array& array) {
  const std::vector<T> values = array.ToVector<T>();
  return std::vector<Accumulator<T>>(values.begin(), values.end());
}

// A table, and the row that each entry reads from it.
template <typename T>
struct Side {
  Side(const Array& given, const Array& index, const DotArgs& args)
      : table(given),
        values(Widen<T>(given)),
        rows(Resolve(index, given.shape()[0], args.wrap_negative, args.out_of_range)),
        heads(Product({given.shape().begin() + 1, given.shape().end() - 1})),
        width(given.shape().back()) {}

  const Accumulator<T>* Head(int64_t entry, int64_t head) const {
    return values.data() + (rows[entry] * heads + head) * width;
  }

  Array table;
  std::vector<Accumulator<T>> values;
  std::vector<int64_t> rows;
  int64_t heads;
  int64_t width;
};

template <typename T>
Array Products(const DotArgs& args) {
  const Side<T> a(args.a, args.a_index, args);
  const Side<T> b(args.b, args.b_index, args);
  const Array out(args.a.dtype(), GatherDotShape(args));
  std::vector<T> results(out.size());
  for (int64_t i = 0; i < out.size(); ++i) {
    const int64_t k = i / a.heads;
    const int64_t head = i % a.heads;
    const bool dropped = a.rows[k] == kDropped || b.rows[k] == kDropped;
    results[i] = T(dropped ? 0 : Dot(a.Head(k, head), b.Head(k, head), a.width));
  }
  out.Write(results.data());
  return out;
}

template <typename T>
Array Gradient(const Array& grad, const Side<T>& own, const Side<T>& other) {
  std::vector<std::vector<int64_t>> readers(own.table.shape()[0]);
  for (int64_t k = 0; k < std::ssize(own.rows); ++k) {
    if (own.rows[k] != kDropped && other.rows[k] != kDropped) readers[own.rows[k]].push_back(k);
  }
  const std::vector<Accumulator<T>> weights = Widen<T>(grad);
  std::vector<T> results(own.table.size());
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const int64_t head = i / own.width % own.heads;
    std::vector<Accumulator<T>> terms;
    for (const int64_t k : readers[i / own.width / own.heads]) {
      terms.push_back(weights[k * own.heads + head] * other.Head(k, head)[i % own.width]);
    }
    results[i] = T(terms.empty() ? 0 : Fold<Accumulator<T>>(terms, Add()));
  }
  const Array gradient(own.table.dtype(), own.table.shape());
  gradient.Write(results.data());
  return gradient;
}

template <typename Visitor>
auto VisitFloat(DType dtype, Visitor visitor) {
  if (dtype == kFloat16) return visitor(Float16{});
  if (dtype == kBFloat16) return visitor(BFloat16{});
  return dtype == kFloat32 ? visitor(float{}) : visitor(double{});
}

}  // namespace

Dims GatherDotShape(const DotArgs& args) {
  Dims shape(args.a.shape().begin(), args.a.shape().end() - 1);
  shape[0] = args.a_index.size();
  return shape;
}

Array GatherDot(const DotArgs& args) {
  return VisitFloat(args.a.dtype(), [&]<typename T>(T) { return Products<T>(args); });
}

DotGradients GatherDotBackward(const Array& grad, const DotArgs& args) {
  return VisitFloat(args.a.dtype(), [&]<typename T>(T) {
    const Side<T> a(args.a, args.a_index, args);
    const Side<T> b(args.b, args.b_index, args);
    return DotGradients{Gradient(grad, a, b), Gradient(grad, b, a)};
  });
}

}  // namespace skatter::test::reference
