#include "tests/support/segment_call.h"

#include <sstream>
#include <utility>

#include "tests/support/compare.h"
#include "tests/support/effort.h"

namespace skatter::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

SegmentArgs Sealed(SegmentArgs args, Edge edge) {
  for (Array* input : {&args.data, &args.ids, &args.offsets, &args.rows, &args.weights,
                       &args.empty_value, &args.scale, &args.bias}) {
    *input = input->Sealed(edge);
  }
  return args;
}

std::string Describe(const SegmentArgs& args, const Choices& choices) {
  std::ostringstream text;
  for (const auto& [name, input] :
       {std::pair("data", args.data), std::pair("ids", args.ids),
        std::pair("offsets", args.offsets), std::pair("rows", args.rows),
        std::pair("weights", args.weights), std::pair("empty_value", args.empty_value)}) {
    if (input) text << "\n  " << name << ": " << Describe(input);
  }
  text << "\n  reduce=" << args.reduce << " axis=" << args.axis
       << " num_segments=" << args.num_segments << " return_arg=" << args.return_arg
       << " wrap_negative=" << args.wrap_negative << " out_of_range=" << args.out_of_range
       << " ids_sorted=" << args.ids_sorted << " correction=" << args.correction
       << " to_float32=" << args.to_float32 << "\n  num_threads=" << choices.num_threads
       << " plan_ids=" << choices.plan_ids << " plan_rows=" << choices.plan_rows;
  return text.str();
}

AssertionResult Matches(const SegmentCall& call, const SegmentResult& expected) {
  AssertionResult result = IsOk(call.RunGuarded());
  if (result) result = SameBits(call.out, expected.out);
  return result && expected.arg ? SameBits(call.arg, expected.arg) : result;
}

}  // namespace

SegmentCall::SegmentCall(const SegmentArgs& inputs, const Choices& choices)
    : args(inputs),
      edge(choices.edge),
      context{.struct_size = sizeof(context), .num_threads = choices.num_threads},
      options{.struct_size = sizeof(options),
              .ids = {args.ids.tensor(), nullptr},
              .offsets = args.offsets.tensor(),
              .num_segments = args.num_segments,
              .rows = {args.rows.tensor(), nullptr},
              .weights = args.weights.tensor(),
              .empty_value = args.empty_value ? args.empty_value.origin() : nullptr,
              .reduce = args.reduce,
              .axis = args.axis,
              .return_arg = args.return_arg,
              .wrap_negative = args.wrap_negative,
              .out_of_range = args.out_of_range,
              .ids_sorted = args.ids_sorted,
              .correction = args.correction,
              .scale = args.scale.tensor(),
              .bias = args.bias.tensor(),
              .dtype = args.to_float32 ? kFloat32.dlpack() : DLDataType{}},
      out(args.out_dtype(), reference::SegmentReduceShape(args), choices.out_strides, edge) {
  if (args.return_arg) arg = Array(kInt64, out.shape(), choices.arg_strides, edge);

  const auto plan = [&](std::optional<Plan>& slot, const Array& index, int64_t extent,
                        bool sorted) {
    const skatter_plan_options plan_options = {sizeof(plan_options), args.wrap_negative,
                                               args.out_of_range, sorted, 0};
    slot.emplace(index, extent, plan_options, choices.num_threads);
    EXPECT_TRUE(IsOk(slot->status()));
    return skatter_index{nullptr, slot->get()};
  };
  if (choices.plan_ids) options.ids = plan(ids_plan, args.ids, args.num_segments, args.ids_sorted);
  if (choices.plan_rows) {
    const Dims& shape = args.data.shape();
    const int64_t num_rows = (args.axis < 0 ? shape.end() : shape.begin())[args.axis];
    options.rows = plan(rows_plan, args.rows, num_rows, false);
  }
}

skatter_status SegmentCall::Run() const {
  return skatter_segment_reduce(&context, args.data.tensor(), &options, out.tensor(), arg.tensor());
}

skatter_status SegmentCall::RunGuarded() const {
  skatter_context guarded = context;
  guarded.workspace_bytes = WorkspaceBytes();
  const auto workspace = MakeWorkspace(guarded.workspace_bytes, edge);
  guarded.workspace = workspace->data();
  const skatter_status status =
      skatter_segment_reduce(&guarded, args.data.tensor(), &options, out.tensor(), arg.tensor());
  EXPECT_TRUE(workspace->SlackIsPoisoned()) << "wrote outside the workspace";
  EXPECT_TRUE(out.GapsAreUntouched()) << "wrote outside out: " << Describe(out);
  EXPECT_TRUE(!arg || arg.GapsAreUntouched()) << "wrote outside arg: " << Describe(arg);
  return status;
}

size_t SegmentCall::WorkspaceBytes() const {
  size_t bytes = 0;
  EXPECT_TRUE(
      IsOk(skatter_segment_reduce_workspace(&context, args.data.tensor(), &options, &bytes)));
  return bytes;
}

SegmentResult SegmentReduce(const SegmentArgs& args, const Choices& choices) {
  const SegmentCall call(args, choices);
  EXPECT_TRUE(IsOk(call.RunGuarded()));
  return {call.out, call.arg};
}

AssertionResult MatchesReference(const SegmentArgs& args, Choices choices) {
  const SegmentResult expected = reference::SegmentReduce(args);
  const SegmentArgs at_end = Sealed(args, Edge::kEnd);
  const SegmentArgs at_start = Sealed(args, Edge::kStart);
  if (expected.exact) {
    AssertionResult result = WithinLogBounds(expected.out, expected.exact);
    if (!result) return result << " by the definition" << Describe(args, choices);
  }
  for (const int64_t num_threads : effort.thread_counts) {
    choices.num_threads = num_threads;
    choices.edge = num_threads == 2 ? Edge::kStart : Edge::kEnd;
    const SegmentCall call(choices.edge == Edge::kEnd ? at_end : at_start, choices);
    AssertionResult result = Matches(call, expected);
    if (!result) return result << Describe(args, choices);
  }
  return AssertionSuccess();
}

AssertionResult IsRefused(const SegmentCall& call, skatter_code code,
                          const std::vector<std::string>& phrases) {
  AssertionResult result = IsError(call.Run(), code, phrases);
  if (!result) return result;
  if ((call.out && !call.out.IsUntouched()) || (call.arg && !call.arg.IsUntouched())) {
    return AssertionFailure() << "a refused call wrote to an output";
  }
  return AssertionSuccess();
}

std::vector<int64_t> OffsetsOf(const std::vector<int64_t>& lengths, int64_t first) {
  std::vector<int64_t> offsets = {first};
  for (const int64_t length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

std::vector<int64_t> SortedIdsOf(const std::vector<int64_t>& lengths) {
  std::vector<int64_t> ids;
  for (size_t id = 0; id < lengths.size(); ++id) {
    ids.insert(ids.end(), lengths[id], static_cast<int64_t>(id));
  }
  return ids;
}

}  // namespace skatter::test
