#include "tests/reference/segment_reduce.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "tests/reference/definitions.h"
#include "tests/reference/fold.h"
#include "tests/reference/index.h"
#include "tests/support/values.h"

namespace skatter::test::reference {
namespace {

struct Entry {
  int64_t position;
  int64_t row;
};

int64_t Axis(const SegmentArgs& args) {
  return args.axis < 0 ? args.axis + std::ssize(args.data.shape()) : args.axis;
}

int64_t NumSegments(const SegmentArgs& args) {
  return args.offsets ? args.offsets.size() - 1 : args.num_segments;
}

// The entries of each segment, in order of position.
std::vector<std::vector<Entry>> Group(const SegmentArgs& args) {
  const int64_t num_rows = args.data.shape()[Axis(args)];
  std::vector<int64_t> rows;
  if (args.rows) {
    rows = Resolve(args.rows, num_rows, args.wrap_negative, args.out_of_range);
  } else {
    rows.resize(num_rows);
    std::iota(rows.begin(), rows.end(), 0);
  }

  std::vector<int64_t> ids(rows.size(), kDropped);
  if (args.ids) {
    ids = Resolve(args.ids, args.num_segments, args.wrap_negative, args.out_of_range);
  } else {
    const std::vector<int64_t> offsets = ToIndices(args.offsets);
    for (int64_t segment = 0; segment < NumSegments(args); ++segment) {
      std::fill(ids.begin() + offsets[segment], ids.begin() + offsets[segment + 1], segment);
    }
  }

  std::vector<std::vector<Entry>> segments(NumSegments(args));
  for (int64_t k = 0; k < std::ssize(ids); ++k) {
    if (ids[k] != kDropped && rows[k] != kDropped) segments[ids[k]].push_back({k, rows[k]});
  }
  return segments;
}

template <typename T>
std::vector<Accumulator<T>> Widen(const Array& array) {
  const std::vector<T> values = array.ToVector<T>();
  return std::vector<Accumulator<T>>(values.begin(), values.end());
}

// Calls visit(index into the output, entries, their contributions) for each output element.
template <typename T, typename Visitor>
void ForEachOutput(const SegmentArgs& args, Visitor visit) {
  const Dims& shape = args.data.shape();
  const auto axis = shape.begin() + Axis(args);
  const int64_t outer = Product(Dims(shape.begin(), axis));
  const int64_t inner = Product(Dims(axis + 1, shape.end()));
  const std::vector<std::vector<Entry>> segments = Group(args);
  const std::vector<Accumulator<T>> data = Widen<T>(args.data);

  std::vector<Accumulator<T>> weights;
  int64_t heads = 1;
  if constexpr (std::is_floating_point_v<Accumulator<T>>) {
    if (args.weights) {
      for (const Number weight : ToNumbers(args.weights)) {
        weights.push_back(static_cast<Accumulator<T>>(weight));
      }
      if (args.weights.shape().size() == 2) heads = args.weights.shape()[1];
    }
  }

  std::vector<Accumulator<T>> terms;
  int64_t index = 0;
  for (int64_t i = 0; i < outer; ++i) {
    for (const std::vector<Entry>& entries : segments) {
      terms.resize(entries.size());
      for (int64_t j = 0; j < inner; ++j) {
        const int64_t head = j / (inner / heads);
        std::transform(entries.begin(), entries.end(), terms.begin(), [&](Entry entry) {
          const Accumulator<T> value = data[(i * *axis + entry.row) * inner + j];
          return weights.empty() ? value
                                 : Multiply()(weights[entry.position * heads + head], value);
        });
        visit(index++, entries, std::span<const Accumulator<T>>(terms));
      }
    }
  }
}

template <typename T>
T Reduce(skatter_reduce reduce, std::span<const T> terms) {
  if (reduce == SKATTER_REDUCE_SUM) return Fold(terms, Add());
  if (reduce == SKATTER_REDUCE_PROD) return Fold(terms, Multiply());
  if (reduce == SKATTER_REDUCE_MEAN) return Mean(terms);
  if constexpr (!kIsComplex<T>) {
    if (reduce == SKATTER_REDUCE_MIN) return Fold(terms, Min());
    if (reduce == SKATTER_REDUCE_MAX) return Fold(terms, Max());
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (reduce == SKATTER_REDUCE_LOGSUMEXP) {
      std::vector<Exponentials<T>> states;
      for (const T term : terms) states.push_back({term});
      const auto [max, rest] = Fold<Exponentials<T>>(states, Add());
      return std::isfinite(max) ? max + Log1p(rest) : max;
    }
  }
  throw std::invalid_argument("the reference has no such reduction");
}

// Nothing if there are no more terms than the correction.
template <typename T>
std::optional<T> Dispersion(const SegmentArgs& args, std::span<const T> terms) {
  std::vector<Moments<T>> states;
  for (const T term : terms) states.push_back(Moments<T>::Of(term));
  const Moments<T> all = Fold<Moments<T>>(states, Add());
  const T freedom = all.count - static_cast<T>(args.correction);
  if (freedom <= 0) return std::nullopt;
  const T variance = all.squares / freedom;
  return args.reduce == SKATTER_REDUCE_STD ? std::sqrt(variance) : variance;
}

// The same call on the float32 values that the data stands for.
SegmentArgs Widened(SegmentArgs args) {
  const Dims shape = args.data.shape();
  const int64_t inner = Product({shape.begin() + Axis(args) + 1, shape.end()});
  const int64_t slices = shape[Axis(args)];
  const auto or_else = [&](const Array& given, float value) {
    return given ? given.ToVector<float>() : std::vector<float>(slices, value);
  };
  const std::vector<float> scale = or_else(args.scale, 1);
  const std::vector<float> bias = or_else(args.bias, 0);
  std::vector<Number> values = ToNumbers(args.data);
  for (int64_t i = 0; i < std::ssize(values) && args.data.dtype().is_integer(); ++i) {
    const int64_t r = i / inner % slices;
    values[i] = static_cast<float>(values[i]) * scale[r] + bias[r];
  }
  args.data = Tensor(kFloat32, shape, values);
  args.to_float32 = false;
  return args;
}

template <typename T>
SegmentResult FoldSegments(const SegmentArgs& args) {
  const DType dtype = args.data.dtype();
  // On 0 and 1 the product is already "and", but "or" is the maximum.
  const skatter_reduce reduce =
      dtype == kBool && args.reduce == SKATTER_REDUCE_SUM ? SKATTER_REDUCE_MAX : args.reduce;
  T empty = static_cast<T>(reduce == SKATTER_REDUCE_PROD ? 1 : 0);
  if (reduce == SKATTER_REDUCE_LOGSUMEXP) empty = *Vector(dtype, {-kInf}).origin<T>();
  if (args.empty_value) empty = *args.empty_value.origin<T>();

  SegmentResult result = {Array(dtype, SegmentReduceShape(args)), {}};
  if (args.return_arg) result.arg = Array(kInt64, result.out.shape());
  T* out = result.out.origin<T>();
  int64_t* arg = args.return_arg ? result.arg.origin<int64_t>() : nullptr;

  ForEachOutput<T>(
      args, [&](int64_t index, [[maybe_unused]] const std::vector<Entry>& entries, auto terms) {
        if (terms.empty()) {
          out[index] = empty;
          if (arg != nullptr) arg[index] = -1;
          return;
        }
        if constexpr (std::is_floating_point_v<Accumulator<T>>) {
          if (reduce == SKATTER_REDUCE_VAR || reduce == SKATTER_REDUCE_STD) {
            const auto value = Dispersion(args, terms);
            out[index] = value ? static_cast<T>(*value) : empty;
            return;
          }
        }
        const Accumulator<T> value = Reduce(reduce, terms);
        out[index] = static_cast<T>(value);
        if constexpr (!kIsComplex<T>) {
          if (arg == nullptr) return;
          size_t first = 0;
          while (!Ties(terms[first], value)) ++first;
          arg[index] = entries[first].position;
        }
      });
  return result;
}

template <typename T>
Array ExactLogSumExp(const SegmentArgs& args) {
  const auto empty = static_cast<double>(args.empty_value ? ToNumbers(args.empty_value)[0] : -kInf);
  const Array exact(kFloat64, SegmentReduceShape(args));
  ForEachOutput<T>(args, [&](int64_t index, const std::vector<Entry>&, auto terms) {
    exact.origin<double>()[index] = terms.empty() ? empty : LogSumExp(terms);
  });
  return exact;
}

}  // namespace

Dims SegmentReduceShape(const SegmentArgs& args) {
  Dims shape = args.data.shape();
  shape[Axis(args)] = NumSegments(args);
  return shape;
}

SegmentResult SegmentReduce(const SegmentArgs& args) {
  if (args.to_float32) return SegmentReduce(Widened(args));
  return Visit(args.data.dtype(), [&]<typename T>(T) {
    SegmentResult result = FoldSegments<T>(args);
    if constexpr (std::is_floating_point_v<Accumulator<T>>) {
      if (args.reduce == SKATTER_REDUCE_LOGSUMEXP) result.exact = ExactLogSumExp<T>(args);
    }
    return result;
  });
}

}  // namespace skatter::test::reference
