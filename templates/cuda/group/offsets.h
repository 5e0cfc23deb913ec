// Turns sorted ids into offsets.
#ifndef SKATTER_TEMPLATES_CUDA_GROUP_OFFSETS_H_
#define SKATTER_TEMPLATES_CUDA_GROUP_OFFSETS_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/group/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// Does one of the items(). A search for each id takes the same time however the ids are spread,
// where a thread that filled the gap before its position could be left with millions. Neighbours
// share most of their path.
struct FindOffsets : OffsetsArgs {
  SKATTER_DEVICE void operator()(int64_t i) const {
    if (i <= segments()) offsets[i] = sparse ? StartOfSparseGroup(i) : FirstAtLeast(i);
    if (i < Cuts::MultiplesIn(ids.count)) {
      const int64_t id = ids[i << kFoldShift];
      owners[i] = id == ids.bound ? segments() : sparse ? FirstAtLeast(id) : id;
    }
    if (i >= ids.count) return;
    if (names != nullptr) names[i] = ids[i];
    if (order_copy != nullptr)
      order_copy[i] = order != nullptr ? order[i] : static_cast<int32_t>(i);
  }

  SKATTER_DEVICE int32_t StartOfSparseGroup(int64_t position) const {
    if (position == 0) return 0;
    const int64_t before = ids[position - 1];
    const bool ends_run = position == ids.count || ids[position] != before;
    if (ends_run && before != ids.bound) return static_cast<int32_t>(position);
    return FirstAtLeast(std::min(before + 1, ids.bound));
  }

  SKATTER_DEVICE int32_t FirstAtLeast(int64_t id) const {
    uint32_t first = 0;
    for (auto left = static_cast<uint32_t>(ids.count); left > 0;) {
      const uint32_t half = left / 2;
      const bool past = ids[first + half] < id;
      first += past ? half + 1 : 0;
      left = past ? left - half - 1 : half;
    }
    return static_cast<int32_t>(first);
  }
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GROUP_OFFSETS_H_
