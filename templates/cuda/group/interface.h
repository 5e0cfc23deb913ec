// The group family is what lies between the sorts and scans that turn ids into groups, and back.
#ifndef SKATTER_TEMPLATES_CUDA_GROUP_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_GROUP_INTERFACE_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/fault.h"
#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

// Ids that never decrease from one position to the next. The last ones may be `bound`: dropped.
struct SortedIds {
  constexpr int64_t operator[](int64_t position) const {
    return values[order != nullptr ? order[position] : position];
  }

  Numbers values;
  const int32_t* order;  // Null if `values` is by position already.
  int64_t count;
  int64_t bound;
};

// Finds the groups of sorted ids. Dense groups are one for each id below the bound. Sparse ones are
// one for each position: the first position of a run has all of the run, and the others are empty.
struct OffsetsArgs {
  constexpr int64_t segments() const { return sparse ? ids.count : ids.bound; }
  constexpr int64_t items() const {
    const bool by_position = names != nullptr || order_copy != nullptr;
    return std::max(segments() + 1, by_position ? ids.count : Cuts::MultiplesIn(ids.count));
  }

  SortedIds ids;
  bool sparse;
  int32_t* offsets = nullptr;
  int64_t* owners = nullptr;  // As in Cuts.

  // These are written unless they are null.
  int64_t* names = nullptr;  // Each position's id.
  int32_t* order_copy =
      nullptr;  // Each position's entry, which is `order`'s, or with none the position.
  const int32_t* order = nullptr;
};

// Takes the entries whose row is `bound` out of their groups.
struct RemovalArgs {
  Grouping groups;
  Numbers rows;
  int64_t bound;
  int32_t* kept_before;  // For each position, and for the end.
  int32_t* offsets;
  int32_t* order;
};

struct UngroupArgs {
  Grouping groups;
  Cuts cuts;
  bool only_last;
  void* ids;
  bool wide;
};

struct GroupKernel {
  // Unless `pending` is null, it also gives the verdict of that check, which has to have left ids
  // that are sorted and within their bound whatever it found.
  void (*find_offsets)(Queue&, const OffsetsArgs&, const Guard* pending);

  // `heads` holds each position's run plus one.
  void (*find_runs)(Queue&, const int32_t* heads, int64_t count, int32_t* offsets);

  // Raises last[slots[k]] to k + 1, for each entry k that is not dropped.
  void (*find_last_writers)(Queue&, Numbers slots, int64_t entries, int64_t dropped,
                            uint32_t* last);

  // In this order, with a prefix sum of `kept_before` between them.
  void (*mark_kept)(Queue&, const RemovalArgs&);
  void (*remove_dropped)(Queue&, const RemovalArgs&);

  void (*find_owners)(Queue&, const Grouping&, int64_t* owners);
  void (*ungroup)(Queue&, const UngroupArgs&);
  void (*one_group)(Queue&, int64_t entries, int64_t* offsets);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GROUP_INTERFACE_H_
