// What a copy, a gather or an assignment moves, as few axes of words that are as wide as can be.
#ifndef SKATTER_RUNTIME_CUDA_MOVE_H_
#define SKATTER_RUNTIME_CUDA_MOVE_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/core/tensor.h"
#include "templates/cuda/layout.h"

namespace skatter::internal::cuda {

struct Move {
  struct Axis {
    int64_t extent;
    int64_t from;  // Strides in bytes.
    int64_t to;
    int64_t entry = 0;  // The stride in an index, for the axes that run along one.
  };

  // The bytes of the tensors' axes from `first_axis` on, whose extents match and are not 0.
  Move(const Tensor& source, const Tensor& destination, int first_axis = 0);

  // Adds an axis in its place by `to`, outside those that it ties with.
  void Insert(const Axis& axis);
  Axis Remove(int i);

  // Joins the words that are adjacent on both sides, as far as their addresses allow. Those may
  // also move by any sum of the strides whose bits are in `further_strides`.
  void Widen(int64_t further_strides = 0);

  // The bits that are set in an address on one side, leaving aside the innermost axis.
  int64_t RunAddresses(int64_t Axis::* side) const;

  int64_t size() const;

  // That of the rows for these words.
  DType dtype() const { return kMoveTypes[std::countr_zero(static_cast<unsigned>(word))]; }

  const std::byte* from;
  std::byte* to;
  int word = 1;  // In bytes.
  int rank = 0;
  // Innermost first, and none of extent 1. An element that is not aligned needs one of its own.
  Axis axes[kMaxRank + 1];
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_MOVE_H_
