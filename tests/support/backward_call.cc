#include "tests/support/backward_call.h"

#include <cmath>
#include <memory>
#include <vector>

#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/plan.h"
#include "tests/support/scatter_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult IsNear(const Array& actual, const ExactGradient& exact) {
  const DType dtype = actual.dtype();
  const Number rounding = std::ldexp(Number{1}, -dtype.digits);
  const Number accumulation = dtype == kFloat64 ? 1e-13 : 3e-5;
  const Number smallest = std::ldexp(Number{1}, dtype.min_exponent - dtype.digits);
  const Number largest = std::ldexp(1 - 2 * rounding, 3 - dtype.min_exponent);
  // What a share too small for the accumulator loses, once scaled by a gradient and a weight.
  const Number underflow = dtype == kFloat64 ? 1e-300L : 1e-30L;
  const std::vector<Number> values = ToNumbers(actual);
  for (size_t i = 0; i < values.size(); ++i) {
    const Number wanted = exact.values[i];
    const Number slack = exact.magnitudes[i] == 0 ? 0
                                                  : accumulation * exact.magnitudes[i] + underflow +
                                                        rounding * std::abs(wanted) + smallest;
    const bool near = std::isnan(wanted)      ? std::isnan(values[i])
                      : std::isinf(values[i]) ? wanted / std::copysign(largest, values[i]) >= 1
                                              : std::abs(values[i] - wanted) <= slack;
    if (!near) {
      return AssertionFailure() << "element " << i << " of " << Describe(actual) << " is "
                                << values[i] << ", not " << wanted;
    }
  }
  return AssertionSuccess();
}

}  // namespace

Backward SegmentBackward(const Array& grad, const SegmentArgs& args, skatter_rule rule,
                         const Choices& choices) {
  const auto forward = std::make_shared<SegmentCall>(args, choices);
  return [=](const skatter_context* context, const DLTensor* first, const DLTensor* second,
             size_t* bytes) {
    const DLTensor* data = forward->args.data.tensor();
    return bytes != nullptr
               ? skatter_segment_reduce_backward_workspace(
                     context, grad.tensor(), data, &forward->options, rule, first, second, bytes)
               : skatter_segment_reduce_backward(context, grad.tensor(), data, &forward->options,
                                                 rule, first, second);
  };
}

Backward ScatterBackward(const Array& grad, const ScatterArgs& args, skatter_rule rule, bool plan) {
  const auto forward = std::make_shared<ScatterCall>(args, ScatterChoices{.plan = plan});
  return [=](const skatter_context* context, const DLTensor* first, const DLTensor* second,
             size_t* bytes) {
    const auto call = [&](auto run, auto query, auto index) {
      const auto with = [&](auto function, auto... rest) {
        return function(context, grad.tensor(), args.target.tensor(), index, args.updates.tensor(),
                        &forward->options, rule, first, second, rest...);
      };
      return bytes != nullptr ? with(query, bytes) : with(run);
    };
    const DLTensor* index = args.at.index.tensor();
    if (args.at.form == Form::kElements) {
      return call(skatter_scatter_elements_backward, skatter_scatter_elements_backward_workspace,
                  index);
    }
    if (args.at.form == Form::kNd) {
      return call(skatter_scatter_nd_backward, skatter_scatter_nd_backward_workspace, index);
    }
    return call(skatter_scatter_backward, skatter_scatter_backward_workspace, forward->index);
  };
}

Backward GatherBackward(const Array& grad, const Array& data, const IndexArgs& at,
                        const skatter_plan* plan) {
  const skatter_gather_options options = {sizeof(options), at.axis, at.batch_dims, at.wrap_negative,
                                          at.out_of_range};
  return [=](const skatter_context* context, const DLTensor* out, const DLTensor*, size_t* bytes) {
    const auto call = [&](auto run, auto query, auto index) {
      return bytes ? query(context, grad.tensor(), data.tensor(), index, &options, out, bytes)
                   : run(context, grad.tensor(), data.tensor(), index, &options, out);
    };
    const DLTensor* index = at.index.tensor();
    if (at.form == Form::kElements) {
      return call(skatter_gather_elements_backward, skatter_gather_elements_backward_workspace,
                  index);
    }
    if (at.form == Form::kNd) {
      return call(skatter_gather_nd_backward, skatter_gather_nd_backward_workspace, index);
    }
    return call(skatter_gather_backward, skatter_gather_backward_workspace,
                skatter_index{plan ? nullptr : index, plan});
  };
}

AssertionResult RunGuarded(const Backward& call, const std::array<Array, 2>& outputs,
                           int64_t num_threads) {
  skatter_context context = {.struct_size = sizeof(context), .num_threads = num_threads};
  const DLTensor* first = outputs[0].tensor();
  const DLTensor* second = outputs[1].tensor();
  size_t bytes = 0;
  AssertionResult result = IsOk(call(&context, first, second, &bytes));
  if (!result) return result;
  const auto workspace = MakeWorkspace(bytes, num_threads == 2 ? Edge::kStart : Edge::kEnd);
  context.workspace = workspace->data();
  context.workspace_bytes = bytes;
  result = IsOk(call(&context, first, second, nullptr));
  if (!workspace->SlackIsPoisoned()) return AssertionFailure() << "wrote outside the workspace";
  for (const Array& output : outputs) {
    if (output && !output.GapsAreUntouched()) {
      return AssertionFailure() << "wrote outside " << Describe(output);
    }
  }
  return result;
}

AssertionResult MatchesGradients(const Backward& call, const ExactGradients& exact,
                                 Random* layouts) {
  Dims strides[2];
  for (int i = 0; i < 2; ++i) {
    if (layouts && exact[i].input)
      strides[i] = RandomOutputStrides(*layouts, exact[i].input.shape());
  }
  const auto output = [&](int i) {
    const Array& input = exact[i].input;
    return input ? Array(input.dtype(), input.shape(), strides[i]) : Array();
  };

  std::array<Array, 2> defined;
  for (int i = 0; i < 2; ++i) {
    const Array& input = exact[i].input;
    if (!input) continue;
    defined[i] = Tensor(input.dtype(), input.shape(), exact[i].defined);
    AssertionResult result = IsNear(defined[i], exact[i]);
    if (!result) return result << " in the definition of gradient " << i;
  }
  const auto check = [&](const std::array<Array, 2>& outputs, int64_t num_threads) {
    AssertionResult result = RunGuarded(call, outputs, num_threads);
    for (int i = 0; i < 2 && result; ++i) {
      if (outputs[i]) result = SameBits(outputs[i], defined[i]) << " in gradient " << i;
    }
    return result;
  };

  for (const int64_t num_threads : effort.thread_counts) {
    AssertionResult result = check({output(0), output(1)}, num_threads);
    if (!result) return result << " on " << num_threads << " threads";
  }
  for (int i = 0; i < 2 && defined[1]; ++i) {
    std::array<Array, 2> outputs;
    outputs[i] = output(i);
    AssertionResult result = check(outputs, 1);
    if (!result) return result << " alone";
  }
  return AssertionSuccess();
}

AssertionResult MatchesSegmentGradients(Random& random, const SegmentArgs& args, skatter_rule rule,
                                        const Choices& choices, bool strided) {
  const Dims shape = reference::SegmentReduceShape(args);
  Array grad = RandomArray(random, args.data.dtype(), shape, Values::kLogits);
  if (strided) grad = grad.WithStrides(RandomInputStrides(random, shape));
  return MatchesGradients(SegmentBackward(grad, args, rule, choices),
                          reference::SegmentReduceBackward(grad, args, rule),
                          strided ? &random : nullptr)
         << "\n  reduce=" << args.reduce << " rule=" << rule << " axis=" << args.axis
         << " data: " << Describe(args.data) << (args.rows ? " with rows" : "")
         << (args.weights ? " weights: " + Describe(args.weights) : "");
}

AssertionResult MatchesScatterGradients(Random& random, const ScatterArgs& args, skatter_rule rule,
                                        bool plan, bool strided) {
  const Dims& shape = args.target.shape();
  Array grad = RandomArray(random, args.target.dtype(), shape, Values::kLogits);
  if (strided) grad = grad.WithStrides(RandomInputStrides(random, shape));
  return MatchesGradients(ScatterBackward(grad, args, rule, plan),
                          reference::ScatterBackward(grad, args, rule), strided ? &random : nullptr)
         << "\n  reduce=" << args.reduce << " rule=" << rule
         << " include_self=" << args.include_self << " target: " << Describe(args.target)
         << " index: " << Describe(args.at.index) << " updates: " << Describe(args.updates);
}

}  // namespace skatter::test
