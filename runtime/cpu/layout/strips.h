// Presents tensors of any rank and strides to kernels, as matrices.
//
// A step works along one axis of its operands, whose slices become rows. The other axes, which the
// operands share, are sorted by stride and fused. The innermost become the columns, and the rest
// are outer. A strip is one index of the outer axes, and one panel of the columns. Kernels need
// adjacent columns, so an operand whose columns are not adjacent is packed.
#ifndef SKATTER_RUNTIME_CPU_LAYOUT_STRIPS_H_
#define SKATTER_RUNTIME_CPU_LAYOUT_STRIPS_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "runtime/core/tensor.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {

inline constexpr int kMaxOperands = 6;

struct Operand {
  const Tensor& tensor;  // Need not be given.
  // Set for weights, which are [rows] or [rows, the extent of axis 1], and constant along a row.
  bool per_row = false;
};

struct Strip {
  std::byte* origin[kMaxOperands];  // Row 0 of each operand. Packed ones start at column 0.
  int64_t first_column;
  int64_t width;
  int64_t first_element;  // Its place when all strips' columns are laid end to end.
};

// Operands are numbered in the order given. The first sets the order of the axes, and its slices
// are not empty.
class Strips {
 public:
  // 256 rows of a packed panel, which one block of a fold needs, stay in L2.
  static constexpr int64_t kPackedPanel = 64;

  // Only a sum along a row needs the columns in row-major order, however they lie in memory.
  enum class Order : uint8_t { kOfMemory, kRowMajor };

  // `rows` is how many the step will visit.
  Strips(std::initializer_list<Operand> operands, int axis, int64_t rows, int64_t max_panel,
         Order order = Order::kOfMemory);

  int64_t size() const { return outer_size_ * panels_; }
  Strip operator[](int64_t index) const;

  int64_t panel() const { return panel_; }
  bool packed(int operand) const { return (packed_ >> operand & 1) != 0; }
  bool any_packed() const { return packed_ != 0; }
  int64_t row_stride(int operand) const { return row_strides_[operand]; }

  // Whether each strip of the first operand, which has that many rows, has a long range of memory
  // to itself. A step that visits rows out of order then does best to finish one strip at a time.
  bool LieApart(int64_t rows) const;

  // Describes the strip's columns in an operand to a pack kernel. If the operand is packed, that
  // takes a table, which goes into `offsets` (kPackedPanel of them).
  PackAxis Columns(const Strip& strip, int operand, int64_t* offsets) const;

 private:
  struct Axis {
    int64_t extent;
    int64_t strides[kMaxOperands];
    bool varies_weights;
  };

  void CollectAxes(std::initializer_list<Operand> operands, int axis, Order order);
  void FuseAxes();
  uint32_t NotAdjacent(int first_axis) const;
  int ChooseOuterRank(int64_t rows) const;

  int operands_ = 0;
  std::byte* bases_[kMaxOperands] = {};
  int64_t sizes_[kMaxOperands] = {};  // Of an element; 0 for an operand that has no columns.
  int64_t row_strides_[kMaxOperands] = {};
  uint32_t packed_ = 0;

  Axis axes_[SKATTER_MAX_RANK];  // The outer ones, then the columns.
  int rank_ = 0;
  int outer_rank_ = 0;
  int64_t outer_size_ = 1;
  int64_t columns_ = 1;
  int64_t panel_ = 1;
  int64_t panels_ = 1;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_LAYOUT_STRIPS_H_
