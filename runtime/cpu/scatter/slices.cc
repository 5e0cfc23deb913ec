#include "runtime/cpu/scatter/slices.h"

#include <algorithm>

namespace skatter::internal::cpu {

ScatterRows RowsOfStrip(const Strips& layout, const Strip& strip, ScatterOperand operand,
                        int64_t* columns) {
  ScatterRows rows = {strip.origin[operand], layout.row_stride(operand), nullptr, nullptr};
  if (layout.any_packed()) {
    if (const PackAxis axis = layout.Columns(strip, operand, columns); axis.indices == nullptr) {
      for (int64_t column = 0; column < strip.width; ++column)
        columns[column] = column * axis.stride;
    }
    rows.columns = columns;
  }
  return rows;
}

bool MayStream(const ScatterStep& step, const ScatterRows& table, int64_t width) {
  const int64_t element = SizeOf(step.table.dtype);
  const int64_t alignment = reinterpret_cast<intptr_t>(table.data) | table.stride | width * element;
  const int64_t written = std::min(step.table.size, step.updates.size) * element;
  return alignment % kLineBytes == 0 && written >= kStreamBytes;
}

void ApplyList(const ScatterStep& step, const Strips& layout, Range strips,
               KernelRef<ScatterFoldKernel> kernel, const UpdateList& list) {
  if (list.count == 0) return;
  if (step.rows.data != nullptr) LookUp(step.rows, list.entries, list.count);
  std::fill_n(list.slots + list.count, kScatterLookahead, 0);
  std::fill_n(list.entries + list.count, kScatterLookahead, 0);
  int64_t columns[2][Strips::kPackedPanel];
  for (int64_t index = strips.begin; index < strips.end; ++index) {
    const Strip strip = layout[index];
    ScatterFoldArgs args = {RowsOfStrip(layout, strip, kTarget, columns[kTarget]),
                            RowsOfStrip(layout, strip, kUpdates, columns[kUpdates]), list.count,
                            strip.width};
    args.streaming = list.may_stream && MayStream(step, args.table, strip.width);
    args.table.data += list.first_slot * args.table.stride;
    args.table.rows = list.slots;
    args.updates.rows = list.entries;
    kernel->run(args);
  }
}

}  // namespace skatter::internal::cpu
