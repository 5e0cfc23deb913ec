// Checks indices and offsets. One vector scan clears good input, which is then used where it lies.
// Only input that has to be rewritten or refused is visited value by value.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

#include "runtime/cpu/executor.h"

namespace skatter::internal::cpu {
namespace {

bool IsWide(const Tensor& index) { return index.dtype == DType::kInt64; }

bool IsAdjacent(const Tensor& index) { return index.strides[0] == SizeOf(index.dtype); }

int64_t ValueAt(const Tensor& index, int64_t position) {
  return Integers{index.data + position * index.strides[0], IsWide(index)}[0];
}

// The first position for which is_bad(position, value) holds. There must be one, unless another
// thread is writing to the index; the search then ends at the last.
template <typename F>
int64_t FirstBad(const Tensor& index, F is_bad) {
  int64_t position = 0;
  while (position + 1 < index.size && !is_bad(position, ValueAt(index, position))) ++position;
  return position;
}

bool Descends(const Tensor& index, int64_t position) {
  return position > 0 && ValueAt(index, position) < ValueAt(index, position - 1);
}

// Writes f(value) for each value of `index`.
template <typename To, typename F>
void Transform(const Threads& threads, const Tensor& index, To* to, F f) {
  threads.ForRanges(index.size, 16, [&](int64_t begin, int64_t end) {
    const int64_t step = index.strides[0] / SizeOf(index.dtype);
    Integers{index.data, IsWide(index)}.Visit([=](const auto* from) {
      for (int64_t i = begin; i < end; ++i) to[i] = static_cast<To>(f(from[i * step]));
    });
  });
}

// What can be known of the resolved index without reading it.
Indices Foresee(const Tensor& index, int64_t bound, IndexPolicy policy) {
  return {.values = {},
          .size = index.size,
          .bound = bound,
          .may_drop = policy.may_drop(),
          .sorted = policy.stays_sorted()};
}

}  // namespace

ScanResult Executor::Scan(const Tensor& index) const {
  const ScanKernel& kernel = *Find<ScanKernel>(Op::kScan, index.dtype);
  const auto scan = [&](Range range) {
    // Ranges overlap, to see a descent between them.
    const int64_t begin = std::max<int64_t>(range.begin - 1, 0);
    return kernel.run(index.data + begin * index.strides[0], index.strides[0], range.end - begin);
  };
  const int workers = threads_.WorkersFor(SaturatingMul(index.size, SizeOf(index.dtype)));
  if (workers == 1) return scan({0, index.size});

  // A worker reports once, since this cache line is slower to move than a range is to scan.
  struct alignas(kLineBytes) {
    std::atomic<int64_t> min = ScanResult().min;
    std::atomic<int64_t> max = ScanResult().max;
    std::atomic<bool> sorted = true;
  } all;
  RangeQueue queue(workers, index.size);
  threads_.Run(workers, [&](int worker) {
    ScanResult own;
    queue.Drain(worker, [&](Range range) {
      const ScanResult part = scan(range);
      own = {std::min(own.min, part.min), std::max(own.max, part.max), own.sorted && part.sorted};
    });
    Improve(all.min, own.min);
    Improve(all.max, own.max, std::greater<>());
    if (!own.sorted) all.sorted.store(false, std::memory_order_relaxed);
  });
  return {all.min, all.max, all.sorted};
}

Status Executor::Check(const Tensor& index, int64_t bound, IndexPolicy policy,
                       ScanResult* scan) const {
  *scan = Scan(index);
  const int64_t lowest = policy.wrap_negative ? -bound : 0;
  const bool has_remedy =
      policy.may_drop() || (policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP && bound > 0);
  if (!has_remedy && (scan->min < lowest || scan->max >= bound)) {
    const int64_t bad =
        FirstBad(index, [&](int64_t, int64_t value) { return value < lowest || value >= bound; });
    return IndexOutOfRange(index.name, {&bad, 1}, ValueAt(index, bad), bound, policy.wrap_negative);
  }
  if (policy.promised_sorted && !scan->sorted) {
    const int64_t bad = FirstBad(index, [&](int64_t i, int64_t) { return Descends(index, i); });
    return NotSorted(index.name, bad, ValueAt(index, bad), ValueAt(index, bad - 1));
  }
  return {};
}

Indices Executor::Rewrite(const Tensor& index, int64_t bound, IndexPolicy policy,
                          void* storage) const {
  const int64_t wrap = policy.wrap_negative ? bound : 0;
  const int64_t below = policy.may_drop() ? bound : 0;
  const int64_t above = policy.may_drop() ? bound : bound - 1;
  const auto apply = [=](int64_t value) {
    value += wrap & (value >> 63);
    return value < 0 ? below : std::min(value, above);
  };

  Tensor rewritten = index;
  rewritten.data = static_cast<std::byte*>(storage);
  rewritten.strides[0] = ResolvedSize(bound);
  if (ResolvedSize(bound) == sizeof(int32_t)) {
    rewritten.dtype = DType::kInt32;
    Transform(threads_, index, static_cast<int32_t*>(storage), apply);
  } else {
    rewritten.dtype = DType::kInt64;
    Transform(threads_, index, static_cast<int64_t*>(storage), apply);
  }
  // Sorted ids with padding at their end come out sorted, whatever the padding was.
  const ScanResult scan = Scan(rewritten);
  return {{storage, IsWide(rewritten)}, index.size, bound, scan.max == bound, scan.sorted};
}

Status Executor::Resolve(const Tensor& index, int64_t bound, IndexPolicy policy,
                         Indices* resolved) {
  const bool may_rewrite = policy.may_rewrite() || !IsAdjacent(index);
  void* storage = arena_.Take(may_rewrite ? index.size * ResolvedSize(bound) : 0);
  *resolved = Foresee(index, bound, policy);
  if (arena_.dry()) return {};

  ScanResult scan;
  SKATTER_TRY(Check(index, bound, policy, &scan));
  if (IsAdjacent(index) && scan.min >= 0 && scan.max < bound) {
    *resolved = {{index.data, IsWide(index)}, index.size, bound, false, scan.sorted};
  } else {
    *resolved = Rewrite(index, bound, policy, storage);
  }
  return {};
}

Status Executor::ResolveInto(const Tensor& index, int64_t bound, IndexPolicy policy, void* storage,
                             Indices* resolved) {
  *resolved = Foresee(index, bound, policy);
  if (arena_.dry()) return {};
  ScanResult scan;
  SKATTER_TRY(Check(index, bound, policy, &scan));
  *resolved = Rewrite(index, bound, policy, storage);
  return {};
}

Status Executor::ResolveOffsets(const Tensor& offsets, int64_t entries, Groups* groups) {
  auto* adjacent = arena_.Take<int64_t>(IsAdjacent(offsets) ? 0 : offsets.size);
  *groups = {{offsets.data, IsWide(offsets)}, nullptr, offsets.size - 1, entries};
  if (arena_.dry()) return {};

  if (const ScanResult scan = Scan(offsets); !scan.sorted || scan.min < 0 || scan.max > entries) {
    const auto outside = [&](int64_t value) { return value < 0 || value > entries; };
    const int64_t bad = FirstBad(
        offsets, [&](int64_t i, int64_t value) { return outside(value) || Descends(offsets, i); });
    const int64_t value = ValueAt(offsets, bad);
    return Descends(offsets, bad) && !outside(value)
               ? OffsetsDecrease(offsets.name, bad, value, ValueAt(offsets, bad - 1))
               : OffsetOutOfRange(offsets.name, bad, value, entries);
  }
  if (!IsAdjacent(offsets)) {
    Transform(threads_, offsets, adjacent, [](int64_t value) { return value; });
    groups->offsets = {adjacent, true};
  }
  return {};
}

}  // namespace skatter::internal::cpu
