#ifndef SKATTER_RUNTIME_CPU_PARALLEL_MERGE_PATH_H_
#define SKATTER_RUNTIME_CPU_PARALLEL_MERGE_PATH_H_

#include <algorithm>
#include <cstdint>
#include <ranges>

#include "runtime/core/index.h"
#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {

// The merge path of Merrill and Garland's sparse matrix product, which cuts work on segments into
// equal stretches. Work is measured along a path that visits each segment
// and then its entries, so that neither many empty segments nor one giant one unbalances it.
class MergePath {
 public:
  // A place on the path: before a segment, or `inside` it by a whole number of units.
  struct Cut {
    int64_t segment;
    int64_t inside;
  };

  MergePath(const Groups& groups, int64_t stretches, int64_t unit)
      : groups_(groups), unit_(unit), stretch_(CeilDiv(DistanceTo(groups.segments), stretches)) {}

  Cut CutBefore(int64_t stretch) const {
    if (stretch == 0) return {0, 0};
    const int64_t distance = stretch * stretch_;
    if (distance >= DistanceTo(groups_.segments)) return {groups_.segments, 0};
    const int64_t segment =
        *std::ranges::partition_point(std::views::iota(int64_t{0}, groups_.segments),
                                      [&](int64_t s) { return DistanceTo(s + 1) <= distance; });
    return {segment, std::max<int64_t>(distance - DistanceTo(segment) - 1, 0) / unit_ * unit_};
  }

  // The row of the partial for a segment's first unit. Each cut segment starts in a stretch of its
  // own, and adding that stretch's number makes room for the last, short unit of the one before.
  int64_t FirstRow(int64_t segment) const {
    return groups_.offsets[segment] / unit_ + DistanceTo(segment) / stretch_;
  }

 private:
  int64_t DistanceTo(int64_t segment) const {
    return groups_.offsets[segment] - groups_.offsets[0] + segment;
  }

  const Groups& groups_;
  int64_t unit_;
  int64_t stretch_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PARALLEL_MERGE_PATH_H_
