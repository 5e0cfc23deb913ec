#include "runtime/cpu/reduce/fold_grad.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/index/row_numbers.h"
#include "runtime/cpu/reduce/choice.h"
#include "runtime/cpu/reduce/grad_by_gather.h"
#include "runtime/cpu/reduce/grad_of_adjacent.h"
#include "runtime/cpu/reduce/grad_of_terms.h"
#include "runtime/cpu/reduce/grad_worker.h"
#include "templates/cpu/pointwise/interface.h"

namespace skatter::internal::cpu {

void FoldGrad(const Env& env, const FoldGradStep& step) {
  if (GatherSlopes(env, step)) {
    if (!step.grad_target.given()) return;
    return FoldGrad(env, {.op = step.op,
                          .axis = step.axis,
                          .grad = step.grad,
                          .ids = step.ids,
                          .groups = step.groups,
                          .include_target = step.include_target,
                          .grad_target = step.grad_target,
                          .slices = step.slices});
  }
  if (env.dry()) return GradOfTerms(env, step, nullptr);
  const Strips layout = GradWorker::LayOut(step);
  const Method method = env.Decide(ChooseGradient(FactsOfGradient(step, layout)));
  if (method == Method::kGradientScalars) return GradOfScalars(env, step, layout);
  if (method == Method::kGradientRuns) return GradOfRuns(env, step, layout);
  GradOfTerms(env, step, &layout);
}

Tensor MeanWeights(const Env& env, DType dtype, const Tensor& weights, const Indices& ids,
                   const Groups& groups) {
  const Tensor shares = TakeMeanWeights(env.arena, dtype, weights, ids.size);
  if (env.dry() || ids.bound == 0) return shares;

  const FoldGradKernel& kernel = env.Find<FoldGradKernel>(Op::kMean, dtype).Use();
  const auto read_ids = RangeKernelOf(env, ids.values);
  const auto share = [&](Range batch) {
    int64_t counts[GradWorker::kBatch];
    read_ids->copy64(ids.values.At(batch.begin), batch.size(), ids.last(), counts);
    groups.offsets.Visit([&, count = batch.size(), last = ids.bound - 1](const auto* offsets) {
      for (int64_t t = 0; t < count; ++t) {
        // Nothing reads the share of a dropped entry, so any segment's size will do for it.
        const int64_t id = std::min(counts[t], last);
        counts[t] = offsets[id + 1] - offsets[id];
      }
    });
    const auto rows_of = [&](const Tensor& tensor, int64_t head) {
      const int64_t first =
          batch.begin * tensor.strides[0] + (head > 0 ? head * tensor.strides[1] : 0);
      return TermRows{tensor.data + first, tensor.strides[0], kRowNumbers.data(), false};
    };
    FoldGradArgs args = {};
    args.count = batch.size();
    args.counts = counts;
    args.weights_are_narrow = IsNarrow(weights.dtype);
    for (int64_t head = 0; head < shares.extents[1]; ++head) {
      if (weights.given()) args.weights = rows_of(weights, head);
      args.out = rows_of(shares, head);
      kernel.share(args);
    }
  };
  const int workers = env.threads.WorkersFor(SaturatingMul(shares.size, 16));
  RangeQueue queue(workers, ids.size);
  env.threads.Run(workers, [&](int worker) {
    queue.Drain(worker, [&](Range part) { ForEachBatch(part, share); });
  });
  return shares;
}

void Narrow(const Env& env, const Tensor& from, const Tensor& to) {
  if (env.dry()) return;
  const auto kernel = env.Find<PointwiseKernel>(Op::kNarrow, to.dtype);
  const int workers = env.threads.WorkersFor(from.size * SizeOf(from.dtype));
  RangeQueue queue(workers, from.size);
  env.threads.Run(workers, [&](int worker) {
    queue.Drain(worker, [&](Range part) {
      kernel->run(from.data + part.begin * SizeOf(from.dtype),
                  to.data + part.begin * SizeOf(to.dtype), part.size());
    });
  });
}

}  // namespace skatter::internal::cpu
