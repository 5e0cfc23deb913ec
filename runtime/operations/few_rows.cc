#include "runtime/operations/few_rows.h"

#include <cstring>
#include <optional>

#include "runtime/core/items.h"
#include "runtime/core/table.h"
#include "runtime/operations/context.h"
#include "runtime/operations/scatter_arguments.h"

namespace skatter::internal {
namespace {

// What Context::Run() checks.
bool Admits(Context& context, Operation operation, const FewRows& rows, bool writes_table) {
  const auto span = [](const void* data, int64_t bytes) {
    return FootprintOf(nullptr, {kDLCPU, 0}, data, bytes);
  };
  const Footprint table = span(rows.table.data, rows.slots * rows.table.stride);
  const Footprint entries = span(rows.entries.data, rows.count * rows.entries.stride);
  const Footprint index = span(rows.index.data, rows.count * SizeOf(rows.index.dtype()));
  return AreApart(table, entries) && AreApart(index, writes_table ? table : entries) &&
         context.Read(nullptr).ok() && context.AdmitOnCpu({operation, rows.dtype}).ok();
}

}  // namespace

bool FewRows::Read(const Tensor& given_table, const Tensor& given_index,
                   const Tensor& given_entries) {
  dtype = given_table.dtype;
  width = SliceSize(given_table, 0);
  table = {given_table.data, given_table.strides[0]};
  slots = given_table.extents[0];
  entries = {given_entries.data, given_entries.strides[0]};
  index = {given_index.data, given_index.dtype == DType::kInt64};
  count = given_index.size;
  return AreFew() && given_index.strides[0] == SizeOf(given_index.dtype) &&
         FlatStride(given_table, 1) == SizeOf(dtype) &&
         FlatStride(given_entries, 1) == SizeOf(dtype);
}

bool FewRows::TakeIndexFrom(const skatter_plan& plan) {
  const Indices ids = IdsOf(plan);
  index = ids.values;
  count = ids.size;
  is_checked = true;
  return plan.device.device_type == kDLCPU && ids.bound == slots && !ids.may_drop;
}

bool GatherFewRows(const FewRows& rows) {
  Context context;
  return Admits(context, Operation::kGather, rows, /*writes_table=*/false) &&
         context.ExecutorWithoutWorkspace().GatherFew(rows);
}

bool ScatterFewRows(int32_t reduce, const FewRows& rows, const void* target) {
  const std::optional<Op> op = OpOfScatter(reduce);
  Context context;
  if (!op.has_value() || !Admits(context, ScatterOperation(*op), rows, /*writes_table=*/true)) {
    return false;
  }
  const cpu::Executor executor = context.ExecutorWithoutWorkspace();
  const ScatterFoldKernel* kernel = executor.KernelForFew(*op, rows);
  if (kernel == nullptr) return false;
  if (target != rows.table.data)
    std::memcpy(rows.table.data, target, rows.slots * rows.table.stride);
  executor.ScatterFew(*kernel, rows);
  return true;
}

}  // namespace skatter::internal
