// The dot products of a gather_dot, in one launch.
#include <cstdint>

#include "runtime/cuda/executor.h"
#include "runtime/cuda/operands.h"
#include "templates/cpu/dot/interface.h"
#include "templates/cuda/dot/interface.h"

namespace skatter::internal::cuda {
namespace {

static_assert(kDotSums == internal::kDotSums);

// Whether each head of the table consists of whole, aligned packs.
bool HasPacks(const Tensor& table) {
  const int64_t size = SizeOf(table.dtype);
  auto addresses = reinterpret_cast<intptr_t>(table.data);
  for (const int axis : {0, 1}) addresses |= table.extents[axis] > 1 ? table.strides[axis] : 0;
  return table.strides[2] == size && table.extents[2] % PackOf(size) == 0 &&
         addresses % kPackBytes == 0;
}

DotTable TableOf(const Tensor& table, const Indices& rows, int pack) {
  return {.data = table.data,
          .row_stride = table.strides[0],
          .head_stride = table.strides[1],
          .pack_stride = table.strides[2] * pack,
          .num_rows = rows.bound,
          .rows = NumbersOf(rows.values)};
}

}  // namespace

void Executor::Dot(const DotStep& step) {
  if (dry()) return;
  const Tensor& out = step.out;
  const int pack = HasPacks(step.a) && HasPacks(step.b) ? PackOf(SizeOf(out.dtype)) : 1;
  Find<DotKernel>(Op::kSum, out.dtype)
      ->run(queue_, {.entries = out.extents[0],
                     .heads = Divisor(out.extents[1]),
                     .packs = step.a.extents[2] / pack,
                     .pack = pack,
                     .a = TableOf(step.a, step.a_rows, pack),
                     .b = TableOf(step.b, step.b_rows, pack),
                     .out = out.data,
                     .out_entry_stride = out.strides[0],
                     .out_head_stride = out.strides[1]});
}

}  // namespace skatter::internal::cuda
