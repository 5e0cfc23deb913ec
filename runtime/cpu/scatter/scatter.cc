#include "runtime/cpu/scatter/scatter.h"

#include <optional>

#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/scatter/accumulators.h"
#include "runtime/cpu/scatter/choice.h"
#include "runtime/cpu/scatter/divisors.h"
#include "runtime/cpu/scatter/facts.h"
#include "runtime/cpu/scatter/last_writer.h"
#include "runtime/cpu/scatter/owner_computes.h"
#include "runtime/cpu/scatter/slices.h"
#include "runtime/cpu/scatter/sort_and_fold.h"

namespace skatter::internal::cpu {
namespace {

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
    if (owner_.has_value() && owner_->CanCount()) {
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

}  // namespace skatter::internal::cpu
