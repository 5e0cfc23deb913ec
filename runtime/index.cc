#include "runtime/index.h"

#include <cinttypes>
#include <cstring>

#include "runtime/sizes.h"

namespace skatter::internal {
namespace {

// What skatter_plan::opaque holds.
struct PlanPrivate {
  static constexpr uint64_t kMagic = 0x6e616c7074616b73;  // "skatplan"

  uint64_t magic;
  Integers ids;
  bool may_drop;
  bool sorted;
  uintptr_t storage_begin;
  uintptr_t storage_end;
};
static_assert(sizeof(PlanPrivate) <= sizeof(skatter_plan::opaque));

Status ImportPlan(const char* name, const skatter_plan& given, Plan* plan) {
  PlanPrivate hidden;
  std::memcpy(static_cast<void*>(&hidden), given.opaque, sizeof(hidden));
  if (hidden.magic != PlanPrivate::kMagic) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is not a plan that skatter_plan_build made", name);
  }
  if (given.device.device_type != kDLCPU) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is a plan on another device (DLPack device type %d)",
                 name, static_cast<int>(given.device.device_type));
  }
  plan->ids = {hidden.ids, given.num_entries, given.num_segments, hidden.may_drop, hidden.sorted};
  plan->groups = {{given.offsets, false},
                  hidden.sorted ? nullptr : given.order,
                  given.num_segments,
                  given.num_entries};
  plan->storage = {name, hidden.storage_begin, hidden.storage_end};
  return {};
}

}  // namespace

skatter_plan ExportPlan(const Plan& plan, const int32_t* order) {
  skatter_plan exported = {.device = {kDLCPU, 0},
                           .num_entries = plan.ids.size,
                           .num_segments = plan.ids.bound,
                           .offsets = static_cast<const int32_t*>(plan.groups.offsets.data),
                           .order = order,
                           .opaque = {}};
  const PlanPrivate hidden = {PlanPrivate::kMagic, plan.ids.values,    plan.ids.may_drop,
                              plan.ids.sorted,     plan.storage.begin, plan.storage.end};
  std::memcpy(exported.opaque, &hidden, sizeof(hidden));
  return exported;
}

Status ReadIndexPolicy(int32_t wrap_negative, int32_t out_of_range, IndexPolicy* policy) {
  if (out_of_range < SKATTER_OUT_OF_RANGE_ERROR || out_of_range > SKATTER_OUT_OF_RANGE_CLAMP) {
    return Error(SKATTER_INVALID_ARGUMENT, "out_of_range is %d, which is no skatter_out_of_range",
                 out_of_range);
  }
  *policy = {wrap_negative != 0, static_cast<skatter_out_of_range>(out_of_range)};
  return {};
}

Status ReadIndexTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor,
                       int64_t max_size) {
  SKATTER_TRY(ReadTensor(name, given, purpose, tensor));
  if (tensor->dtype != DType::kInt32 && tensor->dtype != DType::kInt64) {
    return Error(SKATTER_INVALID_DTYPE, "%s is %s, but must be int32 or int64", name,
                 Name(tensor->dtype));
  }
  if (tensor->rank != 1) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has shape %s, but must have one axis", name,
                 ShapeText(tensor->shape()).c_str());
  }
  if (tensor->size > max_size) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has %" PRId64 " entries, but the limit is %" PRId64,
                 name, tensor->size, max_size);
  }
  return {};
}

Status ReadIndexArgument(const char* name, skatter_index given, Purpose purpose,
                         IndexArgument* argument) {
  argument->is_plan = given.plan != nullptr;
  if (given.plan != nullptr && given.tensor != nullptr) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s has both a tensor and a plan", name);
  }
  if (given.plan != nullptr) return ImportPlan(name, *given.plan, &argument->plan);
  if (given.tensor == nullptr) return {};
  return ReadIndexTensor(name, given.tensor, purpose, &argument->tensor);
}

Status CheckNumSegments(int64_t num_segments) {
  if (num_segments >= 0 && num_segments < kTooLarge) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "num_segments is %" PRId64 ", which is %s", num_segments,
               num_segments < 0 ? "negative" : "too large");
}

Status IndexOutOfRange(const char* name, int64_t position, int64_t value, int64_t bound,
                       bool wrap_negative) {
  return Error(SKATTER_INDEX_OUT_OF_RANGE,
               "%s[%" PRId64 "] is %" PRId64 ", outside the valid range [%" PRId64 ", %" PRId64 ")",
               name, position, value, wrap_negative ? -bound : 0, bound);
}

Status OffsetOutOfRange(const char* name, int64_t position, int64_t value, int64_t entries) {
  return Error(SKATTER_INDEX_OUT_OF_RANGE,
               "%s[%" PRId64 "] is %" PRId64 ", outside the valid range [0, %" PRId64 "]", name,
               position, value, entries);
}

Status OffsetsDecrease(const char* name, int64_t position, int64_t value, int64_t previous) {
  return Error(SKATTER_INVALID_ARGUMENT,
               "%s[%" PRId64 "] is %" PRId64 " after %" PRId64 ", but offsets must not decrease",
               name, position, value, previous);
}

Status ZeroDivisor(const char* name, int64_t entry) {
  return Error(SKATTER_DIVISION_BY_ZERO,
               "%s has a 0 for entry %" PRId64 " of index, but integers cannot be divided by 0",
               name, entry);
}

Status NotSorted(const char* name, int64_t position, int64_t value, int64_t previous) {
  return Error(SKATTER_INVALID_ARGUMENT,
               "%s[%" PRId64 "] is %" PRId64 " after %" PRId64 ", but ids_sorted is set", name,
               position, value, previous);
}

}  // namespace skatter::internal
