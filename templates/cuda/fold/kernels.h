// Picks each row's reduction. Integers run unsigned wherever that gives the same bits.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_KERNELS_H_

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "runtime/core/matrix.h"
#include "templates/cuda/check.h"
#include "templates/cuda/fold/atomics.h"
#include "templates/cuda/fold/interface.h"
#include "templates/cuda/fold/reductions.h"
#include "templates/cuda/fold/traversals.h"

namespace skatter::internal::cuda {
namespace {

template <typename T>
using Unsigned = std::conditional_t<std::is_integral_v<T>, Word<sizeof(T)>, T>;

template <typename T>
constexpr Unsigned<T> SignBitOf() {
  return static_cast<Unsigned<T>>(std::numeric_limits<T>::min());
}

template <typename T>
constexpr Extremum<Unsigned<T>> ExtremumOf(bool max) {
  using Key = typename Extremum<Unsigned<T>>::Key;
  const Key direction = max ? ~Key{0} : 0;
  if constexpr (std::is_integral_v<T>) {
    return {direction ^ SignBitOf<T>()};
  } else {
    return {direction};
  }
}

template <Op kOp, typename T>
auto ReductionOf(const FoldArgs& args) {
  if constexpr (kOp == Op::kArgmin || kOp == Op::kArgmax) {
    return ArgExtremum<Unsigned<T>>{ExtremumOf<T>(kOp == Op::kArgmax)};
  } else if constexpr (kOp == Op::kMin || kOp == Op::kMax) {
    return ExtremumOf<T>(kOp == Op::kMax);
  } else if constexpr (std::is_same_v<T, bool> && (kOp == Op::kSum || kOp == Op::kProd)) {
    return ExtremumOf<T>(kOp == Op::kSum);
  } else if constexpr (kOp == Op::kSum || kOp == Op::kSub) {
    return Sum<Unsigned<T>>{{}, kOp == Op::kSub};
  } else if constexpr (kOp == Op::kProd) {
    return Prod<Unsigned<T>>{};
  } else if constexpr (kOp == Op::kDiv) {
    return Quotient<T>{};
  } else if constexpr (kOp == Op::kLogsumexp) {
    return Logsumexp<T>{};
  } else if constexpr (kOp == Op::kVar || kOp == Op::kStd) {
    Variance<T> variance = {{static_cast<Term<T>>(args.correction), kOp == Op::kStd}, {}};
    std::memcpy(&variance.empty, args.empty_value, sizeof(T));
    return variance;
  } else if constexpr (kOp == Op::kWideSum || kOp == Op::kWideMean) {
    return Wide<T>{kOp == Op::kWideMean};
  } else if constexpr (kOp == Op::kMean && std::is_integral_v<T>) {
    return IntegerMean<Unsigned<T>>{SignBitOf<T>()};
  } else {
    static_assert(kOp == Op::kMean, "ReductionOf() must name each reduction of the matrix");
    return Mean<T>{};
  }
}

// A flaw is an entry.
template <typename T>
struct ZeroDivisors : DivisorsArgs {
  SKATTER_DEVICE T Fetch(int64_t item) const {
    const auto [entry, column] = columns.count.Divide(item);
    const int64_t offset = rows.Map(entry) * updates.stride + columns.box.At(column)[0];
    return *reinterpret_cast<const T*>(updates.data + offset);
  }

  SKATTER_DEVICE uint64_t Inspect(int64_t item, T divisor) const {
    if (divisor != 0) return Finding::kClean;
    const int64_t entry = columns.count.Divide(item).quotient;
    return slots[entry] != dropped ? entry : Finding::kClean;
  }

  SKATTER_DEVICE void Describe(uint64_t flaw, Finding& finding) const {
    finding.position = static_cast<int64_t>(flaw);
  }
};

template <typename T>
void CheckDivisors(Queue& queue, const Guard& guard, const DivisorsArgs& args) {
  Check(queue, guard, args.entries * args.columns.box.size, ZeroDivisors<T>{args});
}

template <Op kOp, typename T>
void FoldBy(Queue& queue, const FoldArgs& args) {
  Fold(queue, args, ReductionOf<kOp, T>(args));
}

template <Op kOp, typename T>
constexpr FoldKernel MakeFold() {
  using Reduction = decltype(ReductionOf<kOp, T>({}));
  FoldKernel kernel = {FoldBy<kOp, T>, nullptr, nullptr, kPackOf<Reduction>,
                       Sequential<Reduction> ? 0 : int{sizeof(typename Reduction::State)}};
  if constexpr (IgnoresOrder<Reduction>) {
    kernel.fold_atomically = [](Queue& queue, const AtomicFoldArgs& args) {
      FoldAtomically(queue, args, ReductionOf<kOp, T>({}));
    };
  }
  if constexpr (kOp == Op::kDiv && std::is_integral_v<T>) {
    kernel.check_divisors = CheckDivisors<Unsigned<T>>;
  }
  return kernel;
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_KERNELS_H_
