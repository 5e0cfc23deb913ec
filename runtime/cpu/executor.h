// The steps that operations are made of, on the CPU. Each folder below this one has some of them,
// and env.h says how they take their memory.
//
// Only the steps that check their input return a Status, and an operation runs those before it
// writes.
#ifndef SKATTER_RUNTIME_CPU_EXECUTOR_H_
#define SKATTER_RUNTIME_CPU_EXECUTOR_H_

#include <cstdint>
#include <optional>

#include "runtime/cpu/env.h"
#include "runtime/cpu/gather/choice.h"
#include "runtime/cpu/gather/gather.h"
#include "runtime/cpu/gather/serial.h"
#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/reduce/dot.h"
#include "runtime/cpu/reduce/fold.h"
#include "runtime/cpu/reduce/fold_grad.h"
#include "runtime/cpu/scatter/last_writer.h"
#include "runtime/cpu/scatter/scatter.h"
#include "runtime/cpu/scatter/serial.h"
#include "runtime/cpu/softmax/coordinates.h"
#include "runtime/cpu/softmax/partition.h"
#include "runtime/cpu/softmax/softmax.h"
#include "runtime/cpu/sort/group.h"
#include "runtime/cpu/unique/unique.h"

namespace skatter::internal::cpu {

class Executor {
 public:
  Executor(const Threads& threads, const Kernels& kernels, Arena arena)
      : threads_(threads), kernels_(kernels), arena_(arena) {}

  const Arena& arena() const { return arena_; }

  // Memory for a temporary, until the call ends.
  std::byte* Allocate(int64_t bytes) { return arena_.Take(bytes); }

  // It takes no memory.
  IndexRange RangeOf(const Tensor& index) { return cpu::RangeOf(env(), index); }

  // Checks a 1-D index and applies the policy. An index that needs no change is borrowed.
  Status Resolve(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* resolved) {
    return cpu::Resolve(env(), index, bound, policy, resolved);
  }

  // Resolve() and then Group(). `ids` may be null.
  Status ResolveAndGroup(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* ids,
                         Groups* groups, std::optional<ForGradient> use = {}) {
    Indices resolved;
    SKATTER_TRY(Resolve(index, bound, policy, &resolved));
    *groups = cpu::Group(env(), resolved, use);
    if (ids != nullptr) *ids = resolved;
    return {};
  }

  // The same into a plan's storage, which also gets the order of ids that are sorted.
  Status BuildPlan(const Tensor& index, int64_t bound, IndexPolicy policy,
                   const PlanStorage& storage, Plan* plan) {
    SKATTER_TRY(ResolveInto(env(), index, bound, policy, storage.ids, &plan->ids));
    plan->groups = GroupInto(env(), plan->ids, storage.offsets, storage.order);
    if (plan->ids.sorted) Iota(env(), storage.order, index.size);
    return {};
  }

  // Checks offsets, and copies them.
  Status ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups) {
    return cpu::ResolveOffsets(env(), offsets, entries, groups);
  }

  // Checks the coordinates, and works out each entry's number. A plain index is borrowed.
  Status Linearize(const LinearIndex& linear, Indices* numbers) {
    return cpu::Linearize(env(), linear, numbers);
  }

  // Only checks them.
  Status Check(const LinearIndex& linear) { return cpu::Check(env(), linear); }

  // Fails as Check() does, before it writes.
  Status Gather(const GatherStep& step) { return cpu::Gather(env(), step); }

  // Sorts the entries by id, stably. Sorted ids need no order.
  Groups Group(const Indices& ids) { return cpu::Group(env(), ids); }

  // As Group(), in time and memory that follow the entries, whatever their bound. `planned` is null
  // or a plan's groups of the same ids. A dry run gives the most groups that there may be.
  SparseGroups GroupSparsely(const Indices& ids, const Groups* planned,
                             std::optional<ForGradient> use = {}) {
    return cpu::GroupSparsely(env(), ids, planned, use);
  }

  // Takes the entries that `rows` drops out of their groups.
  Groups RemoveDropped(const Groups& groups, const Indices& rows) {
    return cpu::RemoveDropped(env(), groups, rows);
  }

  void Fold(const FoldStep& step) { cpu::Fold(env(), step); }

  // It takes no memory.
  void Dot(const DotStep& step) { cpu::Dot(env(), step); }

  // The tensors have one shape and dtype, and any strides: 0 in `from` broadcasts. It takes no
  // memory. `conjugate` is only for complex dtypes.
  void Copy(const Tensor& from, const Tensor& to, bool conjugate = false) {
    cpu::Copy(env(), from, to, conjugate);
  }

  // A view of one zero, with the shape and dtype of `tensor`.
  static Tensor ZerosLike(const Tensor& tensor) { return cpu::ZerosLike(tensor); }

  void Softmax(const SoftmaxStep& step) { cpu::Softmax(env(), step); }

  // The same for ids that are not grouped, if that is quicker. Otherwise it returns false with
  // nothing done, as a dry run always does.
  bool SoftmaxUngrouped(const Indices& ids, const SoftmaxStep& step) {
    return SoftmaxByPartition(env(), ids, step);
  }

  // There is at least one entry.
  Status GroupCoordinates(const CoordinateStep& step, Groups* groups) {
    return cpu::GroupCoordinates(env(), step, groups);
  }

  // Writes the entry at each position to a 1-D int64 tensor.
  void WriteOrder(const Groups& groups, const Tensor& out) { cpu::WriteOrder(env(), groups, out); }

  // The items of `data`, where they lie if their strides allow.
  Items AsItems(const Tensor& data, std::optional<int> axis) {
    return cpu::AsItems(env(), data, axis);
  }

  Uniques Factorize(const FactorizeStep& step) { return cpu::Factorize(env(), step); }
  void TakeUniques(const TakeUniquesStep& step) { cpu::TakeUniques(env(), step); }

  void FoldGrad(const FoldGradStep& step) { cpu::FoldGrad(env(), step); }

  // Scatter() for the prod or div of real floats. Returns false if a partial result may have left
  // the range, and the slots that have entries are then unspecified. A dry run returns false.
  bool ScatterInRange(const ScatterStep& step) { return cpu::ScatterInRange(env(), step); }

  // The weights that make a sum of `dtype` a mean: those given, or 1, over the size of each entry's
  // group. They are in the accumulator type.
  Tensor MeanWeights(DType dtype, const Tensor& weights, const Indices& ids, const Groups& groups) {
    return cpu::MeanWeights(env(), dtype, weights, ids, groups);
  }

  // Rounds float32 values to the 16-bit dtype of `to`. Both are row-major. It takes no memory.
  void Narrow(const Tensor& from, const Tensor& to) { cpu::Narrow(env(), from, to); }

  // The group of each entry. Those in none are dropped, or with `only_last` all but each group's
  // last.
  Indices Ungroup(const Groups& groups, bool only_last = false) {
    return cpu::Ungroup(env(), groups, only_last);
  }

  // For real floats: copies each slice of `table` to those of its group's entries in `out`, and
  // zeros to the rest, where that needs no ids. Otherwise it returns false with nothing done, as a
  // dry run does.
  bool RepeatSlices(const Tensor& table, int axis, const Groups& groups, const Tensor& out) {
    return cpu::RepeatSlices(env(), table, axis, groups, out);
  }

  // Drops every entry but the last of each slot. It gives nothing in a dry run, or if the slots are
  // so many that grouping the entries is quicker.
  std::optional<Indices> KeepLastWriters(const Indices& slots) {
    return cpu::KeepLastWriters(env(), slots);
  }

  // As Ungroup(), for the groups of `ids`, which dense groups leave as they are.
  Indices Renumber(const Indices& ids, const SparseGroups& sparse) {
    return cpu::Renumber(env(), ids, sparse);
  }

  Groups OneGroup(int64_t entries) { return cpu::OneGroup(env(), entries); }

  // Checks the index, and for integers the divisors. Only then does it write.
  Status ScatterByIndex(const ScatterByIndexStep& step) { return cpu::ScatterByIndex(env(), step); }
  Status FoldByIds(const FoldByIdsStep& step) { return cpu::FoldByIds(env(), step); }
  void Scatter(const ScatterStep& step) { cpu::Scatter(env(), step); }

  // Whether a gather or a scatter of these rows may be small enough for the two steps below.
  static bool AreFew(const PlainRows& rows) {
    return rows.count > 0 && rows.width > 0 && PrefersSerialGather(rows.count, rows.row_bytes());
  }

  // These take no memory. Each does the whole call if it is small and sound, and otherwise returns
  // false with nothing done. A scatter calls fill_table() before it applies the updates.
  bool GatherIfFew(const PlainRows& rows) { return GatherSerially(env(), rows); }
  template <typename F>
  bool ScatterIfFew(Op op, const PlainRows& rows, F fill_table) {
    const auto kernel = ChooseSerialScatter(env(), op, rows);
    if (!kernel) return false;
    fill_table();
    ScatterSerially(env(), kernel, rows);
    return true;
  }

 private:
  Env env() { return {threads_, kernels_, arena_}; }

  const Threads& threads_;
  Kernels kernels_;
  Arena arena_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_EXECUTOR_H_
