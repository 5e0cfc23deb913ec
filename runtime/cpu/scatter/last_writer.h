// The method scatter.last_writer moves only the last update of each slot. It wins for an assignment
// with several updates for each.
//
// Each thread reads one part of the index, and records in an array of its own which entry names
// each slot last. That is one plain store for an entry, however wide its row. The threads then
// share the slots, and take for each the latest of the records.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_

#include <cstdint>
#include <optional>

#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/layout/strips.h"

namespace skatter::internal::cpu {

class LastWriter {
 public:
  // How many threads can read the index, each with enough entries to pay for its records.
  static int CountParts(const Threads& threads, const ScatterStep& step);
  static bool Applies(const ScatterStep& step);
  static int64_t Workspace(const ScatterStep& step);

  // Reads the index.
  LastWriter(const Env& env, const ScatterStep& step);

  void Move(const Env& env, const Strips& layout) const;

 private:
  // Writes each slot's last entry, or -1.
  void Merge(Range slots, int32_t* last) const;

  const ScatterStep& step_;
  const int parts_;
  const int64_t pitch_;  // From one part's records to the next.
  int32_t* const records_;
};

// runtime/cpu/executor.h says what this step does.
std::optional<Indices> KeepLastWriters(const Env& env, const Indices& slots);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_
