#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <optional>
#include <span>

#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/table.h"
#include "runtime/core/tensor.h"
#include "runtime/core/unique_steps.h"
#include "runtime/operations/entry_points.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

class UniqueCall {
 public:
  struct Given {
    const DLTensor* data;
    const skatter_unique_options* options;
    const DLTensor* values = nullptr;
    const DLTensor* index = nullptr;
    const DLTensor* inverse = nullptr;
    const DLTensor* counts = nullptr;
    const DLTensor* count = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    SKATTER_TRY(ReadInputs(given.data, given.options, purpose));
    if (purpose == Purpose::kQuery) return {};
    return ReadOutputs(given.values, given.index, given.inverse, given.counts, given.count);
  }

  Request request() const { return {Operation::kUnique, data_.dtype}; }

  Operands operands() const {
    return {{values_.footprint, index_.footprint, inverse_.footprint, counts_.footprint,
             count_.footprint},
            {data_.footprint}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    const Items items = executor.AsItems(data_, axis_);
    const Uniques uniques =
        executor.Factorize({items, options_.order == SKATTER_UNIQUE_ORDER_SORTED, fill_.has_value(),
                            index_, inverse_, counts_, count_});
    executor.TakeUniques({items, uniques, fill_, values_, axis_});
    return {};
  }

  std::span<const int64_t> values_shape() const {
    return axis_.has_value() ? data_.shape() : one_per_item();
  }
  std::span<const int64_t> inverse_shape() const {
    return axis_.has_value() ? one_per_item() : data_.shape();
  }

 private:
  Status ReadInputs(const DLTensor* data, const skatter_unique_options* given, Purpose purpose) {
    constexpr size_t kFirstSize = 48;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options_,
                                offsetof(skatter_unique_options, order)));
    SKATTER_TRY(ReadTensor("data", data, purpose, &data_));
    if (!InMatrix(request())) {
      return Error(SKATTER_INVALID_DTYPE, "data is %s, for which there is no unique",
                   Name(data_.dtype));
    }
    if (options_.order != SKATTER_UNIQUE_ORDER_SORTED &&
        options_.order != SKATTER_UNIQUE_ORDER_FIRST) {
      return Error(SKATTER_INVALID_ARGUMENT, "order is %d, which is no order of unique",
                   options_.order);
    }
    SKATTER_TRY(CheckReserved(options_.reserved));
    SKATTER_TRY(ReadItems());
    ReadFill();
    // A dry run has no outputs, but needs to know how large the inverse is.
    inverse_.dtype = DType::kInt64;
    if (options_.return_inverse != 0) {
      inverse_.rank = static_cast<int>(inverse_shape().size());
      std::ranges::copy(inverse_shape(), inverse_.extents);
      std::fill_n(inverse_.strides, inverse_.rank, 0);
    }
    return {};
  }

  Status ReadOutputs(const DLTensor* values, const DLTensor* index, const DLTensor* inverse,
                     const DLTensor* counts, const DLTensor* count) {
    int64_t shape[SKATTER_MAX_RANK];
    std::ranges::copy(values_shape(), shape);
    const int axis = axis_.value_or(0);
    shape[axis] = LengthOf(values, axis);
    SKATTER_TRY(
        ReadOutput("values", values, data_.dtype, {shape, values_shape().size()}, &values_));
    SKATTER_TRY(
        ReadOptional("index", options_.return_index, index, {{LengthOf(index, 0)}}, &index_));
    SKATTER_TRY(
        ReadOptional("inverse", options_.return_inverse, inverse, inverse_shape(), &inverse_));
    SKATTER_TRY(
        ReadOptional("counts", options_.return_counts, counts, {{LengthOf(counts, 0)}}, &counts_));
    constexpr int64_t kOne[] = {1};
    const std::span<const int64_t> count_shape(kOne, count != nullptr && count->ndim == 1 ? 1 : 0);
    return ReadOutput("count", count, DType::kInt64, count_shape, &count_);
  }

  std::span<const int64_t> one_per_item() const { return {&items_, 1}; }

  // The length that an output with a place for each unique must have. That is one for each item,
  // but with no padding to write, it need only have room for as many uniques as there can be.
  int64_t LengthOf(const DLTensor* output, int axis) const {
    const bool has_axis = output != nullptr && output->shape != nullptr && axis < output->ndim;
    if (fill_.has_value() || items_ == 0 || !has_axis) return items_;
    const int64_t fewest = std::min(items_, NumPatterns(data_.dtype, data_.size / items_));
    return std::clamp(output->shape[axis], fewest, items_);
  }

  Status ReadItems() {
    items_ = data_.size;
    if (options_.has_axis != 0) {
      int axis = 0;
      SKATTER_TRY(ReadAxis(options_.axis, data_, &axis));
      axis_ = axis;
      items_ = data_.extents[axis];
    } else if (options_.axis != 0) {
      return Error(SKATTER_INVALID_ARGUMENT, "axis is %d, but has_axis is not set", options_.axis);
    }
    if (items_ <= kMaxEntries) return {};
    return Error(SKATTER_INVALID_ARGUMENT, "data has %" PRId64 " %s, but the limit is %" PRId64,
                 items_, axis_.has_value() ? "slices along the axis" : "elements", kMaxEntries);
  }

  void ReadFill() {
    if (options_.skip_padding != 0) return;
    Scalar& fill = fill_.emplace();
    if (options_.fill_value != nullptr) {
      std::memcpy(fill.bytes, options_.fill_value, SizeOf(data_.dtype));
    } else if (ToDLPack(data_.dtype).code == kDLInt) {
      std::ranges::fill(fill.bytes, std::byte{0xFF});
    }
  }

  static Status ReadOptional(const char* name, int32_t wanted, const DLTensor* given,
                             std::span<const int64_t> shape, Tensor* tensor) {
    if (wanted != 0) return ReadOutput(name, given, DType::kInt64, shape, tensor);
    if (given == nullptr) return {};
    return Error(SKATTER_INVALID_ARGUMENT, "%s is given, but return_%s is not set", name, name);
  }

  skatter_unique_options options_;
  Tensor data_;
  std::optional<int> axis_;
  int64_t items_ = 0;
  std::optional<Scalar> fill_;
  Tensor values_;
  Tensor index_;
  Tensor inverse_;
  Tensor counts_;
  Tensor count_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_unique_shape(const DLTensor* data, const skatter_unique_options* options,
                                    skatter_shape* values_shape, skatter_shape* inverse_shape) {
  SKATTER_TRY(CheckNotNull("values_shape", values_shape));
  UniqueCall call;
  SKATTER_TRY(call.Read({data, options}, Purpose::kQuery));
  ExportShape(call.values_shape(), values_shape);
  if (inverse_shape != nullptr) ExportShape(call.inverse_shape(), inverse_shape);
  return Status();
}

skatter_status skatter_unique_workspace(const skatter_context* context, const DLTensor* data,
                                        const skatter_unique_options* options, size_t* bytes) {
  return MeasureCall<UniqueCall>(context, {data, options}, bytes);
}

skatter_status skatter_unique(const skatter_context* context, const DLTensor* data,
                              const skatter_unique_options* options, const DLTensor* values,
                              const DLTensor* index, const DLTensor* inverse,
                              const DLTensor* counts, const DLTensor* count) {
  return RunCall<UniqueCall>(context, {data, options, values, index, inverse, counts, count});
}
