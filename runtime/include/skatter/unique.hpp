// unique in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_UNIQUE_HPP_
#define SKATTER_UNIQUE_HPP_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "skatter/core.hpp"

namespace skatter {

enum class UniqueOrder : int32_t {
  kSorted = SKATTER_UNIQUE_ORDER_SORTED,
  kFirst = SKATTER_UNIQUE_ORDER_FIRST,
};

struct UniqueOptions {
  UniqueOrder order = UniqueOrder::kSorted;
  std::optional<int32_t> axis = {};
  bool return_index = false;
  bool return_inverse = false;
  bool return_counts = false;
  bool skip_padding = false;
  std::optional<Scalar> fill_value = {};
};

// The optional ones are given where the options ask for them.
struct UniqueOutputs {
  MutableTensorView values;
  std::optional<MutableTensorView> index = {};
  std::optional<MutableTensorView> inverse = {};
  std::optional<MutableTensorView> counts = {};
  MutableTensorView count;
};

// `index` and `counts` are 1-D, with as many elements as `inverse`.
struct UniqueShapes {
  Shape values;
  Shape inverse;
};

namespace detail {

inline skatter_unique_options ToC(Arguments& c, const DLTensor& data, const UniqueOptions& from) {
  skatter_unique_options to = {};
  to.struct_size = sizeof(to);
  to.fill_value = c.Element("fill_value", from.fill_value, data.dtype);
  to.order = static_cast<int32_t>(from.order);
  to.has_axis = from.axis.has_value();
  to.axis = from.axis.value_or(0);
  to.return_index = from.return_index;
  to.return_inverse = from.return_inverse;
  to.return_counts = from.return_counts;
  to.skip_padding = from.skip_padding;
  return to;
}

}  // namespace detail

// Finds the distinct elements of `data`, or its distinct slices along an axis.
inline absl::Status Unique(const TensorView& data, const UniqueOptions& options,
                           const UniqueOutputs& outputs, const Context& context = {}) {
  detail::Arguments c(context);
  const auto optional = [&](const char* name, const std::optional<MutableTensorView>& view) {
    return view.has_value() ? c.Tensor(name, *view) : nullptr;
  };
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* values = c.Tensor("values", outputs.values);
  const DLTensor* index = optional("index", outputs.index);
  const DLTensor* inverse = optional("inverse", outputs.inverse);
  const DLTensor* counts = optional("counts", outputs.counts);
  const DLTensor* count = c.Tensor("count", outputs.count);
  const skatter_unique_options c_options = detail::ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  return detail::ToStatus(
      skatter_unique(c.context(), c_data, &c_options, values, index, inverse, counts, count));
}

inline absl::StatusOr<UniqueShapes> UniqueShape(const TensorView& data,
                                                const UniqueOptions& options) {
  detail::Arguments c(Context{});
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_unique_options c_options = detail::ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  skatter_shape values = {};
  skatter_shape inverse = {};
  const skatter_status status = skatter_unique_shape(c_data, &c_options, &values, &inverse);
  return detail::ToStatusOr(status,
                            UniqueShapes{Shape(values.extents, values.extents + values.ndim),
                                         Shape(inverse.extents, inverse.extents + inverse.ndim)});
}

inline absl::StatusOr<size_t> UniqueWorkspace(const TensorView& data, const UniqueOptions& options,
                                              const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_unique_options c_options = detail::ToC(c, *c_data, options);
  if (!c.status().ok()) return c.status();
  size_t bytes = 0;
  const skatter_status status = skatter_unique_workspace(c.context(), c_data, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

}  // namespace skatter

#endif  // SKATTER_UNIQUE_HPP_
