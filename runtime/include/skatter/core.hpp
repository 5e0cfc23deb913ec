// The types that every operation of the C++ API takes. Include skatter.hpp, not this file.
#ifndef SKATTER_CORE_HPP_
#define SKATTER_CORE_HPP_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "skatter.h"

namespace skatter {

using Shape = absl::InlinedVector<int64_t, 6>;

enum class Reduce : int32_t {
  kSum = SKATTER_REDUCE_SUM,
  kProd = SKATTER_REDUCE_PROD,
  kMin = SKATTER_REDUCE_MIN,
  kMax = SKATTER_REDUCE_MAX,
  kMean = SKATTER_REDUCE_MEAN,
  kLogSumExp = SKATTER_REDUCE_LOGSUMEXP,
  kAssign = SKATTER_REDUCE_ASSIGN,
  kSub = SKATTER_REDUCE_SUB,
  kDiv = SKATTER_REDUCE_DIV,
  kVar = SKATTER_REDUCE_VAR,
  kStd = SKATTER_REDUCE_STD,
};

enum class OutOfRange : int32_t {
  kError = SKATTER_OUT_OF_RANGE_ERROR,
  kDrop = SKATTER_OUT_OF_RANGE_DROP,
  kClamp = SKATTER_OUT_OF_RANGE_CLAMP,
};

// The 16-bit float types, as their bits.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Threads, stream and memory for one call: see skatter_context. On the CPU, the default uses the
// built-in pool, and allocates.
struct Context {
  skatter_parallel_for parallel_for = nullptr;
  void* pool = nullptr;
  absl::Span<std::byte> workspace = {};
  int64_t num_threads = 0;
  void* stream = nullptr;
  skatter_status_record* status_record = nullptr;
  bool zero_on_fault = false;
};

namespace detail {

template <typename T>
constexpr DLDataType DataTypeOf() {
  constexpr auto kBits = static_cast<uint8_t>(8 * sizeof(T));
  if constexpr (std::is_same_v<T, bool>) {
    return {kDLBool, kBits, 1};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::is_signed_v<T> ? kDLInt : kDLUInt, kBits, 1};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {kDLBfloat, kBits, 1};
  } else if constexpr (std::is_same_v<T, std::complex<float>> ||
                       std::is_same_v<T, std::complex<double>>) {
    return {kDLComplex, kBits, 1};
  } else {
    static_assert(
        std::is_same_v<T, Float16> || std::is_same_v<T, float> || std::is_same_v<T, double>,
        "not an element type of skatter");
    return {kDLFloat, kBits, 1};
  }
}

inline absl::Status ToStatus(const skatter_status& status) {
  switch (status.code) {
    case SKATTER_OK:
      return absl::OkStatus();
    case SKATTER_INDEX_OUT_OF_RANGE:
      return absl::OutOfRangeError(status.message);
    case SKATTER_OUT_OF_MEMORY:
      return absl::ResourceExhaustedError(status.message);
    case SKATTER_DEVICE_ERROR:
      return absl::FailedPreconditionError(status.message);
    case SKATTER_NOT_BUILT:
      return absl::UnimplementedError(status.message);
    default:
      return absl::InvalidArgumentError(status.message);
  }
}

template <typename T>
absl::StatusOr<T> ToStatusOr(const skatter_status& status, T value) {
  if (status.code != SKATTER_OK) return ToStatus(status);
  return value;
}

inline skatter_context ToC(const Context& context) {
  return {sizeof(skatter_context),  context.parallel_for, context.pool,   context.workspace.data(),
          context.workspace.size(), context.num_threads,  context.stream, context.status_record,
          context.zero_on_fault,    /*can_fault=*/nullptr};
}

class Arguments;

}  // namespace detail

// The status that the CPU would have returned, from a host copy of a CUDA call's record.
inline absl::Status FormatStatusRecord(const skatter_status_record& record) {
  return detail::ToStatus(skatter_format_status_record(&record));
}

// A tensor to read, in memory that the caller owns.
class TensorView {
 public:
  // Any DLPack tensor. Its shape and strides must outlive the view.
  TensorView(const DLTensor& tensor) : tensor_(tensor) {}

  // A row-major tensor over a vector, array or span: 1-D, or of the given shape.
  template <typename Range, typename = decltype(std::data(std::declval<const Range&>()))>
  TensorView(const Range& values) : TensorView(values, {static_cast<int64_t>(std::size(values))}) {}

  template <typename Range>
  TensorView(const Range& values, Shape shape)
      : shape_(std::move(shape)), size_(static_cast<int64_t>(std::size(values))) {
    using T = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(values))>>;
    tensor_.data = const_cast<T*>(std::data(values));
    tensor_.device = {kDLCPU, 0};
    tensor_.ndim = static_cast<int32_t>(shape_.size());
    tensor_.dtype = detail::DataTypeOf<T>();
  }

 private:
  friend class detail::Arguments;

  DLTensor tensor_ = {};
  Shape shape_;
  std::optional<int64_t> size_;  // Of the range, which `shape_` has to match.
};

// A tensor to write.
class MutableTensorView : public TensorView {
  template <typename Range>
  using IfWritable = std::enable_if_t<
      !std::is_const_v<std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>>>;

 public:
  MutableTensorView(const DLTensor& tensor) : TensorView(tensor) {}

  template <typename Range, typename = IfWritable<Range>>
  MutableTensorView(Range&& values) : TensorView(values) {}

  template <typename Range, typename = IfWritable<Range>>
  MutableTensorView(Range&& values, Shape shape) : TensorView(values, std::move(shape)) {}
};

// One element, whose type must be the data's own.
class Scalar {
 public:
  template <typename T>
  Scalar(T value) : dtype_(detail::DataTypeOf<T>()) {
    new (bytes_) T(value);
  }

 private:
  friend class detail::Arguments;

  DLDataType dtype_;
  alignas(double) std::byte bytes_[16] = {};
};

struct PlanOptions {
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
  bool ids_sorted = false;
};

// The grouping of one 1-D index, computed once. Immutable; copies share their storage.
class Plan {
 public:
  // Allocates the plan's storage, whatever the context, and so is only for the CPU.
  // skatter_plan_build() takes the caller's, on any device.
  static absl::StatusOr<Plan> Create(const TensorView& ids, int64_t num_segments,
                                     const PlanOptions& options = {}, const Context& context = {});

  // Refers to a plan from the C ABI, whose storage must outlive this one and its copies.
  explicit Plan(const skatter_plan& plan) : plan_(plan) {}

  int64_t num_segments() const { return plan_.num_segments; }
  absl::Span<const int32_t> offsets() const {
    return {plan_.offsets, static_cast<size_t>(plan_.num_segments) + 1};
  }
  absl::Span<const int32_t> order() const {
    return {plan_.order, static_cast<size_t>(plan_.num_entries)};
  }

 private:
  friend class detail::Arguments;

  skatter_plan plan_;
  std::shared_ptr<void> storage_;
};

// A tensor of indices, a plan in its place, or nothing.
class Index {
 public:
  Index() = default;
  Index(Plan plan) : plan_(std::move(plan)) {}

  template <typename T, typename = std::enable_if_t<std::is_convertible_v<const T&, TensorView>>>
  Index(const T& tensor) : tensor_(tensor) {}

 private:
  friend class detail::Arguments;

  std::optional<TensorView> tensor_;
  std::optional<Plan> plan_;
};

namespace detail {

// Translates the arguments of one call to C, owns the results, and keeps the first error.
class Arguments {
 public:
  explicit Arguments(const Context& context) : context_(ToC(context)) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  const absl::Status& status() const { return status_; }
  const skatter_context* context() const { return &context_; }

  const DLTensor* Tensor(const char* name, const TensorView& view) {
    DLTensor& tensor = tensors_[num_tensors_++] = view.tensor_;
    if (view.size_.has_value()) {
      tensor.shape = const_cast<int64_t*>(view.shape_.data());
      uint64_t size = 1;  // Unsigned, to wrap: the C ABI refuses extents that overflow.
      for (const int64_t extent : view.shape_) size *= static_cast<uint64_t>(extent);
      if (size != static_cast<uint64_t>(*view.size_)) {
        Refuse(std::string(name) + " holds " + std::to_string(*view.size_) +
               " elements, which does not match its shape");
      }
    }
    return &tensor;
  }

  const DLTensor* Tensor(const char* name, const std::optional<TensorView>& view) {
    return view.has_value() ? Tensor(name, *view) : nullptr;
  }

  skatter_index IndexOrPlan(const char* name, const Index& index) {
    return {Tensor(name, index.tensor_), index.plan_.has_value() ? &index.plan_->plan_ : nullptr};
  }

  const void* Element(const char* name, const std::optional<Scalar>& scalar, DLDataType dtype) {
    if (!scalar.has_value()) return nullptr;
    if (scalar->dtype_.code != dtype.code || scalar->dtype_.bits != dtype.bits) {
      Refuse(std::string(name) + " must have the dtype of data");
    }
    return scalar->bytes_;
  }

  int64_t InferNumSegments(const DLTensor* ids, bool wrap_negative, OutOfRange out_of_range) {
    if (wrap_negative || out_of_range == OutOfRange::kClamp) {
      Refuse("num_segments is needed to wrap or clamp ids");
    }
    int64_t num_segments = 0;
    if (status_.ok()) status_ = ToStatus(skatter_infer_num_segments(&context_, ids, &num_segments));
    return num_segments;
  }

 private:
  void Refuse(absl::string_view message) { status_.Update(absl::InvalidArgumentError(message)); }

  skatter_context context_;
  absl::Status status_;
  DLTensor tensors_[8] = {};  // More than any operation has.
  int num_tensors_ = 0;
};

}  // namespace detail

inline absl::StatusOr<Plan> Plan::Create(const TensorView& ids, int64_t num_segments,
                                         const PlanOptions& options, const Context& context) {
  detail::Arguments c(context);
  const DLTensor* c_ids = c.Tensor("ids", ids);
  if (!c.status().ok()) return c.status();
  if (c_ids->device.device_type == kDLCUDA || c_ids->device.device_type == kDLCUDAManaged) {
    return absl::InvalidArgumentError(
        "ids is on a CUDA device, where skatter allocates nothing; use skatter_plan_build");
  }
  const skatter_plan_options c_options = {sizeof(c_options), options.wrap_negative,
                                          static_cast<int32_t>(options.out_of_range),
                                          options.ids_sorted, 0};
  size_t bytes = 0;
  size_t workspace_bytes = 0;
  const skatter_status sized = skatter_plan_workspace(c.context(), c_ids, num_segments, &c_options,
                                                      &bytes, &workspace_bytes);
  if (sized.code != SKATTER_OK) return detail::ToStatus(sized);

  Plan plan(skatter_plan{});
  plan.storage_.reset(std::aligned_alloc(SKATTER_WORKSPACE_ALIGNMENT, bytes), std::free);
  if (plan.storage_ == nullptr) {
    return absl::ResourceExhaustedError("cannot allocate " + std::to_string(bytes) +
                                        " bytes for the plan");
  }
  const skatter_status built = skatter_plan_build(c.context(), c_ids, num_segments, &c_options,
                                                  plan.storage_.get(), bytes, &plan.plan_);
  return detail::ToStatusOr(built, std::move(plan));
}

}  // namespace skatter

#endif  // SKATTER_CORE_HPP_
