#include "runtime/cpu/layout/strips.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {

Strips::Strips(std::initializer_list<Operand> operands, int axis, int64_t rows, int64_t max_panel,
               Order order) {
  for (const auto& [tensor, per_row] : operands) {
    const int operand = operands_++;
    if (!tensor.given()) continue;
    bases_[operand] = tensor.data;
    sizes_[operand] = per_row ? 0 : SizeOf(tensor.dtype);
    row_strides_[operand] = tensor.strides[per_row ? 0 : axis];
  }
  CollectAxes(operands, axis, order);
  FuseAxes();
  outer_rank_ = ChooseOuterRank(rows);
  for (int i = 0; i < rank_; ++i) (i < outer_rank_ ? outer_size_ : columns_) *= axes_[i].extent;
  packed_ = NotAdjacent(outer_rank_);
  panel_ = std::min({columns_, max_panel, any_packed() ? kPackedPanel : max_panel});
  panels_ = CeilDiv(columns_, panel_);
}

void Strips::CollectAxes(std::initializer_list<Operand> operands, int axis, Order order) {
  // A row has one weight, so the axis along which weights vary goes outermost.
  const auto is_outside = [order](const Axis& a, const Axis& b) {
    if (a.varies_weights != b.varies_weights) return a.varies_weights;
    return order == Order::kOfMemory && std::abs(a.strides[0]) > std::abs(b.strides[0]);
  };
  const Tensor& first = operands.begin()->tensor;
  for (int i = 0; i < first.rank; ++i) {
    if (i == axis || first.extents[i] == 1) continue;
    Axis next = {first.extents[i], {}, false};
    for (int operand = 0; operand < operands_; ++operand) {
      const auto& [tensor, per_row] = operands.begin()[operand];
      if (i >= tensor.rank || (per_row && i != 1)) continue;
      next.strides[operand] = tensor.strides[i];
      next.varies_weights |= per_row && tensor.strides[i] != 0;
    }
    int place = rank_++;
    for (; place > 0 && is_outside(next, axes_[place - 1]); --place)
      axes_[place] = axes_[place - 1];
    axes_[place] = next;
  }
}

void Strips::FuseAxes() {
  int fused = 0;
  for (int i = 0; i < rank_; ++i) {
    Axis axis = axes_[i];
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (fused > 0 && std::ranges::equal(axes_[fused - 1].strides, axis.strides, continues)) {
      axis.extent *= axes_[--fused].extent;
    }
    axes_[fused++] = axis;
  }
  rank_ = fused;
}

// A bit for each operand in which the axes from `first_axis` on are not one run of elements.
uint32_t Strips::NotAdjacent(int first_axis) const {
  uint32_t operands = 0;
  int64_t elements = 1;
  for (int i = rank_ - 1; i >= first_axis; elements *= axes_[i--].extent) {
    for (int operand = 0; operand < operands_; ++operand) {
      if (axes_[i].strides[operand] != elements * sizes_[operand]) operands |= 1u << operand;
    }
  }
  return operands;
}

int Strips::ChooseOuterRank(int64_t rows) const {
  if (rank_ == 0) return 0;
  const bool has_run = NotAdjacent(rank_ - 1) == 0;
  const int unpacked = has_run ? rank_ - 1 : rank_;
  const int packed = axes_[0].varies_weights ? 1 : 0;
  if (unpacked == packed) return unpacked;

  // Packing costs about a cycle for each element. A kernel does better than that on the tensor as
  // it lies if its rows fill a vector, or if it has many narrow rows close together.
  const bool fills_vector = has_run && axes_[rank_ - 1].extent * sizes_[0] >= 32;
  const bool rows_are_close =
      rows >= 64 && std::abs(row_strides_[0]) <= std::abs(axes_[unpacked - 1].strides[0]);
  return fills_vector || rows_are_close ? unpacked : packed;
}

Strip Strips::operator[](int64_t index) const {
  int64_t outer = Quotient(index, panels_);
  Strip strip;
  strip.first_column = Remainder(index, panels_) * panel_;
  strip.width = std::min(panel_, columns_ - strip.first_column);
  strip.first_element = outer * columns_ + strip.first_column;
  for (int operand = 0; operand < operands_; ++operand) {
    strip.origin[operand] =
        bases_[operand] + (packed(operand) ? 0 : strip.first_column * sizes_[operand]);
  }
  for (int i = outer_rank_ - 1; i >= 0; --i) {
    const int64_t coordinate = outer % axes_[i].extent;
    outer /= axes_[i].extent;
    for (int operand = 0; operand < operands_; ++operand) {
      strip.origin[operand] += coordinate * axes_[i].strides[operand];
    }
  }
  return strip;
}

bool Strips::LieApart(int64_t rows) const {
  constexpr int64_t kLong = 32 << 10;
  const int64_t span = rows * std::abs(row_strides_[0]);
  return outer_rank_ > 0 && span >= kLong && std::abs(axes_[outer_rank_ - 1].strides[0]) >= span;
}

PackAxis Strips::Columns(const Strip& strip, int operand, int64_t* offsets) const {
  if (!packed(operand)) return {strip.width, sizes_[operand]};
  const Axis& last = axes_[rank_ - 1];
  for (int64_t done = 0; done < strip.width;) {
    const int64_t column = strip.first_column + done;
    int64_t offset = 0;
    int64_t rest = column;
    for (int i = rank_ - 1; i >= outer_rank_; --i) {
      offset += rest % axes_[i].extent * axes_[i].strides[operand];
      rest /= axes_[i].extent;
    }
    const int64_t run = std::min(strip.width - done, last.extent - column % last.extent);
    for (int64_t i = 0; i < run; ++i) offsets[done++] = offset + i * last.strides[operand];
  }
  return {strip.width, 1, offsets};
}

}  // namespace skatter::internal::cpu
