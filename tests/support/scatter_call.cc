#include "tests/support/scatter_call.h"

#include <sstream>
#include <string>

#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

ScatterArgs Sealed(ScatterArgs args, Edge edge) {
  for (Array* input : {&args.target, &args.at.index, &args.updates}) *input = input->Sealed(edge);
  return args;
}

std::string Describe(const ScatterCall& call) {
  const auto& [target, at, updates, reduce, include_self] = call.args;
  std::ostringstream text;
  text << "\n  target: " << Describe(target) << "\n  index: " << Describe(at.index)
       << "\n  updates: " << Describe(updates) << "\n  out: " << Describe(call.out)
       << "\n  form=" << static_cast<int>(at.form) << " reduce=" << reduce << " axis=" << at.axis
       << " batch_dims=" << at.batch_dims << " include_self=" << include_self
       << " wrap_negative=" << at.wrap_negative << " out_of_range=" << at.out_of_range
       << " num_threads=" << call.context.num_threads << " plan=" << call.plan.has_value();
  return text.str();
}

}  // namespace

ScatterCall::ScatterCall(const ScatterArgs& inputs, const ScatterChoices& choices)
    : args(inputs),
      edge(choices.edge),
      index{args.at.index.tensor(), nullptr},
      context{.struct_size = sizeof(context), .num_threads = choices.num_threads},
      options{.struct_size = sizeof(options),
              .reduce = args.reduce,
              .axis = args.at.axis,
              .batch_dims = args.at.batch_dims,
              .exclude_self = !args.include_self,
              .wrap_negative = args.at.wrap_negative,
              .out_of_range = args.at.out_of_range},
      out(args.target.dtype(), args.target.shape(), choices.out_strides, edge) {
  if (choices.in_place) {
    out.Write(args.target.ToVector<std::byte>().data());
    args.target = out;
  }
  if (choices.plan) {
    const Dims& shape = args.target.shape();
    const skatter_plan_options plan_options = {sizeof(plan_options), args.at.wrap_negative,
                                               args.at.out_of_range, 0, 0};
    plan.emplace(args.at.index, shape[reference::IndexedAxes(shape, args.at).begin], plan_options);
    EXPECT_TRUE(IsOk(plan->status()));
    index = {nullptr, plan->get()};
  }
}

skatter_status ScatterCall::Run() const {
  const auto run = [&](auto function, auto c_index) {
    return function(&context, args.target.tensor(), c_index, args.updates.tensor(), &options,
                    out.tensor());
  };
  if (args.at.form == Form::kSlices) return run(skatter_scatter, index);
  return run(args.at.form == Form::kNd ? skatter_scatter_nd : skatter_scatter_elements,
             index.tensor);
}

skatter_status ScatterCall::RunGuarded() {
  context.workspace_bytes = WorkspaceBytes();
  const auto workspace = MakeWorkspace(context.workspace_bytes, edge);
  context.workspace = workspace->data();
  const skatter_status status = Run();
  context.workspace = nullptr;
  EXPECT_TRUE(workspace->SlackIsPoisoned()) << "wrote outside the workspace";
  EXPECT_TRUE(out.GapsAreUntouched()) << "wrote outside out: " << Describe(out);
  return status;
}

size_t ScatterCall::WorkspaceBytes() const {
  size_t bytes = 0;
  const auto query = [&](auto function, auto c_index) {
    EXPECT_TRUE(IsOk(function(&context, args.target.tensor(), c_index, args.updates.tensor(),
                              &options, &bytes)));
    return bytes;
  };
  if (args.at.form == Form::kSlices) return query(skatter_scatter_workspace, index);
  return query(
      args.at.form == Form::kNd ? skatter_scatter_nd_workspace : skatter_scatter_elements_workspace,
      index.tensor);
}

Array Scatter(const ScatterArgs& args, const ScatterChoices& choices) {
  ScatterCall call(args, choices);
  EXPECT_TRUE(IsOk(call.RunGuarded()));
  return call.out;
}

testing::AssertionResult ScatterMatchesReference(const ScatterArgs& args, ScatterChoices choices) {
  const Array expected = reference::Scatter(args);
  const ScatterArgs at_end = Sealed(args, Edge::kEnd);
  const ScatterArgs at_start = Sealed(args, Edge::kStart);
  for (const int64_t num_threads : effort.thread_counts) {
    choices.num_threads = num_threads;
    choices.edge = num_threads == 2 ? Edge::kStart : Edge::kEnd;
    ScatterCall call(choices.edge == Edge::kEnd ? at_end : at_start, choices);
    testing::AssertionResult result = IsOk(call.RunGuarded());
    if (result) result = SameBits(call.out, expected);
    if (!result) return result << Describe(call);
  }
  return testing::AssertionSuccess();
}

std::vector<skatter_reduce> ScatterReductions(DType dtype) {
  return ReductionsOf(Reduction::kScatter, dtype);
}

Array RandomOperand(Random& random, DType dtype, const Dims& shape, skatter_reduce reduce,
                    bool with_specials) {
  const bool divides = reduce == SKATTER_REDUCE_DIV;
  if (divides && dtype.is_integer()) {
    // Mostly 1, so that a quotient outlasts many divisions.
    const Number odd_one = dtype.code == kDLInt ? -1 : 7;
    std::vector<Number> divisors(Product(shape));
    for (Number& divisor : divisors) {
      divisor = random.OneIn(3) ? random.Pick<Number>({2, 3, odd_one}) : 1;
    }
    return Tensor(dtype, shape, divisors);
  }
  return RandomArray(random, dtype, shape, ValuesFor(reduce, dtype),
                     with_specials || dtype == kBool ? 30 : 0);
}

ScatterArgs RandomScatter(Random& random, DType dtype, skatter_reduce reduce, int64_t slots,
                          const Dims& slice, const std::vector<int64_t>& index,
                          bool with_specials) {
  const auto slices = [&](int64_t count, skatter_reduce values_for) {
    Dims shape = slice;
    shape.insert(shape.begin(), count);
    return RandomOperand(random, dtype, shape, values_for, with_specials);
  };
  return {.target = slices(slots, reduce == SKATTER_REDUCE_DIV ? SKATTER_REDUCE_SUM : reduce),
          .at = {.index = Indices(index, random.Pick(kIndexDTypes))},
          .updates = slices(std::ssize(index), reduce),
          .reduce = reduce};
}

}  // namespace skatter::test
