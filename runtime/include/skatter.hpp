// skatter's C++17 API. It is header-only over the C ABI in skatter.h, which documents each option,
// so it compiles against whichever Abseil the program already uses.
#ifndef SKATTER_HPP_
#define SKATTER_HPP_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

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

// Threads and memory for one call. The default uses the built-in pool, and allocates.
struct Context {
  skatter_parallel_for parallel_for = nullptr;
  void* pool = nullptr;
  absl::Span<std::byte> workspace = {};
  int64_t num_threads = 0;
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
  return {sizeof(skatter_context),  context.parallel_for,     context.pool,
          context.workspace.data(), context.workspace.size(), context.num_threads};
}

class Arguments;

}  // namespace detail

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
  // Allocates the plan's storage, whatever the context. skatter_plan_build() takes the caller's.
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

struct SegmentReduceOptions {
  Index ids = {};
  std::optional<TensorView> offsets = {};
  Reduce reduce = Reduce::kSum;
  // Default: the largest id plus one. Finding it reads the ids, in the queries too.
  std::optional<int64_t> num_segments = {};
  int32_t axis = 0;
  Index rows = {};
  std::optional<TensorView> weights = {};
  std::optional<Scalar> empty_value = {};
  bool return_arg = false;
  bool wrap_negative = false;
  OutOfRange out_of_range = OutOfRange::kError;
  bool ids_sorted = false;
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

  skatter_segment_reduce_options Options(const DLTensor& data, const SegmentReduceOptions& from) {
    skatter_segment_reduce_options to = {};
    to.struct_size = sizeof(to);
    to.ids = IndexOrPlan("ids", from.ids);
    to.offsets = Tensor("offsets", from.offsets);
    to.rows = IndexOrPlan("rows", from.rows);
    to.weights = Tensor("weights", from.weights);
    to.empty_value = Element("empty_value", from.empty_value, data.dtype);
    to.reduce = static_cast<int32_t>(from.reduce);
    to.axis = from.axis;
    to.return_arg = from.return_arg;
    to.wrap_negative = from.wrap_negative;
    to.out_of_range = static_cast<int32_t>(from.out_of_range);
    to.ids_sorted = from.ids_sorted;
    if (from.num_segments.has_value()) {
      to.num_segments = *from.num_segments;
    } else if (to.ids.tensor != nullptr) {
      to.num_segments = InferNumSegments(to.ids.tensor, from.wrap_negative, from.out_of_range);
    }
    return to;
  }

 private:
  void Refuse(absl::string_view message) { status_.Update(absl::InvalidArgumentError(message)); }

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

  skatter_context context_;
  absl::Status status_;
  DLTensor tensors_[8] = {};  // More than any operation has.
  int num_tensors_ = 0;
};

inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const TensorView& out, const std::optional<TensorView>& arg,
                                  const Context& context) {
  Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const DLTensor* c_out = c.Tensor("out", out);
  const DLTensor* c_arg = c.Tensor("arg", arg);
  const skatter_segment_reduce_options c_options = c.Options(*c_data, options);
  if (!c.status().ok()) return c.status();
  return ToStatus(skatter_segment_reduce(c.context(), c_data, &c_options, c_out, c_arg));
}

}  // namespace detail

inline absl::StatusOr<Plan> Plan::Create(const TensorView& ids, int64_t num_segments,
                                         const PlanOptions& options, const Context& context) {
  detail::Arguments c(context);
  const DLTensor* c_ids = c.Tensor("ids", ids);
  if (!c.status().ok()) return c.status();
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

// Reduces the entries of each segment into `out`.
inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const MutableTensorView& out, const Context& context = {}) {
  return detail::SegmentReduce(data, options, out, std::nullopt, context);
}

// The same with `options.return_arg`: `arg` gets the first entry that holds each result.
inline absl::Status SegmentReduce(const TensorView& data, const SegmentReduceOptions& options,
                                  const MutableTensorView& out, const MutableTensorView& arg,
                                  const Context& context = {}) {
  return detail::SegmentReduce(data, options, out, arg, context);
}

inline absl::StatusOr<Shape> SegmentReduceShape(const TensorView& data,
                                                const SegmentReduceOptions& options,
                                                const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_segment_reduce_options c_options = c.Options(*c_data, options);
  if (!c.status().ok()) return c.status();
  skatter_shape shape = {};
  const skatter_status status = skatter_segment_reduce_shape(c_data, &c_options, &shape);
  return detail::ToStatusOr(status, Shape(shape.extents, shape.extents + shape.ndim));
}

inline absl::StatusOr<size_t> SegmentReduceWorkspace(const TensorView& data,
                                                     const SegmentReduceOptions& options,
                                                     const Context& context = {}) {
  detail::Arguments c(context);
  const DLTensor* c_data = c.Tensor("data", data);
  const skatter_segment_reduce_options c_options = c.Options(*c_data, options);
  if (!c.status().ok()) return c.status();
  size_t bytes = 0;
  const skatter_status status =
      skatter_segment_reduce_workspace(c.context(), c_data, &c_options, &bytes);
  return detail::ToStatusOr(status, bytes);
}

inline absl::Status SetNumThreads(int64_t num_threads) {
  return detail::ToStatus(skatter_set_num_threads(num_threads));
}

inline absl::StatusOr<int64_t> GetNumThreads() {
  int64_t num_threads = 0;
  const skatter_status status = skatter_get_num_threads(&num_threads);
  return detail::ToStatusOr(status, num_threads);
}

// The instruction set in use.
inline absl::StatusOr<absl::string_view> Isa() {
  const char* name = "";
  const skatter_status status = skatter_isa(&name);
  return detail::ToStatusOr<absl::string_view>(status, name);
}

// The rows of the dispatch table.
inline std::vector<skatter_kernel_info> Kernels() {
  std::vector<skatter_kernel_info> rows(skatter_num_kernels());
  for (size_t row = 0; row < rows.size(); ++row) skatter_kernel(row, &rows[row]);
  return rows;
}

}  // namespace skatter

#endif  // SKATTER_HPP_
