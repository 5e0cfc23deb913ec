#ifndef SKATTER_TEMPLATES_CUDA_UNIQUE_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_UNIQUE_KERNELS_H_

#include "runtime/core/matrix.h"
#include "templates/cuda/unique/interface.h"
#include "templates/cuda/unique/keys.h"
#include "templates/cuda/unique/outputs.h"
#include "templates/cuda/unique/ties.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <Op, typename T>
constexpr UniqueKernel MakeUnique() {
  return {.element_bits = kElementBits<T>,
          .make_keys = MakeKeys<T>,
          .mark_heads = MarkHeads,
          .make_leading_keys = MakeLeadingKeys<T>,
          .break_ties = BreakTies<T>,
          .flag_first_items = FlagFirstItems,
          .number_uniques = NumberUniques,
          .write_inverse = WriteInverse,
          .take_uniques = TakeUniques<Word<sizeof(T)>>};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_UNIQUE_KERNELS_H_
