// How a fault in the data gets from a kernel to the caller.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "runtime/cuda/executor.h"
#include "skatter.h"
#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

static_assert(sizeof(Fault) <= sizeof(skatter_status_record));
static_assert(offsetof(Fault, argument) == offsetof(skatter_status_record, argument));
static_assert(offsetof(Fault, position) == offsetof(skatter_status_record, position));
static_assert(offsetof(Fault, value) == offsetof(skatter_status_record, value));

static_assert(CodeOf(FaultKind::kOffset) == SKATTER_INDEX_OUT_OF_RANGE);
static_assert(CodeOf(FaultKind::kFailedPlan) == SKATTER_INVALID_ARGUMENT);
static_assert(CodeOf(FaultKind::kZeroDivisor) == SKATTER_DIVISION_BY_ZERO);

KernelRef<ResolveKernel> KernelOf(const Executor& executor) {
  return executor.Find<ResolveKernel>(Op::kResolve, DType::kInt32);
}

// The record may be anything, if the caller never cleared it.
bool IsWellFormed(const Fault& fault) {
  return fault.kind >= FaultKind::kIndex && fault.kind <= FaultKind::kFailedPlan &&
         fault.code == CodeOf(fault.kind) && fault.rank >= 0 && fault.rank <= kMaxRank &&
         fault.argument[sizeof(fault.argument) - 1] == '\0' && fault.position >= 0 &&
         (fault.kind != FaultKind::kWrappedIndex || fault.detail >= 0);
}

// The kernel that records a fault reads the value again, and may by then find a good one.
bool HasChanged(const Fault& fault) {
  switch (fault.kind) {
    case FaultKind::kIndex:
      return fault.value >= 0 && fault.value < fault.detail;
    case FaultKind::kWrappedIndex:
      return fault.value >= -fault.detail && fault.value < fault.detail;
    case FaultKind::kCoordinate:
      return fault.value >= 0 && (fault.detail == 0 || fault.value < fault.detail);
    case FaultKind::kNotSorted:
      return fault.value >= fault.detail;
    default:
      return false;
  }
}

Status Format(const Fault& fault) {
  if (fault.code == SKATTER_OK) return {};
  if (!IsWellFormed(fault)) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "record holds no fault that skatter wrote; zero-fill it before its first use");
  }
  if (HasChanged(fault)) return ChangedDuringCall(fault.argument);
  int64_t at[kMaxRank] = {};
  int64_t rest = fault.position;
  for (int axis = fault.rank - 1; axis >= 0; --axis) {
    const int64_t extent = std::max<int64_t>(fault.extents[axis], 1);
    at[axis] = rest % extent;
    rest /= extent;
  }
  const char* name = fault.argument;
  switch (fault.kind) {
    case FaultKind::kIndex:
    case FaultKind::kWrappedIndex:
      return IndexOutOfRange(name, {at, static_cast<size_t>(fault.rank)}, fault.value, fault.detail,
                             fault.kind == FaultKind::kWrappedIndex);
    case FaultKind::kCoordinate:
      return CoordinateOutOfRange(name, at[0], static_cast<int>(at[1]), fault.value, fault.detail);
    case FaultKind::kOffset:
      return OffsetOutOfRange(name, fault.position, fault.value, fault.detail);
    case FaultKind::kOffsetsDecrease:
      return OffsetsDecrease(name, fault.position, fault.value, fault.detail);
    case FaultKind::kNotSorted:
      return NotSorted(name, fault.position, fault.value, fault.detail);
    case FaultKind::kZeroDivisor:
      return ZeroDivisor(name, fault.position);
    case FaultKind::kFailedPlan:
      break;
  }
  return FailedPlan(name);
}

}  // namespace

bool Executor::TakeGate() {
  if (has_gate_) return false;
  has_gate_ = true;
  gate_ = arena_.Take<Gate>(1);
  return true;
}

std::byte* Executor::TakeZeros(int64_t bytes, bool before_check) {
  const bool opens = before_check && TakeGate();
  std::byte* zeros = arena_.Take(bytes);
  if (dry()) return zeros;
  std::byte* first = opens ? reinterpret_cast<std::byte*>(gate_) : zeros;
  KernelOf(*this)->clear(queue_, {first, zeros + bytes - first});
  if (opens) queue_.failed = &gate_->failed;
  return zeros;
}

Guard Executor::GuardOf(const Tensor& argument, FaultKind kind, int64_t items) {
  TakeGate();
  const int blocks = Tuning::BlocksInTurns(items);
  Guard guard = {gate_, arena_.Take<Finding>(blocks), blocks, record_, {}, {}};
  std::ranges::copy(zeroed_, guard.zeroed);
  Fault& fault = guard.fault;
  fault.kind = kind;
  std::strncpy(fault.argument, argument.name, sizeof(fault.argument) - 1);
  fault.rank = argument.rank;
  std::copy_n(argument.extents, argument.rank, fault.extents);
  return guard;
}

void Executor::CheckPlans(std::span<const Footprint> operands) {
  for (const Footprint& operand : operands) {
    if (operand.plan_failed == nullptr) continue;
    Tensor plan;
    plan.name = operand.name;
    const Guard guard = GuardOf(plan, FaultKind::kFailedPlan, 1);
    if (!dry()) KernelOf(*this)->check_plan(queue_, guard, operand.plan_failed);
  }
}

Status Executor::ZeroOnFault(std::span<const Footprint, Guard::kMaxOutputs> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DLTensor* tensor = outputs[i].tensor;
    if (tensor == nullptr) continue;
    int64_t bytes = tensor->dtype.bits * tensor->dtype.lanes / 8;
    for (int axis = 0; axis < tensor->ndim; ++axis) bytes *= tensor->shape[axis];
    if (static_cast<uintptr_t>(bytes) != outputs[i].end - outputs[i].begin) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "%s has gaps between its elements, but zero_on_fault is set", outputs[i].name);
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a footprint keeps the tensor's lowest address.
    zeroed_[i] = {reinterpret_cast<std::byte*>(outputs[i].begin), bytes};
  }
  return {};
}

}  // namespace skatter::internal::cuda

using namespace skatter::internal;

skatter_status skatter_format_status_record(const skatter_status_record* record) {
  SKATTER_TRY(CheckNotNull("record", record));
  cuda::Fault fault;
  std::memcpy(&fault, record, sizeof(fault));
  return cuda::Format(fault);
}
