// gather_dot, and its gradient.
#include <algorithm>
#include <cinttypes>
#include <span>

#include "runtime/core/gradient_steps.h"
#include "runtime/core/index.h"
#include "runtime/core/sized_struct.h"
#include "runtime/core/steps.h"
#include "runtime/core/table.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/backward.h"
#include "runtime/operations/entry_points.h"
#include "runtime/operations/head_runs.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

// One table, and the index that picks its rows.
struct Side {
  Status ReadIndex(const char* name, skatter_index given, Purpose purpose) {
    SKATTER_TRY(ReadIndexArgument(name, given, purpose, &index));
    if (!index.given()) return Error(SKATTER_INVALID_ARGUMENT, "%s is null", name);
    if (index.is_plan && index.plan.ids.bound != table.extents[0]) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "%s is a plan for %" PRId64 " segments, but %s has %" PRId64 " rows", name,
                   index.plan.ids.bound, table.name, table.extents[0]);
    }
    return {};
  }

  template <typename Executor>
  Status Resolve(Executor& executor, IndexPolicy policy, Indices* rows) const {
    *rows = index.plan.ids;
    if (index.is_plan) return {};
    return executor.Resolve(index.tensor, table.extents[0], policy, rows);
  }

  Tensor table;
  IndexArgument index;
};

// The forward call's inputs, which the backward call takes too.
class GatherDotInputs {
 public:
  struct Inputs {
    const DLTensor* a;
    const DLTensor* b;
    skatter_index a_index;
    skatter_index b_index;
    const skatter_gather_dot_options* options;
  };

  std::span<const int64_t> shape() const { return {shape_, a_.table.shape().size() - 1}; }

 protected:
  struct Purposes {
    Purpose indices;
    Purpose a;
    Purpose b;
  };

  Status ReadInputs(const Inputs& given, Purposes purposes) {
    constexpr size_t kFirstSize = 16;
    skatter_gather_dot_options options;
    SKATTER_TRY(ReadSizedStruct("options", given.options, kFirstSize, &options));
    SKATTER_TRY(ReadIndexPolicy(options.wrap_negative, options.out_of_range, &policy_));
    SKATTER_TRY(ReadTensor("a", given.a, purposes.a, &a_.table));
    SKATTER_TRY(ReadTensor("b", given.b, purposes.b, &b_.table));
    SKATTER_TRY(CheckTables(a_.table, b_.table));
    SKATTER_TRY(a_.ReadIndex("a_index", given.a_index, purposes.indices));
    SKATTER_TRY(b_.ReadIndex("b_index", given.b_index, purposes.indices));
    if (a_.index.size() != b_.index.size()) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "b_index has %" PRId64 " entries, but a_index has %" PRId64, b_.index.size(),
                   a_.index.size());
    }
    std::ranges::copy(a_.table.shape(), shape_);
    shape_[0] = a_.index.size();
    return CheckResultSize(dtype(), shape());
  }

  DType dtype() const { return a_.table.dtype; }

  template <typename Executor>
  Status ResolveRows(Executor& executor, Indices* a_rows, Indices* b_rows) const {
    SKATTER_TRY(a_.Resolve(executor, policy_, a_rows));
    return b_.Resolve(executor, policy_, b_rows);
  }

  Side a_;
  Side b_;

 private:
  static Status CheckTables(const Tensor& a, const Tensor& b) {
    if (!InMatrix({Operation::kGatherDot, a.dtype})) {
      return Error(SKATTER_INVALID_DTYPE, "a is %s, but must have a real float type",
                   Name(a.dtype));
    }
    SKATTER_TRY(CheckSameDType(b, a));
    if (a.rank < 2) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "a has shape %s, but must have an axis of rows and an axis of features",
                   ShapeText(a.shape()).c_str());
    }
    if (b.rank != a.rank || !std::ranges::equal(a.shape().subspan(1), b.shape().subspan(1))) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "b has shape %s and a has shape %s, but only their first axes may differ",
                   ShapeText(b.shape()).c_str(), ShapeText(a.shape()).c_str());
    }
    return {};
  }

  IndexPolicy policy_;
  int64_t shape_[SKATTER_MAX_RANK];
};

class GatherDotCall : public GatherDotInputs {
 public:
  struct Given {
    Inputs inputs;
    const DLTensor* out = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    SKATTER_TRY(ReadInputs(given.inputs, {purpose, purpose, purpose}));
    if (purpose == Purpose::kQuery) return {};
    return ReadOutput("out", given.out, dtype(), shape(), &out_);
  }

  Request request() const { return {Operation::kGatherDot, dtype()}; }

  Operands operands() const {
    return {{out_.footprint},
            {a_.table.footprint, b_.table.footprint, a_.index.footprint(), b_.index.footprint()}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    Indices a_rows;
    Indices b_rows;
    SKATTER_TRY(ResolveRows(executor, &a_rows, &b_rows));
    if (out_.size == 0) return {};  // So it is in a query, and the products take no memory.
    const HeadRuns runs(a_.table, b_.table, out_, executor.arena().dry());
    for (int64_t run = 0; run < runs.size(); ++run) {
      const auto [a, b, out] = runs[run];
      executor.Dot({a, b, a_rows, b_rows, out});
    }
    return {};
  }

 private:
  Tensor out_;
};

class GatherDotBackwardCall : public GatherDotInputs {
 public:
  struct Given {
    const DLTensor* grad;
    Inputs inputs;
    const DLTensor* grad_a;
    const DLTensor* grad_b;
  };

  Status Read(const Given& given, Purpose purpose) {
    const auto& [grad, inputs, grad_a, grad_b] = given;
    SKATTER_TRY(ReadInputs(inputs, {purpose, PurposeFor(inputs.a, grad_b != nullptr, purpose),
                                    PurposeFor(inputs.b, grad_a != nullptr, purpose)}));
    SKATTER_TRY(ReadGrad(grad, a_.table, shape(), purpose, &grad_));
    SKATTER_TRY(ReadGradient("grad_a", grad_a, a_.table, purpose, &grad_a_));
    return ReadGradient("grad_b", grad_b, b_.table, purpose, &grad_b_);
  }

  Request request() const { return {Backward(Operation::kGatherDot), dtype()}; }

  Operands operands() const {
    return {{grad_a_.footprint, grad_b_.footprint},
            {grad_.footprint, a_.table.footprint, b_.table.footprint, a_.index.footprint(),
             b_.index.footprint()}};
  }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    Indices a_rows;
    Indices b_rows;
    SKATTER_TRY(ResolveRows(executor, &a_rows, &b_rows));
    SumInto(executor, grad_a_, a_.index, a_rows, b_.table, b_rows);
    SumInto(executor, grad_b_, b_.index, b_rows, a_.table, a_rows);
    return {};
  }

 private:
  // A row's gradient is a sum over the entries that read it: of the other table's rows, weighted by
  // `grad`. That is the fold of a segment_reduce through rows.
  template <typename Executor>
  void SumInto(Executor& executor, const Tensor& gradient, const IndexArgument& index,
               const Indices& own_rows, const Tensor& other, const Indices& other_rows) const {
    if (gradient.size == 0) return;
    Groups readers = index.is_plan ? index.plan.groups : executor.Group(own_rows);
    if (other_rows.may_drop) readers = executor.RemoveDropped(readers, other_rows);
    const HeadRuns runs(other, gradient, grad_, executor.arena().dry());
    for (int64_t run = 0; run < runs.size(); ++run) {
      auto [data, out, weights] = runs[run];
      if (weights.extents[1] == 1) weights.rank = 1;
      executor.Fold(
          {Op::kSum, data, 0, readers, other_rows.values, weights, Scalar(), out, kNoTensor});
    }
  }

  Tensor grad_;
  Tensor grad_a_;
  Tensor grad_b_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_gather_dot_shape(const DLTensor* a, const DLTensor* b, skatter_index a_index,
                                        skatter_index b_index,
                                        const skatter_gather_dot_options* options,
                                        skatter_shape* shape) {
  return ShapeOfCall<GatherDotCall>({{a, b, a_index, b_index, options}}, shape);
}

skatter_status skatter_gather_dot_workspace(const skatter_context* context, const DLTensor* a,
                                            const DLTensor* b, skatter_index a_index,
                                            skatter_index b_index,
                                            const skatter_gather_dot_options* options,
                                            size_t* bytes) {
  return MeasureCall<GatherDotCall>(context, {{a, b, a_index, b_index, options}}, bytes);
}

skatter_status skatter_gather_dot(const skatter_context* context, const DLTensor* a,
                                  const DLTensor* b, skatter_index a_index, skatter_index b_index,
                                  const skatter_gather_dot_options* options, const DLTensor* out) {
  return RunCall<GatherDotCall>(context, {{a, b, a_index, b_index, options}, out});
}

skatter_status skatter_gather_dot_backward(const skatter_context* context, const DLTensor* grad,
                                           const DLTensor* a, const DLTensor* b,
                                           skatter_index a_index, skatter_index b_index,
                                           const skatter_gather_dot_options* options,
                                           const DLTensor* grad_a, const DLTensor* grad_b) {
  return RunCall<GatherDotBackwardCall>(context,
                                        {grad, {a, b, a_index, b_index, options}, grad_a, grad_b});
}

skatter_status skatter_gather_dot_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* a, const DLTensor* b,
    skatter_index a_index, skatter_index b_index, const skatter_gather_dot_options* options,
    const DLTensor* grad_a, const DLTensor* grad_b, size_t* bytes) {
  return MeasureCall<GatherDotBackwardCall>(
      context, {grad, {a, b, a_index, b_index, options}, grad_a, grad_b}, bytes);
}
