#ifndef SKATTER_RUNTIME_CPU_UNIQUE_KEYS_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_KEYS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/arena.h"
#include "runtime/core/dtype.h"
#include "runtime/core/kernels.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/sort_key/interface.h"

namespace skatter::internal::cpu {

// How far `key` is above `least`, which may be further than an int64_t can tell.
constexpr uint64_t UnsignedDifference(int64_t least, int64_t key) {
  return static_cast<uint64_t>(key) - static_cast<uint64_t>(least);
}

// Reads strided values of any ordered dtype as int64 keys. They are converted a block at a time, in
// L1, which costs less on every pass than reading a wider copy from memory would.
class Keys {
 public:
  using Block = std::span<const int64_t>;
  static constexpr int64_t kBlock = 1024;

  Keys(const void* values, DType dtype, int64_t stride, int64_t count, const Kernels& kernels)
      : values_(static_cast<const std::byte*>(values)),
        dtype_(dtype),
        stride_(stride),
        count_(count),
        kernels_(kernels),
        convert_(kernels.Find<SortKeyKernel>(Op::kSortKey, dtype)),
        range_kernel_(kernels.Find<IndexRangeKernel>(Op::kMinMax, DType::kInt64)) {}

  // As many other keys, which are adjacent int64 values.
  Keys Over(const int64_t* keys) const {
    return {keys, DType::kInt64, sizeof(*keys), count_, kernels_};
  }

  Keys First(int64_t count) const { return {values_, dtype_, stride_, count, kernels_}; }

  DType dtype() const { return dtype_; }
  int64_t size() const { return count_; }

  // Calls f(position, key) for the keys of `range`, in order.
  template <typename F>
  void ForEach(Range range, F f) const {
    ForBlocks(range, [f](int64_t first, Block block) {
      ForEachAhead(block.data(), {0, std::ssize(block)},
                   [&](int64_t i) { f(first + i, block[i]); });
    });
  }

  // Calls f(the position of its first key, block) on the blocks of `range`, in order.
  template <typename F>
  void ForBlocks(Range range, F f) const {
    const bool as_they_are = dtype_ == DType::kInt64 && stride_ == sizeof(int64_t);
    alignas(64) int64_t converted[kBlock];
    for (int64_t first = range.begin; first < range.end; first += kBlock) {
      const int64_t length = std::min(kBlock, range.end - first);
      const std::byte* values = values_ + first * stride_;
      if (!as_they_are) convert_->run(values, stride_, length, converted);
      f(first, Block(as_they_are ? reinterpret_cast<const int64_t*>(values) : converted, length));
    }
  }

  // Calls f(position, key) for every key, on all threads.
  template <typename F>
  void ForEach(const Threads& threads, F f) const {
    threads.ForRanges(count_, 16, [&](int64_t begin, int64_t end) {
      ForBlocks({begin, end}, [f](int64_t position, Block block) {
        for (const int64_t key : block) f(position++, key);
      });
    });
  }

  IndexRange RangeOf(const Threads& threads, Arena& arena) const {
    const Arena::Scope scope(arena);
    const int parts = threads.WorkersFor(count_ * 4);
    auto* results = arena.Take<IndexRange>(parts);
    IndexRange whole;
    if (arena.dry()) return whole;
    threads.ForChunks(parts, parts, [&](int64_t part) {
      IndexRange result;
      ForBlocks(Part(count_, parts, part), [&](int64_t /*first*/, Block block) {
        Append(result,
               range_kernel_->run(std::as_bytes(block).data(), sizeof(int64_t), std::ssize(block)));
      });
      results[part] = result;
    });
    for (int part = 0; part < parts; ++part) Append(whole, results[part]);
    return whole;
  }

 private:
  static void Append(IndexRange& to, const IndexRange& next) {
    to = {std::min(to.min, next.min), std::max(to.max, next.max),
          to.sorted && next.sorted && to.max <= next.min};
  }

  const std::byte* values_;
  DType dtype_;
  int64_t stride_;
  int64_t count_;
  Kernels kernels_;
  KernelRef<SortKeyKernel> convert_;
  KernelRef<IndexRangeKernel> range_kernel_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_KEYS_H_
