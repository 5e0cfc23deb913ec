// Segment reductions, the softmaxes, and their gradients.
#include <algorithm>
#include <memory>

#include "tests/fuzz/judge.h"
#include "tests/fuzz/operations.h"
#include "tests/reference/gradients.h"
#include "tests/support/backward_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/softmax_call.h"
#include "tests/support/values.h"

namespace skatter::test::fuzz {
namespace {

// Entries along an axis, and ids or offsets that group them.
struct Grouped {
  Grouped(Draw& draw, int64_t most_entries)
      : n(draw.Entries(most_entries)),
        segments(draw.OneIn(40) ? 0 : draw.Slots(n)),
        shape(draw.Shape(std::max(n, segments))),
        axis(draw.OneIn(2) ? draw.Below(std::ssize(shape)) : 0),
        rules(draw.Rules()) {
    shape[axis] = n;
    const bool by_offsets = draw.OneIn(3);
    if (by_offsets != draw.Strays()) offsets = draw.Offsets(segments, n);
    if (!by_offsets) ids = draw.Index({n}, {segments}, rules);
    rules.sorted &= !by_offsets && draw.OneIn(2);
    plan =
        std::make_unique<LoosePlan>(draw, ids && draw.OneIn(4), ids, draw.Stray(segments), rules);
    num_segments =
        plan->get() != nullptr ? plan->get()->num_segments : draw.Stray(by_offsets ? 0 : segments);
  }

  int64_t n;
  int64_t segments;
  Dims shape;
  int64_t axis;
  IndexRules rules;
  Array ids;
  Array offsets;
  int64_t num_segments = 0;
  std::unique_ptr<LoosePlan> plan;
};

skatter_reduce DrawReduction(Draw& draw, DType dtype) {
  const std::vector<skatter_reduce> all = ReductionsOf(Reduction::kSegments, dtype);
  return draw.Strays() ? static_cast<skatter_reduce>(draw.Between(1, 13)) : draw.Pick(all);
}

struct Reduction {
  Reduction(Draw& draw, DType dtype, skatter_reduce reduce, bool backward)
      // A long product leaves its dtype's range, and the reference's gradient has more.
      : grouped(draw, backward && reduce == SKATTER_REDUCE_PROD ? 200 : 150'000) {
    const IndexRules& rules = grouped.rules;
    const bool selects = reduce == SKATTER_REDUCE_MIN || reduce == SKATTER_REDUCE_MAX;
    args = {.ids = grouped.ids,
            .num_segments = grouped.num_segments,
            .offsets = grouped.offsets,
            .reduce = reduce,
            .axis = draw.Axis(grouped.axis, grouped.shape),
            .return_arg = !backward && (selects ? draw.OneIn(2) : draw.Strays()),
            .wrap_negative = rules.wrap_negative,
            .out_of_range = rules.out_of_range,
            .ids_sorted = rules.sorted};
    if (TakesCorrection(reduce) != draw.Strays()) args.correction = draw.Pick({0.0, 1.0, 2.5});
    args.to_float32 = MayWiden(reduce, dtype) && !backward ? draw.OneIn(2) : draw.Strays();

    Dims shape = grouped.shape;
    int64_t& extent = shape[grouped.axis];
    const IndexRules unsorted = {rules.wrap_negative, rules.out_of_range};
    if (draw.OneIn(2)) {
      extent = draw.Below(grouped.n + 3);
      args.rows = draw.Index({grouped.n}, {extent}, unsorted);
    }
    rows = std::make_unique<LoosePlan>(draw, args.rows && draw.OneIn(4), args.rows,
                                       draw.Stray(extent), unsorted);
    args.data = draw.Input(dtype, shape, ValuesFor(reduce, dtype), !backward);
    const bool is_quantized = args.to_float32 && dtype.is_integer();
    for (Array* own : {&args.scale, &args.bias}) {
      if (is_quantized ? draw.OneIn(2) : draw.Strays()) {
        *own = draw.Input(kFloat32, {extent}, Values::kFactors, false);
      }
    }
    if (dtype.is_float() || is_quantized ? draw.OneIn(2) : draw.Strays()) {
      Dims heads = {grouped.n};
      if (grouped.axis == 0 && shape.size() > 1 && draw.OneIn(2)) heads.push_back(shape[1]);
      args.weights =
          draw.Input(is_quantized || (dtype.is_half() && draw.OneIn(2)) ? kFloat32 : dtype, heads,
                     Values::kFactors, false);
    }
    if (draw.OneIn(3)) {
      args.empty_value = RandomArray(draw.random(), args.out_dtype(), {}, Values::kMixed, 4);
    }
    options = {sizeof(options),
               grouped.plan->index,
               args.offsets.tensor(),
               args.num_segments,
               rows->index,
               args.weights.tensor(),
               args.empty_value ? args.empty_value.origin() : nullptr,
               args.reduce,
               args.axis,
               args.return_arg,
               args.wrap_negative,
               args.out_of_range,
               args.ids_sorted,
               args.correction,
               args.scale.tensor(),
               args.bias.tensor(),
               args.to_float32 ? kFloat32.dlpack() : DLDataType{}};
    choices = {.plan_ids = grouped.plan->get() != nullptr, .plan_rows = rows->get() != nullptr};
    result = ShapeFrom(draw, [&](skatter_shape* found) {
      return skatter_segment_reduce_shape(args.data.tensor(), &options, found);
    });
  }

  Grouped grouped;
  std::unique_ptr<LoosePlan> rows;
  SegmentArgs args;
  skatter_segment_reduce_options options;
  Choices choices;
  Dims result;
};

Array SortedRows(const Array& indices) {
  const std::vector<int64_t> values = ToIndices(indices);
  const int64_t rank = indices.shape()[1];
  std::vector<Dims> rows;
  for (auto row = values.begin(); row != values.end(); row += rank)
    rows.emplace_back(row, row + rank);
  std::ranges::sort(rows);
  std::vector<int64_t> sorted;
  for (const Dims& row : rows) sorted.insert(sorted.end(), row.begin(), row.end());
  return Indices(sorted, indices.dtype()).View(indices.shape()).WithStrides(indices.strides());
}

// Half of the time, makes an accepted forward call's arguments those of its backward call.
void MaybeReverse(Draw& draw, SoftmaxArgs& args) {
  if (draw.strayed() || !draw.OneIn(2)) return;
  args = BackwardOf(args, draw.random());
  args.values = draw.Restride(args.values, /*may_broadcast=*/false);
  args.grad = draw.Input(args.grad.dtype(), args.grad.shape(), Values::kFactors, false);
}

}  // namespace

void SegmentReduce(Draw& draw) {
  const DType dtype = draw.OneIn(3) ? draw.Pick(kFloatDTypes) : draw.Pick(kAllDTypes);
  Reduction drawn(draw, dtype, DrawReduction(draw, dtype), /*backward=*/false);
  const SegmentArgs& args = drawn.args;
  const Array out = draw.Output(args.out_dtype(), drawn.result);
  const Array arg = args.return_arg != draw.Strays() ? draw.Output(kInt64, drawn.result) : Array();
  drawn.choices.out_strides = out.strides();
  if (arg) drawn.choices.arg_strides = arg.strides();
  const auto invoke = [&](const skatter_context* context, const void* given, size_t* bytes) {
    const auto* with = static_cast<const skatter_segment_reduce_options*>(given);
    const DLTensor* data = args.data.tensor();
    return bytes ? skatter_segment_reduce_workspace(context, data, with, bytes)
                 : skatter_segment_reduce(context, data, with, out.tensor(), arg.tensor());
  };
  Judge(draw, {.inputs = {args.data, args.ids, args.offsets, args.rows, args.weights, args.scale,
                          args.bias},
               .outputs = {out, arg},
               .plans = {drawn.grouped.plan->get(), drawn.rows->get()},
               .options = BytesOf(drawn.options),
               .invoke = invoke,
               .matches_reference = [&] { return MatchesReference(args, drawn.choices); }});
}

void SegmentReduceBackward(Draw& draw) {
  const DType dtype = draw.Pick(kFloatDTypes);
  Reduction drawn(draw, dtype, DrawReduction(draw, dtype), /*backward=*/true);
  const SegmentArgs& args = drawn.args;
  const auto rule = static_cast<skatter_rule>(draw.Strays() ? draw.Between(2, 3) : draw.Below(2));
  const Array grad = draw.Input(dtype, drawn.result, Values::kLogits, false);
  std::vector<Array> outputs;
  for (const Array& input : {args.data, args.weights}) {
    const bool wanted = input && !draw.OneIn(4);
    outputs.push_back(wanted ? draw.Output(input.dtype(), input.shape()) : Array());
  }
  const auto invoke = [&](const skatter_context* context, const void* given, size_t* bytes) {
    const auto call = [&](auto function, auto... rest) {
      return function(context, grad.tensor(), args.data.tensor(),
                      static_cast<const skatter_segment_reduce_options*>(given), rule,
                      outputs[0].tensor(), outputs[1].tensor(), rest...);
    };
    return bytes ? call(skatter_segment_reduce_backward_workspace, bytes)
                 : call(skatter_segment_reduce_backward);
  };
  const auto matches = [&] {
    // With no gradient wanted, the index is not read.
    if (!outputs[0] && !outputs[1]) return testing::AssertionSuccess();
    return MatchesGradients(SegmentBackward(grad, args, rule, drawn.choices),
                            reference::SegmentReduceBackward(grad, args, rule));
  };
  Judge(draw, {.inputs = {grad, args.data, args.ids, args.offsets, args.rows, args.weights},
               .outputs = outputs,
               .plans = {drawn.grouped.plan->get(), drawn.rows->get()},
               .options = BytesOf(drawn.options),
               .invoke = invoke,
               .matches_reference = matches});
}

void SegmentSoftmax(Draw& draw) {
  Grouped drawn(draw, 150'000);
  SoftmaxArgs args = {.values = draw.Input(draw.Pick(kFloatDTypes), drawn.shape, Values::kLogits),
                      .ids = drawn.ids,
                      .num_segments = drawn.num_segments,
                      .offsets = drawn.offsets,
                      .axis = draw.Axis(drawn.axis, drawn.shape),
                      .wrap_negative = drawn.rules.wrap_negative,
                      .out_of_range = drawn.rules.out_of_range,
                      .ids_sorted = drawn.rules.sorted,
                      .log = draw.OneIn(2)};
  MaybeReverse(draw, args);
  skatter_segment_softmax_options options = SoftmaxCall(args).segment_options;
  options.ids = drawn.plan->index;
  options.reserved = draw.Stray(0);
  const DLTensor* values = args.values.tensor();
  const DLTensor* grad = args.grad.tensor();
  const Array out = draw.Output(args.values.dtype(), ShapeFrom(draw, [&](skatter_shape* shape) {
                                  return skatter_segment_softmax_shape(values, &options, shape);
                                }));
  const auto invoke = [&](const skatter_context* context, const void* given, size_t* bytes) {
    const auto* with = static_cast<const skatter_segment_softmax_options*>(given);
    if (grad == nullptr) {
      return bytes ? skatter_segment_softmax_workspace(context, values, with, bytes)
                   : skatter_segment_softmax(context, values, with, out.tensor());
    }
    return bytes ? skatter_segment_softmax_backward_workspace(context, grad, values, with, bytes)
                 : skatter_segment_softmax_backward(context, grad, values, with, out.tensor());
  };
  const Choices choices = {.out_strides = out.strides(), .plan_ids = drawn.plan->get() != nullptr};
  Judge(draw, {.inputs = {args.values, args.grad, args.ids, args.offsets},
               .outputs = {out},
               .plans = {drawn.plan->get()},
               .options = BytesOf(options),
               .invoke = invoke,
               .matches_reference = [&] { return MatchesReference(args, choices); }});
}

void SparseSoftmax(Draw& draw) {
  const int64_t n = draw.Entries(100'000);
  Dims extents(draw.OneIn(16) ? draw.Between(2, SKATTER_MAX_RANK) : draw.Between(2, 4));
  for (int64_t& extent : extents)
    extent = draw.OneIn(4) ? int64_t{1} << draw.Below(63) : draw.Slots(9) + 1;
  const Dims shape = {extents.size() > 4 ? std::min<int64_t>(n, 2000) : n, std::ssize(extents)};
  Dims values_shape = {shape[0]};
  if (draw.OneIn(3)) values_shape.push_back(draw.Below(6));
  SoftmaxArgs args = {.values = draw.Input(draw.Pick(kFloatDTypes), values_shape, Values::kLogits),
                      .indices = draw.Index(shape, extents, {}),
                      .order = draw.Pick({SKATTER_SPARSE_ORDER_SORTED, SKATTER_SPARSE_ORDER_INPUT}),
                      .return_permutation = draw.OneIn(2),
                      .log = draw.OneIn(2)};
  if (!draw.strayed() && draw.OneIn(2)) args.indices = SortedRows(args.indices);
  if (draw.OneIn(2)) args.shape = draw.Stray(extents);
  for (int64_t& extent : args.shape) extent = draw.OneIn(4) ? 0 : draw.Stray(extent);
  MaybeReverse(draw, args);
  const SoftmaxCall plain(args);
  skatter_sparse_softmax_options options = plain.sparse_options;
  if (draw.Strays()) options.order = draw.Pick({-1, 2});
  const DLTensor* indices = args.indices.tensor();
  const DLTensor* values = args.values.tensor();
  const DLTensor* grad = args.grad.tensor();
  const Array out =
      draw.Output(args.values.dtype(), ShapeFrom(draw, [&](skatter_shape* found) {
                    return skatter_sparse_softmax_shape(indices, values, &options, found);
                  }));
  const bool permutes = !args.grad && args.return_permutation != draw.Strays();
  const Array permutation = permutes ? draw.Output(kInt64, {shape[0]}) : Array();
  const auto invoke = [&](const skatter_context* context, const void* given, size_t* bytes) {
    const auto* with = static_cast<const skatter_sparse_softmax_options*>(given);
    const DLTensor* to = out.tensor();
    if (grad == nullptr) {
      return bytes
                 ? skatter_sparse_softmax_workspace(context, indices, values, with, bytes)
                 : skatter_sparse_softmax(context, indices, values, with, to, permutation.tensor());
    }
    return bytes ? skatter_sparse_softmax_backward_workspace(context, grad, values, indices, with,
                                                             bytes)
                 : skatter_sparse_softmax_backward(context, grad, values, indices, with, to);
  };
  const Choices choices = {.out_strides = out.strides(),
                           .arg_strides = permutes ? permutation.strides() : Dims()};
  Judge(draw, {.inputs = {args.values, args.grad, args.indices},
               .outputs = {out, permutation},
               .options = BytesOf(options),
               .invoke = invoke,
               .matches_reference = [&] { return MatchesReference(args, choices); }});
}

}  // namespace skatter::test::fuzz
