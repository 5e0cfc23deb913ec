#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>

#include "runtime/core/gradient_steps.h"
#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/steps.h"
#include "runtime/core/table.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/backward.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/gather.h"
#include "runtime/operations/segments.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

Status ReadOptions(const skatter_segment_reduce_options* given,
                   skatter_segment_reduce_options* options) {
  constexpr size_t kFirstSize = 96;
  SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, options,
                              offsetof(skatter_segment_reduce_options, reduce)));
  const bool is_dispersion =
      options->reduce == SKATTER_REDUCE_VAR || options->reduce == SKATTER_REDUCE_STD;
  if (is_dispersion && options->struct_size == 0) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "options.struct_size is 0, but var and std need it set, to read the correction");
  }
  if (options->correction != 0 && !is_dispersion) {
    return Error(SKATTER_INVALID_ARGUMENT, "correction goes only with var and std");
  }
  if (!(options->correction >= 0) || std::isinf(options->correction)) {
    return Error(SKATTER_INVALID_ARGUMENT, "correction is %g, but must be finite and not negative",
                 options->correction);
  }
  return CheckReserved(options->reserved);
}

// The forward call's inputs, which the backward call takes too.
class SegmentReduceInputs {
 public:
  std::span<const int64_t> shape() const { return {shape_, data_.shape().size()}; }

 protected:
  struct Purposes {
    Purpose indices;
    Purpose data;
    Purpose weights;
  };

  Status ReadInputs(const DLTensor* data, const skatter_segment_reduce_options& options,
                    Purposes purposes) {
    SKATTER_TRY(ReadTensor("data", data, purposes.data, &data_));
    SKATTER_TRY(ReadAxis(options.axis, data_, &axis_));
    SKATTER_TRY(ReadReduction(options));
    SKATTER_TRY(ReadIndexPolicy(options.wrap_negative, options.out_of_range, &policy_));
    SKATTER_TRY(ReadRows(options.rows, purposes.indices));

    const int64_t entries = rows_.given() ? rows_.size() : data_.extents[axis_];
    SKATTER_TRY(segments_.Read(
        {.ids = options.ids,
         .offsets = options.offsets,
         .num_segments = options.num_segments,
         .policy = {policy_.wrap_negative, policy_.out_of_range, options.ids_sorted != 0},
         .entries = entries,
         .entries_from = rows_.given() ? "rows" : "data, along the axis,"},
        purposes.indices));
    if (options.weights != nullptr) {
      SKATTER_TRY(ReadWeights(options.weights, entries, purposes.weights));
    }

    SKATTER_TRY(ReadQuantization("scale", options.scale, purposes.data, &scale_));
    SKATTER_TRY(ReadQuantization("bias", options.bias, purposes.data, &bias_));

    std::ranges::copy(data_.shape(), shape_);
    shape_[axis_] = segments_.count();
    return CheckResultSize(out_dtype_, shape());
  }

  template <typename Executor>
  Status ResolveRows(Executor& executor, Indices* rows) const {
    *rows = rows_.plan.ids;
    if (!rows_.tensor.given()) return {};
    return executor.Resolve(rows_.tensor, data_.extents[axis_], policy_, rows);
  }

  Tensor data_;
  int axis_ = 0;
  Operation operation_ = Operation::kSegmentSum;
  Op op_ = Op::kSum;
  Scalar empty_value_;
  IndexPolicy policy_;
  IndexArgument rows_;
  Segments segments_;
  Tensor weights_;
  double correction_ = 0;
  DType out_dtype_ = {};
  Tensor scale_;
  Tensor bias_;

 private:
  Status ReadReduction(const skatter_segment_reduce_options& options) {
    const std::optional<Op> op = OpOfSegment(options.reduce);
    if (!op.has_value()) {
      return Error(SKATTER_INVALID_ARGUMENT, "reduce is %d, which is no reduction of segments",
                   options.reduce);
    }
    op_ = *op;
    operation_ = SegmentOperation(op_);
    correction_ = options.correction;
    SKATTER_TRY(ReadOutDType(options.dtype));
    if (!InMatrix({operation_, data_.dtype})) {
      return Error(SKATTER_INVALID_DTYPE, "data is %s, for which there is no reduce=%s",
                   Name(data_.dtype), Name(op_));
    }
    if (options.return_arg != 0) {
      if (op_ != Op::kMin && op_ != Op::kMax) {
        return Error(SKATTER_INVALID_ARGUMENT, "return_arg goes with min and max, not with %s",
                     Name(op_));
      }
      op_ = op_ == Op::kMin ? Op::kArgmin : Op::kArgmax;
    }

    if (options.empty_value != nullptr) {
      std::memcpy(empty_value_.bytes, options.empty_value, SizeOf(out_dtype_));
    } else if (op_ == Op::kProd) {
      empty_value_ = One(data_.dtype);
    } else if (op_ == Op::kLogsumexp) {
      empty_value_ = NegativeInfinity(data_.dtype);
    }
    return {};
  }

  Status ReadOutDType(DLDataType given) {
    out_dtype_ = data_.dtype;
    if (SameDType(given, {}) || SameDType(given, data_.element)) return {};
    if (op_ != Op::kSum && op_ != Op::kMean) {
      return Error(SKATTER_INVALID_DTYPE, "dtype is %s, but %s gives only the type of data, %s",
                   DTypeText(given).c_str(), Name(op_), Name(data_.dtype));
    }
    operation_ = op_ == Op::kSum ? Operation::kSegmentWideSum : Operation::kSegmentWideMean;
    if (FindDType(given) != DType::kFloat32 || !InMatrix({operation_, data_.dtype})) {
      return Error(
          SKATTER_INVALID_DTYPE,
          "dtype is %s and data is %s, but only float32 may differ from data, and only from "
          "a 16-bit float, int8 or uint8",
          DTypeText(given).c_str(), Name(data_.dtype));
    }
    op_ = op_ == Op::kSum ? Op::kWideSum : Op::kWideMean;
    out_dtype_ = DType::kFloat32;
    return {};
  }

  bool IsQuantized() const { return IsWide(op_) && !IsRealFloat(data_.dtype); }

  Status ReadQuantization(const char* name, const DLTensor* given, Purpose purpose, Tensor* read) {
    if (given == nullptr) return {};
    SKATTER_TRY(ReadTensor(name, given, purpose, read));
    if (!IsQuantized()) {
      return Error(
          SKATTER_INVALID_DTYPE,
          "%s needs int8 or uint8 data and dtype float32, but data is %s and the result %s", name,
          Name(data_.dtype), Name(out_dtype_));
    }
    if (read->dtype != DType::kFloat32) {
      return Error(SKATTER_INVALID_DTYPE, "%s is %s, but must be float32", name, Name(read->dtype));
    }
    const std::span<const int64_t> wanted = data_.shape().subspan(axis_, 1);
    if (std::ranges::equal(read->shape(), wanted)) return {};
    return Error(SKATTER_INVALID_ARGUMENT,
                 "%s has shape %s, but must have shape %s, with a value for each slice of data",
                 name, ShapeText(read->shape()).c_str(), ShapeText(wanted).c_str());
  }

  Status ReadRows(skatter_index rows, Purpose purpose) {
    SKATTER_TRY(ReadIndexArgument("rows", rows, purpose, &rows_));
    if (rows_.is_plan && rows_.plan.ids.bound != data_.extents[axis_]) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "rows is a plan for %" PRId64 " segments, but data has %" PRId64
                   " slices along the axis",
                   rows_.plan.ids.bound, data_.extents[axis_]);
    }
    return {};
  }

  Status ReadWeights(const DLTensor* weights, int64_t entries, Purpose purpose) {
    SKATTER_TRY(ReadTensor("weights", weights, purpose, &weights_));
    if (!IsRealFloat(out_dtype_)) {
      return Error(SKATTER_INVALID_DTYPE, "weights need data of a real float type, but data is %s",
                   Name(data_.dtype));
    }
    if (IsQuantized() && weights_.dtype != DType::kFloat32) {
      return Error(SKATTER_INVALID_DTYPE, "weights is %s, but must be float32, as the result is",
                   Name(weights_.dtype));
    }
    const bool may_be_float32 = IsNarrow(data_.dtype) || IsQuantized();
    if (weights_.dtype != data_.dtype && !(may_be_float32 && weights_.dtype == DType::kFloat32)) {
      return Error(SKATTER_INVALID_DTYPE, "weights is %s, but must be %s%s, as data is",
                   Name(weights_.dtype), may_be_float32 ? "float32 or " : "", Name(data_.dtype));
    }
    const bool may_have_heads = axis_ == 0 && data_.rank >= 2;
    const int64_t with_heads[] = {entries, may_have_heads ? data_.extents[1] : 0};
    const std::span<const int64_t> plain(with_heads, 1);
    if (std::ranges::equal(weights_.shape(), plain)) return {};
    if (may_have_heads && std::ranges::equal(weights_.shape(), with_heads)) return {};
    return Error(SKATTER_INVALID_ARGUMENT, "weights has shape %s, but must have shape %s%s%s",
                 ShapeText(weights_.shape()).c_str(), ShapeText(plain).c_str(),
                 may_have_heads ? " or " : "", may_have_heads ? ShapeText(with_heads).c_str() : "");
  }

  int64_t shape_[SKATTER_MAX_RANK];
};

class SegmentReduceCall : public SegmentReduceInputs {
 public:
  struct Given {
    const DLTensor* data;
    const skatter_segment_reduce_options* options;
    const DLTensor* out = nullptr;
    const DLTensor* arg = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    const auto [data, given_options, out, arg] = given;
    skatter_segment_reduce_options options;
    SKATTER_TRY(ReadOptions(given_options, &options));
    SKATTER_TRY(ReadInputs(data, options, {purpose, purpose, purpose}));
    if (purpose == Purpose::kQuery) return {};
    SKATTER_TRY(ReadOutput("out", out, out_dtype_, shape(), &out_));
    if (HasArg(op_)) {
      SKATTER_TRY(ReadOutput("arg", arg, DType::kInt64, shape(), &arg_));
    } else if (arg != nullptr) {
      return Error(SKATTER_INVALID_ARGUMENT, "arg is given, but return_arg is not set");
    }
    return {};
  }

  Request request() const { return {operation_, data_.dtype}; }

  Operands operands() const {
    return {{out_.footprint, arg_.footprint},
            {data_.footprint, segments_.footprint(), rows_.footprint(), weights_.footprint,
             scale_.footprint, bias_.footprint}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    const bool has_output = std::ranges::count(shape(), 0) == 0;
    Indices rows;
    SKATTER_TRY(ResolveRows(executor, &rows));
    FoldStep fold = {.op = op_,
                     .data = data_,
                     .axis = axis_,
                     .groups = {},
                     .rows = rows.values,
                     .weights = weights_,
                     .empty_value = empty_value_,
                     .out = out_,
                     .arg = arg_,
                     .correction = correction_,
                     .scale = scale_,
                     .bias = bias_};
    if (has_output && segments_.has_ids_tensor()) {
      return executor.FoldByIds(segments_.ByIds(fold, rows_.given() ? &rows : nullptr));
    }
    SKATTER_TRY(segments_.Steps(executor, has_output ? &fold.groups : nullptr));
    if (!has_output) return {};
    if (rows.may_drop) fold.groups = executor.RemoveDropped(fold.groups, rows);
    executor.Fold(fold);
    return {};
  }

 private:
  Tensor out_;
  Tensor arg_;
};

class SegmentReduceBackwardCall : public SegmentReduceInputs {
 public:
  struct Given {
    const DLTensor* grad;
    const DLTensor* data;
    const skatter_segment_reduce_options* options;
    int32_t rule;
    const DLTensor* grad_data;
    const DLTensor* grad_weights;
  };

  Status Read(const Given& given, Purpose purpose) {
    const auto [grad, data, given_options, rule, grad_data, grad_weights] = given;
    skatter_segment_reduce_options options;
    SKATTER_TRY(ReadOptions(given_options, &options));
    const bool linear = options.reduce == SKATTER_REDUCE_DEFAULT ||
                        options.reduce == SKATTER_REDUCE_SUM ||
                        options.reduce == SKATTER_REDUCE_MEAN;
    uses_data_ = grad_weights != nullptr || (grad_data != nullptr && !linear);
    const bool uses_weights = grad_data != nullptr || (grad_weights != nullptr && !linear);
    SKATTER_TRY(ReadInputs(data, options,
                           {purpose, PurposeFor(data, uses_data_, purpose),
                            PurposeFor(options.weights, uses_weights, purpose)}));
    SKATTER_TRY(CheckDifferentiable(data_));
    if (IsWide(op_)) {
      return Error(SKATTER_INVALID_DTYPE,
                   "dtype is float32, but a gradient has the type of data; leave dtype out, and "
                   "convert grad to %s",
                   Name(data_.dtype));
    }
    SKATTER_TRY(ReadRule(rule));
    SKATTER_TRY(ReadGrad(grad, data_, shape(), purpose, &grad_));
    if (grad_weights != nullptr && !weights_.given()) {
      return Error(SKATTER_INVALID_ARGUMENT, "grad_weights is given, but there are no weights");
    }
    SKATTER_TRY(ReadGradient("grad_data", grad_data, data_, purpose, &grad_data_));
    return ReadGradient("grad_weights", grad_weights, weights_, purpose, &grad_weights_);
  }

  Request request() const { return {Backward(operation_), data_.dtype}; }

  Operands operands() const {
    return {{grad_data_.footprint, grad_weights_.footprint},
            {grad_.footprint, data_.footprint, segments_.footprint(), rows_.footprint(),
             weights_.footprint}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    const bool has_work = (grad_data_.given() || grad_weights_.given()) && HasColumns();
    const bool needs_groups = has_work && op_ != Op::kSum;
    if (has_work && grad_data_.size > 0 && op_ == Op::kSum && !rows_.given() && !weights_.given() &&
        data_.extents[axis_] <= kMaxEntries) {
      return GatherGrad(executor);
    }
    Indices rows;
    SKATTER_TRY(ResolveRows(executor, &rows));
    std::optional<ForGradient> use;
    if (!rows.may_drop) use = GradientOf(op_, data_, axis_);
    Indices ids;
    Groups groups;
    SKATTER_TRY(has_work ? segments_.IdSteps(executor, &ids, needs_groups ? &groups : nullptr, use)
                         : segments_.Steps(executor, nullptr));
    if (!has_work) {
      executor.Copy(executor.ZerosLike(grad_weights_), grad_weights_);
      return {};
    }
    if (needs_groups && rows.may_drop) groups = executor.RemoveDropped(groups, rows);

    bool writes_data = grad_data_.size > 0;
    Groups readers;
    if (writes_data && rows_.given() && IsLinear(op_)) {
      SKATTER_TRY(FoldTransposed(executor, rows, ids, groups));
      writes_data = false;
    } else if (writes_data && rows_.given()) {
      readers = Readers(executor, rows, ids);
    }
    if (!writes_data && grad_weights_.size == 0) return {};
    executor.FoldGrad({.op = op_,
                       .axis = axis_,
                       .grad = grad_,
                       .ids = ids,
                       .groups = groups,
                       .data = uses_data_ ? data_ : kNoTensor,
                       .grad_data = writes_data ? grad_data_ : kNoTensor,
                       .rows = rows_.given() ? &rows : nullptr,
                       .readers = readers,
                       .weights = weights_,
                       .grad_weights = grad_weights_,
                       .correction = correction_});
    return {};
  }

 private:
  Status ReadRule(int32_t rule) {
    SKATTER_TRY(CheckRule(rule));
    if (rule == SKATTER_RULE_PASSTHROUGH) {
      return Error(SKATTER_INVALID_ARGUMENT, "rule is passthrough, which only scatter has");
    }
    op_ = ApplyRule(op_, rule);
    if (HasArg(op_) && !rows_.given() && data_.extents[axis_] > kMaxEntries) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "data has %" PRId64 " entries, but the limit for rule first is %" PRId64,
                   data_.extents[axis_], kMaxEntries);
    }
    return {};
  }

  bool HasColumns() const {
    return std::ranges::count(shape(), 0) == (segments_.count() == 0 ? 1 : 0);
  }

  // The gradient of a plain sum only moves bits. It is out of line, to keep its index off the stack
  // of the other gradients.
  template <typename Executor>
  [[gnu::noinline]] Status GatherGrad(Executor& executor) const {
    Indices ids;
    if (segments_.has_offsets()) {
      Groups groups;
      SKATTER_TRY(segments_.Steps(executor, &groups));
      if (executor.RepeatSlices(grad_, axis_, groups, grad_data_)) return {};
      ids = executor.Ungroup(groups);
    } else {
      SKATTER_TRY(segments_.IdSteps(executor, &ids, nullptr));
    }
    const DLTensor index = {const_cast<void*>(ids.values.data),
                            grad_.footprint.device,
                            1,
                            ToDLPack(ids.values.dtype()),
                            &ids.size,
                            nullptr,
                            0};
    // The ids have been checked. A gather is quickest if it may drop them on CUDA, where that
    // spares a second check, and if it may not on the CPU.
    const bool drops = ids.may_drop || index.device.device_type == kDLCUDA;
    const auto policy = drops ? SKATTER_OUT_OF_RANGE_DROP : SKATTER_OUT_OF_RANGE_ERROR;
    Addressing addressing;
    SKATTER_TRY(addressing.Read({IndexForm::kSlices, {&index, nullptr}, axis_, 0, 0, policy}, grad_,
                                PurposeFor(&index, false, Purpose::kCall)));
    return GatherSteps(executor, addressing, grad_, grad_data_);
  }

  // The entries that read each row.
  template <typename Executor>
  Groups Readers(Executor& executor, const Indices& rows, const Indices& ids) const {
    const Groups readers = rows_.is_plan ? rows_.plan.groups : executor.Group(rows);
    return ids.may_drop ? executor.RemoveDropped(readers, ids) : readers;
  }

  // A weighted sum through rows is a sparse matrix product, whose gradient is the product with the
  // transposed matrix: the same fold, in which rows and segments have changed places.
  template <typename Executor>
  Status FoldTransposed(Executor& executor, const Indices& rows, const Indices& ids,
                        const Groups& groups) const {
    const Tensor weights =
        op_ == Op::kMean ? executor.MeanWeights(data_.dtype, weights_, ids, groups) : weights_;
    FoldStep fold = {Op::kSum, grad_,    axis_,      {},       ids.values,
                     weights,  Scalar(), grad_data_, kNoTensor};
    if (!rows_.is_plan) return executor.FoldByIds({rows_.tensor, rows.bound, policy_, fold, &ids});
    fold.groups = Readers(executor, rows, ids);
    executor.Fold(fold);
    return {};
  }

  bool uses_data_ = false;
  Tensor grad_;
  Tensor grad_data_;
  Tensor grad_weights_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_segment_reduce_shape(const DLTensor* data,
                                            const skatter_segment_reduce_options* options,
                                            skatter_shape* shape) {
  return ShapeOfCall<SegmentReduceCall>({data, options}, shape);
}

skatter_status skatter_segment_reduce_workspace(const skatter_context* context,
                                                const DLTensor* data,
                                                const skatter_segment_reduce_options* options,
                                                size_t* bytes) {
  return MeasureCall<SegmentReduceCall>(context, {data, options}, bytes);
}

skatter_status skatter_segment_reduce(const skatter_context* context, const DLTensor* data,
                                      const skatter_segment_reduce_options* options,
                                      const DLTensor* out, const DLTensor* arg) {
  return RunCall<SegmentReduceCall>(context, {data, options, out, arg});
}

skatter_status skatter_segment_reduce_backward(const skatter_context* context, const DLTensor* grad,
                                               const DLTensor* data,
                                               const skatter_segment_reduce_options* options,
                                               int32_t rule, const DLTensor* grad_data,
                                               const DLTensor* grad_weights) {
  return RunCall<SegmentReduceBackwardCall>(context,
                                            {grad, data, options, rule, grad_data, grad_weights});
}

skatter_status skatter_segment_reduce_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const skatter_segment_reduce_options* options, int32_t rule, const DLTensor* grad_data,
    const DLTensor* grad_weights, size_t* bytes) {
  return MeasureCall<SegmentReduceBackwardCall>(
      context, {grad, data, options, rule, grad_data, grad_weights}, bytes);
}
