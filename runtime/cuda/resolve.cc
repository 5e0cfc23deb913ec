// Checks indices and offsets, and leaves their values in the workspace, where no other stream can
// change them.
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "templates/cuda/resolve/interface.h"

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
  bool may_refuse = linear.policy.promised_sorted;
  for (int c = 0; c < linear.coordinates; ++c) may_refuse |= linear.refuses(c);
  if (!may_refuse) return {};

  const Tensor& index = *linear.index;
  Guard guard = executor.GuardOf(
      index, linear.policy.wrap_negative ? FaultKind::kWrappedIndex : FaultKind::kIndex);
  for (int axis = 0; axis < index.rank - (linear.tuples ? 1 : 0); ++axis) {
    if ((linear.entry_axes >> axis & 1) == 0) guard.fault.extents[axis] = 1;
  }
  return guard;
}

// Checks the index if the guard has a gate, and writes its numbers unless those are null.
void Inspect(Executor& executor, const Guard& guard, const LinearIndex& linear, void* numbers) {
  if (executor.dry() || (guard.gate == nullptr && numbers == nullptr)) return;
  const Tensor* index = linear.index;
  LinearizeArgs args = {.count = linear.size,
                        .index = index != nullptr ? index->data : nullptr,
                        .positions = BoxOf(linear.positions),
                        .coordinate_stride = linear.tuples ? index->strides[index->rank - 1] : 0,
                        .coordinates = linear.coordinates,
                        .extents = {},
                        .wrap = linear.policy.wrap_negative,
                        .drop = linear.policy.may_drop(),
                        .clamp = linear.policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP,
                        .promised_sorted = linear.policy.promised_sorted,
                        .origin = linear.origin,
                        .bases = BoxOf(linear.bases),
                        .weights = {},
                        .dropped = linear.bound,
                        .numbers = numbers,
                        .wide_numbers = ResolvedSize(linear.bound) == sizeof(int64_t)};
  std::copy_n(linear.extents, linear.coordinates, args.extents);
  std::copy_n(linear.weights, linear.coordinates, args.weights);
  KernelFor(executor, index != nullptr ? index->dtype : DType::kInt32)
      ->linearize(executor.queue(), guard, args);
}

}  // namespace

const int64_t* Executor::Largest(const Tensor& index) {
  auto* largest = arena_.Take<int64_t>(1);
  if (!dry()) KernelFor(*this, index.dtype)->largest(queue_, ValuesOf(index), largest);
  return largest;
}

Status Executor::Check(const LinearIndex& linear) {
  Inspect(*this, GuardFor(*this, linear), linear, nullptr);
  return {};
}

Status Executor::Linearize(const LinearIndex& linear, Indices* numbers) {
  const int64_t bound = linear.direct || !dry() ? linear.bound : kTooLarge;
  *numbers = {.values = {},
              .size = linear.size,
              .bound = bound,
              .may_drop = linear.policy.may_drop(),
              .sorted = linear.policy.stays_sorted()};
  const Guard guard = GuardFor(*this, linear);
  void* storage = arena_.Take(linear.size * ResolvedSize(bound));
  numbers->values = {storage, ResolvedSize(bound) == sizeof(int64_t)};
  Inspect(*this, guard, linear, storage);
  return {};
}

Status Executor::Resolve(const Tensor& index, int64_t bound, IndexPolicy policy,
                         Indices* resolved) {
  return Linearize(LinearIndexOf(index, bound, policy), resolved);
}

// In two passes, since `storage` is an output, which a call that fails must not write.
Status Executor::ResolveInto(const Tensor& index, int64_t bound, IndexPolicy policy, void* storage,
                             Indices* resolved) {
  *resolved = {{storage, ResolvedSize(bound) == sizeof(int64_t)},
               index.size,
               bound,
               policy.may_drop(),
               policy.stays_sorted()};
  const LinearIndex linear = LinearIndexOf(index, bound, policy);
  const Guard guard = GuardFor(*this, linear);
  Inspect(*this, guard, linear, nullptr);
  Inspect(*this, guard, linear, storage);
  return {};
}

// The check reads each offset twice, as an end and as a beginning, so it must see a finished copy.
// The launch that makes the copy also opens the gate.
Status Executor::ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups) {
  const auto kernel = KernelFor(*this, offsets.dtype);
  const bool opens = TakeGate();
  void* copy = arena_.Take(offsets.size * SizeOf(offsets.dtype));
  *groups = {{copy, offsets.dtype == DType::kInt64}, nullptr, offsets.size - 1, entries};
  if (dry()) return {};
  kernel->copy(queue_, ValuesOf(offsets), copy, opens ? gate_ : nullptr);
  const Guard guard = GuardOf(offsets, FaultKind::kOffset);
  kernel->check_offsets(queue_, guard, copy, offsets.size, entries);
  return {};
}

}  // namespace skatter::internal::cuda
