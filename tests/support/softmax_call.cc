#include "tests/support/softmax_call.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

Number Tolerance(const SoftmaxArgs& args, Number exact, Number scale) {
  const DType dtype = args.values.dtype();
  if (dtype == kFloat64) return 1e-13L * scale + std::numeric_limits<double>::min();
  const Number floor = std::numeric_limits<float>::min();
  if (dtype == kFloat32) return 1e-5L * scale + floor;
  const int exponent = std::max(std::ilogb(exact), dtype.min_exponent - 1);
  const Number ulp = std::ldexp(Number{1}, exponent - dtype.digits + 1);
  return ulp + floor + (args.grad ? 1e-5L * scale : 0);
}

AssertionResult WithinBounds(const SoftmaxCall& call, const reference::SoftmaxResult& expected) {
  const std::vector<Number> actual = ToNumbers(call.out);
  for (size_t i = 0; i < actual.size(); ++i) {
    const Number exact = expected.exact[i];
    if (actual[i] == exact || (std::isnan(actual[i]) && std::isnan(exact))) continue;
    // A logarithm that is too large for the dtype is -inf.
    const Number lowest = -std::ldexp(Number{1}, 3 - call.out.dtype().min_exponent);
    if (std::isfinite(exact) && std::fabs(std::max(actual[i], lowest) - std::max(exact, lowest)) <=
                                    Tolerance(call.args, exact, expected.scale[i])) {
      continue;
    }
    return AssertionFailure() << "element " << i << " is " << actual[i] << ", expected " << exact;
  }
  return AssertionSuccess();
}

}  // namespace

SoftmaxCall::SoftmaxCall(const SoftmaxArgs& inputs, const Choices& choices)
    : args(inputs),
      edge(choices.edge),
      context{.struct_size = sizeof(context), .num_threads = choices.num_threads},
      segment_options{.struct_size = sizeof(segment_options),
                      .ids = {args.ids.tensor(), nullptr},
                      .offsets = args.offsets.tensor(),
                      .num_segments = args.num_segments,
                      .axis = args.axis,
                      .log = args.log,
                      .wrap_negative = args.wrap_negative,
                      .out_of_range = args.out_of_range,
                      .ids_sorted = args.ids_sorted},
      sparse_options{.struct_size = sizeof(sparse_options),
                     .shape = args.shape.empty() ? nullptr : args.shape.data(),
                     .shape_size = static_cast<int32_t>(args.shape.size()),
                     .order = args.order,
                     .log = args.log,
                     .return_permutation = args.return_permutation},
      out(args.values.dtype(), args.values.shape(), choices.out_strides, edge) {
  if (args.return_permutation && !args.grad) {
    permutation =
        Array(kInt64, {out.shape().empty() ? 0 : out.shape()[0]}, choices.arg_strides, edge);
  }
  if (choices.plan_ids) {
    const skatter_plan_options options = {sizeof(options), args.wrap_negative, args.out_of_range,
                                          args.ids_sorted, 0};
    plan.emplace(args.ids, args.num_segments, options, choices.num_threads);
    EXPECT_TRUE(IsOk(plan->status()));
    segment_options.ids = {nullptr, plan->get()};
  }
}

skatter_status SoftmaxCall::Run(const skatter_context& with) const {
  const DLTensor* values = args.values.tensor();
  const DLTensor* grad = args.grad.tensor();
  if (const DLTensor* indices = args.indices.tensor()) {
    return grad != nullptr ? skatter_sparse_softmax_backward(&with, grad, values, indices,
                                                             &sparse_options, out.tensor())
                           : skatter_sparse_softmax(&with, indices, values, &sparse_options,
                                                    out.tensor(), permutation.tensor());
  }
  return grad != nullptr
             ? skatter_segment_softmax_backward(&with, grad, values, &segment_options, out.tensor())
             : skatter_segment_softmax(&with, values, &segment_options, out.tensor());
}

size_t SoftmaxCall::WorkspaceBytes() const {
  const DLTensor* values = args.values.tensor();
  const DLTensor* grad = args.grad.tensor();
  const DLTensor* indices = args.indices.tensor();
  size_t bytes = 0;
  skatter_status status;
  if (indices != nullptr && grad != nullptr) {
    status = skatter_sparse_softmax_backward_workspace(&context, grad, values, indices,
                                                       &sparse_options, &bytes);
  } else if (indices != nullptr) {
    status = skatter_sparse_softmax_workspace(&context, indices, values, &sparse_options, &bytes);
  } else if (grad != nullptr) {
    status = skatter_segment_softmax_backward_workspace(&context, grad, values, &segment_options,
                                                        &bytes);
  } else {
    status = skatter_segment_softmax_workspace(&context, values, &segment_options, &bytes);
  }
  EXPECT_TRUE(IsOk(status));
  return bytes;
}

skatter_status SoftmaxCall::RunGuarded() const {
  skatter_context guarded = context;
  guarded.workspace_bytes = WorkspaceBytes();
  const auto workspace = MakeWorkspace(guarded.workspace_bytes, edge);
  guarded.workspace = workspace->data();
  const skatter_status status = Run(guarded);
  EXPECT_TRUE(workspace->SlackIsPoisoned()) << "wrote outside the workspace";
  EXPECT_TRUE(out.GapsAreUntouched()) << "wrote outside out: " << Describe(out);
  EXPECT_TRUE(!permutation || permutation.GapsAreUntouched()) << "wrote outside permutation";
  return status;
}

Array Softmax(const SoftmaxArgs& args, const Choices& choices) {
  const SoftmaxCall call(args, choices);
  EXPECT_TRUE(IsOk(call.RunGuarded()));
  return call.out;
}

SoftmaxArgs BackwardOf(SoftmaxArgs forward, Random& random) {
  forward.values = Softmax(forward);
  // Small enough that no long sum of them overflows float16.
  forward.grad =
      RandomArray(random, forward.values.dtype(), forward.values.shape(), Values::kFactors);
  return forward;
}

AssertionResult MatchesReference(const SoftmaxArgs& args, Choices choices) {
  const reference::SoftmaxResult expected = reference::Softmax(args);
  const Array defined = Tensor(args.values.dtype(), args.values.shape(), expected.defined);
  for (const int64_t num_threads : effort.thread_counts) {
    choices.num_threads = num_threads;
    choices.edge = num_threads == 2 ? Edge::kStart : Edge::kEnd;
    SoftmaxArgs sealed = args;
    for (Array* input :
         {&sealed.values, &sealed.grad, &sealed.ids, &sealed.offsets, &sealed.indices}) {
      *input = input->Sealed(choices.edge);
    }
    const SoftmaxCall call(sealed, choices);
    AssertionResult result = IsOk(call.RunGuarded());
    if (result) result = SameBits(call.out, defined);
    if (result && num_threads == *std::begin(effort.thread_counts)) {
      result = WithinBounds(call, expected);
    }
    if (result && call.permutation) {
      result = SameBits(call.permutation, Indices(expected.permutation, kInt64));
    }
    if (!result) {
      return result << "\n  values: " << Describe(args.values) << "\n  out: " << Describe(call.out)
                    << "\n  axis=" << args.axis << " log=" << args.log
                    << " backward=" << static_cast<bool>(args.grad)
                    << " num_threads=" << num_threads;
    }
  }
  return AssertionSuccess();
}

AssertionResult IsRefused(const SoftmaxCall& call, skatter_code code,
                          const std::vector<std::string>& phrases) {
  AssertionResult result = IsError(call.Run(call.context), code, phrases);
  if (!result) return result;
  if ((call.out && !call.out.IsUntouched()) ||
      (call.permutation && !call.permutation.IsUntouched())) {
    return AssertionFailure() << "a refused call wrote to an output";
  }
  return AssertionSuccess();
}

}  // namespace skatter::test
