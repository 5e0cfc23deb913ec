// Presents tensors that have any number of head axes to steps that take just one.
#ifndef SKATTER_RUNTIME_OPERATIONS_HEAD_RUNS_H_
#define SKATTER_RUNTIME_OPERATIONS_HEAD_RUNS_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/core/tensor.h"

namespace skatter::internal {

// Cuts the heads of two tables [rows, ..., width] and of their scores [entries, ...] into runs that
// are evenly spaced in all three. Row-major tensors make a single run. There is at least one head.
class HeadRuns {
 public:
  enum Operand : uint8_t { kFirstTable, kSecondTable, kScores, kOperands };
  using Views = std::array<Tensor, kOperands>;

  // With `as_one_run`, the layouts are ignored. That is for a dry run, whose workspace must serve
  // any layout, and needs most for the longest run.
  HeadRuns(const Tensor& first, const Tensor& second, const Tensor& scores, bool as_one_run)
      : tensors_{&first, &second, &scores} {
    for (int axis = 1; axis < first.rank - 1; ++axis) {
      Axis inner = {first.extents[axis], {}};
      if (inner.extent == 1) continue;
      Axis& outer = axes_[rank_ - 1];
      bool fuses = true;
      for (int i = 0; i < kOperands && !as_one_run; ++i) {
        inner.strides[i] = tensors_[i]->strides[axis];
        fuses &= outer.strides[i] == inner.extent * inner.strides[i];
      }
      if (fuses || outer.extent == 1) {
        inner.extent *= outer.extent;
        outer = inner;
      } else {
        axes_[rank_++] = inner;
      }
    }
    // Runs go along the longest axis, so that they are few.
    std::swap(axes_[0], *std::ranges::max_element(axes_, axes_ + rank_, {}, &Axis::extent));
  }

  int64_t size() const {
    int64_t runs = 1;
    for (int axis = 1; axis < rank_; ++axis) runs *= axes_[axis].extent;
    return runs;
  }

  // The tables as [rows, heads, width], and the scores as [entries, heads].
  Views operator[](int64_t run) const {
    Views views;
    for (int i = 0; i < kOperands; ++i) {
      const Tensor& whole = *tensors_[i];
      Tensor& view = views[i];
      view.name = whole.name;
      view.data = whole.data;
      view.dtype = whole.dtype;
      view.rank = i == kScores ? 2 : 3;
      view.extents[0] = whole.extents[0];
      view.strides[0] = whole.strides[0];
      view.extents[1] = axes_[0].extent;
      view.strides[1] = axes_[0].strides[i];
      view.extents[2] = i == kScores ? 1 : whole.extents[whole.rank - 1];
      view.strides[2] = whole.strides[whole.rank - 1];
      view.size = view.extents[0] * view.extents[1] * view.extents[2];
    }
    for (int axis = 1; axis < rank_; run /= axes_[axis++].extent) {
      for (int i = 0; i < kOperands; ++i) {
        if (views[i].size > 0) views[i].data += run % axes_[axis].extent * axes_[axis].strides[i];
      }
    }
    return views;
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t strides[kOperands];
  };

  const Tensor* tensors_[kOperands];
  Axis axes_[SKATTER_MAX_RANK] = {{1, {}}};
  int rank_ = 1;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_HEAD_RUNS_H_
