// The steps that operations are made of, on CUDA. runtime/cpu/executor.h says what each does.
//
// A step only enqueues kernels, and knows of the data no more than a dry one does. So a step that
// checks its input returns success: a fault closes the call's gate, which stops the kernels after
// it. What a dry step takes must not shrink as an extent grows.
//
// Another stream may write to the caller's index during a call. So the Indices and Groups that a
// step gives are in the workspace or in a plan, and later steps may trust them.
#ifndef SKATTER_RUNTIME_CUDA_EXECUTOR_H_
#define SKATTER_RUNTIME_CUDA_EXECUTOR_H_

#include <cstdint>
#include <optional>
#include <span>

#include "runtime/core/arena.h"
#include "runtime/core/gradient_steps.h"
#include "runtime/core/index.h"
#include "runtime/core/kernels.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/scatter_steps.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/core/unique_steps.h"
#include "templates/cuda/fault.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {

class Executor {
 public:
  Executor(void* stream, skatter_status_record* record, const Kernels& kernels, Arena arena)
      : queue_{.stream = stream},
        record_(reinterpret_cast<Fault*>(record)),
        kernels_(kernels),
        arena_(arena) {}

  bool may_fault() const { return has_gate_; }

  std::byte* Allocate(int64_t bytes) { return arena_.Take(bytes); }

  // ---- faults.cc --------------------------------------------------------------------------------

  // Makes the call fail if the build of a plan among `operands` did.
  void CheckPlans(std::span<const Footprint> operands);

  // Writes whether the call has failed. It is the only step that a fault does not stop.
  void WriteFailed(uint32_t* failed);

  // ---- resolve.cc -------------------------------------------------------------------------------

  // Where in the workspace the largest value will be, or -1 if that is larger.
  const int64_t* Largest(const Tensor& index);

  Status Resolve(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* resolved);
  Status ResolveInto(const Tensor& index, int64_t bound, IndexPolicy policy, void* storage,
                     Indices* resolved);
  Status ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups);
  Status Linearize(const LinearIndex& linear, Indices* numbers);
  Status Check(const LinearIndex& linear);

  // ---- group.cc ---------------------------------------------------------------------------------

  Groups Group(const Indices& ids);
  Groups GroupInto(const Indices& ids, int32_t* offsets, int32_t* order);
  // Sparse groups are as many as the entries. Those past the last value are empty.
  SparseGroups GroupSparsely(const Indices& ids, const Groups* planned);
  Groups RemoveDropped(const Groups& groups, const Indices& rows);
  void Iota(int32_t* values, int64_t count);
  Indices Ungroup(const Groups& groups, bool only_last = false);
  Indices Renumber(const Indices& ids, const SparseGroups& sparse);
  Groups OneGroup(int64_t entries);

  // ---- fold.cc ----------------------------------------------------------------------------------

  void Fold(const FoldStep& step);
  Status FoldByIds(const FoldByIdsStep& step);
  Status ScatterByIndex(const ScatterByIndexStep& step);
  void Scatter(const ScatterStep& step);

  // ---- dot.cc -----------------------------------------------------------------------------------

  void Dot(const DotStep& step);

  // ---- copy.cc and gather.cc --------------------------------------------------------------------

  void Copy(const Tensor& from, const Tensor& to, bool conjugate = false);
  Tensor ZerosLike(const Tensor& tensor);
  Status Gather(const GatherStep& step);

  // ---- softmax.cc and coordinates.cc ------------------------------------------------------------

  void Softmax(const SoftmaxStep& step);
  Status GroupCoordinates(const CoordinateStep& step, Groups* groups);
  void WriteOrder(const Groups& groups, const Tensor& out);

  // ---- unique.cc --------------------------------------------------------------------------------

  Items AsItems(const Tensor& data, std::optional<int> axis);
  Uniques Factorize(const FactorizeStep& step);
  void TakeUniques(const TakeUniquesStep& step);

  // ---- fold_grad.cc -----------------------------------------------------------------------------

  void FoldGrad(const FoldGradStep& step);
  Tensor MeanWeights(DType dtype, const Tensor& weights, const Indices& ids, const Groups& groups);
  void Narrow(const Tensor& from, const Tensor& to);

  // The host could not learn the answer without waiting.
  static bool ScatterInRange(const ScatterStep& /*step*/) { return false; }

  // ---- What the steps are built from ------------------------------------------------------------

  Arena& arena() { return arena_; }
  Queue& queue() { return queue_; }
  bool dry() const { return arena_.dry(); }

  template <typename Kernel>
  KernelRef<Kernel> Find(Op op, DType dtype) const {
    return kernels_.Find<Kernel>(op, dtype);
  }

  // What a check of `argument` reports to. The first takes the gate from the arena, so no Scope may
  // be open.
  Guard GuardOf(const Tensor& argument, FaultKind kind);

  // Room for `count` keys, of uint32 or uint64, and as many int32 values.
  Pairs TakePairs(DType key, int64_t count);

  // Sorts stably by these bits of the keys. `pairs.keys` and `pairs.values` may move.
  void Sort(Pairs& pairs, int begin_bit, int end_bit);

  // Replaces each value by the sum up to and including it.
  void PrefixSums(int32_t* values, int64_t count);

  // The offsets of the runs of [0, count), as `count` groups of which the last ones are empty.
  // `heads` is 1 where a run starts and else 0, and becomes each position's run plus one.
  void FindRuns(int32_t* heads, int64_t count, int32_t* offsets);

  // The slots for the pieces of segments of at least 2^shift entries.
  Cuts Cut(const Groups& groups, int shift);

 private:
  // Takes the gate from the arena, and returns true, if the call has none yet. The next launch must
  // then open it, and those after that must pass it.
  bool TakeGate();
  // As GuardOf(), for a call that has its gate.
  Guard Describe(const Tensor& argument, FaultKind kind) const;

  Status CheckDivisors(const ScatterStep& step);

  // Gives each group's slice of the table its last entry's slice of the updates.
  void Assign(const ScatterStep& step, const SparseGroups& sparse);

  Queue queue_;
  Fault* record_;
  Kernels kernels_;
  Arena arena_;
  bool has_gate_ = false;
  Gate* gate_ = nullptr;
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_EXECUTOR_H_
