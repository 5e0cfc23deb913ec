// gather, gather_elements and gather_nd in the C++ API. Include skatter.hpp, not this file.
#ifndef SKATTER_GATHER_HPP_
#define SKATTER_GATHER_HPP_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "skatter/core.hpp"

namespace skatter {

struct GatherOptions {
  int32_t axis = 0;        // Not for GatherNd.
  int32_t batch_dims = 0;  // Not for GatherElements.
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
};

namespace detail {

inline skatter_gather_options ToC(const GatherOptions& from) {
  return {sizeof(skatter_gather_options), from.axis, from.batch_dims, from.wrap_negative,
          static_cast<int32_t>(from.out_of_range)};
}

// The inputs of one call in C. `CppIndex` is Index or TensorView.
template <typename CppIndex>
class GatherCall {
 public:
  GatherCall(const TensorView& data, const CppIndex& index, const GatherOptions& options,
             const Context& context = {})
      : c_(context), data_(c_.Tensor("data", data)), options_(ToC(options)) {
    if constexpr (kTakesPlans) {
      index_ = c_.IndexOrPlan("index", index);
    } else {
      index_ = c_.Tensor("index", index);
    }
  }

  template <typename Function>
  absl::Status Run(Function function, const TensorView& out) {
    const DLTensor* c_out = c_.Tensor("out", out);
    if (!c_.status().ok()) return c_.status();
    return ToStatus(function(c_.context(), data_, index_, &options_, c_out));
  }

  template <typename Function>
  absl::StatusOr<Shape> QueryShape(Function function) const {
    if (!c_.status().ok()) return c_.status();
    skatter_shape shape = {};
    const skatter_status status = function(data_, index_, &options_, &shape);
    return ToStatusOr(status, Shape(shape.extents, shape.extents + shape.ndim));
  }

  template <typename Function>
  absl::StatusOr<size_t> QueryWorkspace(Function function) const {
    if (!c_.status().ok()) return c_.status();
    size_t bytes = 0;
    const skatter_status status = function(c_.context(), data_, index_, &options_, &bytes);
    return ToStatusOr(status, bytes);
  }

 private:
  static constexpr bool kTakesPlans = std::is_same_v<CppIndex, Index>;

  Arguments c_;
  const DLTensor* data_;
  std::conditional_t<kTakesPlans, skatter_index, const DLTensor*> index_ = {};
  skatter_gather_options options_;
};

}  // namespace detail

// Copies whole slices along an axis into `out`.
inline absl::Status Gather(const TensorView& data, const Index& index, const GatherOptions& options,
                           const MutableTensorView& out, const Context& context = {}) {
  return detail::GatherCall(data, index, options, context).Run(skatter_gather, out);
}

inline absl::StatusOr<Shape> GatherShape(const TensorView& data, const Index& index,
                                         const GatherOptions& options = {}) {
  return detail::GatherCall(data, index, options).QueryShape(skatter_gather_shape);
}

inline absl::StatusOr<size_t> GatherWorkspace(const TensorView& data, const Index& index,
                                              const GatherOptions& options = {},
                                              const Context& context = {}) {
  return detail::GatherCall(data, index, options, context).QueryWorkspace(skatter_gather_workspace);
}

// Copies one element for each value of `index`.
inline absl::Status GatherElements(const TensorView& data, const TensorView& index,
                                   const GatherOptions& options, const MutableTensorView& out,
                                   const Context& context = {}) {
  return detail::GatherCall(data, index, options, context).Run(skatter_gather_elements, out);
}

inline absl::StatusOr<Shape> GatherElementsShape(const TensorView& data, const TensorView& index,
                                                 const GatherOptions& options = {}) {
  return detail::GatherCall(data, index, options).QueryShape(skatter_gather_elements_shape);
}

inline absl::StatusOr<size_t> GatherElementsWorkspace(const TensorView& data,
                                                      const TensorView& index,
                                                      const GatherOptions& options = {},
                                                      const Context& context = {}) {
  return detail::GatherCall(data, index, options, context)
      .QueryWorkspace(skatter_gather_elements_workspace);
}

// Copies the slices whose coordinates are on the last axis of `index`.
inline absl::Status GatherNd(const TensorView& data, const TensorView& index,
                             const GatherOptions& options, const MutableTensorView& out,
                             const Context& context = {}) {
  return detail::GatherCall(data, index, options, context).Run(skatter_gather_nd, out);
}

inline absl::StatusOr<Shape> GatherNdShape(const TensorView& data, const TensorView& index,
                                           const GatherOptions& options = {}) {
  return detail::GatherCall(data, index, options).QueryShape(skatter_gather_nd_shape);
}

inline absl::StatusOr<size_t> GatherNdWorkspace(const TensorView& data, const TensorView& index,
                                                const GatherOptions& options = {},
                                                const Context& context = {}) {
  return detail::GatherCall(data, index, options, context)
      .QueryWorkspace(skatter_gather_nd_workspace);
}

}  // namespace skatter

#endif  // SKATTER_GATHER_HPP_
