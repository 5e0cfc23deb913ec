// CUB's device-wide calls, as host loops. Like CUB's own, they accept input that nothing has
// written.
#include <emulator_hooks.h>

#include <algorithm>
#include <array>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <span>
#include <vector>

#include "tests/emulator/contexts.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/report.h"
#include "tests/emulator/streams.h"

namespace skatter::emulator {
namespace {

// Elements in device memory, with their stamps.
template <typename T>
class Buffer {
 public:
  Buffer(const Memory& memory, T* data, size_t count)
      : data_(data), stamps_(memory.Require(data, count * sizeof(T)), count * sizeof(T)) {
    if (reinterpret_cast<uintptr_t>(data) % sizeof(T) != 0) Report("misaligned array for CUB");
  }

  T operator[](size_t i) const { return data_[i]; }

  bool IsWritten(size_t i) const { return std::ranges::count(StampsOf(i), kUnwritten) == 0; }
  bool IsWritten() const { return std::ranges::count(stamps_, kUnwritten) == 0; }

  void Set(size_t i, T value, bool written) const {
    data_[i] = value;
    std::ranges::fill(StampsOf(i), written ? kSettled : kUnwritten);
  }

  void Spoil() const { std::ranges::fill(stamps_, kUnwritten); }

 private:
  std::span<Stamp> StampsOf(size_t i) const { return stamps_.subspan(i * sizeof(T), sizeof(T)); }

  T* data_;
  std::span<Stamp> stamps_;
};

// Follows CUB's protocol for scratch memory, and queues work(memory).
template <typename F>
cudaError_t WithScratch(void* scratch, size_t& scratch_bytes, size_t count, cudaStream_t stream,
                        F work) {
  // CUB begins by asking for the current device, and takes any earlier error of the thread for the
  // failure of that question.
  if (cudaGetLastError() != cudaSuccess) return cudaErrorInvalidDevice;
  const size_t needed = count == 0 ? 1 : 767 + count / 8;
  if (scratch == nullptr) scratch_bytes = needed;
  if (scratch == nullptr || count == 0) return cudaSuccess;
  if (scratch_bytes < needed) return cudaErrorInvalidValue;
  if (before_each_launch) before_each_launch();
  return ApiCall([&] {
    return EnqueueKernel(stream, [=, memory = &Memory::Of(CurrentDevice())] {
      work(*memory);
      Buffer(*memory, static_cast<std::byte*>(scratch), needed).Spoil();
    });
  });
}

template <typename Key>
void Sort(const Memory& memory, cub::DoubleBuffer<Key> keys, cub::DoubleBuffer<int32_t> values,
          size_t count, Key mask, bool swaps) {
  const auto both = [&](auto& buffers) {
    return std::array{Buffer(memory, buffers.Current(), count),
                      Buffer(memory, buffers.Alternate(), count)};
  };
  const auto key_buffers = both(keys);
  const auto value_buffers = both(values);

  struct Pair {
    Key key;
    int32_t value;
    bool has_value;
  };
  std::vector<Pair> pairs(key_buffers[0].IsWritten() ? count : 0);
  for (size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = {key_buffers[0][i], value_buffers[0][i], value_buffers[0].IsWritten(i)};
  }
  std::ranges::stable_sort(pairs, {}, [&](const Pair& pair) { return pair.key & mask; });

  for (const auto& buffer : key_buffers) buffer.Spoil();
  for (const auto& buffer : value_buffers) buffer.Spoil();
  for (size_t i = 0; i < pairs.size(); ++i) {
    key_buffers[swaps].Set(i, pairs[i].key, true);
    value_buffers[swaps].Set(i, pairs[i].value, pairs[i].has_value);
  }
}

void Scan(const Buffer<const int32_t>& terms, const Buffer<int32_t>& sums, size_t count) {
  uint32_t sum = 0;
  bool written = true;
  for (size_t i = 0; i < count; ++i) {
    sum += terms[i];
    written &= terms.IsWritten(i);
    sums.Set(i, static_cast<int32_t>(sum), written);
  }
}

}  // namespace
}  // namespace skatter::emulator

namespace cub {

namespace emulator = skatter::emulator;

template <typename Key>
cudaError_t DeviceRadixSort::SortPairs(void* scratch, size_t& scratch_bytes,
                                       DoubleBuffer<Key>& keys, DoubleBuffer<int32_t>& values,
                                       size_t count, int begin_bit, int end_bit,
                                       cudaStream_t stream) {
  constexpr int kBits = 8 * sizeof(Key);
  if (begin_bit < 0 || end_bit < begin_bit || end_bit > kBits) {
    emulator::Report("sort on bits [%d, %d) of a key of %d", begin_bit, end_bit, kBits);
  }
  const int bits = end_bit - begin_bit;
  if (bits == 0) count = 0;
  const Key mask = bits == 0 ? 0 : ~Key{0} >> (kBits - bits) << begin_bit;
  // CUB swaps the buffers for each pass, whose number depends on the bits, the count and the GPU.
  const bool swaps = ((bits + 7) / 8 + count) % 2 != 0;
  const cudaError_t error = emulator::WithScratch(
      scratch, scratch_bytes, count, stream,
      [=](const auto& memory) { emulator::Sort(memory, keys, values, count, mask, swaps); });
  if (error != cudaSuccess || scratch == nullptr || count == 0) return error;
  keys.selector ^= swaps;
  values.selector ^= swaps;

  // One block sorts a single tile. Otherwise there are two memsets, a histogram and its scan, and
  // then a memset and a sweep for each 8 bits.
  constexpr size_t kSingleTile = size_t{256} * 19 * 4 / sizeof(Key);
  const int each = 2 + (bits + 7) / 8;
  emulator::requests.kernels += count <= kSingleTile ? 1 : each;
  emulator::requests.memsets += count <= kSingleTile ? 0 : each;
  return error;
}

template cudaError_t DeviceRadixSort::SortPairs(void*, size_t&, DoubleBuffer<uint32_t>&,
                                                DoubleBuffer<int32_t>&, size_t, int, int,
                                                cudaStream_t);
template cudaError_t DeviceRadixSort::SortPairs(void*, size_t&, DoubleBuffer<uint64_t>&,
                                                DoubleBuffer<int32_t>&, size_t, int, int,
                                                cudaStream_t);

cudaError_t DeviceScan::InclusiveSum(void* scratch, size_t& scratch_bytes, const int32_t* terms,
                                     int32_t* sums, size_t count, cudaStream_t stream) {
  if (scratch != nullptr && count > 0) emulator::requests.kernels += 2;  // One clears its state.
  return emulator::WithScratch(scratch, scratch_bytes, count, stream, [=](const auto& memory) {
    emulator::Scan({memory, terms, count}, {memory, sums, count}, count);
  });
}

}  // namespace cub
