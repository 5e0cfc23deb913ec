// The resolve family checks indices, turns them into numbers, and keeps the call's gate. Strides
// are in bytes.
#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/fault.h"
#include "templates/cuda/group/interface.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {

// The number of entry k is origin + bases.At(k) + the sum over c of weights[c] * (coordinate c), or
// `dropped`. That of an entry at fault is 0.
struct LinearizeArgs {
  int64_t count;
  const std::byte* index;
  Box<1> positions;  // Of each entry's first coordinate.
  int64_t coordinate_stride;
  int coordinates;
  int64_t extents[kMaxRank] = {};

  bool wrap;
  bool drop;
  bool clamp;
  bool promised_sorted;

  int64_t origin;
  Box<1> bases;
  int64_t weights[kMaxRank] = {};
  int64_t dropped;
  bool wide_numbers;

  // These are written unless they are null.
  void* numbers = nullptr;
  void* keys = nullptr;  // The numbers again, for a sort.
  // What goes with each key: the entry, or if `payload` has data, its element of that.
  int32_t* values = nullptr;
  Sliced payload = {};
  Numbers payload_rows = {};  // If given, each entry's slice of `payload`.
  int payload_bytes = 0;      // 1, 2 or 4.
};

// Sorts the keys that a LinearizeArgs writes into the spare buffers of `pairs`, with their entries.
struct BlockGroupArgs {
  Pairs pairs;
  int bits;
  OffsetsArgs offsets;  // They are found too, unless `offsets.offsets` is null.
};

// A 1-D index.
struct Values {
  const std::byte* data;
  int64_t stride;
  int64_t count;
};

struct ResolveKernel {
  void (*linearize)(Queue&, const Guard&, const LinearizeArgs&);
  // The same, but it may leave the verdict to the caller's next launch, and returns whether it has.
  bool (*start_linearize)(Queue&, const Guard&, const LinearizeArgs&);
  // The same, and more, in a single block. There are at most Tuning::Group::kBlockEntries entries.
  void (*group_in_block)(Queue&, const Guard&, const LinearizeArgs&, const BlockGroupArgs&);

  // Puts at least one value side by side in `to`, and opens the gate unless that is open.
  void (*copy)(Queue&, const Values&, void* to, Gate*);
  // It also finds the `owners` of Cuts.
  void (*check_offsets)(Queue&, const Guard&, const Grouping&, int64_t* owners);

  // The largest value, or with `of_steps` the largest rise from one to the next. It is -1 if none
  // is larger, or if `*failed` is set.
  void (*largest)(Queue&, const Values&, bool of_steps, const uint32_t* failed, int64_t* largest);

  void (*check_plan)(Queue&, const Guard&, const uint32_t* failed);
  void (*clear)(Queue&, Bytes);  // A fault does not stop it.
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_INTERFACE_H_
