#include "runtime/cpu/fold_layout.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/sizes.h"

namespace skatter::internal::cpu {

FoldLayout::FoldLayout(const FoldStep& step, int64_t max_panel)
    : bases_{step.data.data, step.out.data, step.arg.data, step.weights.data},
      sizes_{SizeOf(step.data.dtype), SizeOf(step.data.dtype), step.arg.given() ? 8 : 0, 0},
      axis_strides_{step.data.strides[step.axis], step.out.strides[step.axis],
                    step.arg.given() ? step.arg.strides[step.axis] : 0,
                    step.weights.given() ? step.weights.strides[0] : 0} {
  CollectAxes(step);
  FuseAxes();
  outer_rank_ = ChooseOuterRank(step.groups.entries);
  for (int i = 0; i < rank_; ++i) (i < outer_rank_ ? outer_size_ : columns_) *= axes_[i].extent;
  for (const Operand operand : {kData, kOut, kArg}) {
    packed_[operand] = !Adjacent(operand, outer_rank_);
  }
  panel_ = std::min(columns_, any_packed() ? kPackedPanel : max_panel);
  panels_ = CeilDiv(columns_, panel_);
}

void FoldLayout::CollectAxes(const FoldStep& step) {
  // A kernel takes one weight for a whole row, so the axis of the heads goes outermost.
  const auto is_outside = [](const Axis& a, const Axis& b) {
    if (a.strides[kWeights] != b.strides[kWeights]) return a.strides[kWeights] != 0;
    return std::abs(a.strides[kData]) > std::abs(b.strides[kData]);
  };
  for (int i = 0; i < step.data.rank; ++i) {
    if (i == step.axis || step.data.extents[i] == 1) continue;
    const Axis axis = {
        step.data.extents[i],
        {step.data.strides[i], step.out.strides[i], step.arg.given() ? step.arg.strides[i] : 0,
         i == 1 && step.weights.rank == 2 ? step.weights.strides[1] : 0}};
    int place = rank_++;
    for (; place > 0 && is_outside(axis, axes_[place - 1]); --place)
      axes_[place] = axes_[place - 1];
    axes_[place] = axis;
  }
}

void FoldLayout::FuseAxes() {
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

// Whether the axes from `first_axis` on are one run of adjacent elements in the operand.
bool FoldLayout::Adjacent(Operand operand, int first_axis) const {
  int64_t expected = sizes_[operand];
  for (int i = rank_ - 1; i >= first_axis; --i) {
    if (axes_[i].strides[operand] != expected) return false;
    expected *= axes_[i].extent;
  }
  return true;
}

int FoldLayout::ChooseOuterRank(int64_t entries) const {
  if (rank_ == 0) return 0;
  const bool has_run =
      std::ranges::all_of(std::initializer_list<Operand>{kData, kOut, kArg, kWeights},
                          [&](Operand operand) { return Adjacent(operand, rank_ - 1); });
  const int unpacked = has_run ? rank_ - 1 : rank_;
  const int packed = axes_[0].strides[kWeights] != 0 ? 1 : 0;
  if (unpacked == packed) return unpacked;

  // Packing costs about a cycle for each element. A kernel does better than that on the tensor as
  // it lies if its rows fill a vector, or if it has many narrow rows close together.
  const bool fills_vector = has_run && axes_[rank_ - 1].extent * sizes_[kData] >= 32;
  const bool rows_are_close = entries >= 64 && std::abs(axis_strides_[kData]) <=
                                                   std::abs(axes_[unpacked - 1].strides[kData]);
  return fills_vector || rows_are_close ? unpacked : packed;
}

Strip FoldLayout::StripAt(int64_t index) const {
  int64_t outer = index / panels_;
  Strip strip;
  strip.first_column = index % panels_ * panel_;
  strip.width = std::min(panel_, columns_ - strip.first_column);
  strip.first_element = outer * columns_ + strip.first_column;
  for (int operand = 0; operand < kNumOperands; ++operand) {
    strip.origin[operand] =
        bases_[operand] + (packed_[operand] ? 0 : strip.first_column * sizes_[operand]);
  }
  for (int i = outer_rank_ - 1; i >= 0; --i) {
    const int64_t coordinate = outer % axes_[i].extent;
    outer /= axes_[i].extent;
    for (int operand = 0; operand < kNumOperands; ++operand) {
      strip.origin[operand] += coordinate * axes_[i].strides[operand];
    }
  }
  return strip;
}

void FoldLayout::ColumnOffsets(const Strip& strip, Operand operand, int64_t* offsets) const {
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
}

}  // namespace skatter::internal::cpu
