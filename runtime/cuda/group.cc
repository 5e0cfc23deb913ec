// Turns an index into groups. The kernel that checks the index also writes the keys of a stable
// radix sort, which has only the bits that their bound leaves, and binary searches then find the
// offsets. One block does all of that for a small index.
#include "runtime/cuda/group.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cuda/choice.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

KernelRef<GroupKernel> KernelOf(const Executor& executor) {
  return executor.Find<GroupKernel>(Op::kGroup, DType::kInt32);
}

// The fewest slots at which each position, rather than each slot, gets a group.
int64_t SparseFrom(int64_t entries) { return Tuning::Group::kSparseSlotsPerEntry * entries; }

// Lays out the groups of ids that are, or will be, in sorted order. `spare` is null, or has room
// for two int32 for each entry.
OffsetsArgs LayOutGroups(Arena& arena, const SortedIds& ids, const GroupRequest& request,
                         void* spare) {
  OffsetsArgs args = {.ids = ids,
                      .sparse = request.may_be_sparse && ids.bound >= SparseFrom(ids.count)};
  if (request.plan != nullptr) {
    args.offsets = request.plan->offsets;
    args.owners = request.plan->owners;
    args.order_copy = request.plan->order;
    return args;
  }
  static_assert(Tuning::Group::kSparseSlotsPerEntry <= 2);
  const bool has_spare = request.method != Method::kCudaGroupSearch;
  const int64_t most_groups = request.may_be_sparse ? SparseFrom(ids.count) : ids.bound;
  args.offsets = request.may_be_sparse && has_spare && ids.count > 0
                     ? static_cast<int32_t*>(spare)
                     : arena.Take<int32_t>(most_groups + 1);
  args.owners = arena.Take<int64_t>(Cuts::MultiplesIn(ids.count));
  return args;
}

SparseGroups GroupsOf(const OffsetsArgs& args, const Indices& ids, bool dry) {
  // A dry run gives the most groups that any smaller call may have.
  const int64_t segments =
      dry && args.sparse ? std::min(ids.bound, SparseFrom(ids.size)) : args.segments();
  const Integers names = args.names != nullptr
                             ? Integers{args.names, true}
                             : Integers{args.ids.values.data, args.ids.values.wide};
  return {
      {.offsets = {args.offsets, false},
       .order = args.order_copy != nullptr && args.order != nullptr ? args.order_copy : args.order,
       .segments = segments,
       .entries = ids.size,
       .has_outsiders = ids.may_drop,
       .owners = args.owners},
      args.sparse ? names : Integers()};
}

SparseGroups SearchSorted(Executor& executor, const Indices& ids, const GroupRequest& request) {
  const SortedIds sorted = {NumbersOf(ids.values), nullptr, ids.size, ids.bound};
  const OffsetsArgs args = LayOutGroups(executor.arena(), sorted, request, nullptr);
  if (!executor.dry()) KernelOf(executor)->find_offsets(executor.queue(), args, nullptr);
  return GroupsOf(args, ids, executor.dry());
}

SparseGroups Sort(Executor& executor, Inspection& inspection, const Indices& ids,
                  const GroupRequest& request) {
  auto& [kernel, guard, args] = inspection;
  Queue& queue = executor.queue();
  const bool runs = !executor.dry();
  const int bits = BitWidth(std::max<int64_t>(ids.last(), 1));
  Pairs pairs = executor.TakePairs(ids.values.wide ? DType::kUint64 : DType::kUint32, ids.size);
  args.keys = pairs.keys;
  const auto lay_out = [&](const void* keys, const int32_t* order, void* spare) {
    OffsetsArgs offsets = LayOutGroups(
        executor.arena(), {{keys, pairs.wide}, nullptr, ids.size, ids.bound}, request, spare);
    offsets.order = order;
    return offsets;
  };

  if (request.method == Method::kCudaGroupOneBlock) {
    const OffsetsArgs offsets = lay_out(pairs.spare_keys, pairs.spare_values, pairs.keys);
    const bool in_block = offsets.segments() <= Tuning::Group::kBlockEntries;
    if (runs) {
      kernel->group_in_block(queue, guard, args, {pairs, bits, in_block ? offsets : OffsetsArgs()});
      if (request.plan != nullptr) queue.failed = nullptr;
      if (!in_block) KernelOf(executor)->find_offsets(queue, offsets, nullptr);
    }
    return GroupsOf(offsets, ids, !runs);
  }

  args.values = pairs.values;
  args.payload = request.payload;
  args.payload_rows = NumbersOf(request.rows);
  args.payload_bytes = request.payload_bytes;
  const bool is_pending = runs && kernel->start_linearize(queue, guard, args);
  executor.Sort(pairs, 0, bits);
  const OffsetsArgs offsets = lay_out(pairs.keys, pairs.values, pairs.spare_keys);
  if (request.plan != nullptr) queue.failed = nullptr;
  if (runs) KernelOf(executor)->find_offsets(queue, offsets, is_pending ? &guard : nullptr);
  return GroupsOf(offsets, ids, !runs);
}

SparseGroups GroupChecked(Executor& executor, const Indices& ids, bool may_be_sparse) {
  const GroupRequest request = {
      executor.Decide(ChooseGrouping({ids.size, ids.sorted, /*is_checked=*/true})), may_be_sparse};
  if (request.method == Method::kCudaGroupSearch) return SearchSorted(executor, ids, request);
  return GroupIndex(executor, CheckedIndex(ids).linear(), request).sparse;
}

Method MethodFor(const Executor& executor, const LinearIndex& linear) {
  return executor.Decide(
      ChooseGrouping({linear.size, linear.policy.stays_sorted(), /*is_checked=*/false}));
}

}  // namespace

// To clamp changes no id, and unlike a drop it adds no key to the sort.
CheckedIndex::CheckedIndex(const Indices& ids) {
  tensor_.name = "ids";
  tensor_.data = static_cast<std::byte*>(const_cast<void*>(ids.values.data));
  tensor_.dtype = ids.values.dtype();
  tensor_.rank = 1;
  tensor_.size = tensor_.extents[0] = ids.size;
  tensor_.strides[0] = SizeOf(tensor_.dtype);
  const bool drops = ids.may_drop || ids.bound == 0;
  linear_ = LinearIndexOf(
      tensor_, ids.bound,
      {.out_of_range = drops ? SKATTER_OUT_OF_RANGE_DROP : SKATTER_OUT_OF_RANGE_CLAMP});
}

// A plan's launches pass a closed gate, so that a failed plan shows nothing that its memory held.
Grouped GroupIndex(Executor& executor, const LinearIndex& linear, const GroupRequest& request) {
  const Executor before = executor;
  const bool searches = request.method == Method::kCudaGroupSearch;
  Inspection inspection = executor.InspectionOf(linear, /*proves_sorted=*/searches);
  Indices ids = NumbersLike(linear, executor.dry());
  ids.sorted = searches;
  if (request.plan != nullptr) {
    inspection.args.numbers = request.plan->ids;
  } else if (request.wants_ids || searches) {
    inspection.args.numbers = executor.Allocate(ids.size * ResolvedSize(ids.bound));
  }
  ids.values.data = inspection.args.numbers;
  if (!searches) return {ids, Sort(executor, inspection, ids, request)};

  if (!executor.dry()) {
    inspection.kernel->linearize(executor.queue(), inspection.guard, inspection.args);
  }
  if (request.plan != nullptr) executor.queue().failed = nullptr;
  const SparseGroups groups = SearchSorted(executor, ids, request);
  if (executor.dry()) {
    // A smaller call would sort in one block.
    Executor other = before;
    LinearIndex fewer = linear;
    fewer.size = std::min<int64_t>(linear.size, Tuning::Group::kBlockEntries);
    GroupRequest in_block = request;
    in_block.method = Method::kCudaGroupOneBlock;
    GroupIndex(other, fewer, in_block);
    executor.arena().Cover(other.arena());
  }
  return {ids, groups};
}

Status Executor::ResolveAndGroup(const Tensor& index, int64_t bound, IndexPolicy policy,
                                 Indices* ids, Groups* groups, std::optional<ForGradient> /*use*/) {
  const LinearIndex linear = LinearIndexOf(index, bound, policy);
  const Grouped grouped =
      GroupIndex(*this, linear, {.method = MethodFor(*this, linear), .wants_ids = ids != nullptr});
  *groups = grouped.sparse.groups;
  if (ids != nullptr) *ids = grouped.ids;
  return {};
}

// The call's gate stays in the plan, where later calls find out whether the build failed.
Status Executor::BuildPlan(const Tensor& index, int64_t bound, IndexPolicy policy,
                           const PlanStorage& storage, Plan* plan) {
  const LinearIndex linear = LinearIndexOf(index, bound, policy);
  has_gate_ = MayRefuse(linear);
  gate_ = static_cast<Gate*>(storage.gate);
  if (has_gate_ && !dry()) plan->storage.plan_failed = &gate_->failed;
  const Grouped grouped =
      GroupIndex(*this, linear, {.method = MethodFor(*this, linear), .plan = &storage});
  plan->ids = grouped.ids;
  plan->groups = grouped.sparse.groups;
  return {};
}

Groups Executor::Group(const Indices& ids) {
  return GroupChecked(*this, ids, /*may_be_sparse=*/false).groups;
}

SparseGroups Executor::GroupSparsely(const Indices& ids, const Groups* planned,
                                     std::optional<ForGradient> /*use*/) {
  if (planned == nullptr) return GroupChecked(*this, ids, /*may_be_sparse=*/true);
  const bool is_dense = ids.bound < SparseFrom(ids.size);
  if (is_dense && !dry()) return {*planned, {}};

  // A dry run allows for the largest call that would be sparse.
  const int64_t count = is_dense ? ids.bound / Tuning::Group::kSparseSlotsPerEntry : ids.size;
  const OffsetsArgs args = {.ids = {NumbersOf(ids.values), planned->order, ids.size, ids.bound},
                            .sparse = true,
                            .offsets = arena_.Take<int32_t>(count + 1),
                            .owners = arena_.Take<int64_t>(Cuts::MultiplesIn(count)),
                            .names = arena_.Take<int64_t>(count),
                            .order = planned->order};
  if (!dry()) KernelOf(*this)->find_offsets(queue_, args, nullptr);
  SparseGroups sparse = GroupsOf(args, ids, dry());
  sparse.groups.longest = planned->longest;
  return sparse;
}

}  // namespace skatter::internal::cuda
