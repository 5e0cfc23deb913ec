// Chooses how to fold groups, and how to find the gradient of a fold.
#ifndef SKATTER_RUNTIME_CPU_REDUCE_CHOICE_H_
#define SKATTER_RUNTIME_CPU_REDUCE_CHOICE_H_

#include <cstdint>

#include "runtime/core/methods.h"
#include "runtime/cpu/tuning.h"

namespace skatter::internal::cpu {

struct FoldFacts {
  int64_t entries = 0;
  int64_t segments = 0;
  int64_t row_bytes = 0;
  bool is_one_plain_batch = false;  // See serial.h.
  bool suits_heads = false;         // See heads.h.
  bool suits_pipeline = false;      // See pipeline.h.
};

constexpr Choice ChooseFold(const FoldFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const bool is_small =
      SaturatingMul(facts.entries + facts.segments, facts.row_bytes) <= tuning.fold.serial_bytes;
  const bool fills_vectors = facts.row_bytes % kLineBytes == 0 ||
                             facts.row_bytes >= tuning.fold.shortest_ragged_pipelined_row;
  return {facts.is_one_plain_batch && is_small    ? kFoldSerial
          : facts.suits_heads                     ? kFoldHeads
          : facts.suits_pipeline && fills_vectors ? kFoldPipeline
                                                  : kFoldBatches,
          MethodSet()
              .Add(kFoldSerial, facts.is_one_plain_batch)
              .Add(kFoldHeads, facts.suits_heads)
              .Add(kFoldPipeline, facts.suits_pipeline)
              .Add(kFoldBatches)};
}

// See grad_of_adjacent.h.
struct GradientFacts {
  bool has_linear_scalars = false;
  bool has_runs_of_extrema = false;
  int64_t row_bytes = 0;  // In one strip.
};

constexpr Choice ChooseGradient(const GradientFacts& facts, const Tuning& tuning = kTuning) {
  using enum Method;
  const bool is_narrow = facts.row_bytes <= tuning.fold.widest_row_in_runs_bytes;
  return {facts.has_linear_scalars                 ? kGradientScalars
          : facts.has_runs_of_extrema && is_narrow ? kGradientRuns
                                                   : kGradientTerms,
          MethodSet(kGradientTerms)
              .Add(kGradientScalars, facts.has_linear_scalars)
              .Add(kGradientRuns, facts.has_runs_of_extrema)};
}

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_REDUCE_CHOICE_H_
