#ifndef SKATTER_TEMPLATES_CUDA_SORT_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_SORT_KERNELS_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "runtime/core/matrix.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {
namespace {

// CUB fails with "invalid device" if the thread has a last error, even one that the host has dealt
// with, such as that of a cudaMalloc. An error that has spoilt the context cannot be cleared.
template <typename F>
void CallCub(Queue& queue, F call) {
  if (queue.error != 0) return;
  cudaGetLastError();
  queue.Note(call(static_cast<cudaStream_t>(queue.stream)));
}

// CUB takes the width of its offsets from the count's type, and no index has 2^31 entries.
template <typename Key>
void Sort(Queue& queue, Scratch& scratch, Pairs& pairs, int begin_bit, int end_bit) {
  cub::DoubleBuffer<Key> keys(static_cast<Key*>(pairs.keys), static_cast<Key*>(pairs.spare_keys));
  cub::DoubleBuffer<int32_t> values(pairs.values, pairs.spare_values);
  CallCub(queue, [&](cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(scratch.data, scratch.bytes, keys, values,
                                           static_cast<uint32_t>(pairs.count), begin_bit, end_bit,
                                           stream);
  });
  pairs = {keys.Current(),     values.Current(), keys.Alternate(),
           values.Alternate(), pairs.count,      pairs.wide};
}

void Scan(Queue& queue, Scratch& scratch, int32_t* values, int64_t count) {
  CallCub(queue, [&](cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch.data, scratch.bytes, values, values,
                                         static_cast<uint32_t>(count), stream);
  });
}

template <Op kOp, typename T>
constexpr SortKernel MakeSort() {
  if constexpr (kOp == Op::kSort) {
    return {Sort<T>, nullptr};
  } else {
    return {nullptr, Scan};
  }
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_SORT_KERNELS_H_
