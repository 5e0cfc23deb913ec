#include "runtime/cpu/scatter/scatter.h"

#include <optional>

#include "runtime/cpu/index/bounded.h"
#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/platform/caches.h"
#include "runtime/cpu/reduce/fold.h"
#include "runtime/cpu/scatter/accumulators.h"
#include "runtime/cpu/scatter/choice.h"
#include "runtime/cpu/scatter/divisors.h"
#include "runtime/cpu/scatter/last_writer.h"
#include "runtime/cpu/scatter/owner_computes.h"
#include "runtime/cpu/scatter/slices.h"
#include "runtime/cpu/scatter/sort_and_fold.h"
#include "runtime/cpu/sort/group.h"

namespace skatter::internal::cpu {
namespace {

// Whether to check the index before the choice. Accumulators spare that pass, but only the check
// can tell that an index which looks sorted really is.
bool ChecksFirst(const std::optional<Accumulation>& plan) {
  return !plan.has_value() ||
         (plan->shape.jobs() == 1 && plan->shape.has_rows() && plan->LooksSorted());
}

// The facts that a scatter and a reduction by ids have in common. `slots` may be unchecked, and
// then has no values.
ScatterFacts FactsOf(const Env& env, Op op, FoldStep::Mode mode, const Indices& slots,
                     const Tensor& updates, int axis, const Accumulation* plan) {
  const int64_t width = SliceSize(updates, axis);
  const int64_t row_bytes = width * SizeOf(updates.dtype);
  ScatterFacts facts = {.op = op,
                        .mode = mode,
                        .entries = slots.size,
                        .slots = slots.bound,
                        .element_bytes = SizeOf(updates.dtype),
                        .row_bytes = row_bytes,
                        .panel = width,
                        .sorted = slots.sorted,
                        .workers = env.threads.WorkersFor(
                            SaturatingMul(slots.size, row_bytes + kTuning.scatter.apply_cost)),
                        .near_bytes = NearBytes()};
  if (slots.sorted) facts.sorted_span = Bounded(slots)[slots.size - 1] - Bounded(slots)[0];
  if (plan != nullptr) {
    facts.accumulators = FactsOf(*plan);
    facts.looks_local = plan->LooksLocal();
    facts.strips = plan->shape.shares_index() ? plan->shape.all_batches() : 1;
    facts.panel = width / facts.strips;
  }
  return facts;
}

// The methods that need the index checked, and its slots numbered.
class SliceMethods {
 public:
  // For a dry run: makes room for whichever of them declares the most.
  static void Reserve(const Env& env, const ScatterStep& step) {
    SortAndFold(env, step);
    env.arena.Reserve(LastWriter::Workspace(step));
    if (OwnerComputes::Applies(env, step))
      env.arena.Reserve(OwnerComputes::Workspace(env.threads, step));
    if (CanAssignThenFold(step.op, ModeOf(step))) AssignThenFold(env, step);
  }

  SliceMethods(const Env& env, const ScatterStep& step)
      : env_(env), step_(step), layout_(LayOut(step)) {
    if (OwnerComputes::Applies(env, step)) owner_.emplace(env, step, layout_);
  }

  ScatterFacts Facts(const Accumulation* plan) const {
    ScatterFacts facts =
        FactsOf(env_, step_.op, ModeOf(step_), step_.slots, step_.updates, 0, plan);
    facts.strips = layout_.size();
    facts.panel = layout_.panel();
    facts.has_plan = step_.groups != nullptr;
    if (owner_.has_value()) {
      facts.owners = owner_->sharing();
      facts.strip_groups = owner_->strip_groups();
    }
    facts.can_record_last = LastWriter::Applies(step_);
    if (facts.can_record_last)
      facts.recording_threads = LastWriter::CountParts(env_.threads, step_);
    return facts;
  }

  void Run(Method method) {
    const Arena::Scope scope(env_.arena);
    if (method == Method::kScatterLastWriter) return LastWriter(env_, step_).Move(env_, layout_);
    if (method == Method::kScatterAssignThenFold) return AssignThenFold(env_, step_);
    if (method == Method::kScatterOwnerComputes && owner_.has_value()) return owner_->Run(env_);
    SortAndFold(env_, step_);
  }

 private:
  static FoldStep::Mode ModeOf(const ScatterStep& step) {
    return step.include_self ? FoldStep::Mode::kIncludeSelf : FoldStep::Mode::kReplace;
  }

  // The method scatter.assign_then_fold serves an extremum that leaves the target out. An extremum
  // may meet a term twice, so any update can take the target's place. For narrow rows, the second
  // pass costs less than a sort.
  static void AssignThenFold(const Env& env, const ScatterStep& step) {
    for (const Op op : {Op::kAssign, step.op}) {
      Scatter(env, {op, true, step.table, step.updates, step.slots, step.rows, step.groups});
    }
  }

  const Env& env_;
  const ScatterStep& step_;
  const Strips layout_;
  std::optional<OwnerComputes> owner_;
};

Status Number(const Env& env, const ScatterByIndexStep& step, ScatterStep* numbered) {
  return step.Number([&](const auto& linear, auto* to) { return Linearize(env, linear, to); },
                     numbered);
}

// Chooses the method, and runs it unless it has accumulators. It is out of line, so that its
// layouts are off the stack while those run, and `env` keeps its arena for them.
[[gnu::noinline]] Status ChooseAndRunOnSlices(const Env& env, const ScatterByIndexStep& step,
                                              const std::optional<Accumulation>& plan,
                                              Method* method) {
  Arena rest = env.arena;
  const Env with_numbers = {env.threads, env.kernels, rest};
  ScatterStep numbered = step.Unnumbered();
  const bool is_checked = ChecksFirst(plan);
  if (is_checked) SKATTER_TRY(Number(with_numbers, step, &numbered));

  SliceMethods methods(with_numbers, numbered);
  *method = env.Decide(ChooseScatter(methods.Facts(plan.has_value() ? &*plan : nullptr)));
  if (HasAccumulators(*method)) return {};
  if (!is_checked) SKATTER_TRY(Number(with_numbers, step, &numbered));
  if (step.DividesIntegers()) SKATTER_TRY(CheckDivisors(env, numbered));
  if (step.given.source != nullptr) Copy(env, *step.given.source, step.given.table);
  methods.Run(*method);
  return {};
}

}  // namespace

void Scatter(const Env& env, const ScatterStep& step) {
  if (env.dry()) return SliceMethods::Reserve(env, step);
  SliceMethods methods(env, step);
  methods.Run(env.Decide(ChooseScatter(methods.Facts(nullptr))));
}

Status ScatterByIndex(const Env& env, const ScatterByIndexStep& step) {
  const IndexedUpdates& given = step.given;
  ScatterStep numbered = step.Unnumbered();
  if (env.dry()) {
    ReserveAccumulators(env, given);
    SKATTER_TRY(Number(env, step, &numbered));
    Scatter(env, numbered);
    return {};
  }

  std::optional<Accumulation> plan;
  const bool others_sort =
      !numbered.include_self || !ScatterKernelFor(env, given.op, given.table.dtype);
  PlanAccumulators(env, given, others_sort, plan);
  Method method = {};
  SKATTER_TRY(ChooseAndRunOnSlices(env, step, plan, &method));
  return plan.has_value() && HasAccumulators(method) ? RunAccumulators(env, method, *plan)
                                                     : Status();
}

Status FoldByIds(const Env& env, const FoldByIdsStep& step) {
  FoldStep fold = step.fold;
  const Tensor& data = fold.data;
  const LinearIndex slots = LinearIndexOf(step.ids, step.segments, step.policy);
  // A query has no output.
  Tensor table = fold.out;
  table.dtype = data.dtype;
  table.size = SliceSize(data, fold.axis) * step.segments;
  IndexedUpdates given = {fold.op, fold.mode, fold.empty_value, slots,
                          data,    table,     nullptr,          fold.axis};
  std::optional<Accumulation> plan;
  if (data.size > 0 && !fold.weights.given() && !step.policy.promised_sorted) {
    if (env.dry()) {
      ReserveAccumulators(env, given);
    } else {
      for (int i = 0; i < data.rank; ++i) {
        const bool is_indexed = i == fold.axis;
        given.axes[i] = {data.extents[i], is_indexed ? step.ids.strides[0] : 0, data.strides[i],
                         is_indexed ? 0 : table.strides[i]};
      }
      PlanAccumulators(env, given, /*others_sort=*/true, plan);
    }
  }

  Indices ids = {{}, step.ids.size, step.segments};
  const bool is_checked = ChecksFirst(plan);
  Arena start = env.arena;
  if (is_checked) SKATTER_TRY(Resolve(env, step.ids, step.segments, step.policy, &ids));
  if (plan.has_value()) {
    const Method method =
        env.Decide(ChooseScatter(FactsOf(env, fold.op, fold.mode, ids, data, fold.axis, &*plan)));
    if (HasAccumulators(method))
      return RunAccumulators({env.threads, env.kernels, start}, method, *plan);
  }
  if (!is_checked) SKATTER_TRY(Resolve(env, step.ids, step.segments, step.policy, &ids));
  env.Note(Method::kScatterSortAndFold);
  fold.groups = Group(env, ids);
  Fold(env, fold);
  return {};
}

}  // namespace skatter::internal::cpu
