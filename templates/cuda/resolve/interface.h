// The resolve family checks indices, turns them into numbers, and keeps the call's gate. Strides
// are in bytes.
#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/fault.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

// The number of entry k is origin + bases.At(k) + the sum over c of weights[c] * (coordinate c), or
// `dropped`.
struct LinearizeArgs {
  int64_t count;
  const std::byte* index;
  Box<1> positions;  // Of each entry's first coordinate.
  int64_t coordinate_stride;
  int coordinates;
  int64_t extents[kMaxRank];

  bool wrap;
  bool drop;
  bool clamp;
  bool promised_sorted;

  int64_t origin;
  Box<1> bases;
  int64_t weights[kMaxRank];
  int64_t dropped;
  void* numbers;  // Null: the index is only checked.
  bool wide_numbers;
};

// A 1-D index.
struct Values {
  const std::byte* data;
  int64_t stride;
  int64_t count;
};

struct ResolveKernel {
  // The guard has no gate if the options leave nothing to refuse.
  void (*linearize)(Queue&, const Guard&, const LinearizeArgs&);
  // Puts at least one value side by side in `to`, and opens the gate unless that is null.
  void (*copy)(Queue&, const Values&, void* to, Gate*);
  void (*check_offsets)(Queue&, const Guard&, const void* offsets, int64_t count, int64_t entries);
  void (*largest)(Queue&, const Values&, int64_t* largest);  // At least -1.

  void (*open)(Queue&, Gate*);
  void (*raise_if)(Queue&, const Guard&, const uint32_t* condition, bool opens_gate);
  void (*write_failed)(Queue&, uint32_t* failed);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_
