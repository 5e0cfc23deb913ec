// A reduction by ids. Narrow rows go to accumulators, as a scatter into empty slots, and any others
// are grouped and folded.
#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/reduce/fold.h"
#include "runtime/cpu/scatter/accumulators.h"
#include "runtime/cpu/scatter/facts.h"
#include "runtime/cpu/scatter/scatter.h"
#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {
namespace {

// A sum or mean of complex numbers is that of each part, if empty segments get equal parts too.
bool FoldsByParts(const FoldStep& fold) {
  const int64_t part = SizeOf(fold.data.dtype) / 2;
  const std::byte* empty = fold.empty_value.bytes;
  return IsComplex(fold.data.dtype) && (fold.op == Op::kSum || fold.op == Op::kMean) &&
         fold.data.rank < SKATTER_MAX_RANK && std::equal(empty, empty + part, empty + part);
}

void SplitIntoParts(Tensor& tensor) {
  tensor.dtype = tensor.dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  tensor.size *= tensor.extents[tensor.rank] = 2;
  tensor.strides[tensor.rank++] = SizeOf(tensor.dtype);
}

// Accumulators find an element's arg by its place in the table.
bool LiesLike(const Tensor& arg, const Tensor& out) {
  for (int i = 0; i < out.rank; ++i) {
    if (out.extents[i] > 1 && arg.strides[i] != out.strides[i] * (8 / SizeOf(out.dtype)))
      return false;
  }
  return true;
}

// The step as a scatter.
class AsScatter {
 public:
  static bool Applies(const Env& env, const FoldByIdsStep& step) {
    const FoldStep& fold = step.fold;
    return step.ids.size > 0 && fold.data.size > 0 && !step.policy.promised_sorted &&
           fold.weights.rank <= 1 && (step.rows == nullptr || !step.rows->may_drop || env.dry()) &&
           (!fold.arg.given() || (LiesLike(fold.arg, fold.out) && !step.policy.may_drop()));
  }

  explicit AsScatter(const FoldByIdsStep& step)
      : slots_(LinearIndexOf(step.ids, step.segments, step.policy)),
        updates_(step.fold.data),
        table_(step.fold.out),
        given_{WithoutArg(step.fold.op),
               step.fold.mode,
               step.fold.empty_value,
               slots_,
               updates_,
               table_,
               nullptr,
               step.fold.axis} {
    const FoldStep& fold = step.fold;
    const int64_t slice = SliceSize(updates_, fold.axis);
    table_.dtype = updates_.dtype;  // A query has no output.
    table_.size = slice * step.segments;
    if (fold.weights.given()) given_.weights = &fold.weights;
    if (fold.arg.given()) given_.arg = &fold.arg;
    if (step.rows != nullptr) {
      given_.rows = step.rows;
      given_.row_stride = std::exchange(updates_.strides[fold.axis], 0);
      updates_.extents[fold.axis] = step.ids.size;
      updates_.size = SaturatingMul(slice, step.ids.size);
    }
    if (FoldsByParts(fold)) {
      SplitIntoParts(updates_);
      SplitIntoParts(table_);
    }
    for (int i = 0; fold.out.given() && i < updates_.rank; ++i) {
      const bool is_indexed = i == fold.axis;
      given_.axes[i] = {updates_.extents[i], is_indexed ? step.ids.strides[0] : 0,
                        updates_.strides[i], is_indexed ? 0 : table_.strides[i]};
    }
  }

  const IndexedUpdates& given() const { return given_; }

 private:
  static Op WithoutArg(Op op) {
    return op == Op::kArgmin ? Op::kMin : op == Op::kArgmax ? Op::kMax : op;
  }

  const LinearIndex slots_;
  Tensor updates_;
  Tensor table_;
  IndexedUpdates given_;
};

}  // namespace

Status FoldByIds(const Env& env, const FoldByIdsStep& step) {
  std::optional<AsScatter> scatter;
  std::optional<Accumulation> plan;
  if (AsScatter::Applies(env, step)) {
    const IndexedUpdates& given = scatter.emplace(step).given();
    env.dry() ? ReserveAccumulators(env, given)
              : PlanAccumulators(env, given, /*others_sort=*/true, plan);
  }

  Indices ids = {{}, step.ids.size, step.segments};
  const bool is_checked = ChecksFirst(plan);
  Arena start = env.arena;
  if (is_checked) SKATTER_TRY(Resolve(env, step.ids, step.segments, step.policy, &ids));
  if (plan.has_value()) {
    const IndexedUpdates& given = plan->step;
    const Method method = env.Decide(ChooseScatter(
        FactsOf(env, given.op, given.mode, ids, given.updates, given.first_indexed, &*plan)));
    if (HasAccumulators(method))
      return RunAccumulators({env.threads, env.kernels, start}, method, *plan);
  }
  if (!is_checked) SKATTER_TRY(Resolve(env, step.ids, step.segments, step.policy, &ids));
  env.Note(Method::kScatterSortAndFold);
  FoldStep fold = step.fold;
  fold.groups = Group(env, ids);
  if (step.rows != nullptr && step.rows->may_drop)
    fold.groups = RemoveDropped(env, fold.groups, *step.rows);
  Fold(env, fold);
  return {};
}

}  // namespace skatter::internal::cpu
