#include "runtime/core/plain_rows.h"

#include "runtime/core/items.h"

namespace skatter::internal {

bool PlainRows::Read(const Tensor& given_table, const Tensor& given_index,
                     const Tensor& given_entries) {
  dtype = given_table.dtype;
  width = SliceSize(given_table, 0);
  table = {given_table.data, given_table.strides[0]};
  slots = given_table.extents[0];
  entries = {given_entries.data, given_entries.strides[0]};
  index = {given_index.data, given_index.dtype == DType::kInt64};
  count = given_index.size;
  return given_entries.size > 0 && given_index.strides[0] == SizeOf(given_index.dtype) &&
         FlatStride(given_table, 1) == SizeOf(dtype) &&
         FlatStride(given_entries, 1) == SizeOf(dtype);
}

bool PlainRows::TakeIndexFrom(const skatter_plan& plan) {
  const Indices ids = IdsOf(plan);
  index = ids.values;
  count = ids.size;
  is_checked = true;
  return plan.device.device_type == kDLCPU && ids.bound == slots && !ids.may_drop;
}

}  // namespace skatter::internal
