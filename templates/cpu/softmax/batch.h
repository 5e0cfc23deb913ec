// A call's terms, copied side by side into the scratch. Only that copy and the one back know the
// dtype and the layout, so all the arithmetic is compiled once for each lane type.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_BATCH_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/common/elementary.h"
#include "templates/cpu/softmax/interface.h"
#include "templates/cpu/softmax/runs.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

HWY_INLINE bool IsDense(const SoftmaxRows& rows, int64_t row_bytes) {
  return rows.indices == nullptr && rows.stride == row_bytes;
}

// What a pass fetches meanwhile. Memory would idle during the long ones, and yet cannot serve all
// of a batch during one.
enum Fetches : uint8_t { kNextValues = 1, kNextGrad = 2, kOutput = 4 };

template <typename Lane>
class Batch {
 public:
  using D = hn::ScalableTag<Lane>;

  Batch(const SoftmaxArgs& args, int64_t element_bytes)
      : runs{args.bounds, args.runs, args.width},
        elements_(args.bounds[args.runs] * args.width),
        element_bytes_(element_bytes) {
    auto* next = reinterpret_cast<Lane*>(args.scratch);
    const auto take = [&](int64_t lanes) {
      Lane* buffer = next;
      next += SoftmaxBufferLanes(lanes);
      return buffer;
    };
    for (Lane** buffer : {&values, &work, &other}) *buffer = take(elements_);
    for (Lane** buffer : {&shift, &sum, &count}) *buffer = take(args.runs * args.width);

    const auto upcoming = [&](const SoftmaxRows& rows, int64_t skipped) {
      const bool dense = IsDense(rows, args.width * element_bytes);
      return dense ? reinterpret_cast<uintptr_t>(rows.data) + skipped * element_bytes
                   : reinterpret_cast<uintptr_t>(args.scratch);
    };
    next_values_ = upcoming(args.values, elements_);
    next_grad_ = upcoming(args.grad, elements_);
    out_ = upcoming(args.out, 0);
    if (element_bytes == sizeof(Lane) && IsDense(args.out, args.width * element_bytes)) {
      direct_out_ = reinterpret_cast<Lane*>(args.out.data);
    }
  }

  // Calls f(i) for each vector of the terms, or of the runs' rows. The last may reach past the end.
  template <int kFetches = 0, typename F>
  HWY_INLINE void ForTerms(F f) const {
    for (int64_t i = 0; i < elements_; i += kStep) {
      Fetch<kFetches>(i);
      Unroll<kVectors>([&](auto j) { f(i + j * kLanes<D>); });
    }
  }
  template <typename F>
  HWY_INLINE void ForRuns(F f) const {
    for (int64_t i = 0; i < runs.count * runs.width; i += kLanes<D>) f(i);
  }

  // As ForTerms(), but calls f(i, exp(exponent(i)) * 2^kScale).
  template <int kFetches, int kScale = 0, bool kMayVanish = true, typename Exponent, typename F>
  HWY_INLINE void ForPowers(Exponent exponent, F f) const {
    for (int64_t i = 0; i < elements_; i += kStep) {
      Fetch<kFetches>(i);
      Raw<D> powers[kVectors];
      Unroll<kVectors>([&](auto j) { powers[j] = ToRaw(exponent(i + j * kLanes<D>)); });
      ExpEach<kScale, kMayVanish>(powers);
      Unroll<kVectors>([&](auto j) { f(i + j * kLanes<D>, FromRaw(D(), powers[j])); });
    }
  }

  // The last pass, whose vectors are f(i). All but a few go straight to an output of the lane type.
  template <int kFetches, typename F>
  HWY_INLINE void ForResults(F f) const {
    for (int64_t i = 0; i < elements_; i += kStep) {
      Fetch<kFetches>(i);
      Lane* to = i < direct() ? direct_out_ : values;
      Unroll<kVectors>(
          [&](auto j) { hn::StoreU(f(i + j * kLanes<D>), D(), to + i + j * kLanes<D>); });
    }
  }

  // How many results that is. The others replace `values`.
  int64_t direct() const { return direct_out_ != nullptr ? elements_ / kStep * kStep : 0; }

  // Clears what ForTerms() reads past the end.
  HWY_INLINE void Pad(Lane* terms) const {
    Unroll<kVectors>(
        [&](auto j) { hn::StoreU(hn::Zero(D()), D(), terms + elements_ + j * kLanes<D>); });
  }

  Runs runs;
  // [terms][width]. For a gradient, `other` starts as `grad`.
  Lane* values;
  Lane* work;
  Lane* other;
  // [runs][width]. A summary is a row of each.
  Lane* shift;
  Lane* sum;
  Lane* count;

 private:
  static constexpr int kVectors = 4;
  static constexpr int64_t kStep = kVectors * kLanes<D>;

  template <int kFetches>
  HWY_INLINE void Fetch(int64_t i) const {
    // Not Unroll(): GCC takes a lambda that only prefetches to have no effect, and drops the call.
#pragma GCC unroll 4
    for (int64_t line = 0; line < kStep; line += kLine / int64_t{sizeof(Lane)}) {
      const int64_t offset = (i + line) * element_bytes_;
      // NOLINTBEGIN(performance-no-int-to-ptr): the next batch may lie outside the tensor.
      if (kFetches & kNextValues)
        __builtin_prefetch(reinterpret_cast<void*>(next_values_ + offset));
      if (kFetches & kNextGrad) __builtin_prefetch(reinterpret_cast<void*>(next_grad_ + offset));
      if (kFetches & kOutput) __builtin_prefetch(reinterpret_cast<void*>(out_ + offset));
      // NOLINTEND(performance-no-int-to-ptr)
    }
  }

  int64_t elements_;
  int64_t element_bytes_;
  uintptr_t next_values_;
  uintptr_t next_grad_;
  uintptr_t out_;
  Lane* direct_out_ = nullptr;
};

// Calls f(d, element, i) on vectors that cover the rows, where i counts elements in row-major
// order. It takes the widest that fit in a row, and the last of a row may overlap the one before.
template <typename T, class D, typename F>
HWY_INLINE void ForEachPiece(const SoftmaxRows rows, int64_t count, int64_t width, F f) {
  if constexpr (kLanes<D> > 1) {
    if (width < kLanes<D>) return ForEachPiece<T, hn::Half<D>>(rows, count, width, f);
  }
  const auto row_at = [&](int64_t t) {
    return rows.data + (rows.indices != nullptr ? rows.indices[t] : t) * rows.stride;
  };
  constexpr int64_t kLinesAhead = 128;
  if constexpr (kLanes<D> == 1) {
    int64_t t = 0;
    if (rows.indices != nullptr) {
      const auto at = [&](int64_t i) { return rows.data + rows.indices[i] * rows.stride; };
      for (int64_t i = 0; i < HWY_MIN(kLinesAhead, count); ++i) __builtin_prefetch(at(i));
#pragma GCC unroll 4
      for (; t < count - kLinesAhead; ++t) {
        __builtin_prefetch(at(t + kLinesAhead));
        f(D(), reinterpret_cast<T*>(at(t)), t);
      }
    }
    for (; t < count; ++t) f(D(), reinterpret_cast<T*>(row_at(t)), t);
  } else {
    const int64_t row_bytes = width * sizeof(T);
    const int64_t ahead = HWY_MIN(kLinesAhead * kLine / (row_bytes + kLine) + 1, count);
    for (int64_t t = -ahead; t < count; ++t) {
      if (t + ahead < count) {
        const std::byte* row = row_at(t + ahead);
        for (int64_t byte = 0; byte < row_bytes; byte += kLine) __builtin_prefetch(row + byte);
        __builtin_prefetch(row + row_bytes - 1);
      }
      if (t < 0) continue;
      T* row = reinterpret_cast<T*>(row_at(t));
      const int64_t last = width - kLanes<D>;
      for (int64_t c = 0; c < last; c += kLanes<D>) f(D(), row + c, t * width + c);
      f(D(), row + last, t * width + last);
    }
  }
}

template <typename T, typename Lane, typename F>
HWY_INLINE void ForEachPiece(const SoftmaxRows rows, const Runs runs, F f) {
  const int64_t count = runs.bounds[runs.count];
  if (!IsDense(rows, runs.width * sizeof(T))) {
    return ForEachPiece<T, hn::ScalableTag<Lane>>(rows, count, runs.width, f);
  }
  T* elements = reinterpret_cast<T*>(rows.data);
  using D = hn::ScalableTag<Lane>;
  const int64_t size = count * runs.width;
  if (size < 2 * kLanes<D>) {
    return ForEachVector<Lane>(size, [&](auto d, int64_t i) { f(d, elements + i, i); });
  }
  const auto pair = [&](int64_t i) {
    Unroll<2>([&](auto j) { f(D(), elements + i + j * kLanes<D>, i + j * kLanes<D>); });
  };
  const int64_t last = size - 2 * kLanes<D>;
  for (int64_t i = 0; i < last; i += 2 * kLanes<D>) pair(i);
  pair(last);
}

template <typename T, typename Lane>
HWY_NOINLINE HWY_FLATTEN void CopyIn(const SoftmaxRows& from, const Runs& runs, Lane* to) {
  ForEachPiece<T, Lane>(from, runs, [to](auto d, const T* element, int64_t i) {
    hn::StoreU(LoadWidened(d, element), d, to + i);
  });
}

template <typename T, typename Lane>
HWY_NOINLINE HWY_FLATTEN void CopyOut(const Batch<Lane>& batch, const SoftmaxRows& to) {
  const Runs runs = batch.runs;
  const Lane* from = batch.values;
  if (const int64_t done = batch.direct(); done > 0) {
    const int64_t left = runs.bounds[runs.count] * runs.width - done;
    std::memcpy(to.data + done * sizeof(Lane), from + done, left * sizeof(Lane));
    return;
  }
  ForEachPiece<T, Lane>(to, runs, [from](auto d, T* element, int64_t i) {
    StoreNarrowed(hn::LoadU(d, from + i), element);
  });
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_BATCH_H_
