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

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/core/arena.h"
#include "runtime/core/gradient_steps.h"
#include "runtime/core/index.h"
#include "runtime/core/kernels.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/methods.h"
#include "runtime/core/scatter_steps.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/steps.h"
#include "runtime/core/tensor.h"
#include "runtime/core/unique_steps.h"
#include "templates/cuda/fault.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {

// Whether the index's options leave anything for a check to refuse.
bool MayRefuse(const LinearIndex& linear);

// The index's numbers, but for their values. Unless they are direct, a dry run knows no bound.
Indices NumbersLike(const LinearIndex& linear, bool dry);

struct Inspection {
  KernelRef<ResolveKernel> kernel;
  Guard guard;
  LinearizeArgs args;
};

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

  // Makes a fault fill these tensors with zeros. It refuses one that has gaps.
  Status ZeroOnFault(std::span<const Footprint, Guard::kMaxOutputs> outputs);

  // ---- resolve.cc -------------------------------------------------------------------------------

  // These give where in the workspace the answer will be. It is -1 if that is larger, or if
  // `*failed` is set.
  const int64_t* Largest(const Tensor& index);
  const int64_t* LongestSegment(const Groups& groups, const uint32_t* failed);

  Status Resolve(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* resolved);
  Status ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups);
  Indices Linearize(const LinearIndex& linear);
  Status Linearize(const LinearIndex& linear, Indices* numbers) {
    *numbers = Linearize(linear);
    return {};
  }
  Status Check(const LinearIndex& linear);

  // ---- group.cc ---------------------------------------------------------------------------------

  Status ResolveAndGroup(const Tensor& index, int64_t bound, IndexPolicy policy, Indices* ids,
                         Groups* groups, std::optional<ForGradient> use = {});
  Status BuildPlan(const Tensor& index, int64_t bound, IndexPolicy policy,
                   const PlanStorage& storage, Plan* plan);
  Groups Group(const Indices& ids);
  // Sparse groups are as many as the entries, and those that start inside a run are empty.
  SparseGroups GroupSparsely(const Indices& ids, const Groups* planned,
                             std::optional<ForGradient> use = {});

  // ---- regroup.cc -------------------------------------------------------------------------------

  Groups RemoveDropped(const Groups& groups, const Indices& rows);
  Indices Ungroup(const Groups& groups, bool only_last = false);
  Indices Renumber(const Indices& ids, const SparseGroups& sparse);
  Groups OneGroup(int64_t entries);

  // A GPU does without the short cuts that spare the CPU its groups or its ids.
  static bool SoftmaxUngrouped(const Indices& /*ids*/, const SoftmaxStep& /*step*/) {
    return false;
  }
  static bool RepeatSlices(const Tensor& /*table*/, int /*axis*/, const Groups& /*groups*/,
                           const Tensor& /*out*/) {
    return false;
  }
  static std::optional<Indices> KeepLastWriters(const Indices& /*slots*/) { return std::nullopt; }

  // ---- fold.cc and scatter.cc -------------------------------------------------------------------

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

  // Puts the method that is about to run in the trace.
  Method Decide(const Choice& choice) const {
    const Method method = Pick(choice);
    if (kernels_.trace != nullptr) kernels_.trace->NoteMethod(Name(method));
    return method;
  }

  // What a check of this many items of `argument` reports to. The first takes the gate from the
  // arena, so no Scope may be open.
  Guard GuardOf(const Tensor& argument, FaultKind kind, int64_t items);

  // Zeros in the workspace. With `before_check`, they open the gate too, which spares a launch.
  std::byte* TakeZeros(int64_t bytes, bool before_check);

  // The check of an index, which as yet writes nothing. With `proves_sorted` it reads a copy, since
  // the ids could otherwise change between the two reads that each one gets.
  Inspection InspectionOf(const LinearIndex& linear, bool proves_sorted = false);

  // Room for `count` keys, of uint32 or uint64, and as many int32 values.
  Pairs TakePairs(DType key, int64_t count);

  // Sorts stably by these bits of the keys. `pairs.keys` and `pairs.values` may move.
  void Sort(Pairs& pairs, int begin_bit, int end_bit);

  // Replaces each value by the sum up to and including it.
  void PrefixSums(int32_t* values, int64_t count);

  // The offsets of the runs of [0, count), as `count` groups of which the last ones are empty.
  // `heads` is 1 where a run starts and else 0, and becomes each position's run plus one.
  void FindRuns(int32_t* heads, int64_t count, int32_t* offsets);

  // The slots for the pieces of long segments.
  Cuts Cut(const Groups& groups);

  // Gives each group's slice of `out` its last entry's slice of `data`. Those entries come from the
  // step's groups, or else from `last_writers`, as in GatherArgs.
  void Assign(const FoldStep& step, const uint32_t* last_writers = nullptr);

 private:
  // Takes the gate from the arena, and returns true, if the call has none yet.
  bool TakeGate();

  // Copies an index to the workspace, and opens the gate.
  Tensor SteadyCopy(const Tensor& index);

  Queue queue_;
  Fault* record_;
  Kernels kernels_;
  Arena arena_;
  bool has_gate_ = false;
  Gate* gate_ = nullptr;
  std::array<Bytes, Guard::kMaxOutputs> zeroed_ = {};
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_EXECUTOR_H_
