#include "runtime/core/index.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "runtime/core/sizes.h"

namespace skatter::internal {
namespace {

// What skatter_plan::opaque holds.
struct PlanPrivate {
  uint64_t seal;
  const void* ids;
  bool wide;
  bool may_drop;
  bool sorted;
  bool has_outsiders;
  int32_t longest;
  const int64_t* owners;
  uintptr_t storage_begin;
  uintptr_t storage_end;
  const uint32_t* failed;
};
static_assert(sizeof(PlanPrivate) <= sizeof(skatter_plan::opaque));

// Kernels trust a plan, so its struct carries a hash of the rest. Any change to one word changes
// it.
uint64_t SealOf(const skatter_plan& plan) {
  uint64_t seal = 1;
  const auto add = [&](uint64_t word) { seal = (seal ^ word) * 0x9E3779B97F4A7C15; };
  add(plan.num_entries);
  add(plan.num_segments);
  add(reinterpret_cast<uintptr_t>(plan.offsets));
  add(reinterpret_cast<uintptr_t>(plan.order));
  for (const uint64_t word : std::span(plan.opaque).subspan(1)) add(word);
  return seal;
}

PlanPrivate PrivatePartOf(const skatter_plan& plan) {
  PlanPrivate hidden;
  std::memcpy(static_cast<void*>(&hidden), plan.opaque, sizeof(hidden));
  return hidden;
}

Status ImportPlan(const char* name, const skatter_plan& given, Plan* plan) {
  const PlanPrivate hidden = PrivatePartOf(given);
  if (hidden.seal != SealOf(given)) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s is not a plan that skatter_plan_build made", name);
  }
  plan->storage = {name, {}, hidden.storage_begin, hidden.storage_end, hidden.failed};
  SKATTER_TRY(ReadDevice(name, given.device, &plan->storage.device));
  plan->ids = IdsOf(given);
  plan->groups = {{given.offsets, false}, hidden.sorted ? nullptr : given.order,
                  given.num_segments,     given.num_entries,
                  hidden.longest,         hidden.has_outsiders,
                  hidden.owners};
  return {};
}

}  // namespace

Indices IdsOf(const skatter_plan& plan) {
  const PlanPrivate hidden = PrivatePartOf(plan);
  return {{hidden.ids, hidden.wide},
          plan.num_entries,
          plan.num_segments,
          hidden.may_drop,
          hidden.sorted};
}

skatter_plan ExportPlan(const Plan& plan, const int32_t* order) {
  skatter_plan exported = {.device = plan.storage.device,
                           .num_entries = plan.ids.size,
                           .num_segments = plan.ids.bound,
                           .offsets = static_cast<const int32_t*>(plan.groups.offsets.data),
                           .order = order,
                           .opaque = {}};
  const PlanPrivate hidden = {
      .seal = 0,
      .ids = plan.ids.values.data,
      .wide = plan.ids.values.wide,
      .may_drop = plan.ids.may_drop,
      .sorted = plan.ids.sorted,
      .has_outsiders = plan.groups.has_outsiders,
      .longest = static_cast<int32_t>(std::min(plan.groups.longest, plan.ids.size)),
      .owners = plan.groups.owners,
      .storage_begin = plan.storage.begin,
      .storage_end = plan.storage.end,
      .failed = plan.storage.plan_failed};
  std::memcpy(exported.opaque, &hidden, sizeof(hidden));
  exported.opaque[0] = SealOf(exported);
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

Status ReadIntegers(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor) {
  SKATTER_TRY(ReadTensor(name, given, purpose, tensor));
  if (tensor->dtype == DType::kInt32 || tensor->dtype == DType::kInt64) return {};
  return Error(SKATTER_INVALID_DTYPE, "%s is %s, but must be int32 or int64", name,
               Name(tensor->dtype));
}

Status ReadIndexTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor,
                       int64_t max_size) {
  SKATTER_TRY(ReadIntegers(name, given, purpose, tensor));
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

Status IndexOutOfRange(const char* name, std::span<const int64_t> position, int64_t value,
                       int64_t bound, bool wrap_negative) {
  // A position is below 2^63, so its 32 coordinates have fewer than 64 digits between them.
  char text[4 * SKATTER_MAX_RANK + 1] = "";
  for (size_t axis = 0, length = 0; axis < position.size(); ++axis) {
    length += std::snprintf(text + length, sizeof(text) - length, "%s%" PRId64 "%s",
                            axis == 0 ? "[" : ", ", position[axis],
                            axis + 1 == position.size() ? "]" : "");
  }
  return Error(SKATTER_INDEX_OUT_OF_RANGE,
               "%s%s is %" PRId64 ", outside the valid range [%" PRId64 ", %" PRId64 ")", name,
               text, value, wrap_negative ? -bound : 0, bound);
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

Status ChangedDuringCall(const char* name) {
  return Error(SKATTER_INVALID_ARGUMENT, "%s changed during the call", name);
}

Status ZeroDivisor(const char* name, int64_t entry) {
  return Error(SKATTER_DIVISION_BY_ZERO,
               "%s has a 0 for entry %" PRId64 " of index, but integers cannot be divided by 0",
               name, entry);
}

Status FailedPlan(const char* name) {
  return Error(SKATTER_INVALID_ARGUMENT, "%s is a plan whose build met a fault in its ids", name);
}

Status NotSorted(const char* name, int64_t position, int64_t value, int64_t previous) {
  return Error(SKATTER_INVALID_ARGUMENT,
               "%s[%" PRId64 "] is %" PRId64 " after %" PRId64 ", but ids_sorted is set", name,
               position, value, previous);
}

}  // namespace skatter::internal
