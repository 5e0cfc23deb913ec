// Scatters, and reductions by ids. Where the order of the terms matters, they are sorted and then
// folded as the CPU's are. Where it does not, they may go to a table by atomic updates.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cuda/choice.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/group.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/fold/interface.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

FoldStep FoldOf(const ScatterStep& step) {
  const auto mode = step.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
  return {step.op,   step.updates, 0,          {},        step.rows,
          kNoTensor, Scalar(),     step.table, kNoTensor, mode};
}

void Combine(Executor& executor, FoldStep fold, const SparseGroups& sparse) {
  fold.groups = sparse.groups;
  fold.destinations = sparse.destinations;
  fold.op == Op::kAssign ? executor.Assign(fold) : executor.Fold(fold);
}

// What a scatter does between the check of its index and its updates. `step` may be null.
void PrepareTable(Executor& executor, const ScatterByIndexStep* step, const Indices& slots,
                  Integers rows) {
  if (step == nullptr) return;
  if (step->DividesIntegers()) {
    const Tensor& updates = step->updates;
    const Guard guard = executor.GuardOf(updates, FaultKind::kZeroDivisor,
                                         SaturatingMul(slots.size, SliceSize(updates, 0)));
    if (executor.dry()) return;
    executor.Find<FoldKernel>(Op::kDiv, updates.dtype)
        ->check_divisors(executor.queue(), guard,
                         {slots.size, NumbersOf(slots.values), slots.bound, NumbersOf(rows),
                          SlicedOf(updates, 0), ColumnsOf({&updates}, 0, 1)});
  }
  if (step->given.source != nullptr) executor.Copy(*step->given.source, step->given.table);
}

// Work that has no plan. Its fold has no groups yet, and may be an assignment.
struct Unplanned {
  const FoldStep& fold;
  const ScatterByIndexStep* step = nullptr;
};

void BySort(Executor& executor, const LinearIndex& slots, const Unplanned& work, Method grouping,
            bool sorts_values) {
  const FoldStep& fold = work.fold;
  GroupRequest request = {.method = grouping,
                          .may_be_sparse = fold.mode != FoldStep::Mode::kSegments,
                          .wants_ids = work.step != nullptr && work.step->DividesIntegers()};
  if (sorts_values) {
    request.payload = SlicedOf(fold.data, fold.axis);
    request.payload_bytes = static_cast<int>(SizeOf(fold.data.dtype));
    request.rows = fold.rows;
  }
  auto [ids, sparse] = GroupIndex(executor, slots, request);
  PrepareTable(executor, work.step, ids, fold.rows);
  if (!sorts_values) return Combine(executor, fold, sparse);

  Tensor values = fold.data;
  const int32_t* sorted = std::exchange(sparse.groups.order, nullptr);
  values.data = reinterpret_cast<std::byte*>(const_cast<int32_t*>(sorted));
  values.extents[fold.axis] = values.size = slots.size;
  values.strides[fold.axis] = sizeof(*sorted);
  Combine(executor,
          {fold.op,
           values,
           fold.axis,
           {},
           {},
           kNoTensor,
           fold.empty_value,
           fold.out,
           kNoTensor,
           fold.mode,
           {},
           fold.correction},
          sparse);
}

// A float's cell is zero only if it has no entry, and to add nothing to a slot or give it 0 is
// right whether it has entries or not.
bool NeedsMarks(const FoldStep& fold) {
  if (IsRealFloat(fold.data.dtype) || fold.mode == FoldStep::Mode::kIncludeSelf) return false;
  const bool fills_zero = fold.mode == FoldStep::Mode::kSegments &&
                          std::ranges::count(fold.empty_value.bytes, std::byte{0}) ==
                              std::ssize(fold.empty_value.bytes);
  return !(fills_zero && fold.op == Op::kSum);
}

void ByTable(Executor& executor, const LinearIndex& linear, const Unplanned& work,
             const ScatterFacts& facts, int64_t table_bytes) {
  const FoldStep& fold = work.fold;
  std::byte* table = executor.TakeZeros(table_bytes, MayRefuse(linear));
  const Indices slots = executor.Linearize(linear);
  PrepareTable(executor, work.step, slots, fold.rows);
  if (executor.dry()) return;

  if (fold.op == Op::kAssign) {
    auto* last = reinterpret_cast<uint32_t*>(table);
    executor.Find<GroupKernel>(Op::kGroup, DType::kInt32)
        ->find_last_writers(executor.queue(), NumbersOf(slots.values), slots.size, slots.bound,
                            last);
    FoldStep each_slot = fold;
    each_slot.groups.segments = slots.bound;
    return executor.Assign(each_slot, last);
  }
  AtomicFoldArgs args = {
      .entries = slots.size,
      .slots = NumbersOf(slots.values),
      .num_slots = slots.bound,
      .rows = NumbersOf(fold.rows),
      .data = SlicedOf(fold.data, fold.axis),
      .out = SlicedOf(fold.out, fold.axis),
      .columns = ColumnsOf({&fold.data, &fold.out}, fold.axis, 1),
      .includes_self = fold.mode == FoldStep::Mode::kIncludeSelf,
      .fills_empty = fold.mode == FoldStep::Mode::kSegments,
      .empty_value = {},
      .cells = table,
      .marks = NeedsMarks(fold) ? reinterpret_cast<uint8_t*>(table + facts.cell_bytes()) : nullptr};
  std::ranges::copy(fold.empty_value.bytes, args.empty_value);
  executor.Find<FoldKernel>(fold.op, fold.data.dtype)->fold_atomically(executor.queue(), args);
}

Choice GroupingFor(const LinearIndex& slots) {
  return ChooseGrouping({slots.size, slots.policy.stays_sorted(), /*is_checked=*/false});
}

void Run(Executor& executor, const LinearIndex& slots, const Unplanned& work) {
  const FoldStep& fold = work.fold;
  const ScatterFacts facts = {.op = fold.op,
                              .dtype = fold.data.dtype,
                              .entries = slots.size,
                              .slots = NumbersLike(slots, executor.dry()).bound,
                              .width = SliceSize(fold.data, fold.axis),
                              .is_plain = !HasArg(fold.op) && !fold.weights.given() &&
                                          !fold.scale.given() && !fold.bias.given(),
                              .grouping = Pick(GroupingFor(slots))};
  const Method method = executor.Decide(ChooseScatter(facts));
  const bool has_table =
      method == Method::kCudaScatterAtomics || method == Method::kCudaScatterLastWriter;
  Executor other = executor;
  if (has_table) {
    ByTable(executor, slots, work, facts, facts.table_bytes());
  } else {
    BySort(executor, slots, work, executor.Decide(GroupingFor(slots)),
           method == Method::kCudaScatterSortValues);
  }
  if (!executor.dry() || !facts.ignores_order()) return;

  // The workspace also serves smaller calls, so it allows for the largest that goes the other way.
  constexpr int64_t kPerEntry = Tuning::Atomics::kTableBytesPerEntry;
  if (has_table) {
    LinearIndex fewer = slots;
    fewer.size = std::min(slots.size, std::max<int64_t>(Tuning::Group::kBlockEntries,
                                                        facts.table_bytes() / kPerEntry));
    BySort(other, fewer, work, Pick(GroupingFor(fewer)), /*sorts_values=*/false);
  } else if (facts.grouping != Method::kCudaGroupSearch) {
    ByTable(other, slots, work, facts, std::min(facts.table_bytes(), kPerEntry * slots.size));
  }
  executor.arena().Cover(other.arena());
}

}  // namespace

Status Executor::FoldByIds(const FoldByIdsStep& step) {
  if (step.rows != nullptr) {
    FoldStep fold = step.fold;
    SKATTER_TRY(ResolveAndGroup(step.ids, step.segments, step.policy, nullptr, &fold.groups));
    if (step.rows->may_drop) fold.groups = RemoveDropped(fold.groups, *step.rows);
    Fold(fold);
    return {};
  }
  Run(*this, LinearIndexOf(step.ids, step.segments, step.policy), {step.fold});
  return {};
}

Status Executor::ScatterByIndex(const ScatterByIndexStep& step) {
  ScatterStep numbered = step.Unnumbered();
  if (step.rows.bases.rank > 1) numbered.rows = Linearize(step.rows).values;
  if (step.groups == nullptr) {
    Run(*this, step.given.slots, {FoldOf(numbered), &step});
    return {};
  }
  numbered.slots = *step.given.slots.planned;
  PrepareTable(*this, &step, numbered.slots, numbered.rows);
  Scatter(numbered);
  return {};
}

void Executor::Scatter(const ScatterStep& step) {
  const Arena::Scope scope(arena_);
  if (step.groups == nullptr) return Run(*this, CheckedIndex(step.slots).linear(), {FoldOf(step)});
  Combine(*this, FoldOf(step), GroupSparsely(step.slots, step.groups));
}

}  // namespace skatter::internal::cuda
