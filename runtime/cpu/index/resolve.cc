// Checks indices and offsets. One vector pass, which finds its range, clears a good index, which is
// then borrowed where it lies. Offsets are copied and the copy is checked, since every step relies
// on their order. Only input that has to be rewritten or refused is visited value by value.
#include "runtime/cpu/index/resolve.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

bool IsWide(const Tensor& index) { return index.dtype == DType::kInt64; }

bool IsAdjacent(const Tensor& index) { return index.strides[0] == SizeOf(index.dtype); }

// Returns the first error of check(position, value, the value before or INT64_MIN). The range shows
// a fault, so if there is none now, the index has changed.
template <typename F>
Status FirstFault(const Tensor& index, F check) {
  int64_t previous = INT64_MIN;
  for (int64_t position = 0; position < index.size; ++position) {
    const int64_t value = Integers{index.data + position * index.strides[0], IsWide(index)}[0];
    SKATTER_TRY(check(position, value, std::exchange(previous, value)));
  }
  return ChangedDuringCall(index.name);
}

// A tensor like `index`, whose values lie side by side in `storage` and go up to `last`.
Tensor CopyIn(void* storage, const Tensor& index, int64_t last) {
  Tensor copy = index;
  copy.data = static_cast<std::byte*>(storage);
  copy.strides[0] = ResolvedSize(last);
  copy.dtype = IndexType(copy.strides[0] == sizeof(int64_t));
  return copy;
}

// Writes f(value) to `copy` for each value of `index`.
template <typename F>
void Transform(const Threads& threads, const Tensor& index, const Tensor& copy, F f) {
  const auto write = [&]<typename To>(To* to) {
    threads.ForRanges(index.size, 16, [&](int64_t begin, int64_t end) {
      const int64_t step = index.strides[0] / SizeOf(index.dtype);
      Integers{index.data, IsWide(index)}.Visit([=](const auto* from) {
        for (int64_t i = begin; i < end; ++i) to[i] = static_cast<To>(f(ReadOnce(from + i * step)));
      });
    });
  };
  IsWide(copy) ? write(reinterpret_cast<int64_t*>(copy.data))
               : write(reinterpret_cast<int32_t*>(copy.data));
}

// What can be known of the resolved index without reading it.
Indices IndicesFromOptions(const Tensor& index, int64_t bound, IndexPolicy policy) {
  return {.values = {},
          .size = index.size,
          .bound = bound,
          .may_drop = policy.may_drop(),
          .sorted = policy.stays_sorted()};
}

Status Check(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
             IndexRange* seen) {
  *seen = RangeOf(env, index);
  const int64_t lowest = policy.wrap_negative ? -bound : 0;
  const bool has_remedy =
      policy.may_drop() || (policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP && bound > 0);
  if (!has_remedy && (seen->min < lowest || seen->max >= bound)) {
    return FirstFault(index, [&](int64_t position, int64_t value, int64_t /*previous*/) {
      if (value >= lowest && value < bound) return Status();
      return IndexOutOfRange(index.name, {&position, 1}, value, bound, policy.wrap_negative);
    });
  }
  if (policy.promised_sorted && !seen->sorted) {
    return FirstFault(index, [&](int64_t position, int64_t value, int64_t previous) {
      return value < previous ? NotSorted(index.name, position, value, previous) : Status();
    });
  }
  return {};
}

Status Rewrite(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
               void* storage, Indices* resolved) {
  const int64_t wrap = policy.wrap_negative ? bound : 0;
  const int64_t below = policy.may_drop() ? bound : 0;
  const int64_t above = policy.may_drop() ? bound : bound - 1;
  const auto apply = [=](int64_t value) {
    value += wrap & (value >> 63);
    return value < 0 ? below : std::min(value, above);
  };

  const Tensor rewritten = CopyIn(storage, index, bound);
  Transform(env.threads, index, rewritten, apply);
  // Sorted ids with padding at their end come out sorted, whatever the padding was.
  const IndexRange seen = RangeOf(env, rewritten);
  *resolved = {{storage, IsWide(rewritten)}, index.size, bound, seen.max == bound, seen.sorted};
  // The workspace has no room to sort ids that were promised to be sorted.
  return policy.stays_sorted() && !seen.sorted ? ChangedDuringCall(index.name) : Status();
}

// Copies the values, with ResolvedSize(last) bytes for each, and returns whether all were in
// [0, last]. Those of the copy are, either way.
bool CopyInRange(const Env& env, Integers values, int64_t count, int64_t last, void* copy) {
  KernelRef<IndexRangeKernel> kernel = RangeKernelOf(env, values);
  std::atomic<bool> in_range = true;
  env.threads.ForRanges(count, SizeOf(values.dtype()), [&](int64_t begin, int64_t end) {
    const auto run = [&]<typename To>(bool (*copier)(const void*, int64_t, int64_t, To*)) {
      return copier(values.At(begin), end - begin, last, static_cast<To*>(copy) + begin);
    };
    if (!(ResolvedSize(last) == sizeof(int32_t) ? run(kernel->copy32) : run(kernel->copy64))) {
      in_range.store(false, std::memory_order_relaxed);
    }
  });
  return in_range;
}

}  // namespace

IndexRange RangeOf(const Env& env, const Tensor& index) {
  KernelRef<IndexRangeKernel> kernel = env.Find<IndexRangeKernel>(Op::kMinMax, index.dtype);
  const auto range_of = [&](Range range) {
    // Ranges overlap, to see a descent between them.
    const int64_t begin = std::max<int64_t>(range.begin - 1, 0);
    return kernel->run(index.data + begin * index.strides[0], index.strides[0], range.end - begin);
  };
  const int workers = env.threads.WorkersFor(SaturatingMul(index.size, SizeOf(index.dtype)));
  if (workers == 1) return range_of({0, index.size});

  // A worker reports once, since this cache line is slower to move than a part of the index is to
  // read.
  struct alignas(kLineBytes) {
    std::atomic<int64_t> min = IndexRange().min;
    std::atomic<int64_t> max = IndexRange().max;
    std::atomic<bool> sorted = true;
  } all;
  RangeQueue queue(workers, index.size);
  env.threads.Run(workers, [&](int worker) {
    IndexRange own;
    queue.Drain(worker, [&](Range range) {
      const IndexRange part = range_of(range);
      own = {std::min(own.min, part.min), std::max(own.max, part.max), own.sorted && part.sorted};
    });
    AtomicMin(all.min, own.min);
    AtomicMax(all.max, own.max);
    if (!own.sorted) all.sorted.store(false, std::memory_order_relaxed);
  });
  return {all.min, all.max, all.sorted};
}

bool IsInRange(const Env& env, const PlainRows& rows) {
  if (rows.is_checked) return true;
  const IndexRange seen = RangeKernelOf(env, rows.index)
                              ->run(static_cast<const std::byte*>(rows.index.data),
                                    SizeOf(rows.index.dtype()), rows.count);
  return seen.min >= 0 && seen.max < rows.slots;
}

Indices Own(const Env& env, Indices index, void* storage) {
  if (!index.borrowed) return index;
  CopyInRange(env, index.values, index.size, index.last(), storage);
  index.values = {storage, OwnedSize(index) == sizeof(int64_t)};
  index.borrowed = false;
  return index;
}

Status Resolve(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
               Indices* resolved) {
  const bool may_rewrite = policy.may_rewrite() || !IsAdjacent(index);
  void* storage = env.arena.Take(may_rewrite ? index.size * ResolvedSize(bound) : 0);
  *resolved = IndicesFromOptions(index, bound, policy);
  if (env.dry()) return {};

  IndexRange seen;
  SKATTER_TRY(Check(env, index, bound, policy, &seen));
  if (IsAdjacent(index) && seen.min >= 0 && seen.max < bound) {
    *resolved = {.values = {index.data, IsWide(index)},
                 .size = index.size,
                 .bound = bound,
                 .sorted = seen.sorted,
                 .borrowed = true};
    return {};
  }
  return Rewrite(env, index, bound, policy, storage, resolved);
}

Status ResolveInto(const Env& env, const Tensor& index, int64_t bound, IndexPolicy policy,
                   void* storage, Indices* resolved) {
  *resolved = IndicesFromOptions(index, bound, policy);
  if (env.dry()) return {};
  IndexRange seen;
  SKATTER_TRY(Check(env, index, bound, policy, &seen));
  return Rewrite(env, index, bound, policy, storage, resolved);
}

Status ResolveOffsets(const Env& env, const Tensor& offsets, int64_t entries, Groups* groups) {
  const Tensor copy =
      CopyIn(env.arena.Take(offsets.size * ResolvedSize(entries)), offsets, entries);
  *groups = {{copy.data, IsWide(copy)}, nullptr, offsets.size - 1, entries};
  if (env.dry()) return {};

  const auto in_range = [=](int64_t value) { return value >= 0 && value <= entries; };
  bool copied = true;
  if (IsAdjacent(offsets)) {
    copied = CopyInRange(env, {offsets.data, IsWide(offsets)}, offsets.size, entries, copy.data);
  } else {
    Transform(env.threads, offsets, copy,
              [=](int64_t value) { return in_range(value) ? value : -1; });
  }
  if (const IndexRange seen = RangeOf(env, copy); copied && seen.sorted && seen.min >= 0) return {};
  return FirstFault(offsets, [&](int64_t position, int64_t value, int64_t previous) {
    if (!in_range(value)) return OffsetOutOfRange(offsets.name, position, value, entries);
    return value < previous ? OffsetsDecrease(offsets.name, position, value, previous) : Status();
  });
}

}  // namespace skatter::internal::cpu
