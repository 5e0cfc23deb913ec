// The tree that ends a sum along a row, whose partial sums a team of lanes holds. Sum j of the row
// is element j % kPack of lane j / kPack. A smaller team leaves out only sums that no column
// reaches.
#ifndef SKATTER_TEMPLATES_CUDA_ROW_SUM_H_
#define SKATTER_TEMPLATES_CUDA_ROW_SUM_H_

#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <int kHalf, typename A, int kPack>
SKATTER_DEVICE A AddOwnHalves(Pack<A, kPack> sums) {
  if constexpr (kHalf == 0) {
    return sums[0];
  } else {
    Unroll<kHalf>([&](int j) { sums[j] += sums[j + kHalf]; });
    return AddOwnHalves<kHalf / 2>(sums);
  }
}

// The first levels of the tree are between lanes, and the last within each.
template <typename A, int kPack>
SKATTER_DEVICE A AddHalves(const SubWarp& team, Pack<A, kPack> sums) {
  for (int half = team.size() / 2; half > 0; half /= 2) {
    const Pack<A, kPack> other = team.ShuffleXor(sums, half);
    Unroll<kPack>([&](int j) { sums[j] += other[j]; });
  }
  return AddOwnHalves<kPack / 2>(sums);
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_ROW_SUM_H_
