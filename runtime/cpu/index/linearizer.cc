#include "runtime/cpu/index/linearizer.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"

namespace skatter::internal::cpu {
namespace {

bool HasWideValues(const LinearIndex& linear) {
  return linear.index != nullptr && linear.index->dtype == DType::kInt64;
}

bool MayRefuse(const LinearIndex& linear) {
  for (int c = 0; c < linear.coordinates; ++c) {
    if (linear.refuses(c)) return true;
  }
  return false;
}

// The values of an index with one coordinate, whose positions have rank 1.
Tensor Flatten(const LinearIndex& linear) {
  Tensor flat;
  flat.data = linear.index->data;
  flat.dtype = linear.index->dtype;
  flat.rank = 1;
  flat.size = flat.extents[0] = linear.size;
  flat.strides[0] = linear.positions.strides[0];
  return flat;
}

}  // namespace

Linearizer::Linearizer(const LinearIndex& linear, const Kernels& kernels)
    : linear_(linear),
      wide_(linear.wide()),
      kernels_(kernels.Find<LinearizeKernel>(Op::kLinearize, IndexType(HasWideValues(linear)))),
      range_kernel_(kernels.Find<IndexRangeKernel>(Op::kMinMax, IndexType(wide_))) {}

template <typename Number>
void Linearizer::CountRuns(int64_t first, int64_t count, Number* numbers) const {
  constexpr int64_t kWorthACall = 16;
  const int64_t origin = linear_.origin;
  const int64_t step = linear_.bases.inner_stride();
  linear_.bases.ForEachRun(first, count, [&](int64_t done, int64_t offset, int64_t length) {
    if (length >= kWorthACall) return kernel().count(numbers + done, length, origin + offset, step);
    for (int64_t i = 0; i < length; ++i) {
      numbers[done + i] = static_cast<Number>(origin + offset + i * step);
    }
  });
}

// Short runs are counted one by one only until they can be repeated a vector at a time.
template <typename Number>
void Linearizer::FillBases(int64_t first, int64_t count, Number* numbers) const {
  // Several vectors, so that none waits for the store of the one before.
  constexpr int64_t kPeriod = 64;
  const Lattice& bases = linear_.bases;
  const int64_t run = bases.extents[bases.rank - 1];
  const int64_t plane = bases.rank == 1 ? 0 : run * bases.extents[bases.rank - 2];
  if (run > kPeriod / 2 || plane < 4 * kPeriod) return CountRuns(first, count, numbers);

  const int64_t runs = kPeriod / run;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    length = std::min(count - done, plane - (first + done) % plane);
    CountRuns(first + done, std::min(length, runs * run), numbers + done);
    kernel().repeat(numbers + done, length, runs * run, runs * bases.strides[bases.rank - 2]);
  }
}

const std::byte* Linearizer::Origin(int c) const {
  const Tensor& index = *linear_.index;
  return index.data + (c == 0 ? 0 : c * index.strides[index.rank - 1]);
}

// Coordinate c of the entries, side by side: where they lie, or else in `buffer`.
template <typename T>
const T* Linearizer::Coordinates(int c, int64_t first, int64_t count, T* buffer) const {
  const std::byte* origin = Origin(c);
  const int64_t step = linear_.positions.inner_stride() / int64_t{sizeof(T)};
  const T* values = buffer;
  linear_.positions.ForEachRun(first, count, [&](int64_t done, int64_t offset, int64_t length) {
    const auto* from = reinterpret_cast<const T*>(origin + offset);
    if (length == count && step == 1) {
      values = from;
    } else if (step == 1) {
      std::copy_n(from, length, buffer + done);
    } else {
      for (int64_t i = 0; i < length; ++i) buffer[done + i] = from[i * step];
    }
  });
  return values;
}

void Linearizer::Bases(int64_t first, int64_t count, void* bases) const {
  wide_ ? FillBases(first, count, static_cast<int64_t*>(bases))
        : FillBases(first, count, static_cast<int32_t*>(bases));
}

bool Linearizer::Fill(int64_t first, int64_t count, void* numbers) const {
  Bases(first, count, numbers);
  return FillFrom(numbers, first, count, numbers);
}

bool Linearizer::FillFrom(const void* bases, int64_t first, int64_t count, void* numbers) const {
  union {
    int32_t narrow[kBlock];
    int64_t wide[kBlock];
  } buffer;
  bool faulty = false;
  for (int c = 0; c < linear_.coordinates; ++c) {
    const void* values = HasWideValues(linear_)
                             ? static_cast<const void*>(Coordinates(c, first, count, buffer.wide))
                             : Coordinates(c, first, count, buffer.narrow);
    faulty |= kernel().add({.values = values,
                            .bases = c == 0 ? bases : numbers,
                            .slots = numbers,
                            .count = count,
                            .extent = linear_.extents[c],
                            .weight = linear_.weights[c],
                            .dropped = linear_.bound,
                            .wrap = linear_.policy.wrap_negative,
                            .clamp = linear_.policy.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP,
                            .drop = linear_.policy.may_drop()});
  }
  return faulty;
}

// The first fault from entry `first` on.
Status Linearizer::FindFault(int64_t first) const {
  for (int64_t entry = first; entry < linear_.size; ++entry) {
    const int64_t offset = linear_.positions.OffsetOf(entry);
    for (int c = 0; c < linear_.coordinates; ++c) {
      const int64_t value = Integers{Origin(c) + offset, HasWideValues(linear_)}[0];
      const int64_t extent = linear_.extents[c];
      const bool in_range = value >= (linear_.policy.wrap_negative ? -extent : 0) && value < extent;
      if (!in_range && linear_.refuses(c)) return linear_.OutOfRange(entry, c, value);
    }
  }
  return ChangedDuringCall(linear_.index->name);
}

Status Linearizer::Run(const Threads& threads, void* numbers, Indices* found) const {
  const int64_t width = wide_ ? sizeof(int64_t) : sizeof(int32_t);
  const bool may_refuse = MayRefuse(linear_);
  std::atomic<int64_t> first_faulty = linear_.size;
  std::atomic<bool> sorted = numbers != nullptr;
  threads.ForRanges(linear_.size, 8 * (1 + linear_.coordinates), [&](int64_t begin, int64_t end) {
    alignas(64) std::byte scratch[kBlock * sizeof(int64_t)];
    int64_t previous = 0;
    if (begin > 0) {
      Fill(begin - 1, 1, scratch);
      previous = Integers{scratch, wide_}[0];
    }
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      std::byte* to = numbers ? static_cast<std::byte*>(numbers) + first * width : scratch;
      if (Fill(first, count, to)) {
        AtomicMin(first_faulty, first);
        if (may_refuse) return;
      }
      if (!sorted.load(std::memory_order_relaxed)) continue;
      const IndexRange seen = RangeOf(to, count);
      if (!seen.sorted || seen.min < previous) sorted.store(false, std::memory_order_relaxed);
      previous = seen.max;
    }
  });
  const bool faulty = first_faulty < linear_.size;
  if (faulty && may_refuse) return FindFault(first_faulty);
  *found = {
      {numbers, wide_}, linear_.size, linear_.bound, faulty && linear_.policy.may_drop(), sorted};
  return {};
}

bool UseInPlace(const Env& env, const LinearIndex& linear, Indices* numbers) {
  if (!linear.is_adjacent()) return false;
  if (linear.planned != nullptr) {
    if (!linear.planned->may_drop) *numbers = *linear.planned;
    return !linear.planned->may_drop;
  }
  const IndexRange seen = RangeOf(env, Flatten(linear));
  if (seen.min < 0 || seen.max >= linear.extents[0]) return false;
  *numbers = {.values = {linear.index->data, HasWideValues(linear)},
              .size = linear.size,
              .bound = linear.extents[0],
              .sorted = seen.sorted,
              .borrowed = true};
  return true;
}

Status Check(const Env& env, const LinearIndex& linear) {
  if (env.dry() || !MayRefuse(linear)) return {};
  if (linear.coordinates == 1 && linear.positions.rank == 1) {
    const IndexRange seen = RangeOf(env, Flatten(linear));
    const int64_t extent = linear.extents[0];
    if (seen.min >= (linear.policy.wrap_negative ? -extent : 0) && seen.max < extent) return {};
  }
  Indices unused;
  return Linearizer(linear, env.kernels).Run(env.threads, nullptr, &unused);
}

Status Linearize(const Env& env, const LinearIndex& linear, Indices* numbers) {
  const bool plain = linear.is_plain();
  if (env.dry()) {
    const int64_t bound = linear.direct ? linear.bound : kTooLarge;
    if (!plain || linear.policy.may_rewrite()) env.arena.Take(linear.size * ResolvedSize(bound));
    *numbers = {{nullptr, bound > INT32_MAX}, linear.size, bound, linear.policy.may_drop()};
    return {};
  }
  if (plain && UseInPlace(env, linear, numbers)) return {};
  // A plain index that may not be rewritten has no room here, and is only searched for its fault.
  const Linearizer linearizer(linear, env.kernels);
  void* storage = plain && !linear.policy.may_rewrite()
                      ? nullptr
                      : env.arena.Take(linear.size * (linearizer.wide() ? 8 : 4));
  SKATTER_TRY(linearizer.Run(env.threads, storage, numbers));
  if (storage != nullptr) return {};
  return ChangedDuringCall(linear.index->name);
}

}  // namespace skatter::internal::cpu
