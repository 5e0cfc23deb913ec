// gather_dot and its gradient.
#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "tests/fuzz/judge.h"
#include "tests/fuzz/operations.h"
#include "tests/support/dot_call.h"

namespace skatter::test::fuzz {

void GatherDot(Draw& draw) {
  const DType dtype = draw.Pick(kFloatDTypes);
  const int64_t entries = draw.Entries();
  const int64_t rows[] = {draw.OneIn(40) ? 0 : draw.Slots(entries), draw.Slots(entries)};
  Dims shape = draw.Shape(std::max({entries, rows[0], rows[1]}));
  if (shape.size() < SKATTER_MAX_RANK) shape.insert(shape.begin(), 0);
  const IndexRules rules = draw.Rules();

  Array tables[2];
  Array indices[2];
  std::unique_ptr<LoosePlan> plans[2];
  for (const int side : {0, 1}) {
    shape[0] = rows[side];
    tables[side] = draw.Input(dtype, shape, Values::kMixed);
    indices[side] = draw.Index({entries}, {rows[side]}, rules);
    plans[side] =
        std::make_unique<LoosePlan>(draw, draw.OneIn(4), indices[side], draw.Stray(rows[side]),
                                    IndexRules{rules.wrap_negative, rules.out_of_range});
  }
  const DotCall call = {
      {tables[0], tables[1], indices[0], indices[1], rules.wrap_negative, rules.out_of_range},
      plans[0]->get(),
      plans[1]->get()};
  const Dims result = ShapeFrom(draw, [&](skatter_shape* found) { return call.QueryShape(found); });

  const bool backward = draw.OneIn(2);
  const Array grad = backward ? draw.Input(dtype, result, Values::kMixed) : Array();
  const auto gradient_of = [&](const Array& table) {
    return draw.OneIn(4) ? Array() : draw.Output(dtype, table.shape());
  };
  const std::vector<Array> outputs =
      backward ? std::vector{gradient_of(tables[0]), gradient_of(tables[1])}
               : std::vector{draw.Output(tables[0].dtype(), result)};

  const auto invoke = [&](const skatter_context* context, const void* given, size_t* bytes) {
    const auto with = [&](auto function, auto... rest) {
      return function(tables[0].tensor(), tables[1].tensor(), plans[0]->index, plans[1]->index,
                      static_cast<const skatter_gather_dot_options*>(given), rest...);
    };
    if (!backward) {
      return bytes ? with(std::bind_front(skatter_gather_dot_workspace, context), bytes)
                   : with(std::bind_front(skatter_gather_dot, context), outputs[0].tensor());
    }
    const auto reverse = [&](auto function, auto... rest) {
      return with(std::bind_front(function, context, grad.tensor()), outputs[0].tensor(),
                  outputs[1].tensor(), rest...);
    };
    return bytes ? reverse(skatter_gather_dot_backward_workspace, bytes)
                 : reverse(skatter_gather_dot_backward);
  };
  const auto matches = [&] {
    const auto strides = [&](size_t i) { return outputs[i] ? outputs[i].strides() : Dims(); };
    return backward ? MatchesReferenceBackward(call, grad, strides(0), strides(1))
                    : MatchesReference(call, strides(0));
  };
  const skatter_gather_dot_options options = {sizeof(options), rules.wrap_negative,
                                              rules.out_of_range};
  Judge(draw, {.inputs = {tables[0], tables[1], indices[0], indices[1], grad},
               .outputs = outputs,
               .plans = {plans[0]->get(), plans[1]->get()},
               .options = BytesOf(options),
               .invoke = invoke,
               .matches_reference = matches});
}

}  // namespace skatter::test::fuzz
