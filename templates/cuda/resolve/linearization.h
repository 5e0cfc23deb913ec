// Checks an index, and turns its entries into numbers and the keys of a sort.
#ifndef SKATTER_TEMPLATES_CUDA_RESOLVE_LINEARIZATION_H_
#define SKATTER_TEMPLATES_CUDA_RESOLVE_LINEARIZATION_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "templates/cuda/resolve/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

template <typename T>
SKATTER_DEVICE T IndexAt(const std::byte* data, int64_t offset) {
  return *reinterpret_cast<const T*>(data + offset);
}

// A flaw is entry * kMaxRank + coordinate. A descent counts only if every value is in range.
//
// A number comes from the very loads that were checked. The test for a descent loads the entry
// before again, so it proves the numbers sorted only if nothing can change the index.
template <typename T>
struct Linearization : LinearizeArgs {
  static constexpr uint64_t kDescent = uint64_t{1} << 62;

  struct Fetched {
    T first;
    uint32_t value;
  };

  SKATTER_DEVICE T Coordinate(int64_t entry, int c) const {
    return IndexAt<T>(index, positions.At(entry)[0] + c * coordinate_stride);
  }

  SKATTER_DEVICE uint32_t ValueOf(int64_t entry) const {
    if (payload.data == nullptr) return static_cast<uint32_t>(entry);
    const int64_t offset = payload_rows.Map(entry) * payload.stride;
    return payload_bytes == 4   ? IndexAt<uint32_t>(payload.data, offset)
           : payload_bytes == 2 ? IndexAt<uint16_t>(payload.data, offset)
                                : IndexAt<uint8_t>(payload.data, offset);
  }

  SKATTER_DEVICE Fetched Fetch(int64_t entry) const {
    return {coordinates > 0 ? Coordinate(entry, 0) : 0, ValueOf(entry)};
  }

  SKATTER_DEVICE uint64_t Inspect(int64_t entry, Fetched fetched) const {
    int64_t number = origin + bases.At(entry)[0];
    int outside = -1;
#pragma unroll 1
    for (int c = 0; c < coordinates && outside < 0; ++c) {
      const int64_t extent = extents[c];
      int64_t value = c == 0 ? fetched.first : Coordinate(entry, c);
      if (wrap && value < 0) value += extent;
      if (clamp && extent > 0) value = std::clamp<int64_t>(value, 0, extent - 1);
      if (value >= 0 && value < extent) {
        number += value * weights[c];
      } else {
        outside = c;
      }
    }
    if (outside >= 0) number = drop ? dropped : 0;
    if (numbers != nullptr) StoreNumber(numbers, wide_numbers, entry, number);
    if (keys != nullptr) StoreNumber(keys, wide_numbers, entry, number);
    if (values != nullptr) values[entry] = static_cast<int32_t>(fetched.value);

    if (outside >= 0 && !drop) return entry * kMaxRank + outside;
    const bool descends = promised_sorted && entry > 0 && fetched.first < Coordinate(entry - 1, 0);
    return descends ? kDescent + entry * kMaxRank : Finding::kClean;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Finding& finding) const {
    const auto entry = static_cast<int64_t>(flaw % kDescent / kMaxRank);
    const auto c = static_cast<int>(flaw % kMaxRank);
    finding.position = entry * coordinates + c;
    finding.value = Coordinate(entry, c);
    finding.detail = extents[c];
    if (flaw < kDescent) return;
    finding.kind = FaultKind::kNotSorted;
    finding.detail = Coordinate(entry - 1, 0);
  }
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_RESOLVE_LINEARIZATION_H_
