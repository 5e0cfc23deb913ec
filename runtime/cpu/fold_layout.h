// Cuts the axes that a fold does not reduce into strips, each of which is a matrix for a kernel.
//
// The axes are sorted by stride and fused. The innermost become the columns, and the rest are
// outer: a strip is one index of the outer axes, and one panel of the columns. Kernels need
// adjacent columns, so columns that are not adjacent in some tensor are packed.
#ifndef SKATTER_RUNTIME_CPU_FOLD_LAYOUT_H_
#define SKATTER_RUNTIME_CPU_FOLD_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "runtime/steps.h"

namespace skatter::internal::cpu {

enum Operand : uint8_t { kData, kOut, kArg, kWeights, kNumOperands };

struct Strip {
  std::byte* origin[kNumOperands];  // Slice 0 of each operand. Packed ones start at column 0.
  int64_t first_column;
  int64_t width;
  int64_t first_element;  // Its place when all strips' columns are laid end to end.
};

class FoldLayout {
 public:
  // 256 rows of a packed panel, which one block needs, stay in L2.
  static constexpr int64_t kPackedPanel = 64;

  FoldLayout(const FoldStep& step, int64_t max_panel);

  int64_t strips() const { return outer_size_ * panels_; }
  int64_t panel() const { return panel_; }
  bool packed(Operand operand) const { return packed_[operand]; }
  bool any_packed() const { return packed_[kData] || packed_[kOut] || packed_[kArg]; }
  int64_t axis_stride(Operand operand) const { return axis_strides_[operand]; }

  Strip StripAt(int64_t index) const;

  // Writes the offset in bytes of each of the strip's columns from a packed operand's origin.
  void ColumnOffsets(const Strip& strip, Operand operand, int64_t* offsets) const;

 private:
  struct Axis {
    int64_t extent;
    int64_t strides[kNumOperands];
  };

  void CollectAxes(const FoldStep& step);
  void FuseAxes();
  bool Adjacent(Operand operand, int first_axis) const;
  int ChooseOuterRank(int64_t entries) const;

  std::byte* bases_[kNumOperands];
  int64_t
      sizes_[kNumOperands];  // Of an element, and 0 for an operand that does not vary by column.
  int64_t axis_strides_[kNumOperands];
  bool packed_[kNumOperands] = {};

  Axis axes_[SKATTER_MAX_RANK];  // The outer ones, then the columns.
  int rank_ = 0;
  int outer_rank_ = 0;
  int64_t outer_size_ = 1;
  int64_t columns_ = 1;
  int64_t panel_ = 1;
  int64_t panels_ = 1;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_FOLD_LAYOUT_H_
