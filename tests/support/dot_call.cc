#include "tests/support/dot_call.h"

#include <functional>

#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/plan.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// Calls f(the inputs that all of the ABI's functions take).
template <typename F>
skatter_status WithInputs(const DotCall& call, F f) {
  const DotArgs& args = call.args;
  const skatter_gather_dot_options options = {sizeof(options), args.wrap_negative,
                                              args.out_of_range};
  const auto index = [](const Array& tensor, const skatter_plan* plan) {
    return skatter_index{plan != nullptr ? nullptr : tensor.tensor(), plan};
  };
  return f(args.a.tensor(), args.b.tensor(), index(args.a_index, call.a_plan),
           index(args.b_index, call.b_plan), &options);
}

testing::AssertionResult RunsInItsWorkspace(
    int64_t num_threads,
    const std::function<skatter_status(const skatter_context*, size_t*)>& run) {
  skatter_context context = {.struct_size = sizeof(context), .num_threads = num_threads};
  size_t bytes = 0;
  if (testing::AssertionResult measured = IsOk(run(&context, &bytes)); !measured) return measured;
  const auto workspace = MakeWorkspace(bytes);
  context.workspace = workspace->data();
  context.workspace_bytes = bytes;
  const skatter_status status = run(&context, nullptr);
  EXPECT_TRUE(workspace->SlackIsPoisoned()) << "wrote outside the workspace";
  return IsOk(status);
}

testing::AssertionResult Holds(const Array& out, const Array& expected) {
  if (!out.GapsAreUntouched()) return testing::AssertionFailure() << "wrote between the elements";
  return SameBits(out, expected) << " in " << Describe(out);
}

// Calls check(the call with sealed inputs, a number of threads, an edge) until one fails.
testing::AssertionResult OnEachThreadCount(
    const DotCall& call,
    const std::function<testing::AssertionResult(const DotCall&, int64_t, Edge)>& check) {
  for (const int64_t num_threads : effort.thread_counts) {
    const Edge edge = num_threads == 2 ? Edge::kStart : Edge::kEnd;
    DotCall sealed = call;
    DotArgs& args = sealed.args;
    for (Array* input : {&args.a, &args.b, &args.a_index, &args.b_index}) {
      *input = input->Sealed(edge);
    }
    if (testing::AssertionResult result = check(sealed, num_threads, edge); !result) {
      return result << " on " << num_threads << " threads\n  a: " << Describe(args.a)
                    << "\n  b: " << Describe(args.b) << "\n  a_index: " << Describe(args.a_index)
                    << "\n  b_index: " << Describe(args.b_index)
                    << "\n  wrap_negative=" << args.wrap_negative
                    << " out_of_range=" << args.out_of_range
                    << " a_plan=" << (call.a_plan != nullptr)
                    << " b_plan=" << (call.b_plan != nullptr);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

skatter_status DotCall::Forward(const skatter_context* context, const Array& out,
                                size_t* bytes) const {
  return WithInputs(*this, [&](auto... inputs) {
    return bytes != nullptr ? skatter_gather_dot_workspace(context, inputs..., bytes)
                            : skatter_gather_dot(context, inputs..., out.tensor());
  });
}

skatter_status DotCall::Backward(const skatter_context* context, const Array& grad,
                                 const DotGradients& out, size_t* bytes) const {
  return WithInputs(*this, [&](auto... inputs) {
    const auto call = [&](auto function, auto... rest) {
      return function(context, grad.tensor(), inputs..., out.grad_a.tensor(), out.grad_b.tensor(),
                      rest...);
    };
    return bytes != nullptr ? call(skatter_gather_dot_backward_workspace, bytes)
                            : call(skatter_gather_dot_backward);
  });
}

skatter_status DotCall::QueryShape(skatter_shape* shape) const {
  return WithInputs(*this,
                    [&](auto... inputs) { return skatter_gather_dot_shape(inputs..., shape); });
}

DotArgs RandomDotArgs(Random& random, DType dtype, const Dims& a_shape, int64_t entries,
                      Values values, int64_t special_one_in) {
  Dims b_shape = a_shape;
  b_shape[0] += 2;
  return {.a = RandomArray(random, dtype, a_shape, values, special_one_in),
          .b = RandomArray(random, dtype, b_shape, values, special_one_in),
          .a_index = Indices(SkewedIndices(random, entries, a_shape[0]), kInt32),
          .b_index = Indices(UniformIndices(random, entries, b_shape[0]), kInt64)};
}

testing::AssertionResult MatchesReference(const DotCall& call, const Dims& out_strides) {
  const Array expected = reference::GatherDot(call.args);
  skatter_shape shape = {};
  if (testing::AssertionResult found = IsOk(call.QueryShape(&shape)); !found) return found;
  if (const Dims dims(shape.extents, shape.extents + shape.ndim); dims != expected.shape()) {
    return testing::AssertionFailure() << "the shape is " << ToString(dims);
  }
  return OnEachThreadCount(call, [&](const DotCall& sealed, int64_t num_threads, Edge edge) {
    const Array out(expected.dtype(), expected.shape(), out_strides, edge);
    const testing::AssertionResult ran =
        RunsInItsWorkspace(num_threads, [&](const skatter_context* context, size_t* bytes) {
          return sealed.Forward(context, out, bytes);
        });
    return ran ? Holds(out, expected) : ran;
  });
}

testing::AssertionResult MatchesReferenceBackward(const DotCall& call, const Array& grad,
                                                  const Dims& grad_a_strides,
                                                  const Dims& grad_b_strides) {
  const DotGradients expected = reference::GatherDotBackward(grad, call.args);
  return OnEachThreadCount(call, [&](const DotCall& sealed, int64_t num_threads, Edge edge) {
    const Array sealed_grad = grad.Sealed(edge);
    const DotGradients out = {{grad.dtype(), call.args.a.shape(), grad_a_strides, edge},
                              {grad.dtype(), call.args.b.shape(), grad_b_strides, edge}};
    testing::AssertionResult result =
        RunsInItsWorkspace(num_threads, [&](const skatter_context* context, size_t* bytes) {
          return sealed.Backward(context, sealed_grad, out, bytes);
        });
    if (result) result = Holds(out.grad_a, expected.grad_a) << " of grad_a";
    return result ? Holds(out.grad_b, expected.grad_b) << " of grad_b" : result;
  });
}

}  // namespace skatter::test
