#ifndef SKATTER_TEMPLATES_CUDA_COORDINATES_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_COORDINATES_KERNELS_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "runtime/core/matrix.h"
#include "templates/cuda/check.h"
#include "templates/cuda/coordinates/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// An item is an entry, and a flaw is entry * kMaxRank + axis.
template <typename Index>
struct CoordinateInspection {
  static constexpr int kLoads = Tuning::kIndicesPerThread;
  static_assert(kMaxRank % kLoads == 0);

  SKATTER_DEVICE Index At(int64_t entry, int axis) const {
    return *reinterpret_cast<const Index*>(args.data + entry * args.entry_stride +
                                           axis * args.axis_stride);
  }

  SKATTER_DEVICE uint64_t Inspect(int64_t entry) const {
    int bad_axis = kMaxRank;
    uint64_t key = 0;
#pragma unroll 1
    for (int first = 0; first < args.rank; first += kLoads) {
      Index values[kLoads];
      Unroll<kLoads>([&](int i) { values[i] = first + i < args.rank ? At(entry, first + i) : 0; });
      Unroll<kLoads>([&](int i) {
        const auto value = static_cast<std::make_unsigned_t<Index>>(values[i]);
        if (value > args.largest[first + i]) bad_axis = std::min(bad_axis, first + i);
        key = key << args.bits[first + i] | value;
      });
    }
    if (pairs.keys != nullptr) {
      StoreNumber(pairs.keys, pairs.wide, entry, static_cast<int64_t>(key));
      pairs.values[entry] = static_cast<int32_t>(entry);
    }
    return bad_axis == kMaxRank ? Finding::kClean : entry * kMaxRank + bad_axis;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Finding& finding) const {
    const auto entry = static_cast<int64_t>(flaw / kMaxRank);
    const auto axis = static_cast<int>(flaw % kMaxRank);
    finding.position = entry * args.rank + axis;
    finding.value = At(entry, axis);
    finding.detail = args.extents[axis];
  }

  CoordinateArgs args;
  Pairs pairs;
};

template <typename Index>
void CheckCoordinates(Queue& queue, const Guard& guard, const CoordinateArgs& args,
                      const Pairs& pairs) {
  Check(queue, guard, args.entries, CoordinateInspection<Index>{args, pairs});
}

struct WidenEntry {
  SKATTER_DEVICE int64_t Fetch(int64_t position) const { return order.Map(position); }
  SKATTER_DEVICE void operator()(int64_t position, int64_t entry) const {
    *reinterpret_cast<int64_t*>(out.data + position * out.stride) = entry;
  }

  Numbers order;
  Sliced out;
};

void WriteOrder(Queue& queue, const int32_t* order, int64_t entries, Sliced out) {
  ForEach<Tuning::kIndicesPerThread>(queue, entries, WidenEntry{{order, false}, out});
}

template <Op, typename Index>
constexpr CoordinatesKernel MakeCoordinates() {
  return {CheckCoordinates<Index>, WriteOrder};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_COORDINATES_KERNELS_H_
