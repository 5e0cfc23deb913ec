// Checks indices and offsets, and leaves their values in the workspace, where no other stream can
// change them.
#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

KernelRef<ResolveKernel> KernelFor(const Executor& executor, DType dtype) {
  return executor.Find<ResolveKernel>(Op::kResolve, dtype);
}

Values ValuesOf(const Tensor& index) { return {index.data, index.strides[0], index.size}; }

Box<1> BoxOf(const Lattice& lattice) {
  Box<1> box;
  for (int i = 0; i < lattice.rank; ++i) box.Append(lattice.extents[i], {lattice.strides[i]});
  return box;
}

Guard GuardFor(Executor& executor, const LinearIndex& linear) {
  if (!MayRefuse(linear)) return {.blocks = Tuning::BlocksInTurns(linear.size)};
  const Tensor& index = *linear.index;
  Guard guard = executor.GuardOf(
      index, linear.policy.wrap_negative ? FaultKind::kWrappedIndex : FaultKind::kIndex,
      linear.size);
  for (int axis = 0; axis < index.rank - (linear.tuples ? 1 : 0); ++axis) {
    if ((linear.entry_axes >> axis & 1) == 0) guard.fault.extents[axis] = 1;
  }
  return guard;
}

}  // namespace

bool MayRefuse(const LinearIndex& linear) {
  bool may_refuse = linear.policy.promised_sorted;
  for (int c = 0; c < linear.coordinates; ++c) may_refuse |= linear.refuses(c);
  return may_refuse;
}

Indices NumbersLike(const LinearIndex& linear, bool dry) {
  const int64_t bound = linear.direct || !dry ? linear.bound : kTooLarge;
  return {.values = {nullptr, ResolvedSize(bound) == sizeof(int64_t)},
          .size = linear.size,
          .bound = bound,
          .may_drop = linear.policy.may_drop()};
}

const int64_t* Executor::Largest(const Tensor& index) {
  auto* largest = arena_.Take<int64_t>(1);
  if (dry()) return largest;
  KernelFor(*this, index.dtype)
      ->largest(queue_, ValuesOf(index), /*of_steps=*/false, nullptr, largest);
  return largest;
}

const int64_t* Executor::LongestSegment(const Groups& groups, const uint32_t* failed) {
  auto* longest = arena_.Take<int64_t>(1);
  if (dry()) return longest;
  const DType dtype = groups.offsets.dtype();
  const Values offsets = {static_cast<const std::byte*>(groups.offsets.data), SizeOf(dtype),
                          groups.segments + 1};
  KernelFor(*this, dtype)->largest(queue_, offsets, /*of_steps=*/true, failed, longest);
  return longest;
}

Tensor Executor::SteadyCopy(const Tensor& index) {
  Tensor copy = index;
  copy.data = arena_.Take(MakeRowMajor(copy));
  if (!dry()) KernelFor(*this, index.dtype)->copy(queue_, ValuesOf(index), copy.data, gate_);
  return copy;
}

Inspection Executor::InspectionOf(const LinearIndex& linear, bool proves_sorted) {
  const Tensor* index = linear.index;
  Inspection inspection = {
      KernelFor(*this, index != nullptr ? index->dtype : DType::kInt32),
      GuardFor(*this, linear),
      {.count = linear.size,
       .index = index != nullptr ? index->data : nullptr,
       .positions = BoxOf(linear.positions),
       .coordinate_stride = linear.tuples ? index->strides[index->rank - 1] : 0,
       .coordinates = linear.coordinates,
       .wrap = linear.policy.wrap_negative,
       .drop = linear.policy.may_drop(),
       .clamp = linear.policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP,
       .promised_sorted = linear.policy.promised_sorted,
       .origin = linear.origin,
       .bases = BoxOf(linear.bases),
       .dropped = linear.bound,
       .wide_numbers = ResolvedSize(linear.bound) == sizeof(int64_t)}};
  LinearizeArgs& args = inspection.args;
  std::copy_n(linear.extents, linear.coordinates, args.extents);
  std::copy_n(linear.weights, linear.coordinates, args.weights);
  if (proves_sorted && linear.size > 0) {
    const Tensor copy = SteadyCopy(*index);
    args.index = copy.data;
    args.positions.strides[0] = {copy.strides[0]};
  }
  return inspection;
}

Status Executor::Check(const LinearIndex& linear) {
  if (!MayRefuse(linear)) return {};
  const auto [kernel, guard, args] = InspectionOf(linear);
  if (!dry()) kernel->linearize(queue_, guard, args);
  return {};
}

Indices Executor::Linearize(const LinearIndex& linear) {
  if (MayRefuse(linear)) TakeGate();
  Indices numbers = NumbersLike(linear, dry());
  numbers.sorted = linear.policy.stays_sorted();
  void* storage = arena_.Take(linear.size * ResolvedSize(numbers.bound));
  numbers.values.data = storage;

  const Arena::Scope scope(arena_);
  auto [kernel, guard, args] = InspectionOf(linear, numbers.sorted);
  args.numbers = storage;
  if (!dry()) kernel->linearize(queue_, guard, args);
  return numbers;
}

Status Executor::Resolve(const Tensor& index, int64_t bound, IndexPolicy policy,
                         Indices* resolved) {
  return Linearize(LinearIndexOf(index, bound, policy), resolved);
}

// The check reads each offset twice, as an end and as a beginning, so it must see a finished copy.
Status Executor::ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups) {
  const int64_t multiples = Cuts::MultiplesIn(entries);
  // A search for an owner takes a thread far longer than all of its offsets do.
  const Guard guard = GuardOf(offsets, FaultKind::kOffset,
                              std::max(offsets.size, multiples * Tuning::kIndicesPerThread));
  auto* owners = arena_.Take<int64_t>(multiples);
  *groups = {.offsets = {SteadyCopy(offsets).data, offsets.dtype == DType::kInt64},
             .segments = offsets.size - 1,
             .entries = entries,
             .owners = owners};
  if (dry()) return {};
  KernelFor(*this, offsets.dtype)->check_offsets(queue_, guard, GroupingOf(*groups), owners);
  return {};
}

}  // namespace skatter::internal::cuda
