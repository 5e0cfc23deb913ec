// Lays threads over the words that a gather or an assignment writes, in the order of their memory.
//
// The entries are just more axes among those of the slice. So threads run along a row where the
// output has rows, and along the entries where those are innermost.
#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/move.h"
#include "runtime/cuda/operands.h"
#include "templates/cuda/gather/interface.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {
namespace {

// The axis that a thread steps along, and how far apart its words are there.
struct Stepping {
  int axis;
  int64_t spacing;
};

// A step passes about a block of threads, on the innermost axis that is long enough for that.
// Failing that, steps share out the longest axis.
Stepping SteppingOf(const Move& move) {
  const int64_t steps = GatherArgs::StepsFor(move.word);
  int longest = 0;
  int64_t inside = 1;
  for (int i = 0; i < move.rank; inside *= move.axes[i++].extent) {
    const int64_t extent = move.axes[i].extent;
    const int64_t spacing = std::bit_ceil(static_cast<uint32_t>(CeilDiv(Tuning::kThreads, inside)));
    if (extent >= Tuning::Gather::kFewestSpans * steps * spacing) return {i, spacing};
    if (extent >= move.axes[longest].extent) longest = i;
  }
  return {longest, CeilDiv(move.axes[longest].extent, steps)};
}

// `args` has the slices' strides, and the numbers that choose them.
void MoveSlices(Executor& executor, Op op, Move move, GatherArgs args) {
  // The stepped axis takes two of a box's, so with too many a slice's axis is left to the host.
  // There is one, since an index has fewer than 2^31 entries.
  if (move.rank >= kMaxRank) {
    int outer = move.rank - 1;
    while (move.axes[outer].entry != 0) --outer;
    const Move::Axis axis = move.Remove(outer);
    for (int64_t i = 0; i < axis.extent; ++i, move.from += axis.from, move.to += axis.to) {
      MoveSlices(executor, op, move, args);
    }
    return;
  }
  if (move.rank == 0) move.axes[move.rank++] = {1, 0, 0};

  const Stepping stepping = SteppingOf(move);
  for (int i = move.rank - 1; i >= 0; --i) {
    const Move::Axis& axis = move.axes[i];
    const bool stepped = i == stepping.axis;
    const auto strides = [&](int64_t times) -> Box<GatherArgs::kOperands>::Offsets {
      return {times * axis.from, times * axis.to, times * axis.entry, stepped ? times : 0};
    };
    if (stepped) {
      const int64_t span = stepping.spacing * GatherArgs::StepsFor(move.word);
      args.threads.Append(CeilDiv(axis.extent, span), strides(span));
      args.step = strides(stepping.spacing);
      args.end = axis.extent;
    }
    args.threads.Append(stepped ? stepping.spacing : axis.extent, strides(1));
  }
  args.from.data = const_cast<std::byte*>(move.from);
  args.to.data = move.to;
  executor.Find<GatherKernel>(op, move.dtype())->move(executor.queue(), args);
}

}  // namespace

Status Executor::Gather(const GatherStep& step) {
  // The kernel reads a number once, and drops it unless it is in bounds, so a plain index needs no
  // copy. It takes a negative int32 for a number from 2^31 on.
  const LinearIndex& linear = step.slots;
  Indices slots = {.values = {}, .bound = linear.bound};
  const bool only_drops =
      linear.policy.may_drop() && !linear.policy.wrap_negative && !linear.wide();
  if (linear.is_plain() && (only_drops || !linear.policy.may_rewrite())) {
    slots.values = {linear.index->data, linear.index->dtype == DType::kInt64};
    SKATTER_TRY(Check(linear));
  } else {
    SKATTER_TRY(Linearize(linear, &slots));
  }
  if (dry() || step.out.size == 0) return {};

  // An empty table has no address. Nothing reads it, since each entry is dropped or at fault.
  const Tensor& table = step.table.size > 0 ? step.table : step.out;
  const Lattice& rows = step.rows.bases;
  const int64_t unit = step.out.strides[0];
  int64_t strides = table.extents[0] > 1 ? table.strides[0] : 0;
  for (int i = 0; i < rows.rank; ++i) strides |= rows.extents[i] > 1 ? rows.strides[i] * unit : 0;

  Move move(table, step.out, /*first_axis=*/1);
  move.to += step.rows.origin * unit;
  move.Widen(strides);
  int64_t entries = 1;
  for (int i = rows.rank - 1; i >= 0; entries *= rows.extents[i--]) {
    move.Insert({rows.extents[i], 0, rows.strides[i] * unit, entries});
  }

  GatherArgs args = {};
  args.from.stride = table.strides[0];
  args.sources = NumbersOf(slots.values);
  args.bound = slots.bound;
  MoveSlices(*this, Op::kGather, move, args);
  return {};
}

void Executor::Assign(const FoldStep& step, const uint32_t* last_writers) {
  if (dry() || step.groups.segments == 0) return;
  GatherArgs args = {};
  args.from.stride = step.data.strides[0];
  args.to.stride = step.out.strides[0];
  args.sources = NumbersOf(step.rows);
  args.destinations = NumbersOf(step.destinations);
  args.groups = GroupingOf(step.groups);
  args.last_writers = last_writers;

  Move move(step.data, step.out, /*first_axis=*/1);
  move.Widen(args.from.stride | args.to.stride);
  // Groups are in the order of their slices, so they have that place among the axes. The stride is
  // the kernel's to apply, once it knows the destination.
  move.Insert({step.groups.segments, 0, args.to.stride, 1});
  for (int i = 0; i < move.rank; ++i) {
    if (move.axes[i].entry != 0) move.axes[i].to = 0;
  }
  MoveSlices(*this, Op::kAssign, move, args);
}

}  // namespace skatter::internal::cuda
