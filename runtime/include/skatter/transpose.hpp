// transpose in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_TRANSPOSE_HPP_
#define SKATTER_TRANSPOSE_HPP_

#include <cstddef>
#include <cstdint>

#include "skatter/core.hpp"

namespace skatter {

struct TransposeOptions {
  absl::InlinedVector<int32_t, 6> perm = {};  // Empty: the axes are reversed.
  bool conjugate = false;
};

namespace detail {

inline skatter_transpose_options ToC(const TransposeOptions& from) {
  return {sizeof(skatter_transpose_options), from.perm.empty() ? nullptr : from.perm.data(),
          static_cast<int32_t>(from.perm.size()), from.conjugate};
}

}  // namespace detail

// Copies `data` into `out`, whose axis i is axis perm[i] of `data`.
inline absl::Status Transpose(const TensorView& data, const TransposeOptions& options,
                              const MutableTensorView& out, const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* c_out = c.Tensor("out", out);
  if (!c.status().ok()) return c.status();
  const skatter_transpose_options c_options = detail::ToC(options);
  return detail::ToStatus(skatter_transpose(c.context(), c_data, &c_options, c_out));
}

inline absl::StatusOr<Shape> TransposeShape(const TensorView& data,
                                            const TransposeOptions& options) {
  detail::Arguments c(Context{});
  const DLTensor* c_data = c.Tensor("data", data);
  if (!c.status().ok()) return c.status();
  const skatter_transpose_options c_options = detail::ToC(options);
  skatter_shape shape = {};
  const skatter_status status = skatter_transpose_shape(c_data, &c_options, &shape);
  return detail::ToStatusOr(status, Shape(shape.extents, shape.extents + shape.ndim));
}

inline absl::StatusOr<size_t> TransposeWorkspace(const TensorView& data,
                                                 const TransposeOptions& options,
                                                 const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  if (!c.status().ok()) return c.status();
  const skatter_transpose_options c_options = detail::ToC(options);
  size_t bytes = 0;
  const skatter_status status =
      skatter_transpose_workspace(c.context(), c_data, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

}  // namespace skatter

#endif  // SKATTER_TRANSPOSE_HPP_
