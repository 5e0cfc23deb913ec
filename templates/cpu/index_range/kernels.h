// The index_range family. Its check finds the minimum and maximum of an index, and whether it is
// sorted.
#ifndef SKATTER_TEMPLATES_CPU_INDEX_RANGE_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_INDEX_RANGE_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/index_range/batches.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
struct MinMax {
  using D = hn::ScalableTag<T>;
  // Before AVX-512 a 64-bit minimum is a compare and a blend, whose latency needs hiding.
  static constexpr int kVectors = 4;
  static constexpr int64_t kStep = kVectors * kLanes<D>;
  static constexpr int64_t kAhead = 4096 / sizeof(T);

  // Covers whole steps, each value with its successor, and returns how many values that was.
  static int64_t Adjacent(const T* values, int64_t count, IndexRange& result) {
    const D d;
    hn::Vec<D> min[kVectors];
    hn::Vec<D> max[kVectors];
    Unroll<kVectors>([&](auto i) { min[i] = max[i] = hn::Set(d, values[0]); });
    int64_t done = 0;
    const auto for_each_vector = [&](auto f) {
      Unroll<kVectors>([&](auto i) {
        const T* from = values + done + i * kLanes<D>;
        __builtin_prefetch(from + kAhead);
        const auto value = hn::LoadU(d, from);
        min[i] = hn::Min(min[i], value);
        max[i] = hn::Max(max[i], value);
        f(value, from);
      });
    };
    // The loads of the successors straddle cache lines, so they stop at the first descent.
    for (; result.sorted && done + kStep < count; done += kStep) {
      auto descents = hn::MaskFalse(d);
      for_each_vector([&](auto value, const T* from) {
        descents = hn::Or(descents, hn::Gt(value, hn::LoadU(d, from + 1)));
      });
      if (HWY_UNLIKELY(!hn::AllFalse(d, descents))) result.sorted = false;
    }
    for (; done + kStep < count; done += kStep) for_each_vector([](auto, const T*) {});
    Unroll<kVectors>([&](auto i) {
      min[0] = hn::Min(min[0], min[i]);
      max[0] = hn::Max(max[0], max[i]);
    });
    result.min = hn::ReduceMin(d, min[0]);
    result.max = hn::ReduceMax(d, max[0]);
    return done;
  }

  HWY_FLATTEN static IndexRange Run(const std::byte* values, int64_t stride, int64_t count) {
    IndexRange result;
    int64_t done = 0;
    if (stride == sizeof(T) && count > kStep) {
      done = Adjacent(reinterpret_cast<const T*>(values), count, result);
    }
    for (int64_t previous = INT64_MIN; done < count; ++done) {
      const int64_t value = *reinterpret_cast<const T*>(values + done * stride);
      result.min = HWY_MIN(result.min, value);
      result.max = HWY_MAX(result.max, value);
      result.sorted &= previous <= value;
      previous = value;
    }
    return result;
  }
};

template <template <typename> class Op, typename T>
constexpr IndexRangeKernel MakeIndexRange() {
  return {Op<T>::Run, Tables<T>::TakeRuns, Tables<T>::template Copy<int32_t>,
          Tables<T>::template Copy<int64_t>};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_INDEX_RANGE_KERNELS_H_
