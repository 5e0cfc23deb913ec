#include "python/xla/call.h"

#include <bit>
#include <tuple>

#include "runtime/core/status.h"

namespace skatter::xla {
namespace {

// Runs a C function, or else its workspace query.
struct Invoker {
  const Call& call;
  const skatter_context* context;
  size_t* workspace_bytes;  // Null to run.

  // A forward call's query takes its inputs alone.
  skatter_status Forward(auto query, auto run, auto inputs, auto... outputs) const {
    return std::apply(
        [&](auto... in) {
          return workspace_bytes != nullptr ? query(context, in..., workspace_bytes)
                                            : run(context, in..., call[outputs]...);
        },
        inputs);
  }

  skatter_status Backward(auto query, auto run, auto... arguments) const {
    return workspace_bytes != nullptr ? query(context, arguments..., workspace_bytes)
                                      : run(context, arguments...);
  }
};

// It serves a function that takes a tensor of indices, and one that takes a tensor or a plan.
struct Index {
  const DLTensor* tensor;

  operator const DLTensor*() const { return tensor; }
  operator skatter_index() const { return {tensor, nullptr}; }
};

template <typename Options>
Options WithIndexOptions(const Call& call) {
  Options options = {};
  options.struct_size = sizeof(options);
  options.wrap_negative = call.Int("wrap_negative");
  options.out_of_range = call.Int("out_of_range");
  return options;
}

template <typename Options>
Options WithSegments(const Call& call) {
  auto options = WithIndexOptions<Options>(call);
  options.ids = Index{call["ids"]};
  options.offsets = call["offsets"];
  options.num_segments = call.Long("num_segments");
  options.axis = call.Int("axis");
  options.ids_sorted = call.Int("ids_sorted");
  return options;
}

template <typename Options>
Options WithAxes(const Call& call) {
  auto options = WithIndexOptions<Options>(call);
  options.axis = call.Int("axis");
  options.batch_dims = call.Int("batch_dims");
  return options;
}

template <auto kQuery, auto kRun, auto kBackwardQuery, auto kBackward>
skatter_status Gather(const Invoker& invoke, const Call& call) {
  const auto options = WithAxes<skatter_gather_options>(call);
  const Index index = {call["index"]};
  if (call["grad"] == nullptr) {
    return invoke.Forward(kQuery, kRun, std::tuple(call["data"], index, &options), "out");
  }
  return invoke.Backward(kBackwardQuery, kBackward, call["grad"], call["data"], index, &options,
                         call["grad_data"]);
}

template <auto kQuery, auto kRun, auto kBackwardQuery, auto kBackward>
skatter_status Scatter(const Invoker& invoke, const Call& call) {
  auto options = WithAxes<skatter_scatter_options>(call);
  options.reduce = call.Int("reduce");
  options.exclude_self = call.Int("include_self") == 0;
  const Index index = {call["index"]};
  if (call["grad"] == nullptr) {
    return invoke.Forward(kQuery, kRun,
                          std::tuple(call["target"], index, call["updates"], &options), "out");
  }
  return invoke.Backward(kBackwardQuery, kBackward, call["grad"], call["target"], index,
                         call["updates"], &options, call.Int("rule"), call["grad_target"],
                         call["grad_updates"]);
}

skatter_status GatherDot(const Invoker& invoke, const Call& call) {
  const auto options = WithIndexOptions<skatter_gather_dot_options>(call);
  const Index a_index = {call["a_index"]}, b_index = {call["b_index"]};
  if (call["grad"] == nullptr) {
    return invoke.Forward(skatter_gather_dot_workspace, skatter_gather_dot,
                          std::tuple(call["a"], call["b"], a_index, b_index, &options), "out");
  }
  return invoke.Backward(skatter_gather_dot_backward_workspace, skatter_gather_dot_backward,
                         call["grad"], call["a"], call["b"], a_index, b_index, &options,
                         call["grad_a"], call["grad_b"]);
}

skatter_status SegmentReduce(const Invoker& invoke, const Call& call) {
  auto options = WithSegments<skatter_segment_reduce_options>(call);
  options.rows = Index{call["rows"]};
  options.weights = call["weights"];
  options.empty_value = call.List("empty_value").data();
  options.reduce = call.Int("reduce");
  options.return_arg = call.Int("return_arg");
  options.correction = std::bit_cast<double>(call.Long("correction"));
  options.scale = call["scale"];
  options.bias = call["bias"];
  if (call.Int("gives_float32") != 0) options.dtype = {kDLFloat, 32, 1};
  if (call["grad"] == nullptr) {
    return invoke.Forward(skatter_segment_reduce_workspace, skatter_segment_reduce,
                          std::tuple(call["data"], &options), "out", "arg");
  }
  return invoke.Backward(skatter_segment_reduce_backward_workspace, skatter_segment_reduce_backward,
                         call["grad"], call["data"], &options, call.Int("rule"), call["grad_data"],
                         call["grad_weights"]);
}

// In the backward call of either softmax, "data" or "values" is the forward call's output.
skatter_status SegmentSoftmax(const Invoker& invoke, const Call& call) {
  auto options = WithSegments<skatter_segment_softmax_options>(call);
  options.log = call.Int("log");
  if (call["grad"] == nullptr) {
    return invoke.Forward(skatter_segment_softmax_workspace, skatter_segment_softmax,
                          std::tuple(call["data"], &options), "out");
  }
  return invoke.Forward(skatter_segment_softmax_backward_workspace,
                        skatter_segment_softmax_backward,
                        std::tuple(call["grad"], call["data"], &options), "grad_data");
}

skatter_status SparseSoftmax(const Invoker& invoke, const Call& call) {
  const skatter_sparse_softmax_options options = {
      .struct_size = sizeof(options),
      .shape = call.List("shape").data(),
      .shape_size = static_cast<int32_t>(call.List("shape").size()),
      .order = call.Int("order"),
      .log = call.Int("log"),
      .return_permutation = call.Int("return_permutation")};
  if (call["grad"] == nullptr) {
    return invoke.Forward(skatter_sparse_softmax_workspace, skatter_sparse_softmax,
                          std::tuple(call["indices"], call["values"], &options), "out",
                          "permutation");
  }
  return invoke.Forward(skatter_sparse_softmax_backward_workspace, skatter_sparse_softmax_backward,
                        std::tuple(call["grad"], call["values"], call["indices"], &options),
                        "grad_values");
}

skatter_status Transpose(const Invoker& invoke, const Call& call) {
  const std::vector<int32_t> perm(call.List("perm").begin(), call.List("perm").end());
  const skatter_transpose_options options = {.struct_size = sizeof(options),
                                             .perm = perm.data(),
                                             .perm_length = static_cast<int32_t>(perm.size()),
                                             .conjugate = call.Int("conjugate")};
  return invoke.Forward(skatter_transpose_workspace, skatter_transpose,
                        std::tuple(call["data"], &options), "out");
}

skatter_status Unique(const Invoker& invoke, const Call& call) {
  const skatter_unique_options options = {.struct_size = sizeof(options),
                                          .fill_value = call.List("fill_value").data(),
                                          .order = call.Int("order"),
                                          .has_axis = !call.List("axis").empty(),
                                          .axis = call.Int("axis"),
                                          .return_index = call.Int("return_index"),
                                          .return_inverse = call.Int("return_inverse"),
                                          .return_counts = call.Int("return_counts"),
                                          .skip_padding = 0,
                                          .reserved = 0};
  return invoke.Forward(skatter_unique_workspace, skatter_unique,
                        std::tuple(call["data"], &options), "out", "index", "inverse", "counts",
                        "count");
}

#define SKATTER_WITH_BACKWARD(name)                                                \
  skatter_##name##_workspace, skatter_##name, skatter_##name##_backward_workspace, \
      skatter_##name##_backward

constexpr std::pair<std::string_view, skatter_status (*)(const Invoker&, const Call&)>
    kFunctions[] = {
        {"gather", Gather<SKATTER_WITH_BACKWARD(gather)>},
        {"gather_dot", GatherDot},
        {"gather_elements", Gather<SKATTER_WITH_BACKWARD(gather_elements)>},
        {"gather_nd", Gather<SKATTER_WITH_BACKWARD(gather_nd)>},
        {"scatter", Scatter<SKATTER_WITH_BACKWARD(scatter)>},
        {"scatter_elements", Scatter<SKATTER_WITH_BACKWARD(scatter_elements)>},
        {"scatter_nd", Scatter<SKATTER_WITH_BACKWARD(scatter_nd)>},
        {"segment_reduce", SegmentReduce},
        {"segment_softmax", SegmentSoftmax},
        {"sparse_softmax", SparseSoftmax},
        {"transpose", Transpose},
        {"unique", Unique},
};

}  // namespace

const DLTensor* Call::operator[](std::string_view name) const {
  for (const auto& [own, tensor] : tensors_) {
    if (own == name) return &tensor;
  }
  return nullptr;
}

Call::Integers Call::List(std::string_view name) const {
  for (const auto& [own, values] : options_) {
    if (own == name) return values;
  }
  return {};
}

skatter_status Call::Invoke(const skatter_context& context, size_t* workspace_bytes) const {
  for (const auto& [name, function] : kFunctions) {
    if (name == function_) return function({*this, &context, workspace_bytes}, *this);
  }
  return internal::Error(SKATTER_INVALID_ARGUMENT, "there is no function %.*s",
                         static_cast<int>(function_.size()), function_.data());
}

}  // namespace skatter::xla
