// The method scatter.owner_computes gives each thread a range of the slots. Each thread reads the
// whole index, and applies the updates of its own range straight to the table, in order.
//
// Nothing is sorted, so it wins for rows that are too wide for accumulators, and for few updates.
// It loses where a hot slot or many threads would leave some idle, and where wide rows of a large
// table would be fetched from memory again and again.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_OWNER_COMPUTES_H_
#define SKATTER_RUNTIME_CPU_SCATTER_OWNER_COMPUTES_H_

#include <cstdint>

#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/scatter/choice.h"
#include "runtime/cpu/scatter/slot_ranges.h"

namespace skatter::internal::cpu {

class OwnerComputes {
 public:
  static bool Applies(const Env& env, const ScatterStep& step);
  static int64_t Workspace(const Threads& threads, const ScatterStep& step);

  // The step need not have the values of its slots until Run(). Without them, sharing() takes the
  // entries to be spread evenly.
  OwnerComputes(const Env& env, const ScatterStep& step, const Strips& layout);

  // False if a slot may fill a block of the fold, and there is no room to count the terms of all.
  bool CanCount() const;

  int64_t strip_groups() const { return strip_groups_; }
  SlotSharing sharing() const;

  void Run(const Env& env);

 private:
  void CutSlots();

  const ScatterStep& step_;
  const Strips& layout_;
  const int workers_;
  int64_t strip_groups_ = 1;
  int64_t num_ranges_ = 1;
  SlotRanges ranges_;  // One range of all the slots, until they are cut.
  const bool may_carry_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_OWNER_COMPUTES_H_
