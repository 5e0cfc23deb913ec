// The method gather.bands is cache blocking. It wins for wide rows from a table that is too large
// for the caches, if each row is read several times.
//
// In the order of the entries, every read would go to memory. So the table is cut into bands that
// stay in a cache, and each band's entries are filtered out of the index and copied together. The
// output is then written out of order, which costs little in whole lines that bypass the cache.
#ifndef SKATTER_RUNTIME_CPU_GATHER_BANDS_H_
#define SKATTER_RUNTIME_CPU_GATHER_BANDS_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/cpu/env.h"
#include "runtime/cpu/gather/choice.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {

// Entry k copies the row slots[k] of `table` to the row k of `out`. None is dropped.
struct BandedGather {
  GatherFacts Facts() const;
  void Run(const Env& env) const;

  Indices slots;
  ScatterRows table;
  ScatterRows out;
  int64_t row_bytes;
  bool streams;  // Whether the result may bypass the cache.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_GATHER_BANDS_H_
