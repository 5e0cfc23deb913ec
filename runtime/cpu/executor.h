// The steps that operations are made of, on the CPU.
//
// A step takes its memory from the arena, and if that is dry it stops there. A real step may look
// at the data and take less, but never more. What a dry step takes must not shrink as an extent
// grows, since a workspace has to serve smaller calls too.
//
// Only the steps that check their input return a Status, and an operation runs those before it
// writes.
#ifndef SKATTER_RUNTIME_CPU_EXECUTOR_H_
#define SKATTER_RUNTIME_CPU_EXECUTOR_H_

#include <cstdint>
#include <optional>

#include "runtime/core/accumulate_step.h"
#include "runtime/core/arena.h"
#include "runtime/core/gradient_steps.h"
#include "runtime/core/index.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/core/table.h"
#include "runtime/core/tensor.h"
#include "runtime/core/unique_steps.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/operations/few_rows.h"
#include "templates/cpu/index_range/interface.h"

namespace skatter::internal::cpu {

class Executor {
 public:
  Executor(const Threads& threads, Isa isa, Arena arena)
      : threads_(threads), isa_(isa), arena_(arena) {}

  const Arena& arena() const { return arena_; }

  // Memory for a temporary, until the call ends.
  std::byte* Allocate(int64_t bytes) { return arena_.Take(bytes); }

  // A call that has failed here has already returned.
  void WriteFailed(uint32_t* /*failed*/) const {}

  // ---- resolve.cc -------------------------------------------------------------------------------

  // It takes no memory.
  IndexRange RangeOf(const Tensor& index) const;

  // Checks a 1-D index and applies the policy. An index that needs no change is borrowed.
  Status Resolve(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* resolved);

  // The same, but always into `storage`, which has ResolvedSize(bound) bytes for each entry.
  Status ResolveInto(const Tensor& index, int64_t bound, IndexPolicy policy, void* storage,
                     Indices* resolved);

  // Checks offsets, and copies them.
  Status ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups);

  // ---- linearizer.cc ----------------------------------------------------------------------------

  // Checks the coordinates, and works out each entry's number. A plain index is borrowed.
  Status Linearize(const LinearIndex& linear, Indices* numbers);

  // Only checks them.
  Status Check(const LinearIndex& linear) const;

  // ---- gather.cc --------------------------------------------------------------------------------

  // Fails as Check() does, before it writes.
  Status Gather(const GatherStep& step) const;

  // ---- group.cc ---------------------------------------------------------------------------------

  // Sorts the entries by id, stably. Sorted ids need no order, and `order` is then left unwritten.
  Groups Group(const Indices& ids);
  Groups GroupInto(const Indices& ids, int32_t* offsets, int32_t* order);

  // As Group(), in time and memory that follow the entries, whatever their bound. `planned` is null
  // or a plan's groups of the same ids. A dry run gives the most groups that there may be.
  SparseGroups GroupSparsely(const Indices& ids, const Groups* planned);

  // Takes the entries that `rows` drops out of their groups.
  Groups RemoveDropped(const Groups& groups, const Indices& rows);

  void Iota(int32_t* values, int64_t count);

  // ---- fold.cc ----------------------------------------------------------------------------------

  void Fold(const FoldStep& step);

  // ---- dot.cc -----------------------------------------------------------------------------------

  // It takes no memory.
  void Dot(const DotStep& step) const;

  // ---- copy.cc ----------------------------------------------------------------------------------

  // The tensors have one shape and dtype, and any strides: 0 in `from` broadcasts. It takes no
  // memory. `conjugate` is only for complex dtypes.
  void Copy(const Tensor& from, const Tensor& to, bool conjugate = false) const;

  // A view of one zero, with the shape and dtype of `tensor`.
  static Tensor ZerosLike(const Tensor& tensor);

  // ---- softmax.cc and coordinates.cc ------------------------------------------------------------

  void Softmax(const SoftmaxStep& step);

  // There is at least one entry.
  Status GroupCoordinates(const CoordinateStep& step, Groups* groups);

  // Writes the entry at each position to a 1-D int64 tensor.
  void WriteOrder(const Groups& groups, const Tensor& out);

  // ---- unique.cc --------------------------------------------------------------------------------

  // The items of `data`, where they lie if their strides allow.
  Items AsItems(const Tensor& data, std::optional<int> axis);

  Uniques Factorize(const FactorizeStep& step);
  void TakeUniques(const TakeUniquesStep& step);

  // ---- fold_grad.cc -----------------------------------------------------------------------------

  void FoldGrad(const FoldGradStep& step);

  // Scatter() for the prod or div of real floats. Returns false if a partial result may have left
  // the range, and the slots that have entries are then unspecified. A dry run returns false.
  bool ScatterInRange(const ScatterStep& step);

  // The weights that make a sum of `dtype` a mean: those given, or 1, over the size of each entry's
  // group. They are in the accumulator type.
  Tensor MeanWeights(DType dtype, const Tensor& weights, const Indices& ids, const Groups& groups);

  // Rounds float32 values to the 16-bit dtype of `to`. Both are row-major. It takes no memory.
  void Narrow(const Tensor& from, const Tensor& to) const;

  // ---- ungroup.cc -------------------------------------------------------------------------------

  // The group of each entry. Those in none are dropped, or with `only_last` all but each group's
  // last.
  Indices Ungroup(const Groups& groups, bool only_last = false);

  // The same for the groups of `ids`, which dense groups leave as they are.
  Indices Renumber(const Indices& ids, const SparseGroups& sparse);

  Groups OneGroup(int64_t entries);

  // ---- scatter.cc -------------------------------------------------------------------------------

  // For integers: fails if an entry that is not dropped has a zero. It takes no memory.
  Status CheckDivisors(const ScatterStep& step) const;

  void Scatter(const ScatterStep& step);

  // ---- few_rows.cc ------------------------------------------------------------------------------

  // None of these takes memory. This does nothing and returns false if an index is out of range.
  bool GatherFew(const FewRows& rows) const;

  // Null if an index is out of range, or the scatter needs more than ScatterFew() does.
  const ScatterFoldKernel* KernelForFew(Op op, const FewRows& rows) const;
  void ScatterFew(const ScatterFoldKernel& kernel, const FewRows& rows) const;

  // ---- tally.cc ---------------------------------------------------------------------------------

  // Whether it is worth describing this many updates to Accumulate(), which may spare sorting some
  // ids.
  bool MayAccumulate(int64_t updates, int64_t ids = 0) const {
    return (updates >= 2048 || ids >= 256) && !arena_.dry();
  }

  // Checks the index and does the whole step, or does nothing and returns nothing. It makes do with
  // the workspace of the steps that it replaces.
  std::optional<Status> Accumulate(const AccumulateStep& step);

 private:
  template <typename Kernel>
  const Kernel* Find(Op op, DType dtype) const {
    return FindKernel<Kernel>(op, dtype, Device::kCpu, isa_);
  }

  const IndexRangeKernel& RangeKernelOf(Integers integers) const {
    return *Find<IndexRangeKernel>(Op::kMinMax, integers.dtype());
  }

  Status Check(const Tensor& index, int64_t bound, IndexPolicy policy, IndexRange* seen) const;
  bool IsInRange(const FewRows& rows) const;
  // Returns false, with nothing done, unless the fold is of a few plain rows.
  bool FoldFew(const FoldStep& step, const FoldKernel& kernel) const;
  bool UseInPlace(const LinearIndex& linear, Indices* numbers) const;
  Status Rewrite(const Tensor& index, int64_t bound, IndexPolicy policy, void* storage,
                 Indices* resolved) const;

  // Copies the values, with ResolvedSize(last) bytes for each, and returns whether all were in
  // [0, last]. Those of the copy are, either way.
  bool CopyInRange(Integers values, int64_t count, int64_t last, void* copy) const;
  // For a step that reads each value twice, and needs the same both times. It copies a borrowed
  // index to `storage`, which has ResolvedSize(index.last()) bytes for each entry.
  Indices Own(Indices index, void* storage) const;
  template <typename Key>
  int64_t SortIntoRuns(const Indices& ids, const int32_t* sorted_order, int32_t* offsets,
                       int32_t* order, int64_t* destinations);

  void ScatterInGroups(const ScatterStep& step, const ScatterFoldKernel* kernel);
  void ApplyToGroups(const ScatterStep& step, const Groups& groups,
                     const ScatterFoldKernel& kernel);

  const Threads& threads_;
  Isa isa_;
  Arena arena_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_EXECUTOR_H_
