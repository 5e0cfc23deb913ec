// The gather family moves slices by words, which are as wide as a row's dtype and aligned to that.
//
// For the op gather, entry k takes slice sources[k] of `from`, or zeros if that is outside
// [0, bound). For assign, entry k stands for group k: unless that is empty, slice destinations[k]
// of `to` takes slice sources[the group's last member] of `from`. That member comes from
// `groups`, or from `last_writers` if those are given.
#ifndef SKATTER_TEMPLATES_CUDA_GATHER_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_GATHER_INTERFACE_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {

struct GatherArgs {
  // What locates a word: its offsets in bytes, leaving aside the slices that the index chooses, its
  // entry, and its coordinate along the axis that a thread steps along.
  enum Operand : uint8_t { kFrom, kTo, kEntry, kAlong, kOperands };

  // The words that a thread moves.
  static constexpr int StepsFor(int word) {
    return std::min(Tuning::Gather::kBytesPerThread / word, Tuning::Gather::kMostLoads);
  }

  Sliced from;
  Sliced to;
  Box<kOperands> threads;        // The first word of each,
  Box<kOperands>::Offsets step;  // and the way to its next,
  int64_t end;                   // while kAlong is below this.

  Numbers sources;  // For assign, these two are the identity if they are not given.
  Numbers destinations;
  uint64_t bound;
  Grouping groups;
  const uint32_t* last_writers;  // Each group's last member plus one, or 0 if it is empty.
};

struct GatherKernel {
  void (*move)(Queue&, const GatherArgs&);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GATHER_INTERFACE_H_
