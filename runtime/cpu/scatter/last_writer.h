// An assignment with several updates for each slot, of which it moves only the last.
//
// Each thread reads one part of the index, and notes in a table of its own which entry names
// each slot last. That is one plain store for an entry, however wide its row. The threads then
// share the slots, and take for each the latest of the notes.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_
#define SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_

#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/core/steps.h"
#include "runtime/cpu/layout/strips.h"
#include "runtime/cpu/parallel/threads.h"
#include "templates/cpu/filter/interface.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {

class LastWriter {
 public:
  // How many threads can read such an index, each with enough entries to pay for its table. It is 0
  // where storing every update is faster. `width` is the elements of a slot.
  static int CountParts(const Threads& threads, int64_t entries, int64_t slots, int64_t width);

  // Reads the index. The tables take less memory than groups of the same entries would.
  LastWriter(const ScatterStep& step, const Threads& threads, int parts, Arena& arena);

  // The filter is the one for 32 bits.
  void Move(const Strips& layout, const FilterKernel& filter,
            const ScatterFoldKernel& assign) const;

 private:
  // Writes each slot's last entry, or -1.
  void Merge(Range slots, int32_t* last) const;

  const ScatterStep& step_;
  const Threads& threads_;
  const int parts_;
  const int64_t pitch_;  // From one part's table to the next.
  int32_t* const tables_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_LAST_WRITER_H_
