// The parts of an integer mean whose exact sums outgrow a vector lane.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_INTEGER_MEAN_H_
#define SKATTER_TEMPLATES_CPU_FOLD_INTEGER_MEAN_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold/output.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
HWY_INLINE void StoreMean(__int128 sum, int64_t count, const FoldRows& out, int64_t row,
                          int64_t column) {
  if (out.partial) {
    reinterpret_cast<__int128*>(out.Row(row))[column] = sum;
  } else {
    // A 128-bit division is a call into the compiler's library, and few sums need it.
    const auto low = static_cast<int64_t>(sum);
    reinterpret_cast<T*>(out.Row(row))[column] =
        static_cast<T>(low == sum ? low / count : sum / count);
  }
}

// For 64-bit elements. An add with carry for each keeps up with memory.
template <typename T>
HWY_FLATTEN void FoldMean64(const FoldArgs& shared) {
  const FoldArgs args = shared;  // A copy, which the stores cannot alias.
  for (int64_t run = 0; run < args.runs; ++run) {
    const int64_t begin = args.bounds[run];
    const int64_t end = args.bounds[run + 1];
    if (begin == end) continue;
    const auto fold = [&]<int kColumns>(int64_t first) {
      const std::byte* tile = args.data + first * sizeof(T);
      __int128 sums[kColumns] = {};
      for (int64_t t = begin; t < end; ++t) {
        __builtin_prefetch(tile + args.rows[t + kFoldLookahead / 2] * args.stride);
        const auto* row = reinterpret_cast<const T*>(tile + args.rows[t] * args.stride);
        Unroll<kColumns>([&](auto i) { sums[i] += row[i]; });
      }
      Unroll<kColumns>(
          [&](auto i) { StoreMean<T>(sums[i], end - begin, args.out, run, first + i); });
    };
    int64_t column = 0;
    for (; column + 4 <= args.width; column += 4) fold.template operator()<4>(column);
    for (; column < args.width; ++column) fold.template operator()<1>(column);
  }
}

template <typename T>
void MergeMean(const MergeArgs& args) {
  for (int64_t column = 0; column < args.width; ++column) {
    __int128 sum = 0;
    for (int64_t row = 0; row < args.count; ++row) {
      sum += RowOf<__int128>(args.partials.values, row, args.partials.stride)[column];
    }
    StoreMean<T>(sum, args.terms, args.out, 0, column);
  }
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_INTEGER_MEAN_H_
