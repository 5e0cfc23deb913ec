#include "runtime/operations/scatter_arguments.h"

#include "runtime/core/sized_struct.h"
#include "runtime/core/table.h"
#include "runtime/operations/backward.h"

namespace skatter::internal {
namespace {

Status ReadReduction(const skatter_scatter_options& options, const Tensor& target, Op* op) {
  const std::optional<Op> known = OpOfScatter(options.reduce);
  if (!known.has_value()) {
    return Error(SKATTER_INVALID_ARGUMENT, "reduce is %d, which is no reduction of scatter",
                 options.reduce);
  }
  *op = *known;
  const bool has_fold = *op != Op::kAssign && *op != Op::kDiv;
  if (*op != Op::kAssign && (target.opaque() || !InMatrix({ScatterOperation(*op), target.dtype}))) {
    return Error(SKATTER_INVALID_DTYPE, "target is %s, for which there is no reduce=%s",
                 DTypeText(target.element).c_str(), Name(*op));
  }
  if (options.exclude_self != 0 && (!has_fold || *op == Op::kSub)) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "include_self=False (in C, exclude_self) goes with sum, prod, min, max and mean, "
                 "not with %s",
                 Name(*op));
  }
  return {};
}

}  // namespace

Status ScatterArguments::Read(IndexForm form, const DLTensor* given_target, skatter_index index,
                              const DLTensor* given_updates,
                              const skatter_scatter_options* given_options, Purpose purpose,
                              bool needs_values) {
  constexpr size_t kFirstSize = 32;
  skatter_scatter_options options;
  SKATTER_TRY(ReadSizedStruct("options", given_options, kFirstSize, &options));
  SKATTER_TRY(
      ReadMoved("target", given_target, PurposeFor(given_target, needs_values, purpose), &target));
  SKATTER_TRY(ReadReduction(options, target, &op));
  include_self = options.exclude_self == 0;
  SKATTER_TRY(addressing.Read(
      {form, index, options.axis, options.batch_dims, options.wrap_negative, options.out_of_range},
      target, purpose));

  Tensor unbroadcast;
  SKATTER_TRY(ReadMoved("updates", given_updates, PurposeFor(given_updates, needs_values, purpose),
                        &unbroadcast));
  SKATTER_TRY(CheckSameDType(unbroadcast, target));
  return addressing.Broadcast(unbroadcast, &updates);
}

}  // namespace skatter::internal
