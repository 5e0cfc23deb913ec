#include "runtime/cpu/gather/staged.h"

#include <cstdint>

#include "runtime/core/items.h"
#include "runtime/cpu/gather/gather.h"
#include "runtime/cpu/layout/copy.h"

namespace skatter::internal::cpu {

GatherFacts FactsOfStaging(const GatherStep& step) {
  const Tensor& table = step.table;
  const int64_t element = SizeOf(table.dtype);
  return {.has_strided_rows = step.may_copy && table.rank > 1 && step.rows.bases.rank == 1 &&
                              step.slots.size > table.extents[0] &&
                              FlatStride(step.out) == element && FlatStride(table, 1) != element,
          .entries = step.slots.size,
          .slots = table.extents[0],
          .row_bytes = SliceSize(table, 0) * element};
}

void GatherFromStage(const Env& env, const GatherStep& step, const Indices& slots) {
  const auto rows_of_out = [&](Range entries) {
    Tensor part = step.out;
    part.data += entries.begin * part.strides[0];
    part.extents[0] = entries.size();
    part.size = entries.size() * SliceSize(part, 0);
    return part;
  };
  const auto gather = [&](const Tensor& table, Range entries) {
    Indices part = slots;
    part.values.data = slots.values.At(entries.begin);
    part.size = entries.size();
    GatherSlices(env, table, 0, part, rows_of_out(entries));
  };
  const Range last_rows = {slots.size - step.table.extents[0], slots.size};
  const Tensor stage = rows_of_out(last_rows);
  Copy(env, step.table, stage);
  gather(stage, {0, last_rows.begin});
  gather(step.table, last_rows);
}

}  // namespace skatter::internal::cpu
