// Shapes the strips and pieces of a softmax. They change no result.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/core/sizes.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/softmax/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

constexpr int CeilLog2(int64_t value) { return BitWidth(value - 1); }

constexpr int LeastPieceShift(int column_shift) {
  return CeilLog2(int64_t{Tuning::Softmax::kMinPieceTiles} * SoftmaxArgs::TileLength(column_shift));
}

// A strip spans only columns that lie closer together than the entries do.
int ColumnShift(const Tensor& out, int axis, int pack) {
  int64_t inner = 1;
  for (int i = 0; i < out.rank; ++i) {
    if (std::abs(out.strides[i]) < std::abs(out.strides[axis])) inner *= out.extents[i];
  }
  const int64_t packs = inner % pack == 0 ? inner / pack : inner;
  return CeilLog2(std::min<int64_t>(packs, Tuning::Softmax::kMaxColumnLanes));
}

// Pieces grow until their summaries fit. Where not even two would, the columns fill the GPU alone.
int PieceShift(int64_t entries, int column_shift, int64_t bytes_per_piece) {
  const int64_t room = Tuning::Fold::kPartialsBytes / bytes_per_piece;
  int shift = LeastPieceShift(column_shift);
  while ((entries - 1) >> shift > 0 && SoftmaxBacklog::MostPieces(entries, shift) > room) ++shift;
  return shift;
}

// Its size is that for the shortest tiles, which serves any layout.
SoftmaxBacklog TakeBacklog(Arena& arena, int64_t entries, int64_t bytes_per_piece) {
  constexpr int kColumnShift = CeilLog2(Tuning::Softmax::kMaxColumnLanes);
  const int64_t pieces = SoftmaxBacklog::MostPieces(entries, LeastPieceShift(kColumnShift));
  return {
      .counts = arena.Take<SoftmaxBacklog::Counts>(1),
      .mediums = arena.Take<SoftmaxBacklog::Run>(entries / SoftmaxArgs::TileLength(kColumnShift)),
      .giants = arena.Take<SoftmaxBacklog::Run>(pieces / 2),
      .pieces = arena.Take<SoftmaxBacklog::Piece>(pieces),
      .summaries = arena.Take(
          std::min(SaturatingMul(pieces, bytes_per_piece), Tuning::Fold::kPartialsBytes))};
}

}  // namespace

void Executor::Softmax(const SoftmaxStep& step) {
  const Groups& groups = step.groups;
  const int axis = step.axis;
  const auto kernel = Find<SoftmaxKernel>(step.op, step.values.dtype);
  const int64_t bytes_per_piece =
      SaturatingMul(SliceSize(step.values, axis), kernel.traits().summary_bytes);

  const Arena::Scope scope(arena_);
  const SoftmaxBacklog backlog = TakeBacklog(arena_, groups.entries, bytes_per_piece);
  if (dry()) return;

  const int32_t* input_order = step.inputs_by_position ? nullptr : groups.order;
  const Columns<3> columns =
      ColumnsOf({&step.out, &step.values, &step.grad}, axis, kernel.traits().pack);
  const int column_shift = ColumnShift(step.out, axis, kernel.traits().pack);
  kernel->run(queue_,
              {.offsets = NumbersOf(groups.offsets),
               .segments = groups.segments,
               .entries = groups.entries,
               .longest = std::min(groups.longest, groups.entries),
               .has_outsiders = groups.has_outsiders,
               .operands = {SlicedOf(step.out, axis), SlicedOf(step.values, axis),
                            SlicedOf(step.grad, axis)},
               .orders = {step.out_by_position ? nullptr : groups.order, input_order, input_order},
               .columns = columns,
               .column_shift = column_shift,
               .strips = Divisor(CeilDiv(columns.count.value(), int64_t{1} << column_shift)),
               .piece_shift = PieceShift(groups.entries, column_shift, bytes_per_piece),
               .backlog = backlog});
}

}  // namespace skatter::internal::cuda
